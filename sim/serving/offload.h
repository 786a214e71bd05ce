/* What the results of bench and estimate say of a KV cache in host memory. */
#ifndef WT_SIM_SERVING_OFFLOAD_H
#define WT_SIM_SERVING_OFFLOAD_H

#include <jansson.h>

/* Adds the tokens that came back from it, their share of the prompts, and an entry to `assumptions`. */
void wt_report_offload_hits(double hit_tokens, double prompt_tokens, json_t *result);

#endif
