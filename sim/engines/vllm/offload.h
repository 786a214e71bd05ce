/* vLLM's own connector for offloading the KV cache to host memory. */
#ifndef WT_SIM_ENGINES_VLLM_OFFLOAD_H
#define WT_SIM_ENGINES_VLLM_OFFLOAD_H

#include "sim/bench/launcher.h"
#include "sim/estimate/spec.h"

#define WT_VLLM_OFFLOAD_FLAG "--kv-offloading-size"

/* Whether the user's flags ask for it. */
bool wt_vllm_offloads(const struct wt_situation *situation);
/* For bench: adds `offload_gib_per_gpu`, if they do. */
void wt_vllm_describe_offload(const struct wt_situation *situation, json_t *result);
/* Whether this value of --kv-transfer-config names it, with nothing but its size. */
bool wt_vllm_is_plain_offload(const json_t *connector);
int wt_vllm_read_offload(struct wt_reading *reading, struct wt_error *err);
/* Once the sizes of blocks and tokens are known. */
int wt_vllm_settle_offload(struct wt_replica_spec *spec, struct wt_error *err);

#endif
