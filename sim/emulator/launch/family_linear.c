/* Layers that keep a state in place of a KV cache: Gated DeltaNet, KDA and Mamba 2. One launch of a prefill's
 * scan has the price of them all. The batch is read from device memory each time that a kernel runs. */
#include "sim/emulator/launch/family.h"

enum { USUAL_HEAD_DIM = 128 };

struct linear {
    struct wt_work work;
    struct wt_integers offsets; /* Of each sequence's tokens. Without them, all are equally long. */
    struct wt_integers slots;   /* Of each sequence's state. A padding row has none above 0. */
    int64_t rows, row_tokens;
};

/* A convolution sees only the sum of the heads, so it takes them from the thread's latest other launch. */
static _Thread_local struct wt_linear_attention latest;

static void read_batch(struct wt_work *work)
{
    const struct linear *from = (struct linear *)work;
    if (!wt_integers_are_there(&from->offsets) || !wt_integers_are_there(&from->slots))
        return;
    int64_t sequences = 0, tokens = 0, longest = 0;
    for (int64_t row = 0; row < from->rows; row++) {
        int64_t length = from->offsets.count
                             ? wt_integer_at(&from->offsets, row + 1) - wt_integer_at(&from->offsets, row)
                             : from->row_tokens;
        if (length <= 0 || (row < from->slots.count && wt_integer_at(&from->slots, row) <= 0))
            continue;
        sequences++;
        tokens += length;
        longest = WT_MAX(longest, length);
    }
    struct wt_linear_attention *linear = &work->op.linear;
    if (sequences == linear->sequences && tokens == linear->tokens && longest == linear->longest_tokens)
        return;
    linear->sequences = sequences;
    linear->tokens = tokens;
    linear->longest_tokens = longest;
    work->price = wt_device_price(&work->op);
}

/* `shape` has the batch that holds if there are no offsets. */
static struct wt_work *linear_work(struct wt_linear_attention shape, const char *offsets, const char *slots)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    struct wt_integers starts = wt_bracket_integers(bracket, offsets);
    if (starts.count)
        shape.sequences = starts.count - 1;
    if (shape.sequences <= 0 || shape.key_heads <= 0 || shape.key_dim <= 0 || shape.value_heads <= 0 ||
        shape.value_dim <= 0)
        return NULL;
    if (shape.part != WT_LINEAR_CONVOLUTION)
        latest = shape;
    struct wt_op op = {WT_OP_LINEAR_ATTENTION, .linear = shape};
    struct linear *linear = wt_work_new_op(sizeof *linear, &op, bracket->op);
    *linear = (struct linear){linear->work, starts, wt_bracket_integers(bracket, slots), shape.sequences,
                              shape.tokens / shape.sequences};
    linear->work.perform = read_batch;
    return &linear->work;
}

static int32_t number(const char *name)
{
    return (int32_t)wt_bracket_integer(wt_bracket_current(), name, 0);
}

/* Counted from the last axis. 0 if there is no such tensor. */
static int32_t size(const char *name, int from_end)
{
    const struct wt_operand *tensor = wt_bracket_tensor(wt_bracket_current(), name);
    return tensor && tensor->rank > from_end ? (int32_t)tensor->sizes[tensor->rank - 1 - from_end] : 0;
}

static bool is_narrow(const char *state)
{
    const struct wt_operand *tensor = wt_bracket_tensor(wt_bracket_current(), state);
    return tensor && tensor->element_bytes < 4;
}

static struct wt_linear_attention convolution_of(int32_t channels, int64_t sequences, int64_t tokens)
{
    struct wt_linear_attention shape = latest;
    if (2 * shape.key_heads * shape.key_dim + shape.value_heads * shape.value_dim != channels) {
        int32_t dim = channels % USUAL_HEAD_DIM || channels < 3 * USUAL_HEAD_DIM ? 1 : USUAL_HEAD_DIM;
        int32_t key_heads = WT_MAX(channels / dim / 4, 1);
        shape = (struct wt_linear_attention){.key_heads = key_heads,
                                             .key_dim = dim,
                                             .value_heads = channels / dim - 2 * key_heads,
                                             .value_dim = dim};
    }
    shape.part = WT_LINEAR_CONVOLUTION;
    shape.sequences = sequences;
    shape.tokens = tokens;
    shape.conv_width = number("KERNEL_WIDTH");
    return shape;
}

static struct wt_work *convolve_prefills(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    return linear_work(convolution_of(number("dim"), 0, size("x_ptr", 0)), "query_start_loc_ptr", "");
}

static struct wt_work *convolve_decodes(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    int64_t batch = number("batch");
    return linear_work(convolution_of(number("dim"), batch, batch * number("seqlen")), "query_start_loc_ptr",
                       "conv_state_indices_ptr");
}

/* Queries, or Mamba's C, and values each end in [tokens, heads, dim]. */
static struct wt_linear_attention heads_of(enum wt_recurrence recurrence, enum wt_linear_part part,
                                           const char *queries, const char *values)
{
    return (struct wt_linear_attention){recurrence,
                                        part,
                                        .sequences = WT_MAX(size(values, 3), 1),
                                        .tokens = (int64_t)WT_MAX(size(values, 3), 1) * size(values, 2),
                                        .key_heads = size(queries, 1),
                                        .key_dim = size(queries, 0),
                                        .value_heads = size(values, 1),
                                        .value_dim = size(values, 0)};
}

/* It also splits and normalises what it has convolved. */
static struct wt_work *convolve_and_split(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    struct wt_linear_attention shape = heads_of(WT_RECURRENCE_GATED_DELTA, WT_LINEAR_CONVOLUTION, "q", "v");
    shape.conv_width = size("weight", 0);
    return linear_work(shape, "query_start_loc", "");
}

static struct wt_work *delta_scan(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    struct wt_work *work =
        linear_work(heads_of(WT_RECURRENCE_GATED_DELTA, WT_LINEAR_SCAN, "q", "v"), "cu_seqlens", "");
    if (work)
        work->op.impl = rule->variant;
    return work;
}

static struct wt_work *mamba_scan(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    return linear_work(heads_of(WT_RECURRENCE_MAMBA, WT_LINEAR_SCAN, "C", "x"), "cu_seqlens", "");
}

static struct wt_work *delta_update(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    int64_t packed_rows = size("mixed_qkv", 1);
    struct wt_linear_attention shape = {number("IS_KDA") ? WT_RECURRENCE_KDA : WT_RECURRENCE_GATED_DELTA,
                                        WT_LINEAR_UPDATE,
                                        .sequences = packed_rows ? packed_rows : number("N"),
                                        .tokens = packed_rows ? packed_rows : number("B") * number("T"),
                                        .key_heads = number("H"),
                                        .key_dim = number("K"),
                                        .value_heads = number("HV"),
                                        .value_dim = number("V"),
                                        .narrow_state = is_narrow("h0")};
    return linear_work(shape, "cu_seqlens", "ssm_state_indices");
}

/* With drafts. The state is [slots, heads, value_dim, key_dim]. */
static struct wt_work *delta_verify(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    struct wt_linear_attention shape = {.part = WT_LINEAR_UPDATE,
                                        .tokens = size("mixed_qkv", 1),
                                        .key_dim = size("state", 0),
                                        .value_heads = size("state", 2),
                                        .value_dim = size("state", 1),
                                        .narrow_state = is_narrow("state")};
    shape.key_heads =
        (size("mixed_qkv", 0) - shape.value_heads * shape.value_dim) / WT_MAX(2 * shape.key_dim, 1);
    return linear_work(shape, "cu_seqlens", "state_indices");
}

static struct wt_work *mamba_update(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    struct wt_linear_attention shape = {WT_RECURRENCE_MAMBA,
                                        WT_LINEAR_UPDATE,
                                        .sequences = number("N"),
                                        .tokens = number("N"),
                                        .key_heads =
                                            number("nheads") / WT_MAX(number("nheads_ngroups_ratio"), 1),
                                        .key_dim = number("dstate"),
                                        .value_heads = number("nheads"),
                                        .value_dim = number("dim"),
                                        .narrow_state = is_narrow("state_ptr")};
    return linear_work(shape, "cu_seqlens_ptr", "state_batch_indices_ptr");
}

#define FLASHINFER_SCAN "gdn_prefill.py:chunk_gated_delta_rule"
#define TRITON_SCAN "chunk.py:chunk_gated_delta_rule_fwd"
#define MAMBA_SCAN "ssd_combined.py:_mamba_chunk_scan_combined_fwd"

const struct wt_rule wt_linear_rules[] = {
    {WT_TRITON "_causal_conv1d_fwd_kernel", convolve_prefills},
    {WT_TRITON "_causal_conv1d_update_kernel", convolve_decodes},
    {WT_OP "_C::gdn_prefill_conv", convolve_and_split},
    {WT_OUTLINE "flashinfer_gdn_kernels_delta_rule_dsl_", delta_scan, WT_IMPL_UNSPECIFIED, FLASHINFER_SCAN},
    {WT_OUTLINE "flashinfer_gdn_kernels_blackwell_", delta_scan, WT_IMPL_UNSPECIFIED, FLASHINFER_SCAN},
    {WT_TRITON "chunk_local_cumsum_scalar_kernel", delta_scan, WT_IMPL_TRITON, TRITON_SCAN, true},
    {WT_TRITON "chunk_scaled_dot_kkt_fwd_kernel", delta_scan, WT_IMPL_TRITON, TRITON_SCAN, true},
    {WT_TRITON "chunk_gated_delta_rule_fwd_kkt_solve_kernel", delta_scan, WT_IMPL_TRITON, TRITON_SCAN, true},
    {WT_TRITON "merge_16x16_to_64x64_inverse_kernel", delta_scan, WT_IMPL_TRITON, TRITON_SCAN, true},
    {WT_TRITON "recompute_w_u_fwd_kernel", delta_scan, WT_IMPL_TRITON, TRITON_SCAN, true},
    {WT_TRITON "chunk_gated_delta_rule_fwd_kernel_h_blockdim64", delta_scan, WT_IMPL_TRITON, TRITON_SCAN,
     true},
    {WT_TRITON "chunk_fwd_kernel_o", delta_scan, WT_IMPL_TRITON, TRITON_SCAN, true},
    {WT_TRITON "fused_recurrent_gated_delta_rule_packed_decode_kernel", delta_update},
    {WT_TRITON "fused_recurrent_gated_delta_rule_fwd_kernel", delta_update},
    {WT_TRITON "fused_sigmoid_gating_delta_rule_update_kernel", delta_update},
    {WT_OP "_C::fused_gdn_decode_post_conv_mtp", delta_verify},
    {WT_TRITON "_chunk_cumsum_fwd_kernel", mamba_scan, 0, MAMBA_SCAN, true},
    {WT_TRITON "_chunk_state_fwd_kernel", mamba_scan, 0, MAMBA_SCAN, true},
    {WT_TRITON "_state_passing_fwd_kernel", mamba_scan, 0, MAMBA_SCAN, true},
    {WT_TRITON "_bmm_chunk_fwd_kernel", mamba_scan, 0, MAMBA_SCAN, true},
    {WT_TRITON "_chunk_scan_fwd_kernel", mamba_scan, 0, MAMBA_SCAN, true},
    {WT_TRITON "_selective_scan_update_kernel", mamba_update},
    {0},
};
