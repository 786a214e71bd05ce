/* Ways to pay for GPUs that are not all needed at all hours. */
#ifndef WT_SIM_PLANNER_COST_BLEND_H
#define WT_SIM_PLANNER_COST_BLEND_H

#include "sim/planner/cost/costing.h"

/* The mean rent of a lot with a usage, if GPUs are given back while they are not needed. */
double wt_following_rent_usd_per_hour(const struct wt_costing *costing, const struct wt_lot *lot);

/* Costs are means over all hours, and NAN if no way has a price. */
struct wt_blend {
    int64_t owned_gpus, reserved_gpus; /* That are paid for. */
    int64_t committed_gpus;            /* Of those, the GPUs that replicas run on. */
    int64_t on_demand_gpus;            /* At the peak. */
    double mean_on_demand_gpus;
    double owned_usd_per_hour, reserved_usd_per_hour, on_demand_usd_per_hour;
    double purchase_usd, capital_usd_per_hour; /* The last is a part of what owning costs. */
    double term_months;                        /* The longest, or 0 where there is none or it is not known. */
    bool stale;
};

/* The cheapest for one lot with a usage. */
struct wt_blend wt_lot_blend(const struct wt_costing *costing, const struct wt_lot *lot);
/* The sum over all lots. */
struct wt_blend wt_costing_blend(const struct wt_costing *costing);
double wt_blend_usd_per_hour(const struct wt_blend *blend);

#endif
