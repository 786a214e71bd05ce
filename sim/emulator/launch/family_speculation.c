/* vLLM's rejection sampler, which checks drafts against the logits. Those are garbage, so only its synthetic
 * mode can be followed: there each draft token is accepted by chance, until one is not, or a grammar
 * forbids it. */
#include "base/random.h"
#include "sim/emulator/device/memory.h"
#include "sim/emulator/launch/family.h"
#include "sim/emulator/launch/family_grammar.h"
#include "sim/emulator/launch/from_ptx.h"

/* An argument in device memory. */
struct array {
    void *data;
    int64_t count;
    int element_bytes;
};

enum array_id { SAMPLED, COUNTS, DRAFTS, OFFSETS, STATES, SEEDS, POSITIONS, RATES, ARRAYS };

struct verdict {
    struct wt_work work;
    struct array arrays[ARRAYS];
    int64_t requests, row_tokens, vocabulary;
};

/* False unless it is a dense tensor with elements of 32 or 64 bits. */
static bool find_array(struct array *array, const char *name)
{
    const struct wt_operand *tensor = wt_bracket_tensor(wt_bracket_current(), name);
    if (!tensor || (tensor->element_bytes != 4 && tensor->element_bytes != 8))
        return false;
    *array = (struct array){tensor->data, wt_operand_elements(tensor), tensor->element_bytes};
    return true;
}

static void *element(const struct array *array, int64_t index)
{
    static int64_t nowhere;
    if (index >= 0 && index < array->count)
        return (char *)array->data + index * array->element_bytes;
    wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    return &nowhere;
}

static int64_t load(const struct array *array, int64_t index)
{
    return array->element_bytes == 4 ? *(int32_t *)element(array, index) : *(int64_t *)element(array, index);
}

static void store(const struct array *array, int64_t index, int64_t value)
{
    if (array->element_bytes == 4)
        *(int32_t *)element(array, index) = (int32_t)value;
    else
        *(int64_t *)element(array, index) = value;
}

static bool is_allocated(const struct verdict *verdict)
{
    for (const struct array *array = verdict->arrays; array < verdict->arrays + ARRAYS; array++)
        if (array->count && !wt_memory_covers((uintptr_t)array->data, array->count * array->element_bytes)) {
            wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
            return false;
        }
    return true;
}

/* As in the kernel, it depends on the request's seed and the position alone, so all ranks draw the same. The
 * run's seed is mixed in. */
static double draw(int64_t request_seed, int64_t position)
{
    struct wt_random random = {wt_ledger_setup(wt_ledger_attached())->seed};
    random.state = wt_random_next(&random) ^ (uint64_t)request_seed;
    random.state = wt_random_next(&random) ^ (uint64_t)position;
    return wt_random_unit(&random);
}

/* A request's first logit is of a token that is already known, and a negative draft is a placeholder. */
static void accept_drafts(struct wt_work *work)
{
    const struct verdict *verdict = (struct verdict *)work;
    const struct array *arrays = verdict->arrays;
    if (!is_allocated(verdict))
        return;
    if (!arrays[RATES].count)
        wt_ledger_note(WT_ENTRY_WARNING,
                       "speculative decoding was given no acceptance rate, so every draft was rejected. Set "
                       "\"rejection_sample_method\": \"synthetic\" and its rates in --speculative-config");
    for (int64_t request = 0; request < verdict->requests; request++) {
        int64_t first = load(&arrays[OFFSETS], request), accepted = 0;
        int64_t drafts = WT_MIN(load(&arrays[OFFSETS], request + 1) - first - 1, arrays[RATES].count);
        for (; accepted < drafts; accepted++) {
            int64_t token = load(&arrays[DRAFTS], first + accepted + 1);
            double chance = draw(load(&arrays[SEEDS], load(&arrays[STATES], request)),
                                 load(&arrays[POSITIONS], first + accepted));
            if (token < 0 || !wt_grammar_allows(first + accepted, token) ||
                chance >= *(float *)element(&arrays[RATES], accepted))
                break;
            store(&arrays[SAMPLED], request * verdict->row_tokens + accepted, token);
        }
        store(&arrays[COUNTS], request, accepted);
    }
}

/* The target's own token follows those that were accepted. */
static void append_token(struct wt_work *work)
{
    const struct verdict *verdict = (struct verdict *)work;
    if (!is_allocated(verdict))
        return;
    for (int64_t request = 0; request < verdict->requests; request++) {
        int64_t accepted = load(&verdict->arrays[COUNTS], request);
        int64_t row = load(&verdict->arrays[OFFSETS], request) + accepted;
        int64_t allowed = wt_control_allowed_token(row, verdict->vocabulary);
        store(&verdict->arrays[SAMPLED], request * verdict->row_tokens + accepted,
              allowed >= 0 ? allowed : wt_control_pick(verdict->vocabulary));
        store(&verdict->arrays[COUNTS], request, accepted + 1);
    }
    wt_grammar_drop_rows(load(&verdict->arrays[OFFSETS], verdict->requests));
}

/* Both kernels have one warp for each request, and move next to nothing. */
static struct wt_work *new_verdict(const struct wt_kernel_launch *launch, struct verdict *found,
                                   void (*perform)(struct wt_work *))
{
    struct wt_op op = {WT_OP_ELEMENTWISE, WT_IMPL_TRITON, .elementwise = {.blocks = launch->grid[0]}};
    struct verdict *verdict = wt_work_new_op(sizeof *verdict, &op, launch->function->name);
    found->work = verdict->work;
    found->work.perform = perform;
    found->requests = launch->grid[0];
    found->row_tokens = wt_bracket_integer(wt_bracket_current(), "sampled_stride", 0);
    *verdict = *found;
    wt_control_note_synthesised(launch->function->name);
    return &verdict->work;
}

/* From the thread's latest rejection kernel. */
static _Thread_local int64_t vocabulary;

static struct wt_work *rejection(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    static const char *const NAMES[] = {
        [SAMPLED] = "sampled_ptr",       [COUNTS] = "rejected_steps_ptr", [DRAFTS] = "draft_sampled_ptr",
        [OFFSETS] = "cu_num_logits_ptr", [STATES] = "idx_mapping_ptr",    [SEEDS] = "seed_ptr",
        [POSITIONS] = "pos_ptr"};
    const struct wt_operand *logits = wt_bracket_tensor(wt_bracket_current(), "target_logits_ptr");
    struct verdict found = {0};
    for (size_t i = 0; i < WT_COUNT(NAMES); i++)
        if (!find_array(&found.arrays[i], NAMES[i]))
            return NULL;
    if (!logits || logits->rank != 2)
        return NULL;
    find_array(&found.arrays[RATES], "synthetic_conditional_rates_ptr");
    vocabulary = logits->sizes[1];
    return new_verdict(launch, &found, accept_drafts);
}

static struct wt_work *insertion(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    struct verdict found = {.vocabulary = vocabulary};
    if (!vocabulary || !find_array(&found.arrays[SAMPLED], "sampled_ptr") ||
        !find_array(&found.arrays[COUNTS], "num_sampled_ptr") ||
        !find_array(&found.arrays[OFFSETS], "cu_num_logits_ptr"))
        return NULL;
    return new_verdict(launch, &found, append_token);
}

/* These find the best token of each slice of the vocabulary, which only the two above would read. */
static struct wt_work *only_priced(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    struct wt_op op;
    return wt_op_from_ptx(launch, &op) ? wt_work_new_op(sizeof(struct wt_work), &op, launch->function->name)
                                       : NULL;
}

const struct wt_rule wt_speculation_rules[] = {
    {WT_TRITON "_rejection_kernel", rejection, 0},
    {WT_TRITON "_insert_resampled_kernel", insertion, 0},
    {"_compute_local_logits_stats_kernel", only_priced, 0},
    {"_resample_kernel", only_priced, 0},
    {0},
};
