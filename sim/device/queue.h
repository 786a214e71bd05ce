/* A stream's queue. Every item passes two cursors:
 *
 * - It is *performed* (memory changes, and it is priced) as early as its dependencies allow, which is usually
 * at once. That is a schedule which CUDA permits, and it makes prices known before their time.
 * - It is *finished* when the timing simulation in schedule.c gets to it.
 *
 * Only host functions hold the first cursor back, because they must see the right time. */
#ifndef WT_SIM_DEVICE_QUEUE_H
#define WT_SIM_DEVICE_QUEUE_H

#include "base/memory.h"
#include "sim/device/work.h"

/* A point on a stream: after its first `position` items. One with no stream has always been reached. */
struct wt_mark {
    CUstream stream;
    uint64_t position;
};

/* What an item competes for. */
enum wt_engine { WT_ENGINE_COMPUTE, WT_ENGINE_TO_DEVICE, WT_ENGINE_TO_HOST, WT_ENGINE_PEER };

struct wt_item {
    struct wt_work *work; /* NULL for a wait. */
    struct wt_mark after; /* What a wait is for. */
    int64_t ready_ns;     /* It cannot start earlier. */
    /* Copied from the work when it is performed, since a later replay may change them. */
    struct wt_price price;
    enum wt_engine engine;
    int64_t shape[WT_OP_SHAPE_FIELDS];
};

/* How far the timing simulation has come on a stream. */
struct wt_progress {
    uint64_t finished;
    int64_t last_end_ns;
    bool running; /* The next item has started... */
    int64_t start_ns;
    double remaining_ns; /* ...and would need this much more with the GPU to itself. */
};

/* The driver blocks a launch when about this many are outstanding. */
enum { WT_QUEUE_DEPTH = 1024 };

typedef WT_ARRAY(CUgraphNode) wt_node_list;

/* Never freed but reused, with its counts running on, so that a mark is always safe to look at. */
struct CUstream_st {
    CUcontext context;
    unsigned flags;
    int priority;
    uint32_t id;
    bool destroyed;

    struct wt_item *items; /* A ring; its capacity is a power of two. */
    size_t capacity;
    uint64_t submitted, performed;
    struct wt_progress progress, trial;
    bool listed; /* Among the busy streams. */

    uint64_t launches;
    uint64_t launch_ends[WT_QUEUE_DEPTH]; /* The position after each recent launch. */

    CUgraph capture;       /* Set while it is capturing. */
    wt_node_list frontier; /* What the next captured node depends on. */
};

typedef WT_ARRAY(CUstream) wt_stream_list;

/* The streams with unfinished items. */
extern wt_stream_list wt_busy_streams;

static inline struct wt_item *wt_queue_item(CUstream stream, uint64_t position)
{
    return &stream->items[position & (stream->capacity - 1)];
}

static inline struct wt_mark wt_queue_end(CUstream stream)
{
    return (struct wt_mark){stream, stream->submitted};
}

/* These only append; follow a batch of them with wt_queue_perform. The first takes over a reference. */
void wt_queue_add(CUstream stream, struct wt_work *work, int64_t ready_ns);
void wt_queue_add_wait(CUstream stream, struct wt_mark after);

/* Performs all that can be performed, on every stream. */
void wt_queue_perform(void);

#endif
