/* How much slower than predicted a fleet must be able to be, for a plan to hold with some confidence. */
#ifndef WT_SIM_PLANNER_PLAN_CONFIDENCE_H
#define WT_SIM_PLANNER_PLAN_CONFIDENCE_H

#include "sim/engines/measured_runs.h"
#include "sim/planner/plan/design.h"

#define WT_LEAST_CONFIDENCE 0.1
#define WT_BEST_GUESS 0.5
#define WT_USUAL_CONFIDENCE 0.9
#define WT_MOST_CONFIDENCE 0.99

const struct wt_measured_runs *wt_comparable_runs(const struct wt_plan_request *request,
                                                  const struct wt_design *design);
/* Those that were calibrated as closely, or NULL if it rests on too few loads to narrow a margin. */
const struct wt_measured_runs *wt_calibrated_runs(const struct wt_own_conditions *own);
bool wt_is_calibrated(const struct wt_measured_runs *runs);
/* Those that the estimator is surest of. */
const struct wt_measured_runs *wt_surest_runs(void);

double wt_slowdown(const struct wt_measured_runs *runs, double confidence);
/* The standard errors of sampling that a percentile has to have to spare. */
double wt_sigmas(double confidence);

#endif
