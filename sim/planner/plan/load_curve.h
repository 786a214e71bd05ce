/* A load that changes with the time, and starts again after its last row. docs/schedules.md has the format.
 */
#ifndef WT_SIM_PLANNER_PLAN_LOAD_CURVE_H
#define WT_SIM_PLANNER_PLAN_LOAD_CURVE_H

#include "base/memory.h"
#include "traces/workload.h"

enum { WT_HOUR_S = 3600, WT_DAY_S = 24 * WT_HOUR_S };

struct wt_load_row {
    json_t *time; /* As the file has it, a number or a string. Of a trace, the hours since its start. */
    double start_s, duration_s, request_rate;
    size_t first_request, requests; /* Of a trace. */
};

/* All zeros is none. */
struct wt_load_curve {
    const char *path;    /* NULL if the rows are the hours of the workload itself. */
    const char *read_as; /* What its times are, such as "hours" or "dates". */
    WT_ARRAY(struct wt_load_row) rows;
    double duration_s, mean_request_rate, peak_request_rate;
};

/* `path` must outlive the curve. Release it even if this fails. */
int wt_load_curve_read(struct wt_load_curve *curve, const char *path, struct wt_error *err);
/* Leaves it without rows unless the workload is a trace whose own times span hours. */
void wt_load_curve_of_trace(struct wt_load_curve *curve, const struct wt_workload *workload);
void wt_load_curve_release(struct wt_load_curve *curve);

#endif
