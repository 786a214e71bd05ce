/* Fits the conditions of a deployment's servers, and their hosts' speed, to its own runs. */
#ifndef WT_SIM_ESTIMATE_CALIBRATE_H
#define WT_SIM_ESTIMATE_CALIBRATE_H

#include "model/learned/calibration.h"
#include "sim/estimate/estimate.h"
#include "sim/estimate/observed.h"

/* Fills in all of the file but its cost model's path. To `result` it adds `fitted`, with each constant's
 * usual and found value, and `runs`, with each figure as measured and as estimated before and after. Fails
 * with WT_BAD_INPUT if no such server could have made those runs. */
int wt_calibrate_on(const struct wt_deployment *deployment, const struct wt_observed_runs *all,
                    struct wt_calibration_file *file, json_t *result, struct wt_error *err);

#endif
