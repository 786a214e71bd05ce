/* FlashAttention 2, 3 and 4, PyTorch's fused attention and vLLM's Triton kernel. Their parameters are opaque,
 * so shapes come from the framework op. */
#include "sim/emulator/launch/attention_work.h"
#include "sim/emulator/launch/family_sparse.h"

#define FLASH_4_CALLER "cute/interface.py:_flash_attn_fwd"
#define VLLM_FLASH_4 WT_OUTLINE "vllm_vllm_flash_attn_cute_"

enum {
    FLASH_4,
    FLASH_3,
    SGL_FLASH_3,
    FLASH_2,
    ATEN_FLASH,
    ATEN_EFFICIENT,
    FLASH_BACKWARD,
    EFFICIENT_BACKWARD,
    TRITON
};

/* How an op names its operands. Queries are [tokens, heads, dim] if they have offsets, or else
 * [batch, tokens, heads, dim]; keys and values end in [heads, dim] either way. */
static const struct signature {
    const char *op, *q, *k, *v, *query_offsets, *key_offsets, *key_lengths, *page_table, *causal, *window;
} signatures[] = {
    [FLASH_4] = {FLASH_4_CALLER, "q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "seqused_k", "page_table",
                 "causal", "window_size_left"},
    [FLASH_3] = {"_vllm_fa3_C::fwd", "q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "seqused_k", "page_table",
                 "is_causal", "window_size_left"},
    [SGL_FLASH_3] = {"sgl_kernel::fwd", "q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "seqused_k",
                     "page_table", "is_causal", "window_size_left"},
    [FLASH_2] = {"_vllm_fa2_C::varlen_fwd", "q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "seqused_k",
                 "block_table", "is_causal", "window_size_left"},
    [ATEN_FLASH] = {"aten::_flash_attention_forward", "query", "key", "value", "cum_seq_q", "cum_seq_k",
                    "seqused_k", "block_table", "is_causal", "window_size_left"},
    [ATEN_EFFICIENT] = {"aten::_efficient_attention_forward", "query", "key", "value", "cu_seqlens_q",
                        "cu_seqlens_k", "", "", "custom_mask_type", "window_size"},
    [FLASH_BACKWARD] = {"aten::_flash_attention_backward", "query", "key", "value", "cum_seq_q", "cum_seq_k",
                        "", "", "is_causal", "window_size_left"},
    [EFFICIENT_BACKWARD] = {"aten::_efficient_attention_backward", "query", "key", "value", "cu_seqlens_q",
                            "cu_seqlens_k", "", "", "custom_mask_type", "window_size"},
    [TRITON] = {WT_TRITON "kernel_unified_attention", "query_ptr", "key_cache_ptr", "value_cache_ptr",
                "query_start_len_ptr", "", "seq_lens_ptr", "block_tables_ptr", "USE_CAUSAL",
                "SLIDING_WINDOW"},
};

/* Triton's kernel counts the query's own token in the window, and the others do not. */
static int32_t window_tokens(const struct wt_bracket *bracket, const struct signature *names)
{
    int64_t window = wt_bracket_integer(bracket, names->window, -1);
    return window < 0 ? 0 : (int32_t)window + (names != &signatures[TRITON]);
}

static struct wt_work *build(const struct wt_bracket *bracket, const struct signature *names,
                             enum wt_op_impl impl)
{
    const struct wt_operand *q = wt_bracket_tensor(bracket, names->q),
                            *k = wt_bracket_tensor(bracket, names->k);
    const struct wt_operand *v = wt_bracket_tensor(bracket, names->v);
    const struct wt_operand *offsets = wt_bracket_tensor(bracket, names->query_offsets);
    if (!q || !k || !v || q->rank < (offsets ? 3 : 4) || k->rank < 3 || v->rank < 3)
        return NULL;
    /* FlashAttention 3 takes the part of the queries that meets the latent vectors apart. */
    bool latent = wt_bracket_tensor(bracket, "q_v");
    int32_t value_dim = (int32_t)v->sizes[v->rank - 1];
    struct wt_op op = {.kind = WT_OP_ATTENTION,
                       .impl = impl,
                       .attention = {.heads = (int32_t)q->sizes[q->rank - 2],
                                     .kv_heads = (int32_t)k->sizes[k->rank - 2],
                                     .head_dim = (int32_t)q->sizes[q->rank - 1] + (latent ? value_dim : 0),
                                     .value_dim = value_dim,
                                     .window_tokens = window_tokens(bracket, names),
                                     .causal = wt_bracket_integer(bracket, names->causal, 0) != 0,
                                     .dtype = wt_operand_dtype(q),
                                     .kv_dtype = wt_operand_dtype(k),
                                     .latent = latent}};
    struct wt_length_sources from = {
        .sequences = (int32_t)(offsets ? wt_operand_elements(offsets) - 1 : q->sizes[0]),
        .query_offsets = wt_bracket_lengths(bracket, names->query_offsets),
        .key_lengths = wt_bracket_lengths(bracket, names->key_lengths),
        .max_query = q->sizes[q->rank - 3],
        .max_context = wt_key_capacity(k, wt_bracket_tensor(bracket, names->page_table))};
    from.key_offsets = from.key_lengths ? NULL : wt_bracket_lengths(bracket, names->key_offsets);
    return wt_attention_work(&op, &from, names->op);
}

/* vLLM runs these only because its usual kernels cannot be had, or because it was told to. */
static const char *stand_in(size_t signature)
{
    if (signature == FLASH_2 && wt_device_sm() / 10 == 10)
        return "FlashAttention 2";
    return signature == TRITON ? "Triton's attention" : NULL;
}

static struct wt_work *forward(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    for (size_t i = 0; i < WT_COUNT(signatures); i++) {
        const struct wt_bracket *bracket = wt_bracket_named(signatures[i].op);
        if (!bracket)
            continue;
        struct wt_work *sparse = i == FLASH_3 ? wt_flash_over_chosen_keys(bracket) : NULL;
        if (sparse)
            return sparse;
        if (stand_in(i))
            wt_warn_of_other_attention(stand_in(i));
        return build(bracket, &signatures[i], stand_in(i) ? WT_IMPL_UNSPECIFIED : rule->variant);
    }
    return NULL;
}

static struct wt_work *backward(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    return wt_attention_backward(forward(launch, rule));
}

/* Before the backward kernel one pass reads the output and its gradient, and after it one narrows the
 * queries' gradient from 32 bits. Each moves about three times the bytes of the queries. */
static struct wt_work *around_backward(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    int64_t bytes = wt_operand_bytes(wt_bracket_tensor(wt_bracket_current(), "query"));
    return bytes ? wt_streaming_work(launch, 2 * bytes, bytes) : NULL;
}

const struct wt_rule wt_attention_rules[] = {
    {"prepare_varlen_num_blocks_kernel", wt_empty_launch, 0},
    {"FlashAttnFwdCombine", wt_empty_launch, 0},
    {"flash_fwd_splitkv_combine_kernel", wt_empty_launch, 0},
    {"reduce_segments", wt_stand_in_merge, 0},
    {VLLM_FLASH_4 "flash_fwd_combine_", wt_stand_in_merge},
    {VLLM_FLASH_4 "prepare_scheduler_", wt_stand_in_merge},
    {VLLM_FLASH_4 "cu_blocks_kernel_", wt_stand_in_merge},
    {VLLM_FLASH_4 "flash_fwd_", forward, WT_IMPL_UNSPECIFIED, FLASH_4_CALLER},
    {"FlashAttnFwdSm90", forward, WT_IMPL_FLASH_ATTENTION_3},
    {"flash_fwd_kernel", forward, WT_IMPL_FLASH_ATTENTION_2},
    {"flash_fwd_splitkv_kernel", forward, WT_IMPL_FLASH_ATTENTION_2},
    {"fmha_cutlassF", forward, WT_IMPL_FLASH_ATTENTION_2}, /* It too has none of Hopper's instructions. */
    {"flash_bwd_dq_dk_dv_loop", backward, WT_IMPL_FLASH_ATTENTION_2},
    {"fmha_cutlassB", backward, WT_IMPL_FLASH_ATTENTION_2},
    {"flash_bwd_dot_do_o_kernel", around_backward, 0},
    {"flash_bwd_convert_dq_kernel", around_backward, 0},
    {WT_TRITON "kernel_unified_attention", forward, WT_IMPL_UNSPECIFIED, .outlined = true},
    {0},
};
