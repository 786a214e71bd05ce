/* The options of a plan whose fleet follows its load. */
#ifndef WT_CLI_SCALING_H
#define WT_CLI_SCALING_H

#include "cli/options.h"
#include "sim/planner/plan/plan.h"

/* Before the workload is made: reads --load-curve, if it is given, and makes its peak the options' rate. */
int wt_read_load_curve(struct wt_load_curve *curve, struct wt_options *options, struct wt_error *err);
/* After that: sets the request's `scaling`, from that curve or else from the hours of a long trace. */
int wt_settle_scaling(struct wt_plan_request *request, struct wt_load_curve *curve,
                      const struct wt_options *options, struct wt_error *err);

#endif
