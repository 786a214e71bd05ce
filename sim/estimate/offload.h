/* A rank's second cache, in host memory. Each prompt is copied there as it is computed, beside the GPU's
 * work. A request that finds more of its prompt there than on the GPU waits while that is copied back. */
#ifndef WT_SIM_ESTIMATE_OFFLOAD_H
#define WT_SIM_ESTIMATE_OFFLOAD_H

#include "sim/estimate/rank.h"

/* How many of a request's leading tokens it has, in whole blocks and short of the last. */
int32_t wt_offload_find(const struct wt_rank *rank, int32_t request, int32_t total_tokens);
/* Marks a prompt as just used, and stores it too if it has just been `computed`. */
void wt_offload_use(struct wt_rank *rank, int32_t request, bool computed);

/* The sequence holds memory for its computed tokens, of which the last `tokens` are to be copied. */
void wt_offload_add_load(struct wt_rank *rank, struct wt_prefill prefill, int32_t tokens);
/* The first whose copy the scheduler knows to have ended, or NULL. It stays until it is dropped. */
struct wt_prefill *wt_offload_loaded(struct wt_rank *rank, int64_t now_ns);
void wt_offload_drop_loaded(struct wt_rank *rank);

/* Once a step has been launched: starts the new copies, behind it, and looks for those that
 * have ended. The scheduler hears of them with the step's outputs. */
void wt_offload_after_launch(struct wt_rank *rank, int64_t now_ns, int64_t outputs_ns);

/* Adds the size of the cache, its hits, and what is assumed of its copies. */
void wt_offload_report(const struct wt_replica_spec *spec, const struct wt_journal *journal, json_t *result);

#endif
