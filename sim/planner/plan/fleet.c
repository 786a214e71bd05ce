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

/* Those of one type, with the spares. Where only whole racks can be had, the gaps that replicas leave in them
 * may take one more. */
static int64_t held_gpus(const struct wt_rig *rig, struct wt_size size, const struct wt_gpu *gpu)
{
    const struct wt_plan_request *request = rig->request;
    struct wt_design prefill = wt_design_of_prefill(&rig->design);
    int32_t node = wt_gpus_per_node(gpu, request->gpus_per_node);
    int64_t replicas = rig->design.gpu == gpu ? size.replicas + request->spare : 0,
            prefill_replicas = prefill.gpu == gpu ? size.prefill_replicas + request->spare : 0;
    int64_t gpus = replicas * wt_design_gpus(&rig->design) + prefill_replicas * wt_design_gpus(&prefill),
            span = gpus ? wt_design_span(&rig->design, replicas, prefill_replicas, node) : 0;
    bool takes_more = (span - 1) / node > (gpus - 1) / node &&
                      wt_paid_gpus(request->pricing, gpu, 1, request->basis) >= node;
    return takes_more ? span : gpus;
}

/* Whether a part can grow to that size on the GPUs that are paid for. Pools of one type of GPU share servers.
 */
static bool has_room(const struct wt_fleet *fleet, const struct wt_fleet_part *part, struct wt_size size,
                     const struct wt_gpu *gpu)
{
    const struct wt_plan_request *request = part->rig->request;
    int64_t gpus = 0;
    for (const struct wt_fleet_part *one = fleet->parts; one < fleet->parts + fleet->part_count; one++)
        gpus += held_gpus(one->rig, one->size, gpu);
    return gpus + held_gpus(part->rig, size, gpu) - held_gpus(part->rig, part->size, gpu) <=
           wt_paid_gpus(request->pricing, gpu, gpus, request->basis);
}

void wt_fleet_fill(struct wt_fleet *fleet)
{
    for (struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        const struct wt_design *design = &part->rig->design;
        struct wt_size *size = &part->size;
        for (;;) {
            bool prefill_is_behind = (int64_t)size->prefill_replicas * part->needed.replicas <
                                     (int64_t)size->replicas * part->needed.prefill_replicas;
            bool decode_fits = has_room(
                fleet, part, (struct wt_size){size->replicas + 1, size->prefill_replicas}, design->gpu);
            bool prefill_fits =
                has_room(fleet, part, (struct wt_size){size->replicas, size->prefill_replicas + 1},
                         wt_design_of_prefill(design).gpu);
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

/* Each pool is named as if it were a fleet. */
static char *label_two_types(const struct wt_fleet_part *part)
{
    struct wt_design pools[] = {wt_design_of_prefill(&part->rig->design), part->rig->design};
    char *label = NULL;
    for (size_t i = 0; i < WT_COUNT(pools); i++) {
        long long replicas =
            (i ? part->size.replicas : part->size.prefill_replicas) + part->rig->request->spare;
        pools[i].prefill_tp = pools[i].prefill_dp = pools[i].prefill_ep = 0;
        char *design = wt_design_label(&pools[i]);
        wt_append(&label, " for prefills + ", "%lld x %s", replicas * wt_design_gpus(&pools[i]), design);
        free(design);
    }
    return label;
}

char *wt_fleet_label(const struct wt_fleet *fleet)
{
    if (fleet->parts[0].rig->design.prefill_gpu)
        return label_two_types(fleet->parts);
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
        bill->pools[i] = (struct wt_cost_pool){part->rig->design.gpu,
                                               held_gpus(part->rig, part->size, part->rig->design.gpu), NAN,
                                               wt_estimator_limits(part->rig->estimator).offload_gib_per_gpu};
    }
    const struct wt_fleet_part *first = fleet->parts;
    const struct wt_gpu *other = first->rig->design.prefill_gpu;
    if (other)
        bill->pools[bill->fleet.pool_count++] =
            (struct wt_cost_pool){other, held_gpus(first->rig, first->size, other), NAN,
                                  wt_estimator_prefill_limits(first->rig->estimator).offload_gib_per_gpu};
}

/* A run gives one mean for all its GPUs. Two types are taken to draw the same share of their limits. */
static void share_power(struct wt_bill *bill, double mean_w)
{
    const struct wt_cost_pool *end = bill->pools + bill->fleet.pool_count;
    double gpus = 0, limit_w = 0;
    for (const struct wt_cost_pool *pool = bill->pools; pool < end; pool++)
        gpus += (double)pool->gpus, limit_w += (double)pool->gpus * pool->gpu->tdp_w;
    for (struct wt_cost_pool *pool = bill->pools; pool < end; pool++)
        pool->power_per_gpu_w = mean_w * (gpus * pool->gpu->tdp_w / limit_w);
}

double wt_fleet_price_at(const struct wt_fleet *fleet, double power_per_gpu_w)
{
    const struct wt_plan_request *request = fleet->parts[0].rig->request;
    struct wt_bill bill;
    wt_fleet_list_pools(fleet, &bill);
    share_power(&bill, power_per_gpu_w);
    return wt_fleet_usd_per_hour(request->pricing, &bill.fleet, request->basis);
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
        bill->pools[i].power_per_gpu_w =
            wt_figure_at(run_at(&fleet->parts[i], load), WT_KEY(power_per_gpu_w));
        add_tokens(&bill->fleet, &fleet->parts[i], load);
    }
    if (bill->fleet.pool_count > fleet->part_count)
        share_power(bill, bill->pools[0].power_per_gpu_w);
    for (size_t i = 0; i < bill->fleet.pool_count; i++) {
        const struct wt_rig *rig = fleet->parts[i < fleet->part_count ? i : 0].rig;
        struct wt_cost_pool *pool = &bill->pools[i];
        double spare_share = (double)held_gpus(rig, (struct wt_size){0}, pool->gpu) / (double)pool->gpus;
        pool->power_per_gpu_w =
            (1 - spare_share) * pool->power_per_gpu_w + spare_share * wt_idle_power_w(pool->gpu);
        bill->power_per_gpu_w += pool->power_per_gpu_w * (double)pool->gpus / (double)wt_fleet_gpus(fleet);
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
