/* A plan's result, for people. */
#ifndef WT_CLI_PLAN_SUMMARY_H
#define WT_CLI_PLAN_SUMMARY_H

#include <jansson.h>

void wt_print_plan(FILE *out, const json_t *result);

#endif
