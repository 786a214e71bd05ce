#include "sim/planner/plan/fleet.h"

#include "base/json.h"
#include "model/gpu/links.h"
#include "model/price/power.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/replay.h"
#include "sim/planner/plan/schedule.h"
#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdlib.h>

struct wt_fleet wt_fleet_of(struct wt_rig *rig, struct wt_size size)
{
    return (struct wt_fleet){.parts = {{rig, .size = size, .needed = size}}, .part_count = 1};
}

void wt_fleet_release(struct wt_fleet *fleet)
{
    for (struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        wt_rig_free(part->rig);
        wt_traffic_free(part->traffic);
        json_decref(part->requests);
    }
    wt_schedule_free(fleet->schedule);
    json_decref(fleet->candidate);
}

int64_t wt_fleet_gpus(const struct wt_fleet *fleet)
{
    int64_t gpus = 0;
    for (size_t i = 0; i < fleet->part_count; i++)
        gpus += wt_size_gpus(fleet->parts[i].rig, fleet->parts[i].size);
    return gpus;
}

int64_t wt_fleet_needed_gpus(const struct wt_fleet *fleet)
{
    int64_t gpus = 0;
    for (size_t i = 0; i < fleet->part_count; i++)
        gpus += wt_size_gpus(fleet->parts[i].rig, fleet->parts[i].needed);
    return gpus;
}

/* Where only whole racks can be had, the gaps that replicas leave in them may take one more. */
static int64_t held_gpus(const struct wt_rig *rig, struct wt_size size)
{
    const struct wt_plan_request *request = rig->request;
    const struct wt_gpu *gpu = rig->design.gpu;
    int32_t node = wt_gpus_per_node(gpu, request->gpus_per_node);
    int64_t gpus = wt_size_gpus(rig, size),
            span = wt_design_span(&rig->design, size.replicas + request->spare,
                                  size.prefill_replicas + request->spare, node);
    bool takes_more = (span - 1) / node > (gpus - 1) / node &&
                      wt_paid_gpus(request->pricing, gpu, 1, request->basis) >= node;
    return takes_more ? span : gpus;
}

/* Pools of one type of GPU share servers. */
static int64_t idle_gpus(const struct wt_fleet *fleet, const struct wt_rig *rig)
{
    int64_t gpus = 0;
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++)
        if (part->rig->design.gpu == rig->design.gpu)
            gpus += held_gpus(part->rig, part->size);
    return wt_paid_gpus(rig->request->pricing, rig->design.gpu, gpus, rig->request->basis) - gpus;
}

void wt_fleet_fill(struct wt_fleet *fleet)
{
    for (struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        const struct wt_design *design = &part->rig->design;
        struct wt_size *size = &part->size;
        int64_t paid = held_gpus(part->rig, *size) + idle_gpus(fleet, part->rig);
        for (;;) {
            bool prefill_is_behind = (int64_t)size->prefill_replicas * part->needed.replicas <
                                     (int64_t)size->replicas * part->needed.prefill_replicas;
            bool decode_fits =
                held_gpus(part->rig, (struct wt_size){size->replicas + 1, size->prefill_replicas}) <= paid;
            bool prefill_fits =
                held_gpus(part->rig, (struct wt_size){size->replicas, size->prefill_replicas + 1}) <= paid;
            if (design->prefill_tp && prefill_fits && (prefill_is_behind || !decode_fits))
                size->prefill_replicas++;
            else if (decode_fits)
                size->replicas++;
            else
                break;
        }
        if (!wt_rig_passes(part->rig, wt_planned(part->rig, *size)))
            *size = part->needed;
    }
}

char *wt_fleet_label(const struct wt_fleet *fleet)
{
    char *label = NULL;
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        char *design = wt_design_label(&part->rig->design);
        wt_append(&label, " + ", "%lld x %s", (long long)wt_size_gpus(part->rig, part->size), design);
        free(design);
    }
    return label;
}

void wt_fleet_list_pools(const struct wt_fleet *fleet, struct wt_bill *bill)
{
    *bill = (struct wt_bill){.fleet = {bill->pools, .pool_count = fleet->part_count}};
    for (size_t i = 0; i < fleet->part_count; i++) {
        const struct wt_fleet_part *part = &fleet->parts[i];
        bill->pools[i] = (struct wt_cost_pool){part->rig->design.gpu, held_gpus(part->rig, part->size), NAN,
                                               wt_estimator_limits(part->rig->estimator).offload_gib_per_gpu};
    }
}

double wt_fleet_peak_kw(const struct wt_fleet *fleet)
{
    struct wt_bill bill;
    wt_fleet_list_pools(fleet, &bill);
    return wt_fleet_rated_kw(fleet->parts[0].rig->request->pricing, &bill.fleet);
}

static json_t *run_at(const struct wt_fleet_part *part, double load)
{
    return wt_rig_run(part->rig, wt_predicted(part->rig, part->size, load));
}

/* A load that goes on has no time of draining, so requests count at the rate that they come, as far as the
 * fleet can keep up. */
static double requests_per_s(const struct wt_fleet_part *part, double load)
{
    struct wt_rig *rig = part->rig;
    double offered = rig->traffic->request_rate * load;
    if (isinf(offered) || !wt_rig_passes(rig, wt_predicted(rig, part->size, load)))
        offered = fmin(offered, wt_figure_at(run_at(part, load), WT_KEY(requests_per_s)));
    return fmin(offered, wt_rig_most_rate(rig, part->size));
}

static void add_tokens(struct wt_cost_fleet *to, const struct wt_fleet_part *part, double load)
{
    const struct wt_workload *whole = &part->rig->traffic->whole;
    double input = 0, output = 0, copies_per_s = requests_per_s(part, load) / (double)whole->count;
    for (const struct wt_request *one = whole->requests; one < whole->requests + whole->count; one++)
        if (!wt_estimator_refuses(part->rig->estimator, one))
            input += one->prompt_tokens, output += one->output_tokens;
    to->input_tokens_per_s += input * copies_per_s;
    double cached = fmax(wt_figure_at(run_at(part, load), WT_KEY(prefix_cache_hit_rate)), 0) +
                    fmax(wt_figure_at(run_at(part, load), WT_KEY(offload_hit_rate)), 0);
    if (input > 0)
        to->cached_input_fraction +=
            (cached - to->cached_input_fraction) * input * copies_per_s / to->input_tokens_per_s;
    to->output_tokens_per_s += output * copies_per_s;
}

void wt_fleet_bill(const struct wt_fleet *fleet, double load, struct wt_bill *bill)
{
    wt_fleet_list_pools(fleet, bill);
    for (size_t i = 0; i < fleet->part_count; i++) {
        const struct wt_fleet_part *part = &fleet->parts[i];
        struct wt_cost_pool *pool = &bill->pools[i];
        const json_t *result = run_at(part, load);
        double spare_share = (double)wt_size_gpus(part->rig, (struct wt_size){0}) / (double)pool->gpus;
        pool->power_per_gpu_w = (1 - spare_share) * wt_figure_at(result, WT_KEY(power_per_gpu_w)) +
                                spare_share * wt_idle_power_w(pool->gpu);
        bill->power_per_gpu_w += pool->power_per_gpu_w * (double)pool->gpus / (double)wt_fleet_gpus(fleet);
        add_tokens(&bill->fleet, part, load);
    }
}

/* Only an owner pays for the power, which takes a run to know. */
double wt_fleet_price(const struct wt_fleet *fleet)
{
    const struct wt_plan_request *request = fleet->parts[0].rig->request;
    struct wt_bill bill;
    if (request->basis == WT_OWNED)
        wt_fleet_bill(fleet, 1, &bill);
    else
        wt_fleet_list_pools(fleet, &bill);
    return wt_fleet_usd_per_hour(request->pricing, &bill.fleet, request->basis);
}
