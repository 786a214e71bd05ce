#include "sim/planner/plan/schedule.h"

#include "model/price/power.h"
#include "sim/planner/plan/row_sizes.h"
#include "sim/planner/plan/sizing.h"

#include <stdlib.h>
#include <string.h>

static const struct wt_plan_request *request_of(const struct wt_fleet *fleet)
{
    return fleet->parts[0].rig->request;
}

static struct wt_size larger(struct wt_size a, struct wt_size b)
{
    return (struct wt_size){WT_MAX(a.replicas, b.replicas), WT_MAX(a.prefill_replicas, b.prefill_replicas)};
}

static void size_part(const struct wt_fleet_part *part, struct wt_fleet_schedule *schedule,
                      struct wt_size *sizes)
{
    const struct wt_scaling *scaling = &part->rig->request->scaling;
    if (!schedule->checked)
        wt_forecast_row_sizes(part->rig, part->needed, sizes);
    else if (scaling->curve->path)
        wt_size_rates(part->rig, part->needed, sizes);
    else
        schedule->missing_hours += wt_size_hours(part->rig, part->needed, sizes);
    struct wt_size least = {WT_MIN(scaling->min_replicas, part->size.replicas),
                            WT_MIN(scaling->min_replicas, part->size.prefill_replicas)};
    for (size_t row = 0; row < scaling->curve->rows.count; row++)
        sizes[row] = larger(sizes[row], least);
}

static struct wt_size size_in_row(const struct wt_fleet *fleet, size_t part, size_t row)
{
    size_t rows = request_of(fleet)->scaling.curve->rows.count;
    return fleet->schedule->sizes[part * rows + row % rows];
}

struct wt_fleet wt_fleet_in_row(const struct wt_fleet *fleet, size_t row)
{
    struct wt_fleet then = *fleet;
    for (size_t i = 0; i < fleet->part_count; i++)
        then.parts[i].size = size_in_row(fleet, i, row);
    return then;
}

static struct wt_gpu_usage *usage_of(struct wt_fleet_schedule *schedule, const struct wt_gpu *gpu)
{
    WT_EACH(usage, schedule->usages)
        if (strcmp(usage->gpu->id, gpu->id) == 0)
            return usage;
    WT_PUSH(schedule->usages, (struct wt_gpu_usage){.gpu = gpu});
    return &schedule->usages.items[schedule->usages.count - 1];
}

static void list_gpu_types(const struct wt_fleet *fleet)
{
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        const struct wt_design pools[] = {part->rig->design, wt_design_of_prefill(&part->rig->design)};
        for (size_t i = 0; i < (part->size.prefill_replicas ? 2 : 1); i++) {
            struct wt_gpu_usage *usage = usage_of(fleet->schedule, pools[i].gpu);
            usage->replica_gpus = WT_MAX(usage->replica_gpus, wt_design_gpus(&pools[i]));
        }
    }
}

static void pay_for(const struct wt_fleet *then, double seconds)
{
    struct wt_bill bill;
    wt_fleet_list_pools(then, &bill);
    WT_EACH(usage, then->schedule->usages) {
        int64_t gpus = 0;
        for (const struct wt_cost_pool *pool = bill.pools; pool < bill.pools + bill.fleet.pool_count; pool++)
            gpus += strcmp(pool->gpu->id, usage->gpu->id) == 0 ? pool->gpus : 0;
        wt_gpu_usage_add(usage, gpus, seconds / request_of(then)->scaling.curve->duration_s);
    }
}

static bool grow_for_row(struct wt_fleet *paid, size_t row)
{
    bool grown = false;
    for (size_t i = 0; i < paid->part_count; i++) {
        struct wt_size before = paid->parts[i].size;
        paid->parts[i].size = larger(before, size_in_row(paid, i, row));
        grown |= memcmp(&before, &paid->parts[i].size, sizeof before) != 0;
    }
    return grown;
}

/* A later row's replicas are paid for from when they start, and the last row is followed by the first. */
static void pay_for_row(const struct wt_fleet *fleet, size_t row)
{
    const struct wt_scaling *scaling = &request_of(fleet)->scaling;
    const struct wt_load_row *rows = scaling->curve->rows.items;
    size_t count = scaling->curve->rows.count;
    struct wt_fleet paid = wt_fleet_in_row(fleet, row), next = paid;
    double paid_s = 0, length_s = rows[row].duration_s, starts_s = length_s - scaling->startup_s;
    for (size_t later = row + 1; starts_s < length_s && later < row + count;
         starts_s += rows[later++ % count].duration_s) {
        if (!grow_for_row(&next, later))
            continue;
        if (starts_s > paid_s) {
            pay_for(&paid, starts_s - paid_s);
            paid_s = starts_s;
        }
        paid = next;
    }
    pay_for(&paid, length_s - paid_s);
}

/* A trace's run gives the power of the peak's fleet over all hours. Fewer GPUs do that work. */
static void concentrate_power(struct wt_fleet_schedule *schedule, struct wt_cost_pool *pool)
{
    const struct wt_gpu_usage *usage = usage_of(schedule, pool->gpu);
    double idle_w = wt_idle_power_w(pool->gpu), peak = (double)wt_gpu_usage_peak(usage);
    pool->power_per_gpu_w = fmin(pool->gpu->tdp_w, idle_w + (pool->power_per_gpu_w - idle_w) * peak /
                                                                wt_gpu_usage_mean_of(usage, INT64_MAX));
}

/* Under a curve, a GPU in use draws what it does at the peak. */
void wt_schedule_bill(const struct wt_fleet *fleet, struct wt_bill *bill)
{
    const struct wt_load_curve *curve = request_of(fleet)->scaling.curve;
    double mean_load = curve->path ? curve->mean_request_rate / curve->peak_request_rate : 1;
    wt_fleet_bill(fleet, 1, bill);
    for (size_t i = 0; !curve->path && i < bill->fleet.pool_count; i++)
        concentrate_power(fleet->schedule, &bill->pools[i]);
    bill->fleet.input_tokens_per_s *= mean_load;
    bill->fleet.output_tokens_per_s *= mean_load;
    bill->fleet.input_source = bill->fleet.output_source = "the mean over the plan's schedule";
    bill->fleet.gpus_source = "the peak of the plan's schedule";
    bill->fleet.usages = fleet->schedule->usages.items;
    bill->fleet.usage_count = fleet->schedule->usages.count;
}

void wt_schedule_make(struct wt_fleet *fleet, bool checked)
{
    const struct wt_plan_request *request = request_of(fleet);
    size_t rows = request->scaling.curve->rows.count;
    wt_schedule_free(fleet->schedule);
    struct wt_fleet_schedule *schedule = fleet->schedule = wt_alloc(1, sizeof *schedule);
    *schedule = (struct wt_fleet_schedule){wt_alloc(fleet->part_count * rows, sizeof *schedule->sizes),
                                           .checked = checked};
    for (size_t i = 0; i < fleet->part_count; i++)
        size_part(&fleet->parts[i], schedule, schedule->sizes + i * rows);
    list_gpu_types(fleet);
    for (size_t row = 0; row < rows; row++)
        pay_for_row(fleet, row);
    struct wt_bill bill;
    wt_schedule_bill(fleet, &bill);
    struct wt_blend_price blend = wt_fleet_blend_price(request->pricing, &bill.fleet);
    schedule->blend_price = blend.state;
    fleet->usd_per_hour = request->scaling.ranks_blends
                              ? blend.usd_per_hour
                              : wt_fleet_usd_per_hour(request->pricing, &bill.fleet, request->basis);
}

void wt_schedule_free(struct wt_fleet_schedule *schedule)
{
    if (!schedule)
        return;
    WT_EACH(usage, schedule->usages)
        free(usage->levels.items);
    free(schedule->usages.items);
    free(schedule->sizes);
    free(schedule);
}
