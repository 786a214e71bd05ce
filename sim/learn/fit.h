/* From recorded steps to a profile's ops and host work. */
#ifndef WT_SIM_LEARN_FIT_H
#define WT_SIM_LEARN_FIT_H

#include "model/profile/profile.h"
#include "sim/learn/steps.h"

/* The ops' names point into the recording, which was priced for this GPU by the built-in model. */
void wt_fit_ops(struct wt_profile *profile, const struct wt_recorded_steps *recording,
                const struct wt_gpu *gpu);
void wt_fit_host(struct wt_profiled_host *host, const struct wt_recorded_steps *recording);

#endif
