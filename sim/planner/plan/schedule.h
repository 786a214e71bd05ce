/* A fleet's replicas in each row of the plan's load curve, and what they cost. */
#ifndef WT_SIM_PLANNER_PLAN_SCHEDULE_H
#define WT_SIM_PLANNER_PLAN_SCHEDULE_H

#include "sim/planner/plan/fleet.h"

struct wt_fleet_schedule {
    struct wt_size *sizes; /* For each part in turn, an element for each row. */
    bool checked;          /* Otherwise they are a hopeful forecast. */
    size_t missing_hours;  /* See wt_size_hours. */
    WT_ARRAY(struct wt_gpu_usage) usages;
    enum wt_price_state blend_price;
};

/* Makes the fleet's schedule anew, and sets its `usd_per_hour` to the mean. To check it takes many trials. */
void wt_schedule_make(struct wt_fleet *fleet, bool checked);
void wt_schedule_free(struct wt_fleet_schedule *schedule);

/* The fleet as it is in one row. It borrows all that it points to. */
struct wt_fleet wt_fleet_in_row(const struct wt_fleet *fleet, size_t row);
/* The peak's fleet, with its usages and its mean work. */
void wt_schedule_bill(const struct wt_fleet *fleet, struct wt_bill *bill);

/* Puts the costs of the schedule in place of the peak's in a described fleet's candidate. */
void wt_schedule_describe(const struct wt_fleet *fleet);
/* Adds `scaling`, `schedule` and `blend` to a result that is otherwise whole. `best` may be NULL. */
void wt_schedule_conclude(const struct wt_plan_request *request, const struct wt_fleet *best, json_t *result);

#endif
