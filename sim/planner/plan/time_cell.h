/* One cell of a load curve that names a day, a time of day or both, and is not just a number. */
#ifndef WT_SIM_PLANNER_PLAN_TIME_CELL_H
#define WT_SIM_PLANNER_PLAN_TIME_CELL_H

#include "base/timestamp.h"

/* "9:30", "09:30:00Z", "9 pm", "36:00", "90 min", or a range such as "9:00-10:00", which gives its start. NAN
 * for anything else. */
double wt_clock_time_s(const char *text);

/* Moves past a weekday's name or its first three letters, and gives the days since Monday. Otherwise -1. */
int wt_take_weekday(const char **text);

/* As wt_date_parse, but the seconds, the time of day or the century may be left out. */
int wt_loose_date_s(struct wt_date_style *style, const char *text, double *at_s, struct wt_error *err);

#endif
