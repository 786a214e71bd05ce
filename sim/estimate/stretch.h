/* Steps in a row that follow each other at an even pace, and so can be taken all at once. */
#ifndef WT_SIM_ESTIMATE_STRETCH_H
#define WT_SIM_ESTIMATE_STRETCH_H

#include "sim/estimate/journal.h"

/* Step i, from 0, ends first_ns + i x growth_ns after the one before it. Those times are within 1% of each
 * other. */
struct wt_stretch {
    int32_t steps;
    double first_ns, growth_ns;
};

/* The time of the first so many. */
static inline int64_t wt_stretch_ns(struct wt_stretch stretch, int32_t steps)
{
    return (int64_t)(steps * (stretch.first_ns + stretch.growth_ns * (steps - 1) / 2));
}

/* How many take less than `span_ns` together. */
int32_t wt_stretch_steps_within(struct wt_stretch stretch, int64_t span_ns);
/* Each of the clients gets a chunk from every step. They got the one before at `from_ns`. */
void wt_stretch_stream(struct wt_stretch stretch, int64_t from_ns, int64_t clients,
                       struct wt_journal *journal);

#endif
