/* Fitting a model to measured rows. The same rows and seed give the same model. */
#ifndef WT_MODEL_TRAINING_FIT_H
#define WT_MODEL_TRAINING_FIT_H

#include "model/stage.h"

enum wt_fit_kind {
    WT_FIT_WHOLE,   /* For an empty model: a stage for all GPUs, then one for those that were measured. */
    WT_FIT_GENERAL, /* Only the first of those, which is all that a GPU with no measurements gets. */
    WT_FIT_REFINE,  /* A stage on top of a fitted model, for the GPUs and types that the rows have. */
};

/* Adds stages for each table that has rows, on all cores. */
int wt_model_fit(struct wt_model *model, const struct wt_row *rows, size_t count, enum wt_fit_kind kind,
                 uint64_t seed, struct wt_error *err);

#endif
