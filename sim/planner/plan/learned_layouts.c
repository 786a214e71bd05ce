#include "sim/planner/plan/learned_layouts.h"

#include "model/gpu/links.h"
#include "model/profile/profile.h"

#include <stdio.h>
#include <stdlib.h>

static int by_size(const void *a, const void *b)
{
    const struct wt_design *first = a, *second = b;
    return first->tp != second->tp ? first->tp - second->tp : first->ep - second->ep;
}

static bool is_allowed(const struct wt_plan_request *request, const struct wt_design *design)
{
    const struct wt_settings *fixed = &request->fixed;
    int64_t ep = fixed->ep == WT_ALL_RANKS ? design->tp : fixed->ep;
    return (!request->tp || request->tp == design->tp) && (!fixed->tp || fixed->tp == design->tp) &&
           (!ep || ep == design->ep) && request->pp <= 1 && fixed->pp <= 1;
}

void wt_list_learned_layouts(wt_designs *layouts, const struct wt_plan_request *request,
                             const struct wt_gpu *gpu, char *quantization, struct wt_findings *findings)
{
    const struct wt_profiles *profiles = request->llm->profiles;
    struct wt_profile_query query = {gpu, quantization ? quantization : request->fixed.quantization,
                                     .gpus_per_node = wt_gpus_per_node(gpu, request->gpus_per_node)};
    WT_EACH(profile, profiles->list) {
        struct wt_design design = {gpu,
                                   quantization,
                                   .tp = query.tp = profile->tp,
                                   .pp = 1,
                                   .dp = (int32_t)WT_MAX(request->fixed.dp, 1),
                                   .ep = query.ep = profile->ep};
        if (is_allowed(request, &design) && wt_profile_choose(profiles, &query, NULL) == profile)
            WT_PUSH(*layouts, design);
    }
    if (layouts->count) {
        qsort(layouts->items, layouts->count, sizeof *layouts->items, by_size);
        return;
    }
    struct wt_miss miss = {WT_CAUSE_UNSUPPORTED, .ratio = 1};
    snprintf(
        miss.reason, sizeof miss.reason,
        "no learned file holds for this GPU%s%s in a layout that may be tried; run `warptime learn` on it",
        query.quantization ? " with --quantization " : "", query.quantization ? query.quantization : "");
    wt_reject(findings, gpu->id, wt_design_label(&(struct wt_design){gpu, quantization, 1, 1, 1, .ep = 1}), 0,
              miss);
}
