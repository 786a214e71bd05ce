/* What a fleet costs, rented or owned, against a per-token API. docs/cost.md has the formulas. Nothing here
 * has state, so threads may share a `struct wt_pricing`. */
#ifndef WT_SIM_PLANNER_COST_COST_H
#define WT_SIM_PLANNER_COST_COST_H

#include "base/number.h"
#include "model/gpu/gpu.h"
#include "sim/planner/cost/prices.h"
#include "sim/planner/cost/usage.h"

#include <jansson.h>

/* The user's assumptions, named as their options are. All zeros leaves each to its default. */
struct wt_cost_terms {
    const char *condition; /* "new", "used", or NULL for new where there is such a price. */
    struct wt_amount rent_usd_per_gpu_hour, buy_usd, years, discount_rate, resale_usd, resale_fraction;
    struct wt_amount usd_per_kwh, pue, host_power_w, host_power_per_gpu_w, idle_power_per_gpu_w;
    struct wt_amount opex_usd_per_year, hosting_usd_per_kw_month, kg_co2_per_kwh, usd_per_tonne_co2;
    struct wt_amount api_usd_per_million_input, api_usd_per_million_output, utilization;
    struct wt_amount server_usd_per_gpu, opex_fraction, reserved_discount, host_memory_usd_per_gib;
    struct wt_amount api_usd_per_million_cached_input, cached_input_fraction;
};

struct wt_pricing {
    struct wt_price_list list;
    struct wt_cost_terms terms;
    bool for_any_gpu; /* GPUs are ranked by it, so every row of the list bears on the result. */
};

/* Checks the terms and loads the list at `prices_path`, or the built-in one, for a fleet that is known.
 * Release it even if this fails. */
int wt_pricing_read(struct wt_pricing *pricing, const char *prices_path, const struct wt_cost_terms *terms,
                    struct wt_error *err);
/* The same for choosing among GPUs. */
int wt_pricing_load(struct wt_pricing *pricing, const char *prices_path, const struct wt_cost_terms *terms,
                    struct wt_error *err);
void wt_pricing_release(struct wt_pricing *pricing);

/* GPUs of one type. Pools of the same type are ordered together, so they share servers. */
struct wt_cost_pool {
    const struct wt_gpu *gpu;
    int64_t gpus;               /* All of them, spares included. */
    double power_per_gpu_w;     /* Their mean under the load. NAN if not known, which counts as the TDP. */
    double offload_gib_per_gpu; /* Of host memory, for a KV cache. */
};

struct wt_cost_fleet {
    const struct wt_cost_pool *pools;
    size_t pool_count;
    double output_tokens_per_s, input_tokens_per_s; /* Of the whole fleet. The second may be NAN. */
    /* Where these figures came from, for the assumptions. NULL reads as "the plan". */
    const char *gpus_source, *power_source, *output_source, *input_source;
    double cached_input_fraction; /* Of the prompts' tokens, those that its prefix caches hold. */
    /* For a fleet that follows its load, one for each type of GPU. The pools are then those of the peak, and
     * the rates of tokens are means. */
    const struct wt_gpu_usage *usages;
    size_t usage_count;
};

enum wt_cost_basis { WT_RENTED, WT_OWNED };

enum wt_price_state {
    WT_NO_PRICE,
    WT_STALE_PRICE, /* Much older than other GPUs'. It gives a cost, but must not win a ranking. */
    WT_FRESH_PRICE,
};
enum wt_price_state wt_price_state(const struct wt_pricing *pricing, const char *gpu,
                                   enum wt_cost_basis basis);
/* Whether it has one that can be ranked against other GPUs'. */
bool wt_has_price(const struct wt_pricing *pricing, const char *gpu, enum wt_cost_basis basis);
/* The GPUs that are paid for when `gpus` are needed, as they come in whole servers. With no price, `gpus`. */
int64_t wt_paid_gpus(const struct wt_pricing *pricing, const struct wt_gpu *gpu, int64_t gpus,
                     enum wt_cost_basis basis);

/* In whole servers, and with all running costs if owned. NAN if a pool has no price. It does not use the
 * token rates. */
double wt_fleet_usd_per_hour(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet,
                             enum wt_cost_basis basis);
/* The same over the fleet's output. */
double wt_fleet_usd_per_million_output_tokens(const struct wt_pricing *pricing,
                                              const struct wt_cost_fleet *fleet, enum wt_cost_basis basis);
/* The same for the cheapest blend of owned, reserved and rented GPUs, for a fleet with usages. */
struct wt_blend_price {
    double usd_per_hour;
    enum wt_price_state state;
};
struct wt_blend_price wt_fleet_blend_price(const struct wt_pricing *pricing,
                                           const struct wt_cost_fleet *fleet);
/* The most that the whole servers which hold the fleet can draw, before cooling. */
double wt_fleet_rated_kw(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet);

/* The keys of `warptime cost`: rent, reserve, buy, api, blend, break_even_*, assumptions, warnings and so on.
 * What has no price is null. The fleet's output must be above 0. */
json_t *wt_cost_compare(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet);

#endif
