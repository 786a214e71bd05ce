/* Data-parallel ranks that share experts step together, and each one's experts serve the tokens of all. */
#ifndef WT_SIM_ESTIMATE_POOL_H
#define WT_SIM_ESTIMATE_POOL_H

#include "sim/estimate/batch.h"

/* Each of the `spec->ranks` steps was priced as if the others were like it. Prices them for what they are. */
void wt_pool_steps(const struct wt_replica_spec *spec, struct wt_planned_step *steps);

#endif
