/* The cells of a CSV file. */
#ifndef WT_SIM_PLANNER_PLAN_CELLS_H
#define WT_SIM_PLANNER_PLAN_CELLS_H

#include <jansson.h>

void wt_csv_write_text(FILE *out, const char *text);
/* Nothing for null or NULL. */
void wt_csv_write_value(FILE *out, const json_t *value);

#endif
