/* GPUs are put to work in the order of what an hour's work adds to their cost: reserved ones, which adds
 * nothing, then owned ones, which adds power, and then those on demand. Whole servers make the cost jump with
 * each count, so every pair of counts is tried. */
#include "sim/planner/cost/blend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A larger usage is split in steps of several servers. */
enum { MOST_STEPS = 1024 };

/* So many of a lot's GPUs as a fleet of their own, in use at all hours. */
struct part {
    double rent_usd_per_hour, reserve_usd_per_hour, buy_usd_per_hour;
    double work_usd_per_gpu_hour; /* What an owned GPU costs less while it idles. */
    double purchase_usd, capital_usd_per_hour, term_months;
    int64_t reserved_gpus, owned_gpus;
};

static struct wt_cost_pool pool_like(const struct wt_costing *costing, const struct wt_lot *lot, int64_t gpus)
{
    const struct wt_cost_pool *first = costing->fleet->pools;
    while (strcmp(first->gpu->id, lot->gpu->id) != 0)
        first++;
    struct wt_cost_pool pool = *first;
    pool.gpus = gpus;
    pool.power_per_gpu_w = lot->loaded_w;
    return pool;
}

/* Sums that are given for the whole fleet go by the GPU, but for staff, which a few GPUs need as all do. */
static struct part part_of(const struct wt_costing *costing, const struct wt_lot *lot, int64_t gpus)
{
    if (!gpus)
        return (struct part){0};
    struct wt_pricing pricing = *costing->pricing;
    double share = (double)gpus / (double)costing->gpus;
    pricing.terms.utilization.given = false;
    pricing.terms.buy_usd.value *= share;
    pricing.terms.resale_usd.value *= share;
    pricing.terms.host_power_w.value *= share;
    pricing.terms.opex_usd_per_year.value *= (double)lot->gpus / (double)costing->gpus;
    struct wt_cost_pool pool = pool_like(costing, lot, gpus);
    struct wt_cost_fleet fleet = {&pool, .pool_count = 1};
    struct wt_costing own = wt_costing_of(&pricing, &fleet);
    const struct wt_offer *reserved = own.lots.items[0].reserve.offer;
    free(own.lots.items);
    return (struct part){own.rent_usd_per_hour,
                         own.reserve_usd_per_hour,
                         own.buy_usd_per_hour,
                         wt_work_usd_per_hour(&own) / (double)gpus,
                         own.purchase_usd,
                         own.capital_usd_per_hour,
                         reserved ? reserved->term_months : 0,
                         own.reserved_gpus,
                         own.owned_gpus};
}

/* `known` has an element for each count of GPUs, which is 0 until its rent is worked out. */
static double rent_above(const struct wt_costing *costing, const struct wt_lot *lot, int64_t committed,
                         double *known)
{
    double usd_per_hour = 0;
    WT_EACH(level, lot->usage->levels) {
        int64_t gpus = WT_MAX(level->gpus - committed, 0);
        if (known[gpus] == 0)
            known[gpus] = part_of(costing, lot, gpus).rent_usd_per_hour;
        usd_per_hour += level->share * known[gpus];
    }
    return usd_per_hour;
}

double wt_following_rent_usd_per_hour(const struct wt_costing *costing, const struct wt_lot *lot)
{
    double *known = wt_alloc((size_t)wt_gpu_usage_peak(lot->usage) + 1, sizeof *known);
    double usd_per_hour = rent_above(costing, lot, 0, known);
    free(known);
    return usd_per_hour;
}

/* A count of GPUs that may be committed to. The means are over all hours. */
struct step {
    int64_t gpus;
    struct part part;
    double working_gpus, rented_gpus, rest_usd_per_hour; /* The last two are of what they leave over. */
};

static struct step *list_steps(const struct wt_costing *costing, const struct wt_lot *lot, size_t *count)
{
    int64_t peak = wt_gpu_usage_peak(lot->usage), stride = lot->usage->replica_gpus;
    if (peak > MOST_STEPS * stride) {
        stride = wt_whole_server_gpus(&lot->server, stride);
        stride *= (peak + MOST_STEPS * stride - 1) / (MOST_STEPS * stride);
    }
    *count = (size_t)((peak + stride - 1) / stride) + 1;
    struct step *steps = wt_alloc(*count, sizeof *steps);
    double *known = wt_alloc((size_t)peak + 1, sizeof *known), used = costing->terms.utilization.value;
    for (size_t i = 0; i < *count; i++) {
        int64_t gpus = (int64_t)i * stride;
        double working = wt_gpu_usage_mean_of(lot->usage, gpus);
        steps[i] =
            (struct step){gpus, part_of(costing, lot, WT_MIN(gpus, peak)), used * working,
                          used * (lot->mean_gpus - working), used * rent_above(costing, lot, gpus, known)};
    }
    free(known);
    return steps;
}

static bool is_stale(const struct wt_quote *quote)
{
    return quote->offer && quote->offer->stale;
}

static struct wt_blend blend_of(const struct wt_lot *lot, const struct step *steps, size_t reserved_steps,
                                size_t owned_steps)
{
    const struct step *reserved = &steps[reserved_steps], *owned = &steps[owned_steps],
                      *both = &steps[reserved_steps + owned_steps];
    int64_t peak = wt_gpu_usage_peak(lot->usage), rented = WT_MAX(peak - both->gpus, 0);
    double idle_gpus = (double)WT_MIN(owned->gpus, peak) - (both->working_gpus - reserved->working_gpus);
    return (struct wt_blend){
        .owned_gpus = owned->part.owned_gpus,
        .reserved_gpus = reserved->part.reserved_gpus,
        .committed_gpus = peak - rented,
        .on_demand_gpus = rented,
        .mean_on_demand_gpus = both->rented_gpus,
        .owned_usd_per_hour = owned->part.buy_usd_per_hour - idle_gpus * owned->part.work_usd_per_gpu_hour,
        .reserved_usd_per_hour = reserved->part.reserve_usd_per_hour,
        .on_demand_usd_per_hour = both->rest_usd_per_hour,
        .purchase_usd = owned->part.purchase_usd,
        .capital_usd_per_hour = owned->part.capital_usd_per_hour,
        .term_months = reserved->part.term_months,
        .stale = (owned_steps && is_stale(&lot->buy)) || (reserved_steps && is_stale(&lot->reserve)) ||
                 (rented && is_stale(&lot->rent))};
}

double wt_blend_usd_per_hour(const struct wt_blend *blend)
{
    return blend->owned_usd_per_hour + blend->reserved_usd_per_hour + blend->on_demand_usd_per_hour;
}

/* A stale price never displaces a fresh rent. Of equals, the one that buys least and then reserves least
 * wins. */
struct wt_blend wt_lot_blend(const struct wt_costing *costing, const struct wt_lot *lot)
{
    size_t count;
    struct step *steps = list_steps(costing, lot, &count);
    bool fresh_rent = !isnan(lot->rent.usd) && !is_stale(&lot->rent);
    struct wt_blend best = blend_of(lot, steps, 0, 0);
    for (size_t owned = 0; owned < count; owned++)
        for (size_t reserved = 0; owned + reserved < count; reserved++) {
            struct wt_blend blend = blend_of(lot, steps, reserved, owned);
            if (wt_blend_usd_per_hour(&blend) < fmin(wt_blend_usd_per_hour(&best), INFINITY) * (1 - 1e-9) &&
                !(blend.stale && fresh_rent))
                best = blend;
        }
    free(steps);
    return best;
}

struct wt_blend wt_costing_blend(const struct wt_costing *costing)
{
    struct wt_blend sum = {0};
    WT_EACH(lot, costing->lots) {
        struct wt_blend own = wt_lot_blend(costing, lot);
        sum.owned_gpus += own.owned_gpus;
        sum.reserved_gpus += own.reserved_gpus;
        sum.committed_gpus += own.committed_gpus;
        sum.on_demand_gpus += own.on_demand_gpus;
        sum.mean_on_demand_gpus += own.mean_on_demand_gpus;
        sum.owned_usd_per_hour += own.owned_usd_per_hour;
        sum.reserved_usd_per_hour += own.reserved_usd_per_hour;
        sum.on_demand_usd_per_hour += own.on_demand_usd_per_hour;
        sum.purchase_usd += own.purchase_usd;
        sum.capital_usd_per_hour += own.capital_usd_per_hour;
        sum.term_months = fmax(sum.term_months, own.term_months);
        sum.stale |= own.stale;
    }
    return sum;
}

struct wt_blend_price wt_fleet_blend_price(const struct wt_pricing *pricing,
                                           const struct wt_cost_fleet *fleet)
{
    struct wt_costing costing = wt_costing_of(pricing, fleet);
    struct wt_blend blend = wt_costing_blend(&costing);
    free(costing.lots.items);
    double usd_per_hour = wt_blend_usd_per_hour(&blend);
    return (struct wt_blend_price){usd_per_hour, isnan(usd_per_hour) ? WT_NO_PRICE
                                                 : blend.stale       ? WT_STALE_PRICE
                                                                     : WT_FRESH_PRICE};
}
