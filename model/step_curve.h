/* Functions of a count that are dear to evaluate, and so are remembered at some points and interpolated. */
#ifndef WT_MODEL_STEP_CURVE_H
#define WT_MODEL_STEP_CURVE_H

#include "base/memory.h"

#include <stdint.h>

/* A family of curves. Start it zeroed but for the first four members. */
struct wt_curves {
    /* Fills `point_bytes` of zeros. Returns a positive gauge of the point, which decides where more are
     * needed. */
    double (*evaluate)(void *context, uint32_t curve, uint32_t x, void *point);
    void *context;
    size_t point_bytes;   /* A multiple of 8. */
    uint32_t exact_up_to; /* Nothing is interpolated up to here. */
    struct wt_curve_slot *slots;
    size_t slot_count;
    WT_ARRAY(char) points;
};

/* The value at x is low + (high - low) x weight. The pointers last until the next call. */
struct wt_curve_span {
    const void *low, *high;
    double weight;
};

/* Halves a fixed interval around x until the gauges at its ends agree, so a jump is never smoothed over, and
 * the answer does not depend on what was asked before. x is from 1 to INT32_MAX. */
struct wt_curve_span wt_curve_at(struct wt_curves *curves, uint32_t curve, uint32_t x);
void wt_curves_release(struct wt_curves *curves);

#endif
