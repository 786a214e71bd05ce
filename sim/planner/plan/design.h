/* One way to run a replica, and how to tell an engine so. */
#ifndef WT_SIM_PLANNER_PLAN_DESIGN_H
#define WT_SIM_PLANNER_PLAN_DESIGN_H

#include "base/string.h"
#include "sim/planner/plan/plan.h"

struct wt_design {
    const struct wt_gpu *gpu;
    char *quantization; /* NULL for the model as it is. */
    int32_t tp, pp, dp, ep;
    int32_t prefill_tp, prefill_dp, prefill_ep; /* 0 without a prefill pool. */
    const struct wt_gpu *prefill_gpu;           /* NULL unless that pool has another type. */
    int32_t offload_gib; /* Of host memory for each data-parallel rank's cache, or 0. */
    int32_t step_tokens, running_requests, context_tokens; /* 0 leaves each to the engine and the user. */
};

/* Whether its DP attention is wider than a server, so that the plan gives it the engine's all-to-all. */
bool wt_design_is_wide(const struct wt_design *design, const struct wt_plan_request *request);
int32_t wt_design_gpus(const struct wt_design *design);
/* A replica of its prefill pool. */
struct wt_design wt_design_of_prefill(const struct wt_design *design);
/* The same as `estimate` and `bench` take it, without its flags. */
struct wt_prefill_choices wt_design_prefill_choices(const struct wt_design *design,
                                                    const struct wt_plan_request *request);

/* The GPUs up to the last that so many replicas use, if none of them straddles two nodes of that size. */
int64_t wt_design_span(const struct wt_design *design, int64_t replicas, int64_t prefill_replicas,
                       int32_t node);

/* Both are for wt_words_free. The first has the user's flags and then the design's, without those of
 * parallelism. The second has what its prefill pool gets after those, or is NULL. */
char **wt_design_flags(const struct wt_design *design, const struct wt_plan_request *request,
                       enum wt_role role);
char **wt_design_prefill_flags(const struct wt_design *design, const struct wt_plan_request *request);

/* Both are released with free(). The label is such as "a40 (tp 2, 512 tokens a step)". */
char *wt_design_launch(const struct wt_design *design, const struct wt_plan_request *request,
                       enum wt_role role);
char *wt_design_label(const struct wt_design *design);

#endif
