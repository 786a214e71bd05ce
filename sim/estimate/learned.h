/* What a learned file says of a replica besides its ops. */
#ifndef WT_SIM_ESTIMATE_LEARNED_H
#define WT_SIM_ESTIMATE_LEARNED_H

#include "sim/estimate/spec.h"

/* Takes the host's work and the room for the cache from the stepper's profile, if it has one. */
int wt_spec_follow_profile(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                           struct wt_error *err);

#endif
