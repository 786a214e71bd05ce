/* Runs of a physical server, from the result files of an engine's own benchmark or of `bench`. */
#ifndef WT_SIM_ESTIMATE_OBSERVED_H
#define WT_SIM_ESTIMATE_OBSERVED_H

#include "base/memory.h"
#include "traces/workload.h"

/* X(id, its key in all those results) */
#define WT_OBSERVED_FIGURES(X)                                                                               \
    X(MEDIAN_TPOT, "median_tpot_ms")                                                                         \
    X(MEAN_TPOT, "mean_tpot_ms")                                                                             \
    X(MEDIAN_TTFT, "median_ttft_ms")                                                                         \
    X(MEAN_TTFT, "mean_ttft_ms")                                                                             \
    X(THROUGHPUT, "output_throughput")

#define X(id, key) WT_OBSERVED_##id,
enum wt_observed_figure { WT_OBSERVED_FIGURES(X) WT_OBSERVED_COUNT };
#undef X
extern const char *const wt_observed_keys[WT_OBSERVED_COUNT];

struct wt_observed_run {
    char *place; /* The file, and the line or the run in it if it has several. */
    json_t *result;
    struct wt_workload workload;
    int64_t max_concurrency; /* 0 for no limit. */
    double request_rate;     /* Or INFINITY. */
    double mean_input, mean_output;
    bool lengths_guessed;              /* It gave only their sums, and they were not all alike. */
    double figures[WT_OBSERVED_COUNT]; /* NAN for one that it lacks. */
};

struct wt_observed_runs {
    WT_ARRAY(struct wt_observed_run) runs;
};

/* Appends each run of the file. Release them even if this fails. */
int wt_observed_read(struct wt_observed_runs *all, const char *path, struct wt_error *err);
void wt_observed_release(struct wt_observed_runs *all);

/* The run's TPOT or TTFT: the median where it has one. `median` is the id of that. */
static inline enum wt_observed_figure wt_observed_main(const struct wt_observed_run *run,
                                                       enum wt_observed_figure median)
{
    return run->figures[median] > 0 ? median : median + 1;
}

bool wt_observed_same_load(const struct wt_observed_run *a, const struct wt_observed_run *b);

#endif
