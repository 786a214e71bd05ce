/* The replicas that each row of the plan's load curve needs, at the plan's confidence. */
#ifndef WT_SIM_PLANNER_PLAN_ROW_SIZES_H
#define WT_SIM_PLANNER_PLAN_ROW_SIZES_H

#include "sim/planner/plan/rig.h"

/* Each fills in a size for every row, none beyond `peak`, which is the least that passes the whole load. A
 * row without requests gets zeros. */

/* A hopeful forecast that runs nothing: as if a few replicas were used as fully as the peak's many. */
void wt_forecast_row_sizes(struct wt_rig *rig, struct wt_size peak, struct wt_size *sizes);
/* For a curve from a file, whose rows differ only in their rates. */
void wt_size_rates(struct wt_rig *rig, struct wt_size peak, struct wt_size *sizes);
/* For the hours of a trace. Returns how many of them, taken alone, miss an objective on any fleet. */
size_t wt_size_hours(struct wt_rig *rig, struct wt_size peak, struct wt_size *sizes);

#endif
