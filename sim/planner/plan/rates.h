/* What GPUs cost an hour, by a request's basis. NAN with no price. */
#ifndef WT_SIM_PLANNER_PLAN_RATES_H
#define WT_SIM_PLANNER_PLAN_RATES_H

#include "sim/planner/plan/plan.h"

double wt_pool_usd_per_hour(const struct wt_plan_request *request, struct wt_cost_pool pool);
/* One GPU in the cheapest unit, for when the order's size is not known yet. */
double wt_gpu_usd_per_hour(const struct wt_plan_request *request, const struct wt_gpu *gpu);

#endif
