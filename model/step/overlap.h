/* A step in two halves, each of which computes while the other's tokens travel to or from their experts. */
#ifndef WT_MODEL_STEP_OVERLAP_H
#define WT_MODEL_STEP_OVERLAP_H

#include "model/step/step.h"

/* `whole` is the quick price of a rank's step of so many tokens in that pool. It is returned as it is if the
 * layout has no all-to-all. */
struct wt_step_cost wt_step_overlapped(struct wt_stepper *stepper, struct wt_step_cost whole,
                                       int64_t padded_tokens, struct wt_pool pool);

#endif
