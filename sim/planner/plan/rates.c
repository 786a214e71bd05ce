#include "sim/planner/plan/rates.h"

#include <math.h>

double wt_pool_usd_per_hour(const struct wt_plan_request *request, struct wt_cost_pool pool)
{
    return wt_fleet_usd_per_hour(request->pricing, &(struct wt_cost_fleet){&pool, .pool_count = 1},
                                 request->basis);
}

double wt_gpu_usd_per_hour(const struct wt_plan_request *request, const struct wt_gpu *gpu)
{
    enum { LARGE_ORDER = 1152 }; /* Whole servers of 8, and whole racks of 72. */
    return wt_pool_usd_per_hour(request, (struct wt_cost_pool){gpu, LARGE_ORDER, .power_per_gpu_w = NAN}) /
           LARGE_ORDER;
}
