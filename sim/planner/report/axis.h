/* A chart's scale, with round ends and ticks. */
#ifndef WT_SIM_PLANNER_REPORT_AXIS_H
#define WT_SIM_PLANNER_REPORT_AXIS_H

#include <stdbool.h>
#include <stddef.h>

enum { WT_MOST_TICKS = 8 };

enum wt_scale {
    WT_SCALE_FROM_ZERO,
    WT_SCALE_WIDE,   /* From zero, or logarithmic if the values are far apart. */
    WT_SCALE_TIGHT,  /* The same, but from just below the least. */
    WT_SCALE_WHOLE,  /* From zero, with no ticks at fractions. */
    WT_SCALE_SIXTHS, /* From zero to exactly the most, which suits months. */
};

struct wt_axis {
    bool logarithmic;
    double ticks[WT_MOST_TICKS]; /* The first and the last are its ends. */
    size_t count;
};

/* The values are not negative. */
struct wt_axis wt_axis_covering(double least, double most, enum wt_scale scale);
/* From 0 to 100. */
double wt_axis_percent(const struct wt_axis *axis, double value);

/* The one in which so long a time has handy numbers. */
struct wt_axis_unit {
    const char *name;
    double seconds;
};
struct wt_axis_unit wt_axis_unit_for(double span_s);

#endif
