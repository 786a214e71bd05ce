/* Kubernetes manifests for a plan's recommended fleet. docs/deploying.md describes them. */
#ifndef WT_SIM_PLANNER_PLAN_DEPLOY_H
#define WT_SIM_PLANNER_PLAN_DEPLOY_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

/* Writes nothing for a plan that recommends no fleet. `gpus_per_node` is 0 for each GPU's usual server. */
int wt_plan_deploy(const json_t *plan, int32_t gpus_per_node, const char *folder, struct wt_error *err);

#endif
