/* The results of bench or estimate as the rows of one table: for people, as CSV, and on a page. */
#ifndef WT_CLI_RUNS_H
#define WT_CLI_RUNS_H

#include "cli/result.h"
#include "sim/planner/report/runs.h"

/* Fails now for what would stop the next. */
int wt_runs_check(const struct wt_options *options, struct wt_error *err);
/* Adds to each run its figures for one GPU, one user and a million tokens, and writes the files that the
 * options name. Unless `as_list`, the JSON is the one run itself. */
int wt_runs_write(json_t *runs, bool as_list, const struct wt_options *options, struct wt_error *err);
/* For runs that have been through that. */
void wt_runs_print(FILE *out, const json_t *runs);

#endif
