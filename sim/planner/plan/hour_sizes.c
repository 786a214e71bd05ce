/* The hours of a trace differ in their requests' lengths and bursts too, so each is sized as a trace of its
 * own. */
#include "sim/planner/plan/row_sizes.h"

#include "sim/estimate/excerpt.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/parallel.h"
#include "sim/planner/plan/replay.h"
#include "sim/planner/plan/sizing.h"

#include <stdlib.h>

struct hour {
    const struct wt_rig *whole;
    const struct wt_load_row *row;
    struct wt_size peak, size;
    bool misses;
    struct wt_error *error;
};

/* The peak's fleet passes every window of the trace. In an hour with fewer requests than a window, a few slow
 * ones may be too large a share for any fleet, and replicas beyond one for each request in flight change
 * nothing. */
static void settle_for_peak(struct hour *hour, struct wt_rig *rig)
{
    struct wt_point point = wt_planned(rig, hour->peak);
    hour->size = hour->peak;
    hour->misses = hour->row->requests < hour->whole->traffic->peak_requests && !wt_rig_passes(rig, point) &&
                   rig->miss.cause != WT_CAUSE_UNSTABLE;
    double in_flight =
        hour->misses ? wt_figure_at(wt_rig_run(rig, point), WT_KEY(max_concurrent_requests)) : NAN;
    if (in_flight >= 1)
        hour->size = (struct wt_size){(int32_t)fmin(hour->peak.replicas, in_flight),
                                      (int32_t)fmin(hour->peak.prefill_replicas, in_flight)};
}

static void size_hour(void *job)
{
    struct hour *hour = job;
    const struct wt_load_row *row = hour->row;
    hour->size = wt_size_in_proportion(hour->peak, row->requests > 0);
    if (row->requests < 2 || WT_MAX(hour->peak.replicas, hour->peak.prefill_replicas) == 1)
        return;
    size_t *indexes = wt_alloc(row->requests, sizeof *indexes);
    for (size_t i = 0; i < row->requests; i++)
        indexes[i] = row->first_request + i;
    const struct wt_plan_request *request = hour->whole->request;
    struct wt_traffic *traffic = wt_traffic_new(
        request, wt_excerpt(&hour->whole->traffic->whole, indexes, row->requests), row->request_rate);
    free(indexes);
    struct wt_rig *rig = wt_rig_new(request, traffic, hour->whole->design);
    if (!wt_size_find(rig, wt_size_worth(request, &rig->design, hour->peak), &hour->size) ||
        hour->size.replicas > hour->peak.replicas ||
        hour->size.prefill_replicas > hour->peak.prefill_replicas)
        settle_for_peak(hour, rig);
    hour->error = rig->error;
    rig->error = NULL;
    wt_rig_free(rig);
    wt_traffic_free(traffic);
}

size_t wt_size_hours(struct wt_rig *rig, struct wt_size peak, struct wt_size *sizes)
{
    const struct wt_load_curve *curve = rig->request->scaling.curve;
    struct hour *hours = wt_alloc(curve->rows.count, sizeof *hours);
    for (size_t i = 0; i < curve->rows.count; i++)
        hours[i] = (struct hour){rig, &curve->rows.items[i], .peak = peak};
    wt_in_parallel(size_hour, hours, curve->rows.count, sizeof *hours);
    size_t misses = 0;
    for (size_t i = 0; i < curve->rows.count; i++) {
        sizes[i] = hours[i].size;
        misses += hours[i].misses;
        if (rig->error)
            free(hours[i].error);
        else
            rig->error = hours[i].error;
    }
    free(hours);
    return misses;
}
