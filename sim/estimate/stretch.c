#include "sim/estimate/stretch.h"

#include <math.h>

int32_t wt_stretch_steps_within(struct wt_stretch stretch, int64_t span_ns)
{
    if (wt_stretch_ns(stretch, stretch.steps) < span_ns)
        return stretch.steps;
    int32_t steps = (int32_t)((double)WT_MAX(span_ns, 0) / stretch.first_ns);
    while (wt_stretch_ns(stretch, steps + 1) < span_ns)
        steps++;
    while (steps > 0 && wt_stretch_ns(stretch, steps) >= span_ns)
        steps--;
    return steps;
}

/* In groups that are no wider than the journal's narrowest bins. */
static void add_gaps(struct wt_stretch stretch, int64_t clients, struct wt_journal *journal)
{
    double width_ns = stretch.first_ns / (2 << WT_GAP_BIN_BITS), growth_ns = fabs(stretch.growth_ns);
    int32_t group =
        growth_ns * stretch.steps <= width_ns ? stretch.steps : 1 + (int32_t)(width_ns / growth_ns);
    for (int32_t first = 0; first < stretch.steps; first += group) {
        int32_t count = WT_MIN(group, stretch.steps - first);
        wt_journal_add_steps(journal, wt_stretch_ns(stretch, first + count) - wt_stretch_ns(stretch, first),
                             count, clients);
    }
}

void wt_stretch_stream(struct wt_stretch stretch, int64_t from_ns, int64_t clients,
                       struct wt_journal *journal)
{
    enum { SECOND_NS = 1000000000 };
    add_gaps(stretch, clients, journal);
    for (int32_t counted = 0; counted < stretch.steps;) {
        int64_t at_ns = from_ns + wt_stretch_ns(stretch, counted + 1);
        int64_t next_second_ns = at_ns + SECOND_NS - (at_ns - journal->origin_ns) % SECOND_NS;
        int32_t steps = wt_stretch_steps_within(stretch, next_second_ns - from_ns);
        wt_journal_add_chunks(journal, at_ns, (steps - counted) * clients);
        counted = steps;
    }
}
