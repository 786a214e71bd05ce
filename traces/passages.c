#include "traces/passages.h"

#include "base/hash.h"

#include <stdlib.h>

/* A passage, in blocks. Its ids are those of the tree from `first_id` on. */
struct wt_block_run {
    size_t first_id;
    int32_t parent, start, end;
    bool common;
};

static uint64_t child_key(int32_t parent, int64_t id)
{
    return wt_digest(wt_digest(WT_DIGEST_START, &parent, sizeof parent), &id, sizeof id);
}

static void hang(struct wt_passage_tree *tree, int32_t index)
{
    const struct wt_block_run *run = &tree->runs.items[index];
    wt_id_map_set(&tree->children, child_key(run->parent, tree->ids.items[run->first_id]), index);
}

static int32_t add_run(struct wt_passage_tree *tree, struct wt_block_run run)
{
    if (!tree->runs.count)
        WT_PUSH(tree->runs, (struct wt_block_run){0});
    WT_PUSH(tree->runs, run);
    hang(tree, (int32_t)tree->runs.count - 1);
    return (int32_t)tree->runs.count - 1;
}

/* The part before the block `at` is the new one, since prompts may end with the other. */
static int32_t split(struct wt_passage_tree *tree, int32_t index, int32_t at)
{
    struct wt_block_run head = tree->runs.items[index];
    head.end = at;
    int32_t parent = add_run(tree, head);
    struct wt_block_run *tail = &tree->runs.items[index];
    tail->first_id += (size_t)(at - tail->start);
    tail->start = at;
    tail->parent = parent;
    hang(tree, index);
    return parent;
}

int32_t wt_passage_tree_add(struct wt_passage_tree *tree, const int64_t *ids, size_t count)
{
    int32_t passage = 0, at = 0, end = (int32_t)count;
    for (int32_t child; at < end && (child = wt_id_map_get(&tree->children, child_key(passage, ids[at])));) {
        const struct wt_block_run *run = &tree->runs.items[child];
        const int64_t *known = &tree->ids.items[run->first_id];
        if (run->parent != passage || *known != ids[at])
            break;
        while (at < WT_MIN(end, run->end) && ids[at] == known[at - run->start])
            at++;
        passage = at < run->end ? split(tree, child, at) : child;
    }
    if (at == end)
        return passage;
    struct wt_block_run rest = {tree->ids.count, passage, at, .end = end};
    for (; at < end; at++)
        WT_PUSH(tree->ids, ids[at]);
    return add_run(tree, rest);
}

void wt_passage_tree_make_common(struct wt_passage_tree *tree, int32_t passage)
{
    for (; passage; passage = tree->runs.items[passage].parent)
        tree->runs.items[passage].common = true;
}

void wt_passage_tree_give(const struct wt_passage_tree *tree, struct wt_workload *workload)
{
    for (size_t i = 1; i < tree->runs.count; i++) {
        const struct wt_block_run *run = &tree->runs.items[i];
        int64_t end_tokens = (int64_t)run->end * wt_workload_block_tokens(workload);
        wt_workload_add_passage(
            workload, (struct wt_passage){run->parent, (int32_t)WT_MIN(end_tokens, WT_MAX_REQUEST_TOKENS),
                                          run->common});
    }
}

void wt_passage_tree_release(struct wt_passage_tree *tree)
{
    free(tree->runs.items);
    free(tree->ids.items);
    wt_id_map_release(&tree->children);
}
