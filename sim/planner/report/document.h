/* What goes around the sections of any report. */
#ifndef WT_SIM_PLANNER_REPORT_DOCUMENT_H
#define WT_SIM_PLANNER_REPORT_DOCUMENT_H

#include <stdbool.h>
#include <stdio.h>

/* The title is the two texts together. */
void wt_document_begin(FILE *out, const char *kind, const char *subject);
void wt_document_end(FILE *out, bool is_predicted);

#endif
