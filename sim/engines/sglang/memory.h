/* How SGLang shares out a GPU's memory, and the defaults that depend on how much there is. */
#ifndef WT_SIM_ENGINES_SGLANG_MEMORY_H
#define WT_SIM_ENGINES_SGLANG_MEMORY_H

#include "sim/estimate/spec.h"

/* Fills in the budget of a step, the largest graphs and the fraction of memory, all for one data-parallel
 * rank, and settles what a token takes in the cache. */
int wt_sglang_settle_memory(struct wt_replica_spec *spec, struct wt_error *err);

double wt_sglang_kv_room_bytes(const struct wt_replica_spec *spec);

#endif
