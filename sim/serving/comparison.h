/* Two results side by side: what differs, by how much, and what accounts for it. docs/sweeps.md has the keys.
 */
#ifndef WT_SIM_SERVING_COMPARISON_H
#define WT_SIM_SERVING_COMPARISON_H

#include <jansson.h>

/* Adds `differences`, `figures`, `causes`, `ops` and `warnings` to `comparison`. */
void wt_compare_results(const json_t *a, const json_t *b, json_t *comparison);

#endif
