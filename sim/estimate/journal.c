#include "sim/estimate/journal.h"

#include <stdlib.h>

/* There is a gap for every token, so they are kept in bins, each of which is reported at its mean. With 2^9
 * of them to a doubling, that is within 0.2% of every gap in it. */
enum { BIN_BITS = 9, GAP_BINS = (64 - BIN_BITS) << BIN_BITS };

struct wt_gap_bin {
    int64_t count;
    double total_ns;
};

void wt_journal_init(struct wt_journal *journal, const struct wt_workload *workload)
{
    *journal = (struct wt_journal){.workload = workload,
                                   .timings = wt_alloc(workload->count, sizeof *journal->timings),
                                   .tickets = wt_alloc(workload->count, sizeof *journal->tickets),
                                   .gap_bins = wt_alloc(GAP_BINS, sizeof *journal->gap_bins),
                                   .origin_ns = WT_NEVER,
                                   .draft_random = {~workload->seed}};
}

void wt_journal_release(struct wt_journal *journal)
{
    free(journal->timings);
    free(journal->tickets);
    free(journal->gap_bins);
    free(journal->departures.items);
}

void wt_journal_add_gaps(struct wt_journal *journal, int64_t gap_ns, int64_t count)
{
    int shift = 63 - BIN_BITS - __builtin_clzll((uint64_t)gap_ns | 1U << BIN_BITS);
    struct wt_gap_bin *bin = &journal->gap_bins[(shift << BIN_BITS) + (gap_ns >> shift)];
    bin->count += count;
    bin->total_ns += (double)gap_ns * (double)count;
}

void wt_journal_add_chunks(struct wt_journal *journal, int64_t at_ns, int64_t count)
{
    int64_t second = (at_ns - journal->origin_ns) / 1000000000;
    __typeof__(*journal->seconds) *open = &journal->seconds[second % WT_OPEN_SECONDS];
    open->chunks = count + (open->second == second ? open->chunks : 0);
    open->second = second;
    journal->most_chunks_per_s = WT_MAX(journal->most_chunks_per_s, open->chunks);
}

void wt_journal_report(const struct wt_journal *journal, const struct wt_slo *slos, size_t slo_count,
                       bool list_requests, json_t *result)
{
    WT_ARRAY(double) ms = {0};
    WT_ARRAY(int64_t) repeats = {0};
    for (const struct wt_gap_bin *bin = journal->gap_bins; bin < journal->gap_bins + GAP_BINS; bin++)
        if (bin->count) {
            WT_PUSH(ms, bin->total_ns / (double)bin->count / 1e6);
            WT_PUSH(repeats, bin->count);
        }
    struct wt_measures measures = {journal->timings,
                                   journal->workload->count,
                                   {ms.items, repeats.items, ms.count},
                                   journal->most_chunks_per_s,
                                   journal->duration_ns};
    wt_measures_report(&measures, slos, slo_count, result);
    if (list_requests)
        wt_measures_report_requests(&measures, result);
    free(ms.items);
    free(repeats.items);
}
