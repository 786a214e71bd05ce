/* The load generator: sends a load on the calling process's clock. */
#ifndef WT_SIM_BENCH_SENDER_H
#define WT_SIM_BENCH_SENDER_H

#include "sim/bench/load.h"

/* Requests that fail are part of the outcome, not an error. `tick`, which may be NULL, is called often. */
int wt_load_send(struct wt_load *load, void (*tick)(void *context), void *context, struct wt_error *err);

#endif
