#include "model/trees.h"

/* Several trees are walked in step, since each step waits on a load. */
enum { ABREAST = 8 };

double wt_forest_sum(const struct wt_forest *forest, const uint8_t *inputs)
{
    static const struct wt_node nothing = {0};
    int64_t sum = 0;
    for (size_t first = 0; first < forest->roots.count; first += ABREAST) {
        const struct wt_node *at[ABREAST];
        for (size_t i = 0; i < ABREAST; i++)
            at[i] = first + i < forest->roots.count ? &forest->nodes.items[forest->roots.items[first + i]]
                                                    : &nothing;
        for (unsigned moving = 1; moving;) {
            moving = 0;
#pragma GCC unroll 8
            for (size_t i = 0; i < ABREAST; i++) {
                at[i] = wt_node_step(at[i], inputs);
                moving |= at[i]->inside;
            }
        }
        for (size_t i = 0; i < ABREAST; i++)
            sum += at[i]->value;
    }
    return (double)sum * WT_LEAF_UNIT;
}
