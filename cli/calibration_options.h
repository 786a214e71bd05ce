/* The options of `calibrate`, and --calibration as those that it stands for. */
#ifndef WT_CLI_CALIBRATION_OPTIONS_H
#define WT_CLI_CALIBRATION_OPTIONS_H

#include "cli/option.h"

extern const struct wt_option wt_calibration_options[];
/* Whether it is one of those of `estimate` that `calibrate` takes too. */
bool wt_describes_deployment(const struct wt_option *option);

/* The file becomes the cost model, and --host-speed counts from its host's. */
int wt_options_calibrate(struct wt_options *options, unsigned forms, struct wt_error *err);

#endif
