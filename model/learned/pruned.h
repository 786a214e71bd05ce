/* A forest with its last inputs fixed, laid out to be evaluated quickly. */
#ifndef WT_MODEL_LEARNED_PRUNED_H
#define WT_MODEL_LEARNED_PRUNED_H

#include "model/learned/trees.h"

struct wt_pruned;

/* Every split on an input before `first_fixed` must be a threshold, with a `low` of 0. There are at most
 * WT_FEATURE_COUNT of those. */
struct wt_pruned *wt_pruned_new(const struct wt_forest *forest, const uint8_t *inputs, int first_fixed);
void wt_pruned_free(struct wt_pruned *pruned);
double wt_pruned_sum(const struct wt_pruned *pruned, const uint8_t *inputs);

#endif
