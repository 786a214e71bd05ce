/* The times of a load curve's rows, as people type them and as dashboards and spreadsheets save them. */
#ifndef WT_SIM_PLANNER_PLAN_CURVE_TIMES_H
#define WT_SIM_PLANNER_PLAN_CURVE_TIMES_H

#include "base/memory.h"
#include "base/number.h"

struct wt_curve_line {
    size_t number;
    char *day, *time; /* The cells. The first is "" without a column of its own. */
    double bare_time; /* The second, if it is a number, or NAN. */
    double request_rate;
    double at_s;
};

struct wt_curve_times {
    const char *path;
    double unit_s; /* Of bare times, if their heading says it, or 0. */
    WT_ARRAY(struct wt_curve_line) lines;
    const char *read_as;
    double step_s;
};

/* Sets the last two and each line's `at_s`, from at least two lines. Those that are listed newest first are
 * turned round. It fails unless they are evenly spaced. */
int wt_curve_times_settle(struct wt_curve_times *times, struct wt_error *err);

#endif
