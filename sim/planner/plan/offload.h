/* Designs that keep a second KV cache in host memory. */
#ifndef WT_SIM_PLANNER_PLAN_OFFLOAD_H
#define WT_SIM_PLANNER_PLAN_OFFLOAD_H

#include "sim/planner/plan/rig.h"

/* Whether the load reuses prompts, the engine can offload this model's, and the user has left that open. */
bool wt_may_offload(const struct wt_rig *rig);
/* With about as much memory as a server can spare. */
struct wt_design wt_with_offload(struct wt_design design);
/* Halves that memory while a fleet of this size still passes. Takes the rig over, and returns the one to use.
 */
struct wt_rig *wt_shrink_offload(struct wt_rig *rig, struct wt_size size);

#endif
