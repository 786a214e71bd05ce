#include "sim/estimate/journal.h"

#include <stdlib.h>
#include <string.h>

enum { GAP_BINS = (64 - WT_GAP_BIN_BITS) << WT_GAP_BIN_BITS };

void wt_journal_init(struct wt_journal *journal, const struct wt_workload *workload, size_t first, size_t end,
                     size_t block_requests)
{
    *journal = (struct wt_journal){.workload = workload,
                                   .timings = wt_alloc(workload->count, sizeof *journal->timings),
                                   .tickets = wt_alloc(workload->count, sizeof *journal->tickets),
                                   .next_block = first,
                                   .end = end,
                                   .block_requests = block_requests,
                                   .gap_bins = wt_alloc(GAP_BINS, sizeof *journal->gap_bins),
                                   .lowest_bin = GAP_BINS,
                                   .origin_ns = WT_NEVER,
                                   .draft_random = {~workload->seed}};
}

void wt_journal_release(struct wt_journal *journal)
{
    free(journal->timings);
    free(journal->tickets);
    free(journal->gap_bins);
    free(journal->kept_gaps.items);
    free(journal->blocks.items);
    free(journal->departures.items);
}

static void add_to_bin(struct wt_journal *journal, struct wt_gaps gaps)
{
    journal->gap_bins[gaps.bin].count += gaps.count;
    journal->gap_bins[gaps.bin].total_ns += gaps.total_ns;
    journal->lowest_bin = WT_MIN(journal->lowest_bin, gaps.bin);
    journal->highest_bin = WT_MAX(journal->highest_bin, gaps.bin);
}

static inline struct wt_gaps gaps_like(int64_t gap_ns, int64_t count, double total_ns)
{
    int shift = 63 - WT_GAP_BIN_BITS - __builtin_clzll((uint64_t)gap_ns | 1U << WT_GAP_BIN_BITS);
    return (struct wt_gaps){(shift << WT_GAP_BIN_BITS) + (gap_ns >> shift), count, total_ns};
}

void wt_journal_add_gaps(struct wt_journal *journal, int64_t gap_ns, int64_t count)
{
    add_to_bin(journal, gaps_like(gap_ns, count, (double)gap_ns * (double)count));
}

void wt_journal_add_steps(struct wt_journal *journal, int64_t span_ns, int32_t steps, int64_t clients)
{
    add_to_bin(journal, gaps_like(span_ns / steps, steps * clients, (double)span_ns * (double)clients));
}

/* Empties the bins onto the end of `kept_gaps`, in ascending order. */
static void keep_gaps(struct wt_journal *journal)
{
    for (int64_t bin = journal->lowest_bin; bin <= journal->highest_bin; bin++) {
        struct wt_gap_bin *gaps = &journal->gap_bins[bin];
        if (gaps->count) {
            WT_PUSH(journal->kept_gaps, (struct wt_gaps){bin, gaps->count, gaps->total_ns});
            *gaps = (struct wt_gap_bin){0};
        }
    }
    journal->lowest_bin = GAP_BINS;
    journal->highest_bin = 0;
}

void wt_journal_start_block(struct wt_journal *journal, size_t request, int64_t now_ns)
{
    keep_gaps(journal);
    struct wt_block block = {request,           journal->kept_gaps.count, now_ns,
                             journal->gpu_time, journal->loaded_ns,       journal->gpu_j};
    WT_PUSH(journal->blocks, block);
    journal->next_block =
        request < journal->end ? WT_MIN(request + journal->block_requests, journal->end) : SIZE_MAX;
}

void wt_journal_add_chunks(struct wt_journal *journal, int64_t at_ns, int64_t count)
{
    int64_t second = (at_ns - journal->origin_ns) / 1000000000;
    __typeof__(*journal->seconds) *open = &journal->seconds[second % WT_OPEN_SECONDS];
    open->chunks = count + (open->second == second ? open->chunks : 0);
    open->second = second;
    journal->most_chunks_per_s = WT_MAX(journal->most_chunks_per_s, open->chunks);
}

struct wt_samples wt_journal_samples(struct wt_journal *journal, enum wt_latency metric, size_t first_block,
                                     size_t end_block)
{
    const struct wt_block *first = &journal->blocks.items[first_block],
                          *end = &journal->blocks.items[end_block];
    if (metric != WT_LATENCY_ITL)
        return wt_request_samples(journal->timings + first->first_request,
                                  end->first_request - first->first_request, metric);
    keep_gaps(journal); /* Those after the last block. */
    size_t kept = journal->kept_gaps.count;
    for (size_t i = first->first_gap; i < end->first_gap; i++)
        add_to_bin(journal, journal->kept_gaps.items[i]);
    keep_gaps(journal);
    size_t count = journal->kept_gaps.count - kept;
    struct wt_samples samples = {wt_alloc(count, sizeof *samples.ms),
                                 wt_alloc(count, sizeof *samples.repeats), count};
    for (size_t i = 0; i < count; i++) {
        const struct wt_gaps *gaps = &journal->kept_gaps.items[kept + i];
        samples.ms[i] = gaps->total_ns / (double)gaps->count / 1e6;
        samples.repeats[i] = gaps->count;
    }
    journal->kept_gaps.count = kept;
    return samples;
}

struct wt_measures wt_journal_measures(struct wt_journal *journal)
{
    size_t blocks = wt_journal_blocks(journal);
    const struct wt_block *first = &journal->blocks.items[0], *end = &journal->blocks.items[blocks];
    return (struct wt_measures){journal->timings + first->first_request,
                                end->first_request - first->first_request,
                                wt_journal_samples(journal, WT_LATENCY_ITL, 0, blocks),
                                journal->most_chunks_per_s, end->start_ns - first->start_ns};
}
