/* The file that `warptime calibrate` writes. It holds constants for one GPU on top of a cost model, and can
 * stand wherever the path of one does. Only the command reads it: a run's processes are given its numbers. */
#ifndef WT_MODEL_LEARNED_CALIBRATION_H
#define WT_MODEL_LEARNED_CALIBRATION_H

#include "model/learned/learned.h"

#include <jansson.h>

struct wt_calibration_file {
    struct wt_own_conditions own;
    double host_speed;
    char model[256], engine_version[64];
    char cost_model_path[4096]; /* Absolute; empty for the built-in model. */
};

json_t *wt_calibration_json(const struct wt_calibration_file *file);
/* A constant that the file lacks is the usual one. */
int wt_calibration_read(struct wt_calibration_file *file, const char *path, struct wt_error *err);
/* By its first byte. False for what cannot be read twice. */
bool wt_is_calibration(const char *path);

#endif
