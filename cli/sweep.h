/* bench and estimate with --vary. */
#ifndef WT_CLI_SWEEP_H
#define WT_CLI_SWEEP_H

#include "cli/grid.h"

/* `warptime` with this and a task's files runs that part of a sweep. Not for users. */
#define WT_SWEEP_ARGUMENT "--internal-sweep"

int wt_sweep_estimates(const struct wt_options *options, struct wt_error *err);
int wt_sweep_benches(const struct wt_options *options, struct wt_error *err);
int wt_sweep_run_saved(const char *stem, struct wt_error *err);

/* Writes and prints the points that have an outcome. `status` is that of running them. */
int wt_sweep_report(const struct wt_grid *grid, const struct wt_options *options, int status,
                    struct wt_error *err);

#endif
