/* What a learned file says of a replica besides its ops. */
#ifndef WT_SIM_ESTIMATE_LEARNED_H
#define WT_SIM_ESTIMATE_LEARNED_H

#include "sim/estimate/batch.h"

/* Takes the host's work and the room for the cache from the stepper's profile, if it has one. */
int wt_spec_follow_profile(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                           struct wt_error *err);
/* What the host needs to launch a step's layers, which the costs of a spec with a profile leave out. */
double wt_learned_layers_ns(const struct wt_replica_spec *spec, const struct wt_planned_step *step,
                            bool decodes);

#endif
