/* Whether so many replicas of a rig's design will do. After a test that fails, the rig's miss says why. */
#ifndef WT_SIM_PLANNER_PLAN_VERDICT_H
#define WT_SIM_PLANNER_PLAN_VERDICT_H

#include "sim/planner/plan/rig.h"

typedef bool wt_test(struct wt_rig *rig, struct wt_point point);

/* Whether the fleet keeps up, and meets the objectives once it has settled, or in a trace's worst window. */
wt_test wt_rig_passes;
/* A cheap forecast of that, from a brief replay. It is the verdict itself where there can be none. */
wt_test wt_rig_seems_to_pass;

/* False if a request is too slow even when it has a replica to itself, so that no fleet can pass. */
bool wt_rig_may_pass_idle(struct wt_rig *rig, double slowdown);
/* The same for the first token alone, as predicted. */
bool wt_rig_may_prefill_idle(struct wt_rig *rig);

#endif
