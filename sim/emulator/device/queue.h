/* A stream's queue. Every item passes two cursors:
 *
 * - It is *performed* (memory changes, it is priced, and it becomes a step of the run's timetable) as early
 * as its dependencies allow, which is usually at once. That is a schedule which CUDA permits, and it makes
 * prices known before their time.
 * - It is *finished* when the timing simulation has passed that step.
 *
 * Two things hold the first cursor back: host functions, which must see the right time, and messages that
 * carry bytes from other ranks. A thread of ours then goes on with the queue, whatever the program's threads
 * do. */
#ifndef WT_SIM_EMULATOR_DEVICE_QUEUE_H
#define WT_SIM_EMULATOR_DEVICE_QUEUE_H

#include "base/memory.h"
#include "sim/emulator/device/timetable.h"
#include "sim/emulator/device/work.h"

/* A point on a stream: after its first `position` items. One with no stream has always been reached. */
struct wt_mark {
    CUstream stream;
    uint64_t position;
};

enum wt_item_role {
    WT_ITEM_WORK,
    WT_ITEM_WAIT,
    WT_ITEM_FOLLOW, /* A wait for another process. */
    /* A collective's work comes after these, for each of its messages. */
    WT_ITEM_ARRIVE,
    WT_ITEM_MEET,
    WT_ITEM_COLLECT, /* Only if it carries bytes. */
};

struct wt_item {
    enum wt_item_role role;
    wt_ref meeting;
    union {
        struct wt_work *work;
        struct wt_mark after; /* What a wait is for. */
        struct wt_spot spot;
        const struct wt_message *message;
    };
    int64_t ready_ns; /* It cannot start earlier. */
    /* Copied from the work when it is performed, since a later replay may change them. */
    enum wt_provenance provenance;
    union {
        int64_t shape[WT_OP_SHAPE_FIELDS];
        struct wt_op_record *record; /* Where the run spools whole ops. */
    };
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
    uint32_t lane; /* In the timetable, from its first item on. Positions are the same there. */
    uint64_t submitted, performed, published, finished;
    uint64_t passed; /* By the simulation, which `finished` then follows. */
    bool listed;     /* Among the busy streams. */
    bool held;       /* It could not be performed to its end. */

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
/* The process must have enrolled the GPU of the spot's lane. */
void wt_queue_add_spot(CUstream stream, struct wt_spot after);

/* Performs all that can be performed, on every stream. */
void wt_queue_perform(void);
/* Starts the thread that goes on with held streams, so that it is there when one is first held. */
void wt_queue_start_helper(void);

#endif
