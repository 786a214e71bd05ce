/* How many replicas a design needs, and how much more they can take. */
#ifndef WT_SIM_PLANNER_PLAN_SIZING_H
#define WT_SIM_PLANNER_PLAN_SIZING_H

#include "sim/planner/plan/verdict.h"

enum { WT_ANY_GPUS = INT32_MAX };

/* At the planned load and the plan's confidence. */
struct wt_point wt_planned(const struct wt_rig *rig, struct wt_size size);
/* At the predicted speed, and a load in multiples of today's. */
struct wt_point wt_predicted(const struct wt_rig *rig, struct wt_size size, double load);
/* With the spares, of which each pool has its own. */
int64_t wt_size_gpus(const struct wt_rig *rig, struct wt_size size);
/* The same, where a prefill GPU of another type counts as so many of the decode pool's as cost the same. */
double wt_size_worth(const struct wt_plan_request *request, const struct wt_design *design,
                     struct wt_size size);

/* The same pools, of which the larger has `count` replicas. The other is rounded up. */
struct wt_size wt_size_in_proportion(struct wt_size size, int32_t count);

/* Finds the smallest fleet that passes, and is worth at most `most_gpus`. If there is none, the rig's miss
 * says why. */
bool wt_size_find(struct wt_rig *rig, double most_gpus, struct wt_size *size);

/* Given the size for one confidence, the smallest fleet in its proportions that passes at another. Its
 * replicas are 0 if there is none within a few times that size. */
struct wt_size wt_size_for_confidence(struct wt_rig *rig, struct wt_size size, double from, double confidence,
                                      wt_test *passes);

/* The highest load that a fleet passes, to about a factor of `precision`, from one that it is known to pass.
 * Unless it is `checked`, that is a forecast. */
double wt_most_load(struct wt_rig *rig, struct wt_point passing, double precision, bool checked);

#endif
