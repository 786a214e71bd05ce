/* A chart as inline SVG. Positions are percentages, so it fills any width while its text keeps its size. */
#ifndef WT_SIM_PLANNER_REPORT_CHART_H
#define WT_SIM_PLANNER_REPORT_CHART_H

#include "base/memory.h"
#include "sim/planner/report/axis.h"

#include <stdbool.h>
#include <stdio.h>

struct wt_chart_point {
    double x, y;
    const char *name; /* For its tooltip. May be NULL. */
    bool labelled;    /* The name is also drawn, if there is room. Later series have the first claim. */
};

struct wt_chart_series {
    const char *style; /* Classes of report.css. */
    const char *name;  /* In the legend. May be NULL. */
    bool line, stepped, dots;
    WT_ARRAY(struct wt_chart_point) points;
};

struct wt_chart_axis {
    const char *title;
    bool usd;
    enum wt_scale scale;
    const char *rule; /* The name of a line across the chart at `rule_at`, or NULL. */
    double rule_at;
};

enum { WT_MOST_SERIES = 8 };

struct wt_chart {
    const char *id, *title;
    struct wt_chart_axis x, y;
    struct wt_chart_series series[WT_MOST_SERIES]; /* Drawn in order. Empty ones are left out. */
};

/* Leaves out a point that is not finite. */
void wt_series_add(struct wt_chart_series *series, struct wt_chart_point point);
/* Draws it, unless it has no points, and releases them. */
void wt_chart_finish(struct wt_chart *chart, FILE *out);

#endif
