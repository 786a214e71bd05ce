#ifndef WT_SIM_EMULATOR_LAUNCH_FAMILY_SPARSE_H
#define WT_SIM_EMULATOR_LAUNCH_FAMILY_SPARSE_H

#include "sim/emulator/launch/family.h"

/* For a launch of vLLM's FlashAttention 3. NULL unless its pages are the single keys that an indexer chose.
 */
struct wt_work *wt_flash_over_chosen_keys(const struct wt_bracket *bracket);

#endif
