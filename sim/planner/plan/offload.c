#include "sim/planner/plan/offload.h"

#include "sim/estimate/spec.h"
#include "sim/planner/plan/sizing.h"

bool wt_may_offload(const struct wt_rig *rig)
{
    const struct wt_plan_request *request = rig->request;
    return wt_workload_shares(&rig->traffic->whole) &&
           wt_estimator_limits(rig->estimator).offload_token_bytes && !request->fixed.offload_bytes &&
           !request->fixed.no_prefix_cache && !wt_flag_given(request->flags, request->engine->role_flag) &&
           !request->engine_version && !request->llm->profiles &&
           request->prefill_pool != WT_PREFILL_POOL_ONLY;
}

/* A DGX H100 or B200 has at least 256 GiB for each GPU. */
struct wt_design wt_with_offload(struct wt_design design)
{
    enum { MOST_GIB_PER_GPU = 192, ROUND_GIB = 8 };
    int64_t twice_gib = ((2 * design.gpu->cuda_memory_bytes >> 30) + ROUND_GIB - 1) / ROUND_GIB * ROUND_GIB;
    design.offload_gib = (int32_t)WT_MIN(twice_gib, MOST_GIB_PER_GPU) * design.tp * design.pp;
    return design;
}

struct wt_rig *wt_shrink_offload(struct wt_rig *rig, struct wt_size size)
{
    enum { MOST_HALVINGS = 2 };
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
        struct wt_design design = rig->design;
        design.offload_gib /= 2;
        struct wt_rig *less = wt_rig_new(rig->request, rig->traffic, design);
        bool passes = less->estimator && wt_rig_passes(less, wt_planned(less, size));
        wt_rig_free(passes ? rig : less);
        if (!passes)
            break;
        rig = less;
    }
    return rig;
}
