/* A discrete-event model of a fleet of engines under a load. docs/internals/estimator.md describes it. */
#ifndef WT_SIM_ESTIMATE_ESTIMATE_H
#define WT_SIM_ESTIMATE_ESTIMATE_H

#include "model/step/step.h"
#include "sim/serving/engine.h"
#include "sim/serving/pools.h"
#include "sim/serving/slo.h"
#include "traces/workload.h"

/* What it points to must outlive the estimator. */
struct wt_deployment {
    const struct wt_llm *llm;
    const struct wt_gpu *gpu;
    const struct wt_model *cost_model;
    const struct wt_engine *engine; /* One that has a scheduler. */
    const char *router;             /* NULL for the default. */
    struct wt_layout layout; /* Engine flags such as --quantization fill in what is left at its default. */
    int32_t replicas, prefill_replicas;
    struct wt_prefill_choices prefill;
    double host_speed;
    char *const *engine_flags;                 /* Ends in NULL. */
    const struct wt_host_costs *host_costs;    /* NULL but for fitting them. Each run reads them anew. */
    const struct wt_feature_options *features; /* With NULL, the flags for speculation are not modelled. */
    const char *engine_version;                /* NULL for the pinned one. */
    char *const *waived_flags;                 /* What --ignore-flag names. Ends in NULL, or is NULL. */
};

/* Holds the step prices of one deployment, which later runs reuse. One thread at a time may use it. Fails
 * with WT_INFEASIBLE if the engine would not start for lack of memory. */
struct wt_estimator;
struct wt_estimator *wt_estimator_new(const struct wt_deployment *deployment, struct wt_error *err);
void wt_estimator_free(struct wt_estimator *estimator);

/* What the engine makes of its defaults and flags. These are of one data-parallel rank of a replica. */
struct wt_engine_limits {
    int64_t state_tokens; /* What recurrent states take of the cache for each request, as so many tokens. */
    int64_t weight_bytes_per_gpu, kv_cache_tokens;
    /* The cache in host memory, and what a token takes there, which is 0 if offloading is not modelled. */
    int64_t offload_tokens, offload_token_bytes;
    double offload_gib_per_gpu;
    int32_t context_tokens; /* The most that prompt plus output may be. */
    int32_t allowed_tokens; /* The same, if the cache were large enough. */
    int32_t step_tokens, running_requests;
    int64_t startable_requests; /* With more running requests the engine does not start. 0 for no limit. */
    /* The quantisation of the checkpoint that must be served in place of the model's own, or NULL. */
    const char *needed_checkpoint;
};
static inline bool wt_has_too_few_pages(const struct wt_engine_limits *limits)
{
    return limits->startable_requests && limits->running_requests > limits->startable_requests;
}
struct wt_engine_limits wt_estimator_limits(const struct wt_estimator *estimator);
/* The same of the prefill pool's replicas, or of the others if it has none. */
struct wt_engine_limits wt_estimator_prefill_limits(const struct wt_estimator *estimator);
const struct wt_features *wt_estimator_features(const struct wt_estimator *estimator);
/* Whether a request is too long for a pool. */
bool wt_estimator_refuses(const struct wt_estimator *estimator, const struct wt_request *request);
int32_t wt_estimator_ranks(const struct wt_estimator *estimator); /* Data-parallel, in a replica. */

struct wt_trial {
    const struct wt_workload *workload;
    double rate_scale;                  /* Arrival times are divided by this; INFINITY sends all at once. */
    int32_t replicas, prefill_replicas; /* In place of the deployment's. */
    int64_t max_concurrency;            /* 0 for no limit. */
    const struct wt_slo *slos;
    size_t slo_count;
    /* So many requests at each end are served and not measured. Rates and power are then those between the
     * sending of the first that is measured and of the first that no longer is. */
    size_t warm_up, cool_down;
    /* If not 0, the workload's users have long been at work, and send so many turns. `rate_scale` then
     * divides their pauses. */
    size_t lasting_turns;
    /* Each objective also gets the value that so many standard errors of sampling would give: see bounds.h.
     * It is for the worst window of at least `window_requests`, or with 0 for a load that is steady. */
    bool bounds;
    double sigmas;
    size_t window_requests;
    /* No more requests are sent once an objective is certain to be missed. The result is then of those that
     * were, and has `gave_up`. */
    bool give_up;
    bool list_requests; /* Adds the arrays with an element for each request, which is slow. */
};

/* Adds the keys of `warptime estimate` to `result`: those of bench, and `unchecked`, an array of phrases for
 * what no run of a real engine confirms. Prints nothing. */
int wt_estimator_run(struct wt_estimator *estimator, const struct wt_trial *trial, json_t *result,
                     struct wt_error *err);

#endif
