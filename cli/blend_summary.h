#ifndef WT_CLI_BLEND_SUMMARY_H
#define WT_CLI_BLEND_SUMMARY_H

#include <jansson.h>
#include <stdio.h>

/* What a cost's `blend` is made of, a line for each way to pay. Nothing if it is null. */
void wt_print_blend(FILE *out, const json_t *blend);

#endif
