#ifndef WT_CLI_SCHEDULE_SUMMARY_H
#define WT_CLI_SCHEDULE_SUMMARY_H

#include <jansson.h>
#include <stdio.h>

/* A plan's schedule, with a line for each change of its replicas. Nothing if it has none. */
void wt_print_schedule(FILE *out, const json_t *result);

#endif
