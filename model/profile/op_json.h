/* One op of a learned file. */
#ifndef WT_MODEL_PROFILE_OP_JSON_H
#define WT_MODEL_PROFILE_OP_JSON_H

#include "model/profile/profile.h"

json_t *wt_profiled_op_json(const struct wt_profiled_op *op);
/* Its name points into `json`. */
int wt_profiled_op_read(struct wt_profiled_op *op, json_t *json, struct wt_error *err);

#endif
