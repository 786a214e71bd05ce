#include "model/step_curve.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The first interval is this many halvings shorter than x's octave. */
enum { FIRST_HALVINGS = 5, FIRST_SLOTS = 256 };
static const double tolerance = 0.008;

struct wt_curve_slot {
    uint64_t key; /* 0 for a free slot. */
    double gauge;
    size_t offset;
};

static struct wt_curve_slot *slot_for(const struct wt_curves *curves, uint64_t key)
{
    size_t mask = curves->slot_count - 1, i = (key * 0x9e3779b97f4a7c15U) >> 36 & mask;
    while (curves->slots[i].key && curves->slots[i].key != key)
        i = (i + 1) & mask;
    return &curves->slots[i];
}

static void grow(struct wt_curves *curves)
{
    struct wt_curve_slot *old = curves->slots;
    size_t old_count = curves->slot_count;
    curves->slot_count = old_count ? 2 * old_count : FIRST_SLOTS;
    curves->slots = wt_alloc(curves->slot_count, sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].key)
            *slot_for(curves, old[i].key) = old[i];
    free(old);
}

static struct wt_curve_slot add_point(struct wt_curves *curves, uint64_t key)
{
    size_t offset = curves->points.count;
    curves->points.count += curves->point_bytes;
    if (2 * curves->points.count > curves->slot_count * curves->point_bytes)
        grow(curves);
    curves->points.items =
        wt_reserve(curves->points.items, &curves->points.capacity, curves->points.count, 1);
    void *point = memset(curves->points.items + offset, 0, curves->point_bytes);
    double gauge = curves->evaluate(curves->context, key >> 32, (uint32_t)key, point);
    return *slot_for(curves, key) = (struct wt_curve_slot){key, gauge, offset};
}

static inline struct wt_curve_slot point_at(struct wt_curves *curves, uint32_t curve, uint32_t x)
{
    uint64_t key = (uint64_t)curve << 32 | x;
    const struct wt_curve_slot *slot = curves->slots ? slot_for(curves, key) : NULL;
    return slot && slot->key ? *slot : add_point(curves, key);
}

struct wt_curve_span wt_curve_at(struct wt_curves *curves, uint32_t curve, uint32_t x)
{
    uint32_t width = x <= curves->exact_up_to ? 0 : 1U << (31 - __builtin_clz(x)) >> FIRST_HALVINGS;
    for (; width >= 4 && x % width; width /= 2) {
        /* Kernels change their tiling just above round sizes, and may be faster at them, so the ends are odd.
         */
        uint32_t first = x / width * width + 1, last = first + width - 2;
        struct wt_curve_slot low = point_at(curves, curve, first), high = point_at(curves, curve, last);
        if (fabs(high.gauge - low.gauge) <= tolerance * low.gauge)
            return (struct wt_curve_span){curves->points.items + low.offset,
                                          curves->points.items + high.offset,
                                          (double)(x - first) / (last - first)};
    }
    size_t offset = point_at(curves, curve, x).offset;
    return (struct wt_curve_span){curves->points.items + offset, curves->points.items + offset, 0};
}

void wt_curves_release(struct wt_curves *curves)
{
    free(curves->slots);
    free(curves->points.items);
}
