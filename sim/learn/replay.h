/* Holds a profile against the steps that it was made from. */
#ifndef WT_SIM_LEARN_REPLAY_H
#define WT_SIM_LEARN_REPLAY_H

#include "model/profile/profile.h"
#include "sim/learn/steps.h"

/* Prices each step as `estimate` would, and adds `step_errors` to the result. Fails if the profile is far
 * off, or if a kind of step that every load has is missing. */
int wt_replay_check(struct wt_profile *profile, const struct wt_recorded_steps *recording,
                    const struct wt_gpu *gpu, json_t *result, struct wt_error *err);

#endif
