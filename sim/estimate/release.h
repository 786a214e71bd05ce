/* Which release of its engine an estimate is of. */
#ifndef WT_SIM_ESTIMATE_RELEASE_H
#define WT_SIM_ESTIMATE_RELEASE_H

#include "sim/estimate/spec.h"

/* Fills in the spec's version, release and cost model. */
int wt_spec_choose_release(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                           struct wt_error *err);
/* Adds a sentence to the array, unless the release is the pinned one, and another for a calibration. */
void wt_spec_assume_release(const struct wt_replica_spec *spec, json_t *assumptions);

#endif
