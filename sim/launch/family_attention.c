/* FlashAttention 2 and 3, and PyTorch's fused attention. Their parameters are opaque structs, so shapes come
 * from the framework op. Lengths are read from device memory each time that the kernel runs, replays
 * included. */
#include "sim/device/memory.h"
#include "sim/launch/family.h"

#include <stdlib.h>
#include <string.h>

/* How an op names its operands. Queries are [tokens, heads, dim] if they have offsets, or else
 * [batch, tokens, heads, dim]; keys and values end in [heads, dim] either way. */
static const struct signature {
    const char *op, *q, *k, *v, *query_offsets, *key_offsets, *causal, *window;
} signatures[] = {
    {"_vllm_fa3_C::fwd", "q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "is_causal", "window_size_left"},
    {"_vllm_fa2_C::varlen_fwd", "q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "is_causal",
     "window_size_left"},
    {"aten::_flash_attention_forward", "query", "key", "value", "cum_seq_q", "cum_seq_k", "is_causal",
     "window_size_left"},
    {"aten::_efficient_attention_forward", "query", "key", "value", "cu_seqlens_q", "cu_seqlens_k",
     "custom_mask_type", "window_size"},
};

struct attention {
    struct wt_work work;
    /* In device memory, and each may be NULL. */
    const int32_t *query_offsets, *key_offsets, *key_lengths;
    int64_t max_query, max_context;
    int32_t lengths[]; /* Those that the price is for: of the queries, then of the contexts. */
};

static bool readable(const int32_t *array, size_t count)
{
    return !array || wt_memory_covers((uintptr_t)array, count * sizeof *array);
}

static void read_lengths(struct wt_work *work)
{
    struct attention *attention = (struct attention *)work;
    int32_t count = work->op.attention.sequences;
    int32_t *queries = attention->lengths, *contexts = queries + count;
    if (!readable(attention->query_offsets, count + 1) || !readable(attention->key_offsets, count + 1) ||
        !readable(attention->key_lengths, count)) {
        wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        int64_t query = queries[i], context = contexts[i];
        if (attention->query_offsets)
            query = (int64_t)attention->query_offsets[i + 1] - attention->query_offsets[i];
        if (attention->key_lengths)
            context = attention->key_lengths[i];
        else if (attention->key_offsets)
            context = (int64_t)attention->key_offsets[i + 1] - attention->key_offsets[i];
        if (query < 0 || query > attention->max_query ||
            (query && (context < 0 || context > attention->max_context))) {
            wt_control_fatal(
                "an attention kernel was given impossible lengths, so some integer work before it "
                "was not executed");
            return;
        }
        queries[i] = (int32_t)query;
        contexts[i] = query ? (int32_t)context : 0;
    }
    work->price = wt_device_price(&work->op);
}

static enum wt_dtype dtype_of(const struct wt_operand *tensor)
{
    if (tensor->element_bytes == 1)
        return WT_DTYPE_FP8;
    if (tensor->element_bytes == 4)
        return WT_DTYPE_FP32;
    return tensor->element == WT_ELEMENT_BFLOAT ? WT_DTYPE_BF16 : WT_DTYPE_FP16;
}

static const int32_t *array_of(const struct wt_bracket *bracket, const char *name)
{
    const struct wt_operand *tensor = wt_bracket_tensor(bracket, name);
    return tensor ? tensor->data : NULL;
}

/* The most keys that a sequence can have: a row of the page table's worth, if the cache is paged. */
static int64_t key_capacity(const struct wt_bracket *bracket, const struct wt_operand *k)
{
    const struct wt_operand *table = wt_bracket_tensor(bracket, "page_table");
    table = table ? table : wt_bracket_tensor(bracket, "block_table");
    return k->sizes[k->rank - 3] * (table && table->rank == 2 ? table->sizes[1] : 1);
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
    int32_t count = (int32_t)(offsets ? wt_operand_elements(offsets) - 1 : q->sizes[0]);
    int64_t window = wt_bracket_integer(bracket, names->window, -1);
    struct wt_op op = {.kind = WT_OP_ATTENTION,
                       .impl = impl,
                       .attention = {.heads = (int32_t)q->sizes[q->rank - 2],
                                     .kv_heads = (int32_t)k->sizes[k->rank - 2],
                                     .head_dim = (int32_t)q->sizes[q->rank - 1],
                                     .value_dim = (int32_t)v->sizes[v->rank - 1],
                                     .window_tokens = window < 0 ? 0 : (int32_t)window + 1,
                                     .causal = wt_bracket_integer(bracket, names->causal, 0) != 0,
                                     .dtype = dtype_of(q),
                                     .kv_dtype = dtype_of(k)}};
    struct attention *attention =
        wt_work_new_op(sizeof *attention + 2 * sizeof(int32_t) * count, &op, names->op);
    attention->query_offsets = array_of(bracket, names->query_offsets);
    attention->key_lengths = array_of(bracket, "seqused_k");
    attention->key_offsets = attention->key_lengths ? NULL : array_of(bracket, names->key_offsets);
    attention->max_query = q->sizes[q->rank - 3];
    attention->max_context = key_capacity(bracket, k);
    for (int32_t i = 0; i < count; i++) {
        attention->lengths[i] = (int32_t)attention->max_query;
        attention->lengths[count + i] = (int32_t)attention->max_context;
    }
    struct wt_attention *shape = &attention->work.op.attention;
    shape->sequences = count;
    shape->query_tokens = attention->lengths;
    shape->context_tokens = attention->lengths + count;
    attention->work.perform = read_lengths;
    return &attention->work;
}

static struct wt_work *forward(const struct wt_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    for (size_t i = 0; i < WT_COUNT(signatures); i++) {
        const struct wt_bracket *bracket = wt_bracket_named(signatures[i].op);
        if (bracket)
            return build(bracket, &signatures[i], rule->variant);
    }
    return NULL;
}

/* Planning the split of long contexts, and merging the parts. The cost model counts their traffic with the
 * main kernel's, which leaves the cost of a launch. */
static struct wt_work *helper(const struct wt_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    return wt_work_new_op(sizeof(struct wt_work), &(struct wt_op){.kind = WT_OP_ELEMENTWISE}, rule->pattern);
}

const struct wt_rule wt_attention_rules[] = {
    {"prepare_varlen_num_blocks_kernel", helper, 0},
    {"FlashAttnFwdCombine", helper, 0},
    {"flash_fwd_splitkv_combine_kernel", helper, 0},
    {"FlashAttnFwdSm90", forward, WT_IMPL_FLASH_ATTENTION_3},
    {"flash_fwd_kernel", forward, WT_IMPL_FLASH_ATTENTION_2},
    {"flash_fwd_splitkv_kernel", forward, WT_IMPL_FLASH_ATTENTION_2},
    {"fmha_cutlassF", forward, WT_IMPL_UNSPECIFIED},
    {0},
};
