/* What happens to the requests of one run, and what the GPUs do meanwhile. */
#ifndef WT_SIM_ESTIMATE_JOURNAL_H
#define WT_SIM_ESTIMATE_JOURNAL_H

#include "base/memory.h"
#include "base/random.h"
#include "model/step.h"
#include "sim/serving/measures.h"
#include "traces/workload.h"

#define WT_NEVER INT64_MAX

/* A request's state while it is not running. */
struct wt_ticket {
    int64_t ready_ns;     /* When the engine's loop can first see it. */
    int32_t next;         /* In its queue. */
    int32_t known_tokens; /* Its prompt, and the output from before it was preempted. */
    int32_t replica;      /* That it was last routed to. */
    bool prefilled;       /* By another replica, whose KV cache has been copied here. */
    bool preempted;
};

/* Requests in order, linked through their tickets. All zeros is an empty one. */
struct wt_queue {
    int32_t first, last, count;
};

static inline void wt_queue_append(struct wt_queue *queue, struct wt_ticket *tickets, int32_t request)
{
    *(queue->count++ ? &tickets[queue->last].next : &queue->first) = request;
    queue->last = request;
}

static inline void wt_queue_prepend(struct wt_queue *queue, struct wt_ticket *tickets, int32_t request)
{
    tickets[request].next = queue->first;
    queue->first = request;
    if (queue->count++ == 0)
        queue->last = request;
}

static inline int32_t wt_queue_take(struct wt_queue *queue, const struct wt_ticket *tickets)
{
    int32_t request = queue->first;
    queue->first = tickets[request].next;
    queue->count--;
    return request;
}

struct wt_departure {
    int64_t at_ns;
    int32_t request;
};

/* Chunks are counted for this many seconds at once, as replicas deliver them a little out of order. */
enum { WT_OPEN_SECONDS = 64 };

struct wt_journal {
    const struct wt_workload *workload;
    struct wt_timing *timings;
    struct wt_ticket *tickets;
    WT_ARRAY(struct wt_departure) departures; /* From a replica, and not yet seen by the fleet. */
    struct wt_gap_bin *gap_bins;
    struct {
        int64_t second, chunks;
    } seconds[WT_OPEN_SECONDS];
    int64_t origin_ns, most_chunks_per_s, duration_ns;
    int64_t steps, preemptions, prefix_queried_tokens, prefix_hit_tokens;
    int64_t drafts, accepted_tokens;
    struct wt_random draft_random;
    double gpu_ns[WT_PROVENANCE_COUNT], gpu_j; /* Summed over all GPUs. */
};

void wt_journal_init(struct wt_journal *journal, const struct wt_workload *workload);
void wt_journal_release(struct wt_journal *journal);

void wt_journal_add_gaps(struct wt_journal *journal, int64_t gap_ns, int64_t count);
void wt_journal_add_chunks(struct wt_journal *journal, int64_t at_ns, int64_t count);
/* Adds bench's figures to `result`. */
void wt_journal_report(const struct wt_journal *journal, const struct wt_slo *slos, size_t slo_count,
                       bool list_requests, json_t *result);

#endif
