/* A plan's schedule for people to read: the stretches in which its replicas stay the same. */
#ifndef WT_SIM_PLANNER_REPORT_SHIFTS_H
#define WT_SIM_PLANNER_REPORT_SHIFTS_H

#include "base/memory.h"
#include "sim/planner/cost/figure.h"

enum { WT_MOST_SHIFTS = 24 };

struct wt_shift {
    const json_t *row;               /* Its first. */
    struct wt_figure from, replicas; /* The second is such as "3", or "1 + 3" for several pools. */
    double request_rate;             /* The highest. */
};

struct wt_shifts {
    struct wt_shift items[WT_MOST_SHIFTS];
    size_t count, left_out;
};

struct wt_shifts wt_list_shifts(const json_t *plan);
/* How the load was read, and when replicas start. Release it with free(). */
char *wt_schedule_in_words(const json_t *plan);

#endif
