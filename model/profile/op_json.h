/* One op of a learned file, and its tables over the brackets. */
#ifndef WT_MODEL_PROFILE_OP_JSON_H
#define WT_MODEL_PROFILE_OP_JSON_H

#include "model/profile/profile.h"

json_t *wt_profiled_op_json(const struct wt_profiled_op *op);
/* Its name points into `json`. */
int wt_profiled_op_read(struct wt_profiled_op *op, json_t *json, struct wt_error *err);

/* A time for each bracket, in the form of an op's counts. */
json_t *wt_bracket_times_json(const double times_ns[WT_BRACKETS]);
int wt_bracket_times_read(double times_ns[WT_BRACKETS], const char *key, const json_t *json, double most_ns,
                          struct wt_error *err);

#endif
