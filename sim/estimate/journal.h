/* What happens to the requests of one run, and what the GPUs do meanwhile. */
#ifndef WT_SIM_ESTIMATE_JOURNAL_H
#define WT_SIM_ESTIMATE_JOURNAL_H

#include "base/memory.h"
#include "base/random.h"
#include "model/step/step.h"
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

/* There is a gap for every token, so they are kept in bins, each of which is reported at its mean. With 2^9
 * of them to a doubling, that is within 0.2% of every gap in it. */
enum { WT_GAP_BIN_BITS = 9 };

struct wt_gap_bin {
    int64_t count;
    double total_ns;
};

/* One of those that is not empty. */
struct wt_gaps {
    int64_t bin, count;
    double total_ns;
};

/* Requests that were sent one after another, with the journal's totals as they stood at its start. */
struct wt_block {
    size_t first_request, first_gap;
    int64_t start_ns;
    struct wt_time_split gpu_time;
    double loaded_ns, gpu_j;
};

struct wt_journal {
    const struct wt_workload *workload;
    struct wt_request_timing *timings;
    struct wt_ticket *tickets;
    WT_ARRAY(struct wt_departure) departures; /* From a replica, and not yet seen by the fleet. */
    /* The requests that are measured, in blocks, and one more block that marks their end. */
    WT_ARRAY(struct wt_block) blocks;
    size_t next_block, end, block_requests; /* The first two are indexes of requests. */
    struct wt_gap_bin *gap_bins;            /* Since the last block began. */
    int64_t lowest_bin, highest_bin;
    WT_ARRAY(struct wt_gaps) kept_gaps;
    struct {
        int64_t second, chunks;
    } seconds[WT_OPEN_SECONDS];
    int64_t origin_ns, most_chunks_per_s;
    int64_t steps, preemptions, prefix_queried_tokens, prefix_hit_tokens;
    int64_t offload_queried_tokens, offload_hit_tokens;
    int64_t drafts, accepted_tokens;
    struct wt_random draft_random;
    /* Summed over all GPUs. They are loaded while their replica has a request. */
    struct wt_time_split gpu_time;
    double loaded_ns, gpu_j;
};

/* The requests from `first` to before `end` are measured. */
void wt_journal_init(struct wt_journal *journal, const struct wt_workload *workload, size_t first, size_t end,
                     size_t block_requests);
void wt_journal_release(struct wt_journal *journal);

void wt_journal_add_gaps(struct wt_journal *journal, int64_t gap_ns, int64_t count);
/* Each client has a gap for each step, and they are all about equal. */
void wt_journal_add_steps(struct wt_journal *journal, int64_t span_ns, int32_t steps, int64_t clients);
void wt_journal_add_chunks(struct wt_journal *journal, int64_t at_ns, int64_t count);
/* For when the request `next_block` is sent, or the run ends without it. */
void wt_journal_start_block(struct wt_journal *journal, size_t request, int64_t now_ns);

/* These are for a run that has ended. The caller releases the samples, and the measures' gaps. */
static inline size_t wt_journal_blocks(const struct wt_journal *journal)
{
    return journal->blocks.count - 1;
}
struct wt_samples wt_journal_samples(struct wt_journal *journal, enum wt_latency metric, size_t first_block,
                                     size_t end_block);
struct wt_measures wt_journal_measures(struct wt_journal *journal);

#endif
