/* --calibration, as the options that it stands for. */
#ifndef WT_CLI_CALIBRATION_OPTIONS_H
#define WT_CLI_CALIBRATION_OPTIONS_H

#include "cli/options.h"

/* The file becomes the cost model, and --host-speed counts from its host's. */
int wt_options_calibrate(struct wt_options *options, unsigned forms, struct wt_error *err);

#endif
