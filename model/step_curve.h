/* Functions of a count that are dear to evaluate, and so are remembered at some points and interpolated. */
#ifndef WT_MODEL_STEP_CURVE_H
#define WT_MODEL_STEP_CURVE_H

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* A family of curves. Start it zeroed but for the members up to `stepped`. */
struct wt_curves {
    /* Fills `point_bytes` of zeros. Returns a positive gauge of the point, which decides where more are
     * needed. */
    double (*evaluate)(void *context, uint32_t curve, uint32_t x, void *point);
    void *context;
    size_t point_bytes;   /* A multiple of 8. */
    uint32_t exact_up_to; /* Nothing is interpolated up to here. */

    bool stepped; /* They jump just above round sizes, so an interval must end before the next one begins. */
    struct wt_curve_slot *slots;
    size_t slot_count;
    WT_ARRAY(char) points;
};

/* The value at x is low + (high - low) x weight. The pointers last until the next call. */
struct wt_curve_span {
    const void *low, *high;
    double weight;
};

/* Starts from a fixed interval around x, a few times `tolerance` as wide, and halves it until the gauges at
 * its ends differ by at most the fraction `tolerance`. So the answer does not depend on what was asked
 * before. x is from 1 to INT32_MAX. */
struct wt_curve_span wt_curve_at(struct wt_curves *curves, uint32_t curve, uint32_t x, double tolerance);
void wt_curves_release(struct wt_curves *curves);

#endif
