/* How vLLM shares out a GPU's memory, and the defaults that depend on how much there is. */
#ifndef WT_SIM_ENGINES_VLLM_MEMORY_H
#define WT_SIM_ENGINES_VLLM_MEMORY_H

#include "sim/estimate/spec.h"

struct wt_vllm_batch {
    int64_t running_requests, step_tokens;
};
struct wt_vllm_batch wt_vllm_usual_batch(const struct wt_replica_spec *spec);

/* By a flag, or because its code for the model is written to run without torch.compile. */
bool wt_vllm_is_uncompiled(const struct wt_replica_spec *spec);

/* Settles how the cache is sized, and what a token takes in it. */
int wt_vllm_settle_cache(struct wt_replica_spec *spec, struct wt_error *err);

double wt_vllm_kv_room_bytes(const struct wt_replica_spec *spec);

/* DeepEP's low-latency kernels have room for so many tokens of each rank in each expert, unless asked. */
enum { WT_VLLM_BATCHED_TOKENS = 256 };
static inline bool wt_vllm_batches_experts(const struct wt_replica_spec *spec)
{
    const struct wt_layout *layout = &spec->layout;
    return layout->kernels.exchanges && layout->ep > 1 &&
           layout->kernels.few_exchange == WT_EXCHANGE_LOW_LATENCY;
}

#endif
