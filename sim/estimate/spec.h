/* One kind of replica: an engine's defaults and flags, resolved for a model on a GPU. */
#ifndef WT_SIM_ESTIMATE_SPEC_H
#define WT_SIM_ESTIMATE_SPEC_H

#include "model/llm/checkpoint.h"
#include "sim/estimate/estimate.h"
#include "sim/estimate/host.h"

/* The sizes of CUDA graphs: up to each `most`, the multiples of `stride`. The last `most` is INT32_MAX. */
struct wt_graph_sizes {
    int32_t most, stride;
};

struct wt_replica_spec;
struct wt_rank;

/* The built-in model of an engine, which is a part of its descriptor. */
struct wt_scheduler {
    int32_t oldest_release; /* Of those whose defaults are known. */
    const char *context_flag;
    const char *offload_flag; /* Gives each rank a cache of so many GiB in host memory. Or NULL. */
    const char *unchecked;    /* What no run of it confirms, or NULL. */
    /* Adds its own to the choices that its flags made in the layout. */
    void (*choose_kernels)(struct wt_replica_spec *spec, const struct wt_llm_shape *shape);
    /* Fills in the settings that no flag gave, and the sizes of the graphs. */
    int (*settle)(struct wt_replica_spec *spec, struct wt_error *err);
    /* What is left for the KV cache on one GPU, which is negative if the weights do not fit. */
    double (*kv_room_bytes)(const struct wt_replica_spec *spec);
    /* Where neither a flag nor `settle` gave it. */
    int64_t (*usual_running_requests)(const struct wt_engine_limits *limits);
    /* Chooses the prefills of the next step, and returns whether the decodes run too. */
    bool (*schedule)(struct wt_rank *rank, int64_t now_ns);
    /* Whether a run of it confirms such weights or such a cache. NULL if none does. */
    bool (*format_was_compared)(const struct wt_gpu *gpu, const char *format);
    bool checks_context_fits; /* It does not start unless the cache holds one request of the full context. */
    bool caches_preempted_output;
    bool fetches_only_misses; /* A decode replica does not fetch a prefix that it has. */
    bool holds_back_tokens;   /* The API server does not see those of a chunk until it is full. */
    bool gives_prices;        /* Ops are priced from its measurements, so its release chooses among them. */
};

struct wt_replica_spec {
    const struct wt_engine *engine;
    const struct wt_scheduler *scheduler;
    const char *version;
    int32_t release; /* That version, as base/release.h numbers it. */
    struct wt_model *cost_model;
    const struct wt_gpu *gpu;
    struct wt_flags flags;
    json_t *ignored_flags, *kernel_flags; /* Arrays of names. Neither kind is modelled. */
    struct wt_settings settings;
    struct wt_layout layout;
    struct wt_weight_format experts; /* Known by the time that kernels are chosen. */
    struct wt_stepper *stepper;
    struct wt_footprint footprint;
    struct wt_features features;
    struct wt_stepper *drafter; /* NULL without speculation. */
    int32_t decode_tokens;      /* Of a sequence that decodes: one, and its draft. */
    const struct wt_host_costs *host;
    struct wt_host_costs learned_host; /* What that points to with a learned file. */
    double unexplained_bytes;          /* Of room for the cache, that such a file shows beyond the rules. */
    struct wt_host_habits habits;
    const struct wt_conditions *conditions; /* The cost model's, for the GPU. */
    /* What adapters add to preparing a step, and to launching a layer. */
    double adapted_step_ns, adapted_layer_ns[WT_LAUNCH_COUNT];
    double indexer_host_ns; /* What sparse attention adds to a layer that is not compiled. */
    double host_slowness;   /* What those are multiplied by. */
    const struct wt_graph_sizes *decode_graphs, *prefill_graphs;
    enum wt_launch launch_without_graph;
    int32_t ranks;           /* Data-parallel ranks that step together; the others count as replicas. */
    int32_t steps_in_flight; /* The most. */
    int64_t kv_bytes, token_bytes, window_token_bytes; /* On one GPU. The last two are per token. */
    /* What a sequence's recurrent states take of `kv_bytes`: always, and besides once it is past a block. */
    int64_t state_bytes, checkpoint_bytes;
    /* The prefix cache keeps such states at multiples of so many tokens, or 0, and has room for so many. */
    int64_t state_grid_tokens, cached_states;
    int64_t running_page_bytes; /* The cache must have this for each request that may run. Or 0. */
    struct wt_engine_limits limits;
    int32_t short_context_tokens; /* The model's. */
    bool context_was_cut;         /* To what the cache holds. */
};

/* `prefill` is NULL but for a replica of that pool. Release the spec even if this fails. */
int wt_replica_spec_init(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                         const struct wt_prefill_choices *prefill, struct wt_error *err);
/* The same, but only until the engine has settled its defaults, and so without a cache. */
int wt_replica_spec_begin(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                          const struct wt_prefill_choices *prefill, struct wt_error *err);
/* What an engine counts of its cache for a request of so many tokens. */
int64_t wt_request_bytes(const struct wt_replica_spec *spec, int32_t tokens);
/* Warns of what else must be so for the engine to start. */
void wt_replica_spec_warn(const struct wt_replica_spec *spec, json_t *result);
void wt_replica_spec_release(struct wt_replica_spec *spec);

/* What a sequence holds on one GPU while it computes the last `query_tokens` of its context. */
static inline int64_t wt_kv_bytes(const struct wt_replica_spec *spec, int32_t context_tokens,
                                  int32_t query_tokens)
{
    uint32_t block = (uint32_t)spec->settings.block_tokens;
    int64_t tokens = ((uint32_t)context_tokens + block - 1) / block * block;
    int64_t bytes =
        tokens * spec->token_bytes + spec->state_bytes + (tokens > block ? spec->checkpoint_bytes : 0);
    if (!spec->window_token_bytes)
        return bytes;
    int32_t unseen = context_tokens - query_tokens - spec->footprint.window_tokens + 1;
    int64_t dropped = unseen > 0 ? (uint32_t)unseen / block * block : 0;
    return bytes + (tokens - dropped) * spec->window_token_bytes;
}

/* What a GPU has left once there is a CUDA context. */
static inline double wt_usable_bytes(const struct wt_replica_spec *spec)
{
    return (double)(spec->gpu->cuda_memory_bytes - wt_gpu_context_bytes(spec->gpu));
}

static inline int64_t wt_host_ns(const struct wt_replica_spec *spec, double reference_ns)
{
    return (int64_t)(reference_ns * spec->host_slowness);
}

/* How a step of so many tokens is launched, and the size that it is padded to. */
enum wt_launch wt_launch_of(const struct wt_replica_spec *spec, bool prefills, int32_t tokens,
                            int32_t *padded_tokens);

#endif
