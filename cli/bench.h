#ifndef WT_CLI_BENCH_H
#define WT_CLI_BENCH_H

#include "cli/loads.h"

/* Serves the loads in turn on one start, with the server that the first one's options describe. After a
 * failure, those that were served have their results all the same. */
int wt_bench_loads(const struct wt_loads *loads, struct wt_error *err);

#endif
