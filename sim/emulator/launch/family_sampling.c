/* Samplers that find a token in two Triton kernels: one takes the best of each slice of the vocabulary, and
 * one picks among the slices. The logits are garbage, so neither is executed, and the second stores made-up
 * tokens. */
#include "sim/emulator/device/memory.h"
#include "sim/emulator/launch/family.h"
#include "sim/emulator/launch/from_ptx.h"

struct tokens {
    struct wt_work work;
    int64_t *ids;
    int64_t count, vocabulary;
};

/* A lower bound on the vocabulary, from the thread's latest first kernel. */
static _Thread_local int64_t vocabulary;

/* The grid is rows by slices, and `variant` is the width of a slice. */
static struct wt_work *slices(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    struct wt_op op;
    if (!wt_op_from_ptx(launch, &op))
        return NULL;
    vocabulary = (int64_t)(launch->grid[1] - 1) * rule->variant + 1;
    return wt_work_new_op(sizeof(struct wt_work), &op, launch->function->name);
}

static void store_tokens(struct wt_work *work)
{
    const struct tokens *tokens = (struct tokens *)work;
    if (!wt_memory_covers((uintptr_t)tokens->ids, tokens->count * sizeof *tokens->ids)) {
        wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
        return;
    }
    for (int64_t row = 0; row < tokens->count; row++) {
        int64_t allowed = wt_control_allowed_token(row, tokens->vocabulary);
        tokens->ids[row] = allowed >= 0 ? allowed : wt_control_pick(tokens->vocabulary);
    }
}

/* One block a row. The last pointer is the output, of 64-bit ids. */
static struct wt_work *winner(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    struct wt_op op;
    uintptr_t ids;
    if (!vocabulary || !wt_op_from_ptx(launch, &op) || !wt_last_pointer(launch, &ids))
        return NULL;
    struct tokens *tokens = wt_work_new_op(sizeof *tokens, &op, launch->function->name);
    *tokens = (struct tokens){tokens->work, (int64_t *)ids, launch->grid[0], vocabulary};
    tokens->work.perform = store_tokens;
    wt_control_note_synthesised(rule->pattern);
    return &tokens->work;
}

/* Top-k and top-p. It searches maxima that an earlier kernel took of the logits, and then writes every logit
 * anew. Its integers are its own scratch. */
static struct wt_work *masking(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    int64_t bytes = wt_operand_bytes(wt_bracket_tensor(wt_bracket_current(), "logits_ptr"));
    return bytes ? wt_streaming_work(launch, 0, bytes) : NULL;
}

/* vLLM's, in v1/worker/gpu/sample. */
const struct wt_rule wt_sampling_rules[] = {
    {"_gumbel_sample_kernel", slices, 1024},
    {"_gumbel_combine_kernel", winner, 0},
    {"_argmax_partial", slices, 4096},
    {"_argmax_finish", winner, 0},
    /* In v1/sample/ops. */
    {WT_TRITON "_filter_kernel", masking, .outlined = true},
    {0},
};
