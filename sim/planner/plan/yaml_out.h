#ifndef WT_SIM_PLANNER_PLAN_YAML_OUT_H
#define WT_SIM_PLANNER_PLAN_YAML_OUT_H

#include "base/error.h"

#include <jansson.h>

/* A document for each element of the array. Every string is quoted, so none can be read as anything else. */
int wt_yaml_write(const json_t *documents, const char *path, struct wt_error *err);

#endif
