/* A stepper whose ops and memory come from a learned file. It has one stage. */
#ifndef WT_MODEL_STEP_PROFILED_H
#define WT_MODEL_STEP_PROFILED_H

#include "model/profile/profile.h"
#include "model/step/parts.h"

/* Chooses the model's profile for the layout, and fills in what the config would. */
int wt_stepper_follow_profile(struct wt_stepper *stepper, const struct wt_llm *llm, struct wt_error *err);
void wt_profiled_free(struct wt_profiled *profiled);
/* NULL for a stepper that goes by the config. */
const struct wt_profile *wt_stepper_profile(const struct wt_stepper *stepper);

void wt_profile_formats(const struct wt_profile *profile, struct wt_llm_formats *formats);
struct wt_footprint wt_profile_footprint(const struct wt_profile *profile,
                                         const struct wt_llm_formats *formats);

void wt_profiled_ops(struct wt_op_sink *sink, const struct wt_batch *batch);

/* A quick price has two parts. The first stays the same while contexts grow. For the second, `price` gets
 * each attention op with a number below WT_MOST_PROFILED_ATTENTIONS that stands for its kind. */
struct wt_tally wt_profiled_tally(struct wt_stepper *stepper, const struct wt_batch *batch);
void wt_profiled_tally_contexts(struct wt_stepper *stepper, const struct wt_batch *batch,
                                struct wt_tally *tally,
                                struct wt_price (*price)(struct wt_stepper *, int kind,
                                                         struct wt_attention_launch *));

#endif
