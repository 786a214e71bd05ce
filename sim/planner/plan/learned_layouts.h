/* The layouts to search for a model that has learned files. */
#ifndef WT_SIM_PLANNER_PLAN_LEARNED_LAYOUTS_H
#define WT_SIM_PLANNER_PLAN_LEARNED_LAYOUTS_H

#include "sim/planner/plan/findings.h"
#include "sim/planner/plan/layouts.h"

/* In place of wt_list_layouts. If no file holds for that GPU and quantisation, they are rejected. */
void wt_list_learned_layouts(wt_designs *layouts, const struct wt_plan_request *request,
                             const struct wt_gpu *gpu, char *quantization, struct wt_findings *findings);

#endif
