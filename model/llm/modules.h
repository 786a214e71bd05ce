/* Which of a model's matrices a checkpoint's config means by a name or a pattern. */
#ifndef WT_MODEL_LLM_MODULES_H
#define WT_MODEL_LLM_MODULES_H

#include "model/llm/checkpoint.h"

#define WT_ALL_EXPERTS "experts"

/* The output layer counts as a part of the first. */
typedef uint8_t wt_module_marks[WT_PART_PLAIN][WT_LLM_MAX_LAYERS];

bool wt_layer_has(const struct wt_llm_shape *shape, int32_t layer, enum wt_part part);
/* One of the names that a part's matrices have. */
const char *wt_module_name(enum wt_part part);

/* A pattern is a regular expression after "re:", and otherwise a glob for a run of a name's components. NULL
 * stands for all but the output layer. `mtp_layer` is as in struct wt_llm. */
int wt_mark_modules(wt_module_marks marks, uint8_t mark, const char *pattern,
                    const struct wt_llm_shape *shape, int32_t mtp_layer, struct wt_error *err);

#endif
