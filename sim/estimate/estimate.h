/* A discrete-event model of a fleet of engines under a load. */
#ifndef WT_SIM_ESTIMATE_ESTIMATE_H
#define WT_SIM_ESTIMATE_ESTIMATE_H

#include "model/step.h"
#include "sim/serving/slo.h"
#include "traces/workload.h"

struct wt_deployment {
    const struct wt_llm *llm;
    const struct wt_gpu *gpu;
    const struct wt_model *cost_model;
    const char *engine, *router; /* NULL for the default. */
    struct wt_layout layout;
    int32_t replicas, prefill_replicas, prefill_tp;
    double host_speed;
    char *const *engine_flags; /* Ends in NULL. */
};

/* Holds the step prices of one deployment, which later runs reuse. One thread at a time may use it. Fails
 * with WT_INFEASIBLE if the model does not fit. */
struct wt_estimator;
struct wt_estimator *wt_estimator_new(const struct wt_deployment *deployment, struct wt_error *err);
void wt_estimator_free(struct wt_estimator *estimator);

struct wt_trial {
    const struct wt_workload *workload;
    double rate_scale;                  /* Arrival times are divided by this. */
    int32_t replicas, prefill_replicas; /* In place of the deployment's. */
    int64_t max_concurrency;            /* 0 for no limit. */
    const struct wt_slo *slos;
    size_t slo_count;
};

/* Adds the keys of `warptime estimate` to `result`. Prints nothing. */
int wt_estimator_run(struct wt_estimator *estimator, const struct wt_trial *trial, json_t *result,
                     struct wt_error *err);

#endif
