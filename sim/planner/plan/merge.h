/* One plan out of those of several engines. */
#ifndef WT_SIM_PLANNER_PLAN_MERGE_H
#define WT_SIM_PLANNER_PLAN_MERGE_H

#include <jansson.h>

/* `plans` is an array of whole results. Returns a new reference to the one with the cheapest recommendation,
 * which then has the fleets of all, each marked with its engine. */
json_t *wt_plans_merge(json_t *plans);

#endif
