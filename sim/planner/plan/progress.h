/* What a long plan is doing, on standard error. A quick one says nothing. */
#ifndef WT_SIM_PLANNER_PLAN_PROGRESS_H
#define WT_SIM_PLANNER_PLAN_PROGRESS_H

#include "sim/planner/plan/design.h"

/* `phase` must last. NULL ends the progress, so that other text can follow. */
void wt_plan_progress_enter(const char *phase);
/* Before each estimate, from any thread. */
void wt_plan_progress_note(const struct wt_design *design);

#endif
