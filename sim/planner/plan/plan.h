/* From a workload and its objectives to the cheapest fleet. docs/plan.md has the method and the result. */
#ifndef WT_SIM_PLANNER_PLAN_PLAN_H
#define WT_SIM_PLANNER_PLAN_PLAN_H

#include "sim/estimate/estimate.h"
#include "sim/planner/cost/cost.h"
#include "sim/planner/plan/load_curve.h"

enum wt_prefill_pool { WT_PREFILL_POOL_AUTO, WT_PREFILL_POOL_NEVER, WT_PREFILL_POOL_ONLY };

/* How a fleet follows its load. All zeros for a fixed one. */
struct wt_scaling {
    const struct wt_load_curve
        *curve; /* Of a file, whose peak is then the request's rate, or of the trace. */
    double startup_s;
    int32_t min_replicas;
    bool ranks_blends; /* The search goes by the request's basis all the same. */
};

struct wt_plan_request {
    const struct wt_llm *llm;
    const struct wt_model *cost_model;
    const char *cost_model_path; /* NULL for the built-in model. */
    const struct wt_engine *engine;
    const char *router;
    const char *engine_version; /* NULL for the pinned one. */
    char *const *engine_flags;  /* The user's, which every fleet has. */
    char *const *waived_flags;
    const struct wt_flags *flags; /* The same as they were read, and what they fix. */
    struct wt_settings fixed;
    struct wt_feature_options features;
    double host_speed, routing_skew;
    int32_t gpus_per_node; /* 0 for each GPU's usual node. */

    const struct wt_workload *workload;
    const struct wt_workload_options *workload_options; /* That it was made with. */
    double request_rate; /* Today's. INFINITY if all requests are there at the start. */
    double growth;
    struct wt_scaling scaling;
    int64_t max_concurrency;
    const struct wt_slo *slos;
    size_t slo_count;
    double confidence;

    WT_ARRAY(struct wt_gpu) gpus;
    bool gpus_are_named;            /* Each is then searched in full, and ranked last if it has no price. */
    WT_ARRAY(char *) quantizations; /* At least one. NULL is the model as it is. */
    int32_t tp, pp;                 /* 0 to search. */
    enum wt_prefill_pool prefill_pool;
    bool mix;

    const struct wt_pricing *pricing;
    enum wt_cost_basis basis;
    int32_t spare;
    double max_kw; /* INFINITY for no cap. */
    int32_t confirm;
    bool on_slurm;
};

/* Adds the plan's keys to `result`. It fails with WT_INFEASIBLE if no fleet will do. After that, or after an
 * interrupted confirmation, the result is whole all the same, and has `candidates`. */
int wt_plan(const struct wt_plan_request *request, json_t *result, struct wt_error *err);

/* "rent", "buy" or "blend", which is also the key of that way to pay in a cost. */
const char *wt_rank_by_name(const struct wt_plan_request *request);

/* The result's candidates, a row each. */
int wt_plan_write_csv(const json_t *result, const char *path, struct wt_error *err);
/* The same for the rows of its schedule. */
int wt_plan_write_schedule_csv(const json_t *result, const char *path, struct wt_error *err);

#endif
