/* A model laid out on GPUs: its memory, and the GPU time of one forward pass. */
#ifndef WT_MODEL_STEP_H
#define WT_MODEL_STEP_H

#include "model/learned.h"
#include "model/llm.h"

struct wt_layout {
    int32_t tp, pp, dp, ep, gpus_per_node;
    double routing_skew; /* Negative for the default. */
    /* The engines' names for these. NULL or "auto" is what the config says. */
    const char *dtype, *quantization, *kv_cache_dtype;
};

/* All sizes are those of the fullest GPU. */
struct wt_footprint {
    int64_t weight_bytes;
    double kv_bytes_per_token;     /* Of the layers that see the whole context. */
    double window_bytes_per_token; /* Of those that see only the last `window_tokens`. */
    int32_t window_tokens;
};

/* Remembers prices, so it is not thread-safe. Its arguments must outlive it. */
struct wt_stepper;
struct wt_stepper *wt_stepper_new(const struct wt_llm *llm, const struct wt_layout *layout,
                                  const struct wt_gpu *gpu, const struct wt_model *model,
                                  struct wt_error *err);
void wt_stepper_free(struct wt_stepper *stepper);
struct wt_footprint wt_stepper_footprint(const struct wt_stepper *stepper);

struct wt_batch {
    int32_t sequences;
    const int32_t *query_tokens, *context_tokens; /* As in struct wt_attention. */
    int32_t padded_tokens; /* What the layers process: the queries' sum, rounded up to a graph's size. */
    int32_t sampled;       /* Sequences that need logits. */
};

struct wt_step_cost {
    double time_ns;  /* Of the slowest pipeline stage. */
    double total_ns; /* Through all stages. */
    double energy_j; /* Of one GPU during time_ns. */
    double provenance_ns[WT_PROVENANCE_COUNT];
};

/* Op by op. */
struct wt_step_cost wt_step_cost(struct wt_stepper *stepper, const struct wt_batch *batch);

#endif
