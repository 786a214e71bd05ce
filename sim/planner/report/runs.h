/* The results of bench and estimate as a page, and what their table has in common with the command's. */
#ifndef WT_SIM_PLANNER_REPORT_RUNS_H
#define WT_SIM_PLANNER_REPORT_RUNS_H

#include "base/error.h"
#include "sim/planner/cost/figure.h"

#include <stdbool.h>
#include <stdio.h>

struct wt_run_column {
    const char *key, *heading;
    bool usd;
};
/* Ends with one that has no key. */
extern const struct wt_run_column wt_run_columns[];
struct wt_figure wt_run_cell(const json_t *run, const struct wt_run_column *column);
/* Such as "does not keep up", or "". */
const char *wt_run_remark(const json_t *run);

/* A value as it would be typed; an object of them as "tp 2, gpu l4". Release each with free(). */
char *wt_value_text(const json_t *value);
char *wt_varied_text(const json_t *varied);

/* One run gets its latencies and its course over time, and several their curves and table. */
int wt_runs_report_write(const json_t *runs, const char *path, struct wt_error *err);

/* What was served on what, but for the options in `varied`, which may be NULL. */
void wt_page_deployment(FILE *out, const json_t *run, const json_t *varied);
void wt_page_run(FILE *out, const json_t *run);
void wt_page_sweep(FILE *out, const json_t *runs);

#endif
