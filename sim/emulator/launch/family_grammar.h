/* The masks of structured output, for a sampler that checks drafts. Rows are those of its logits. */
#ifndef WT_SIM_EMULATOR_LAUNCH_FAMILY_GRAMMAR_H
#define WT_SIM_EMULATOR_LAUNCH_FAMILY_GRAMMAR_H

#include <stdbool.h>
#include <stdint.h>

/* True too if the row has no mask. */
bool wt_grammar_allows(int64_t row, int64_t token);

/* The sampler is done with so many rows. It takes large logits a part at a time, and counts each from 0. */
void wt_grammar_drop_rows(int64_t rows);

#endif
