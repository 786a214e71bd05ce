/* Every figure behind a comparison. What has no price is NAN. */
#ifndef WT_SIM_PLANNER_COST_COSTING_H
#define WT_SIM_PLANNER_COST_COSTING_H

#include "sim/planner/cost/cost.h"
#include "sim/planner/cost/servers.h"

enum { WT_HOURS_PER_YEAR = 8760, WT_HOURS_PER_MONTH = WT_HOURS_PER_YEAR / 12 };

/* All of a fleet's GPUs of one type. A quote has no offer where the user gave the price. */
struct wt_lot {
    const struct wt_gpu *gpu;
    int64_t gpus;
    double loaded_w, idle_w, rated_w; /* Of one GPU. */
    double offload_gib;
    bool power_is_tdp;
    const struct wt_gpu_usage *usage; /* NULL if all are needed whenever the load runs. */
    double mean_gpus;                 /* That are needed then. */
    struct wt_quote rent, reserve, buy;
    struct wt_gpu_server server;
    double server_usd;             /* Added to a quote for bare GPUs. */
    double hosts_w, hosts_rated_w; /* Without their GPUs: the mean, and the most. */
    int64_t housed_gpus;           /* Those that the servers hold, which their rating counts. */
};

struct wt_costing {
    const struct wt_pricing *pricing;
    const struct wt_cost_fleet *fleet;
    struct wt_cost_terms terms; /* With each default filled in, and still not `given`. */
    WT_ARRAY(struct wt_lot) lots;
    int64_t gpus, rented_gpus, reserved_gpus, owned_gpus;
    double rent_usd_per_used_hour, purchase_usd, server_usd, resale_usd; /* The purchase has the servers. */
    double offload_gib, offload_usd; /* The purchase has this memory too, and rents what owning it costs. */
    double host_w, rated_kw;         /* Of what is owned. */
    double loaded_kw, idle_kw, mean_kw; /* The same at the meter, so with the PUE. */
    /* Means over all hours, used or not. */
    double rent_usd_per_hour, reserve_usd_per_hour, api_usd_per_hour, buy_usd_per_hour;
    double fixed_rent_usd_per_hour;                    /* If no GPU were given back while the load runs. */
    double capital_usd_per_hour, running_usd_per_hour; /* The two parts of the last. */
    double electricity_usd_per_hour, carbon_usd_per_hour, hosting_usd_per_hour, opex_usd_per_hour;
};

/* Release it with free(costing.lots.items). */
struct wt_costing wt_costing_of(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet);

double wt_usd_per_million_output_tokens(const struct wt_costing *costing, double usd_per_hour);
/* What paying so much an hour for so many years is worth today. */
double wt_present_usd(const struct wt_costing *costing, double usd_per_hour, double years);
/* What an owner pays for an hour under the load, beyond an idle one. */
double wt_work_usd_per_hour(const struct wt_costing *costing);
/* NAN if there is none. */
double wt_break_even_months(const struct wt_costing *costing);
double wt_break_even_utilization(const struct wt_costing *costing);

/* Whether a way to pay rests on a stale price. */
bool wt_is_stale(const struct wt_costing *costing, enum wt_offer_kind kind);
/* The quote that an offer of that kind competes for. */
const struct wt_quote *wt_lot_quote(const struct wt_lot *lot, enum wt_offer_kind kind);
/* Whether the purchase is of bare GPUs, with nothing counted for their servers. */
bool wt_leaves_out_servers(const struct wt_costing *costing);
bool wt_api_leaves_out_prompts(const struct wt_costing *costing);

/* The key of a way to pay, or NULL if none is surely the cheapest. The blend's price is NAN without one. */
const char *wt_cheapest_way(const struct wt_costing *costing, double blend_usd_per_hour, bool blend_is_stale);
/* A new array, or null without a cheapest way or with a schedule. */
json_t *wt_costing_tipping_points(const struct wt_costing *costing);

/* New arrays. */
json_t *wt_costing_assumptions(const struct wt_costing *costing);
/* The rows of the user's list that bear on the fleet and that its cost does not use. */
json_t *wt_costing_passed_over(const struct wt_costing *costing);
json_t *wt_costing_warnings(const struct wt_costing *costing);

#endif
