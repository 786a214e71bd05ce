#include "model/learned/pruned.h"

#include "base/hash.h"
#include "model/learned/features.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Several trees are walked in step, since each step waits on a load. */
enum { ABREAST = 8 };

/* Its children are `ahead` and `ahead + 1` places on. A leaf leads to itself. */
struct fork {
    uint8_t input, threshold;
    uint16_t ahead;
};

/* Sweeps and plans ask for the same inputs again and again, from any thread. An entry never changes once it
 * is whole, so when there is no room a sum is only not kept. */
enum { KEPT_SUMS = 8192, PROBES = 4 };
enum { EMPTY, BEGUN, WHOLE };
struct kept_sum {
    int64_t sum;
    atomic_int state;
    uint8_t inputs[WT_FEATURE_COUNT];
};

struct wt_pruned {
    struct kept_sum *kept;
    size_t free_inputs;
    WT_ARRAY(struct fork) forks;
    WT_ARRAY(int16_t) values; /* One for each fork. */
    WT_ARRAY(struct team {
        uint32_t roots[ABREAST];
        int depth;
    })
    teams;
};

struct pruning {
    struct wt_pruned *pruned;
    const uint8_t *inputs;
    int first_fixed;
};

static uint32_t add_leaf(struct wt_pruned *pruned)
{
    WT_PUSH(pruned->forks, (struct fork){.threshold = UINT8_MAX});
    WT_PUSH(pruned->values, 0);
    return pruned->forks.count - 1;
}

/* Grows the leaf at `index` into what can be reached from `node`, and returns its depth. */
static int copy_reachable(const struct pruning *pruning, const struct wt_node *node, uint32_t index)
{
    struct wt_pruned *pruned = pruning->pruned;
    while (node->inside && node->input >= pruning->first_fixed)
        node = wt_node_step(node, pruning->inputs);
    pruned->values.items[index] = node->value;
    if (!node->inside)
        return 0;
    uint32_t first = add_leaf(pruned), second = add_leaf(pruned);
    pruned->forks.items[index] = (struct fork){node->input, node->span, first - index};
    int below = copy_reachable(pruning, node + 1, first),
        above = copy_reachable(pruning, node + node->skip, second);
    return 1 + WT_MAX(below, above);
}

struct wt_pruned *wt_pruned_new(const struct wt_forest *forest, const uint8_t *inputs, int first_fixed)
{
    struct wt_pruned *pruned = wt_alloc(1, sizeof *pruned);
    pruned->kept = wt_alloc(KEPT_SUMS, sizeof *pruned->kept);
    pruned->free_inputs = first_fixed;
    struct pruning pruning = {pruned, inputs, first_fixed};
    add_leaf(pruned); /* It fills up the last team. */
    for (size_t tree = 0; tree < forest->roots.count; tree++) {
        if (tree % ABREAST == 0)
            WT_PUSH(pruned->teams, (struct team){0});
        struct team *team = &pruned->teams.items[tree / ABREAST];
        uint32_t root = team->roots[tree % ABREAST] = add_leaf(pruned);
        int depth = copy_reachable(&pruning, &forest->nodes.items[forest->roots.items[tree]], root);
        team->depth = WT_MAX(team->depth, depth);
    }
    return pruned;
}

void wt_pruned_free(struct wt_pruned *pruned)
{
    if (!pruned)
        return;
    free(pruned->kept);
    free(pruned->forks.items);
    free(pruned->values.items);
    free(pruned->teams.items);
    free(pruned);
}

/* Spelled out, so that the eight places stay in registers. */
#define EIGHT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define START(i) size_t at##i = team->roots[i];
#define STEP(i) at##i += (size_t)forks[at##i].ahead + (forks[at##i].threshold < inputs[forks[at##i].input]);
#define ADD(i) sum += pruned->values.items[at##i];

static int64_t walk(const struct wt_pruned *pruned, const uint8_t *inputs)
{
    const struct fork *forks = pruned->forks.items;
    int64_t sum = 0;
    WT_EACH(team, pruned->teams) {
        EIGHT(START)
        for (int level = team->depth; level > 0; level--) {
            EIGHT(STEP)
        }
        EIGHT(ADD)
    }
    return sum;
}

double wt_pruned_sum(const struct wt_pruned *pruned, const uint8_t *inputs)
{
    uint64_t place = wt_digest(WT_DIGEST_START, inputs, pruned->free_inputs) >> 32;
    struct kept_sum *room = NULL;
    for (int probe = 0; probe < PROBES && !room; probe++) {
        struct kept_sum *kept = &pruned->kept[(place + probe) % KEPT_SUMS];
        if (kept->state == WHOLE && memcmp(kept->inputs, inputs, pruned->free_inputs) == 0)
            return (double)kept->sum * WT_LEAF_UNIT;
        int empty = EMPTY;
        room =
            kept->state == EMPTY && atomic_compare_exchange_strong(&kept->state, &empty, BEGUN) ? kept : NULL;
    }
    int64_t sum = walk(pruned, inputs);
    if (room) {
        room->sum = sum;
        memcpy(room->inputs, inputs, pruned->free_inputs);
        room->state = WHOLE;
    }
    return (double)sum * WT_LEAF_UNIT;
}
