/* An engine's choice of experts, and its sort of the choices by expert. The router's scores are garbage, so
 * the choices are made up: valid, even, and -1 in padding rows. No price depends on which experts they name.
 */
#include "sim/emulator/device/memory.h"
#include "sim/emulator/launch/family_moe.h"

#include <stdlib.h>
#include <string.h>

static bool is_there(const void *data, int64_t bytes)
{
    if (!data || !bytes || wt_memory_covers((uintptr_t)data, bytes))
        return true;
    wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    return false;
}

bool wt_choices_are_there(const struct wt_choices *choices)
{
    return is_there(choices->ids, choices->tokens * choices->top_k * choices->id_bytes);
}

int64_t wt_choice_at(const struct wt_choices *choices, int64_t index)
{
    return choices->id_bytes == sizeof(int64_t) ? ((int64_t *)choices->ids)[index]
                                                : ((int32_t *)choices->ids)[index];
}

/* Sizes are those with which model/learned/row_ops.c takes these launches out of a measured row. */
static void *new_pass(size_t bytes, int64_t read_bytes, int64_t write_bytes)
{
    struct wt_op op = {.kind = WT_OP_ELEMENTWISE,
                       .elementwise = {.read_bytes = read_bytes, .write_bytes = write_bytes}};
    return wt_work_new_op(bytes, &op, wt_bracket_current()->op);
}

static void *data_of(const struct wt_bracket *bracket, const char *name)
{
    const struct wt_operand *tensor = wt_bracket_tensor(bracket, name);
    return tensor ? tensor->data : NULL;
}

/* How the engines' ops and SGLang's Triton kernels name their operands. */
enum { CUDA_OP, TRITON, SIGMOID_OP, V4_TRITON };
static const struct names {
    const char *scores, *chosen, *ids, *sorted, *block_experts, *used_rows;
} NAMES[] = {
    [CUDA_OP] = {"gating_output", "topk_indices", "topk_ids", "sorted_token_ids", "experts_ids",
                 "num_tokens_post_pad"},
    [TRITON] = {"scores_ptr", "out_indices_ptr", "topk_ids_ptr", "sorted_token_ids_ptr", "expert_ids_ptr",
                "num_tokens_post_pad_ptr"},
    [V4_TRITON] = {"gating_output_ptr", "topk_ids_ptr"},
    [SIGMOID_OP] = {"logits", "topk_ids"},
};

/* Of the thread's latest choice. */
static _Thread_local int64_t scored_experts;

struct choosing {
    struct wt_work work;
    struct wt_choices choices;
    const bool *is_padding; /* May be NULL. */
};

static void store_choices(struct wt_work *work)
{
    const struct choosing *choosing = (struct choosing *)work;
    const struct wt_choices *choices = &choosing->choices;
    if (!wt_choices_are_there(choices) || !is_there(choosing->is_padding, choices->tokens))
        return;
    for (int64_t token = 0, index = 0, expert = 0; token < choices->tokens; token++) {
        bool padding = choosing->is_padding && choosing->is_padding[token];
        for (int64_t k = 0; k < choices->top_k; k++, index++) {
            int64_t id = padding ? -1 : expert;
            if (choices->id_bytes == sizeof(int64_t))
                ((int64_t *)choices->ids)[index] = id;
            else
                ((int32_t *)choices->ids)[index] = (int32_t)id;
            expert = expert + 1 < choices->experts ? expert + 1 : 0;
        }
    }
}

static struct wt_work *choosing_work(const struct wt_bracket *bracket, struct wt_choices choices)
{
    struct choosing *choosing =
        new_pass(sizeof *choosing, 4 * choices.tokens * choices.experts, 8 * choices.tokens * choices.top_k);
    choosing->choices = choices;
    scored_experts = choices.experts;
    choosing->is_padding = data_of(bracket, "is_padding");
    if (wt_bracket_integer(bracket, "HAS_PADDING", 0))
        choosing->is_padding = data_of(bracket, "is_padding_ptr");
    choosing->work.perform = store_choices;
    wt_control_note_synthesised(bracket->op);
    return &choosing->work;
}

static struct wt_work *choose(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *ids = wt_bracket_tensor(bracket, NAMES[rule->variant].chosen),
                            *scores = wt_bracket_tensor(bracket, NAMES[rule->variant].scores);
    if (!ids || !scores || ids->rank != 2 || scores->rank != 2)
        return NULL;
    return choosing_work(bracket, (struct wt_choices){ids->data, ids->element_bytes, scores->sizes[0],
                                                      ids->sizes[1], .experts = scores->sizes[1]});
}

/* The op returns its ids, so only the kernel has their address. It is the third parameter of each. */
static struct wt_work *choose_in_groups(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *scores = wt_bracket_tensor(bracket, "scores");
    if (!scores || scores->rank != 2 || !launch->params)
        return NULL;
    return choosing_work(
        bracket, (struct wt_choices){*(void **)launch->params[2], sizeof(int32_t), scores->sizes[0],
                                     wt_bracket_integer(bracket, "topk", 0), .experts = scores->sizes[1]});
}

/* A measured row has one launch for choosing and one for sorting. The experts' price has the time of any
 * others. */
static struct wt_work *counted_with_experts(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    return wt_work_new(sizeof(struct wt_work), WT_WORK_INSTANT);
}

/* Lists the choices of each expert in turn, padded to whole blocks with the number of choices. */
struct sorting {
    struct wt_work work;
    struct wt_choices choices;
    const int32_t *local_ids; /* Of each expert, or -1 if another GPU has it. NULL if all are here. */
    int32_t *sorted, *block_experts, *used_rows;
    int64_t block_rows, rows, blocks;
};

/* -1 for a choice that is left out. Ids from another GPU may be stale, so any value is allowed. */
static int64_t local_expert(const struct sorting *sorting, int64_t index)
{
    int64_t id = wt_choice_at(&sorting->choices, index), experts = sorting->choices.experts;
    if (sorting->local_ids && id >= 0 && id < experts)
        id = sorting->local_ids[id];
    return id >= 0 && id < experts ? id : -1;
}

/* Turns each expert's count into its first row. */
static void lay_out_blocks(const struct sorting *sorting, int64_t *counts)
{
    int64_t block = 0;
    for (int32_t expert = 0; expert < sorting->choices.experts; expert++) {
        int64_t end = block + (counts[expert] + sorting->block_rows - 1) / sorting->block_rows;
        counts[expert] = block * sorting->block_rows;
        for (; block < WT_MIN(end, sorting->blocks); block++)
            sorting->block_experts[block] = expert;
    }
    *sorting->used_rows = (int32_t)(block * sorting->block_rows);
    for (; block < sorting->blocks; block++)
        sorting->block_experts[block] = -1;
}

static void sort_choices(struct wt_work *work)
{
    const struct sorting *sorting = (struct sorting *)work;
    int64_t count = sorting->choices.tokens * sorting->choices.top_k, experts = sorting->choices.experts;
    if (!wt_choices_are_there(&sorting->choices) || !is_there(sorting->local_ids, 4 * experts) ||
        !is_there(sorting->sorted, 4 * sorting->rows) ||
        !is_there(sorting->block_experts, 4 * sorting->blocks) || !is_there(sorting->used_rows, 4))
        return;
    int64_t *next_rows = wt_alloc(experts, sizeof *next_rows);
    for (int64_t index = 0; index < count; index++) {
        int64_t expert = local_expert(sorting, index);
        if (expert >= 0)
            next_rows[expert]++;
    }
    lay_out_blocks(sorting, next_rows);
    for (int64_t row = 0; row < sorting->rows; row++)
        sorting->sorted[row] = (int32_t)count;
    for (int64_t index = 0; index < count; index++) {
        int64_t expert = local_expert(sorting, index);
        if (expert >= 0 && next_rows[expert] < sorting->rows)
            sorting->sorted[next_rows[expert]++] = (int32_t)index;
    }
    free(next_rows);
}

static _Thread_local struct {
    const void *sorted;
    struct wt_choices choices;
} latest;

const struct wt_choices *wt_choices_sorted_into(const void *sorted)
{
    return sorted && sorted == latest.sorted ? &latest.choices : NULL;
}

static struct wt_work *sort(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    const struct names *names = &NAMES[rule->variant];
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *ids = wt_bracket_tensor(bracket, names->ids),
                            *sorted = wt_bracket_tensor(bracket, names->sorted);
    int64_t experts = wt_bracket_integer(bracket, "num_experts", 0),
            block_rows = wt_bracket_integer(bracket, "block_size", 0);
    /* SGLang sorts by this GPU's own numbers for its experts, and counts those of all others as one more. */
    bool renumbers =
        rule->variant == TRITON || (bracket && !strcmp(bracket->op, "sgl_kernel::moe_align_block_size"));
    experts -= renumbers;
    int32_t *used_rows = data_of(bracket, names->used_rows);
    if (!ids || !sorted || !used_rows || ids->rank != 2 || ids->element_bytes < 4 || experts <= 0 ||
        block_rows <= 0)
        return NULL;
    struct sorting *sorting =
        new_pass(sizeof *sorting, 4 * wt_operand_elements(ids), 4 * wt_operand_elements(ids));
    *sorting = (struct sorting){
        .work = sorting->work,
        .choices = {ids->data, ids->element_bytes, ids->sizes[0], ids->sizes[1], .experts = experts},
        .local_ids = data_of(bracket, "maybe_expert_map"),
        .sorted = sorted->data,
        .block_experts = data_of(bracket, names->block_experts),
        .used_rows = used_rows,
        .block_rows = block_rows,
        .rows = wt_operand_elements(sorted),
        .blocks = wt_operand_elements(wt_bracket_tensor(bracket, names->block_experts))};
    sorting->work.perform = sort_choices;
    latest.sorted = sorted->data;
    latest.choices = sorting->choices;
    if (renumbers && scored_experts > experts) {
        latest.choices.experts = scored_experts;
        latest.choices.only_local = true;
    }
    if (data_of(bracket, "scatter_idx"))
        wt_control_note_uncomputed("scatter_idx of _moe_C::moe_align_block_size");
    return &sorting->work;
}

const struct wt_rule wt_routing_rules[] = {
    {"3moe10topkGatingI", choose, CUDA_OP},
    {WT_OP "_moe_C::topk_softplus_sqrt", choose, CUDA_OP},
    {WT_OP "_moe_C::muse_spark_routing", choose, SIGMOID_OP},
    {WT_TRITON "_dsv4_topk_kernel", choose, V4_TRITON},
    {"3moe7moeTopKI", choose, CUDA_OP},
    {"3moe10moeSoftmaxI", counted_with_experts, 0},
    {"3moe10moeSigmoidI", counted_with_experts, 0},
    {WT_TRITON "_router_triton_kernel", choose, TRITON},
    {WT_TRITON "_moe_align_small_numel_kernel", sort, TRITON},
    {"grouped_topk_fused_", choose_in_groups, 0},
    {"17single_group_topk", choose_in_groups, 0},
    {"27moe_align_block_size_kernel", sort, CUDA_OP},
    {"46moe_align_block_size_small_batch_expert_kernel", sort, CUDA_OP},
    {"35count_and_sort_expert_tokens_kernel", counted_with_experts, 0},
    {0},
};
