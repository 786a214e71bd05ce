/* A chart's scale, with round ends and ticks. */
#ifndef WT_SIM_REPORT_AXIS_H
#define WT_SIM_REPORT_AXIS_H

#include <stdbool.h>
#include <stddef.h>

enum { WT_MOST_TICKS = 8 };

struct wt_axis {
    bool logarithmic;
    double ticks[WT_MOST_TICKS]; /* The first and the last are its ends. */
    size_t count;
};

/* Covers values from `least` to `most`, which are not negative. It is linear from 0, unless `may_be_log` and
 * they are far apart. */
struct wt_axis wt_axis_covering(double least, double most, bool may_be_log);
/* From 0 to exactly `most`, which suits months. */
struct wt_axis wt_axis_in_sixths(double most);
/* From 0 to 100. */
double wt_axis_percent(const struct wt_axis *axis, double value);

#endif
