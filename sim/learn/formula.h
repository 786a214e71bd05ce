/* Finds the shortest formula in a step's sizes that gives a member of an op. */
#ifndef WT_SIM_LEARN_FORMULA_H
#define WT_SIM_LEARN_FORMULA_H

#include "model/profile/profile.h"

/* The sums of a least-squares fit of relative errors. All zeros has no observations. */
struct wt_observed {
    double products[WT_SIZE_COUNT][WT_SIZE_COUNT], with_value[WT_SIZE_COUNT], squares, weight;
};

/* `grain` is as in struct wt_op_field. */
void wt_observe(struct wt_observed *observed, const struct wt_step_sizes *sizes, double value, double grain,
                double weight);
/* Returns the root of its mean squared relative error. No slope is negative. */
double wt_formula_fit(struct wt_formula *formula, const struct wt_observed *observed);

#endif
