#ifndef WT_SIM_PLANNER_COST_BLEND_WORDS_H
#define WT_SIM_PLANNER_COST_BLEND_WORDS_H

#include <jansson.h>

/* A new array with a phrase for each part of a cost's `blend`, such as "reserve 4 x b200 for 12 months:
 * $20.00 an hour". */
json_t *wt_blend_in_words(const json_t *blend);

#endif
