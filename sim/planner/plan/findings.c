#include "sim/planner/plan/findings.h"

#include "base/json.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/sizing.h"

#include <stdio.h>
#include <stdlib.h>

void wt_findings_release(struct wt_findings *findings)
{
    WT_EACH(fleet, findings->fleets)
        wt_fleet_release(fleet);
    WT_EACH(rejection, findings->rejections)
        free(rejection->label);
    free(findings->fleets.items);
    free(findings->rejections.items);
    free(findings->staples.items);
    json_decref(findings->tried);
}

void wt_reject(struct wt_findings *findings, const char *gpu, char *label, int64_t gpus, struct wt_miss miss)
{
    WT_PUSH(findings->rejections, (struct wt_rejection){gpu, label, gpus, miss});
}

void wt_note_trials(struct wt_findings *findings, struct wt_rig *rig)
{
    const struct wt_plan_request *request = rig->request;
    WT_EACH(slot, rig->runs) {
        const struct wt_run *run = *slot;
        struct wt_point planned = wt_planned(rig, run->point.size);
        if (!run->judged || !run->result || run->point.load != planned.load ||
            run->point.slowdown != planned.slowdown || rig->error)
            continue;
        struct wt_fleet fleet = wt_fleet_of(rig, run->point.size);
        double usd_per_hour = wt_fleet_price_at(&fleet, wt_figure_at(run->result, WT_KEY(power_per_gpu_w)));
        char *label = wt_fleet_label(&fleet);
        json_array_append_new(findings->tried,
                              json_pack("{so so si si si sI so sb sO}", WT_KEY(label), wt_json_text(label),
                                        WT_KEY(gpu), wt_json_text(rig->design.gpu->id), WT_KEY(tp),
                                        rig->design.tp, WT_KEY(pp), rig->design.pp, WT_KEY(replicas),
                                        run->point.size.replicas + request->spare, WT_KEY(gpus),
                                        (json_int_t)wt_fleet_gpus(&fleet), WT_KEY(usd_per_hour),
                                        wt_json_number(usd_per_hour), WT_KEY(meets_slo), run->passed,
                                        WT_KEY(slos), json_object_get(run->result, WT_KEY(slos))));
        free(label);
    }
}

/* Both engines' builds for CUDA 13 start at Turing. */
bool wt_admit(const struct wt_plan_request *request, const struct wt_gpu *gpu, struct wt_findings *findings)
{
    enum { LEAST_CAPABILITY = 75 };

    struct wt_miss miss = {WT_CAUSE_UNSUPPORTED, .ratio = 1};
    if (10 * gpu->compute_major + gpu->compute_minor < LEAST_CAPABILITY && !request->engine_version) {
        snprintf(miss.reason, sizeof miss.reason,
                 "%s needs compute capability 7.5 or later, and this GPU has %d.%d", request->engine->name,
                 gpu->compute_major, gpu->compute_minor);
    } else if (!request->gpus_are_named && !wt_has_price(request->pricing, gpu->id, request->basis)) {
        miss.cause = WT_CAUSE_NO_PRICE;
        snprintf(miss.reason, sizeof miss.reason,
                 "there is no price to %s it at; give one with --prices, or name it in --gpu",
                 request->basis == WT_RENTED ? "rent" : "buy");
    } else {
        return true;
    }
    wt_reject(findings, gpu->id, wt_format("%s", gpu->id), 0, miss);
    return false;
}
