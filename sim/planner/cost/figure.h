/* Numbers for people to read. */
#ifndef WT_SIM_PLANNER_COST_FIGURE_H
#define WT_SIM_PLANNER_COST_FIGURE_H

#include "base/json.h"

/* Returned by value, so that several can go in one printf. */
struct wt_figure {
    char text[64];
};

/* Each gives "-" for NAN. */
struct wt_figure wt_figure(double number);         /* 12,346; 12.3; 0.0123 */
struct wt_figure wt_precise_figure(double number); /* 12,345.7; 12.3456; 0.0123456 */
struct wt_figure wt_usd(double usd);               /* $12,346; $12.35; $0.0123 */
struct wt_figure wt_duration(double seconds);      /* 45 s; 10 min; 1.5 h */

#endif
