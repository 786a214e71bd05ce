/* A fleet as an element of the result's `candidates`. */
#include "base/json.h"
#include "model/gpu/links.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/margin.h"
#include "sim/planner/plan/replay.h"
#include "sim/planner/plan/sizing.h"
#include "sim/serving/secrets.h"

#include <math.h>
#include <stdlib.h>

static json_t *taken_text(char *text)
{
    json_t *string = wt_json_text(text);
    free(text);
    return string;
}

static void add_once(json_t *list, json_t *element)
{
    size_t index;
    json_t *other;
    json_array_foreach(list, index, other)
        if (json_equal(other, element)) {
            json_decref(element);
            return;
        }
    json_array_append_new(list, element);
}

static json_t *describe_pool(const struct wt_fleet_part *part, enum wt_role role)
{
    const struct wt_rig *rig = part->rig;
    struct wt_design design = role == WT_ROLE_PREFILL ? wt_design_of_prefill(&rig->design) : rig->design;
    json_int_t replicas =
        (role == WT_ROLE_PREFILL ? part->size.prefill_replicas : part->size.replicas) + rig->request->spare;
    char **flags = wt_design_flags(&design, rig->request, role);
    json_t *masked = wt_masked_json(rig->request->engine, flags);
    wt_words_free(flags);
    return json_pack("{so si si si si so sI sI so so}", WT_KEY(gpu), wt_json_text(design.gpu->id), WT_KEY(tp),
                     design.tp, WT_KEY(pp), design.pp, WT_KEY(dp), design.dp, WT_KEY(ep), design.ep,
                     WT_KEY(quantization), wt_json_text(design.quantization), WT_KEY(replicas), replicas,
                     WT_KEY(gpus), replicas * wt_design_gpus(&design), WT_KEY(engine_flags), masked,
                     WT_KEY(launch), taken_text(wt_design_launch(&design, rig->request, role)));
}

static json_t *list_pools(const struct wt_fleet *fleet, const struct wt_bill *bill)
{
    static const char *const ROLES[] = {"serve", "prefill", "decode"};
    json_t *pools = json_array();
    for (size_t i = 0; i < fleet->part_count; i++) {
        const struct wt_fleet_part *part = &fleet->parts[i];
        for (enum wt_role role = WT_ROLE_SERVE; role <= WT_ROLE_DECODE; role++) {
            if ((role == WT_ROLE_SERVE) == (part->rig->design.prefill_tp > 0))
                continue;
            size_t billed = role == WT_ROLE_PREFILL ? bill->fleet.pool_count - 1 : i;
            json_t *pool = json_pack("{ss so}", WT_KEY(role), ROLES[role], WT_KEY(power_per_gpu_w),
                                     wt_json_number(bill->pools[billed].power_per_gpu_w));
            json_object_update_new(pool, describe_pool(part, role));
            if (part->requests)
                json_object_set(pool, WT_KEY(requests), part->requests);
            json_array_append_new(pools, pool);
        }
    }
    return pools;
}

/* What differs between the pools of a mix is null for the whole. */
static void describe_mix(json_t *candidate, json_t *pools)
{
    static const char *const PER_POOL[] = {WT_KEY(tp), WT_KEY(pp),           WT_KEY(dp),
                                           WT_KEY(ep), WT_KEY(quantization), WT_KEY(kv_cache_tokens)};
    char *gpus = NULL;
    json_int_t replicas = 0;
    size_t index;
    json_t *pool;
    json_array_foreach(pools, index, pool) {
        wt_append(&gpus, "+", "%s", wt_text_at(pool, WT_KEY(gpu)));
        replicas += json_integer_value(json_object_get(pool, WT_KEY(replicas)));
    }
    for (size_t i = 0; i < WT_COUNT(PER_POOL); i++)
        json_object_set_new(candidate, PER_POOL[i], json_null());
    json_object_update_new(candidate, json_pack("{so sI s[]}", WT_KEY(gpu), taken_text(gpus),
                                                WT_KEY(replicas), replicas, WT_KEY(engine_flags)));
}

static void describe_hardware(json_t *candidate, const struct wt_fleet *fleet, const struct wt_bill *bill)
{
    const struct wt_fleet_part *first = &fleet->parts[0];
    json_t *pools = list_pools(fleet, bill), *pool;
    const char *kind = fleet->part_count > 1           ? "mix"
                       : first->rig->design.prefill_tp ? "prefill_decode"
                                                       : "uniform";
    json_object_update_new(candidate, json_pack("{so ss}", WT_KEY(label), taken_text(wt_fleet_label(fleet)),
                                                WT_KEY(kind), kind));
    json_object_update_new(candidate, describe_pool(first, WT_ROLE_SERVE));
    json_object_update_new(candidate,
                           json_pack("{sI sI si sf sI}", WT_KEY(gpus), (json_int_t)wt_fleet_gpus(fleet),
                                     WT_KEY(gpus_needed), (json_int_t)wt_fleet_needed_gpus(fleet),
                                     WT_KEY(spare_replicas), first->rig->request->spare, WT_KEY(peak_kw),
                                     wt_fleet_peak_kw(fleet), WT_KEY(kv_cache_tokens),
                                     (json_int_t)wt_estimator_limits(first->rig->estimator).kv_cache_tokens));
    if (bill->pools[0].offload_gib_per_gpu > 0)
        json_object_set_new(candidate, WT_KEY(offload_gib_per_gpu),
                            json_real(bill->pools[0].offload_gib_per_gpu));
    if (fleet->part_count > 1)
        describe_mix(candidate, pools);
    if (json_array_size(pools) > 1) {
        char *launches = NULL;
        size_t index;
        json_array_foreach(pools, index, pool)
            wt_append(&launches, "\n", "%s", wt_text_at(pool, WT_KEY(launch)));
        json_object_update_new(
            candidate, json_pack("{so sO}", WT_KEY(launch), taken_text(launches), WT_KEY(pools), pools));
    }
    json_decref(pools);
}

static void describe_risks(json_t *candidate, const struct wt_fleet *fleet)
{
    json_t *caveats = json_object_get(candidate, WT_KEY(caveats)), *unchecked = json_array(), *phrase;
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        const struct wt_design *design = &part->rig->design;
        size_t index;
        json_array_foreach(
            json_object_get(wt_rig_run(part->rig, wt_planned(part->rig, part->size)), WT_KEY(unchecked)),
            index, phrase)
            add_once(unchecked, json_copy(phrase));
        if (design->context_tokens)
            add_once(caveats, json_sprintf("%s, so requests of over %d tokens are refused",
                                           design->context_tokens < part->rig->allowed_tokens
                                               ? "the cache is too small for the whole context"
                                               : "the context is set for this workload",
                                           design->context_tokens));
        const struct wt_plan_request *request = part->rig->request;
        if (wt_price_state(request->pricing, design->gpu->id, request->basis) == WT_STALE_PRICE)
            add_once(caveats,
                     json_string("its price is much older than other GPUs', so it is ranked after them"));
        double offload_gib = wt_estimator_limits(part->rig->estimator).offload_gib_per_gpu;
        if (offload_gib > 0)
            add_once(caveats,
                     json_sprintf("the servers need %g GiB of free memory in /dev/shm for each GPU, which "
                                  "the cost includes",
                                  offload_gib));
        if (design->quantization)
            add_once(caveats, json_string("quantisation changes the model's answers"));
        struct wt_design prefill = wt_design_of_prefill(design);
        if (wt_design_gpus(design) > wt_gpus_per_node(design->gpu, request->gpus_per_node) ||
            wt_design_gpus(&prefill) > wt_gpus_per_node(prefill.gpu, request->gpus_per_node))
            add_once(caveats, json_string("a replica spans several nodes, and the command needs the engine's "
                                          "flags that join them"));
        if (wt_design_is_wide(design, request) || wt_design_is_wide(&prefill, request))
            add_once(caveats, json_string("the engine needs DeepEP's kernels"));
        if (design->prefill_tp)
            add_once(caveats, json_string("the two pools need a proxy that sends each request through both"));
    }
    if (fleet->parts[0].rig->traffic->whole.turns_wait && fleet->parts[0].size.replicas > 1)
        add_once(caveats,
                 json_sprintf("the figures assume a %s router", fleet->parts[0].rig->request->router));
    if (fleet->part_count > 1)
        add_once(unchecked, json_string("routing by the length of the prompt"));
    double failed = wt_figure_at(candidate, WT_KEY(failed));
    if (failed > 0)
        add_once(caveats,
                 json_sprintf("%.0f of %.0f requests are longer than the context or the cache, and fail",
                              failed, failed + wt_figure_at(candidate, WT_KEY(completed))));
    json_object_set_new(candidate, WT_KEY(unchecked), unchecked);
}

static void add_money(json_t *to, const struct wt_plan_request *request, const struct wt_bill *bill)
{
    json_object_update_new(
        to,
        json_pack("{so so so so}", WT_KEY(output_throughput), wt_json_number(bill->fleet.output_tokens_per_s),
                  WT_KEY(power_per_gpu_w), wt_json_number(bill->power_per_gpu_w), WT_KEY(usd_per_hour),
                  wt_json_number(wt_fleet_usd_per_hour(request->pricing, &bill->fleet, request->basis)),
                  WT_KEY(usd_per_million_output_tokens),
                  wt_json_number(wt_fleet_usd_per_million_output_tokens(request->pricing, &bill->fleet,
                                                                        request->basis))));
}

static json_t *describe_load(const struct wt_fleet *fleet, double load)
{
    const struct wt_plan_request *request = fleet->parts[0].rig->request;
    json_t *point = json_pack("{sf}", WT_KEY(request_rate), load * request->request_rate);
    json_object_update_new(point, wt_fleet_latencies(fleet, load));
    struct wt_bill bill;
    wt_fleet_bill(fleet, load, &bill);
    add_money(point, request, &bill);
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++)
        if (!wt_rig_passes(part->rig, wt_predicted(part->rig, part->size, load)))
            json_object_set_new(point, WT_KEY(meets_slo), json_false());
    return point;
}

static json_t *draw_curve(const struct wt_fleet *fleet, double planned, double most)
{
    const double loads[] = {0.1 * planned,        0.3 * planned, 0.6 * planned, planned,
                            (planned + most) / 2, most,          1.2 * most};
    json_t *curve = json_array();
    for (size_t i = 0; i < WT_COUNT(loads); i++)
        if (i == 0 || loads[i] > loads[i - 1])
            json_array_append_new(curve, describe_load(fleet, loads[i]));
    return curve;
}

void wt_fleet_describe(struct wt_fleet *fleet)
{
    const struct wt_plan_request *request = fleet->parts[0].rig->request;
    json_t *candidate = fleet->candidate = json_object();
    struct wt_bill today;
    wt_fleet_bill(fleet, 1, &today);
    describe_hardware(candidate, fleet, &today);
    add_money(candidate, request, &today);
    json_object_update_new(candidate, wt_fleet_latencies(fleet, request->growth));
    json_object_update_new(candidate, json_pack("{sb s[]}", WT_KEY(meets_slo), true, WT_KEY(caveats)));
    wt_describe_margin(candidate, fleet);
    describe_risks(candidate, fleet);
    double most = wt_describe_headroom(candidate, fleet);
    if (fleet->leads && !isnan(most))
        json_object_set_new(candidate, WT_KEY(curve), draw_curve(fleet, request->growth, most));
    json_object_set_new(candidate, WT_KEY(cost),
                        today.fleet.output_tokens_per_s > 0 ? wt_cost_compare(request->pricing, &today.fleet)
                                                            : json_null());
}
