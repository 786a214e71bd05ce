/* Builds the tree of passages from prompts' block ids, as they are read. A turn that repeats the one before
 * then costs only its new blocks. */
#ifndef WT_TRACES_PASSAGES_H
#define WT_TRACES_PASSAGES_H

#include "base/memory.h"
#include "traces/id_map.h"
#include "traces/workload.h"

/* All zeros is an empty one. */
struct wt_passage_tree {
    WT_ARRAY(struct wt_block_run) runs;
    WT_ARRAY(int64_t) ids;
    struct wt_id_map children; /* By the parent and the first id. */
};

/* Returns the passage that ends with the last of the ids, or 0 if there are none. It stays so. */
int32_t wt_passage_tree_add(struct wt_passage_tree *tree, const int64_t *ids, size_t count);
/* Makes all passages up to this one common. */
void wt_passage_tree_make_common(struct wt_passage_tree *tree, int32_t passage);
/* Sets the workload's passages, once the size of its blocks is known. */
void wt_passage_tree_give(const struct wt_passage_tree *tree, struct wt_workload *workload);
void wt_passage_tree_release(struct wt_passage_tree *tree);

#endif
