/* The kernels that only latent attention (MLA) has: decoding in FlashMLA and in Triton, and fetching a cached
 * context for a prefill. Each decoder is priced as the one that
 * was measured on the GPU. */
#include "sim/emulator/launch/attention_work.h"

/* Queries are [batch, heads, dim] or [batch, tokens, heads, dim], and the cache is [pages, tokens, 1, dim].
 */
static struct wt_work *decode(const struct wt_bracket *bracket, const char *const names[4], int64_t value_dim)
{
    const struct wt_operand *q = wt_bracket_tensor(bracket, names[0]),
                            *cache = wt_bracket_tensor(bracket, names[1]);
    const int32_t *lengths = wt_bracket_lengths(bracket, names[2]);
    if (!q || !cache || !lengths || q->rank < 3 || cache->rank != 4 || value_dim <= 0)
        return NULL;
    struct wt_op op = {
        .kind = WT_OP_ATTENTION,
        .attention = {.heads = (int32_t)q->sizes[q->rank - 2],
                      .kv_heads = (int32_t)cache->sizes[2],
                      .head_dim = (int32_t)q->sizes[q->rank - 1],
                      .value_dim = (int32_t)value_dim,
                      .window_tokens = (int32_t)wt_bracket_integer(bracket, "SLIDING_WINDOW", 0),
                      .causal = true,
                      .dtype = wt_operand_dtype(q),
                      .kv_dtype = wt_operand_dtype(cache),
                      .latent = true}};
    struct wt_length_sources from = {.sequences = (int32_t)q->sizes[0],
                                     .key_lengths = lengths,
                                     .max_query = q->rank == 4 ? q->sizes[1] : 1,
                                     .max_context =
                                         wt_key_capacity(cache, wt_bracket_tensor(bracket, names[3]))};
    return wt_attention_work(&op, &from, bracket->op);
}

static struct wt_work *flash_decode(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    static const char *const names[] = {"q", "kcache", "seqlens_k", "block_table"};
    const struct wt_bracket *bracket = wt_bracket_current();
    return decode(bracket, names, wt_bracket_integer(bracket, "head_size_v", 0));
}

static struct wt_work *triton_decode(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    static const char *const names[] = {"Q", "K_Buffer", "B_Seqlen", "Req_to_tokens"};
    const struct wt_bracket *bracket = wt_bracket_current();
    if (!wt_bracket_integer(bracket, "IS_MLA", 0))
        return wt_ragged_decode(launch, rule);
    if (wt_device_sm() / 10 == 9 || wt_device_sm() / 10 == 10)
        wt_warn_of_other_attention("Triton's latent attention");
    return decode(bracket, names, wt_bracket_integer(bracket, "Lv", 0));
}

/* `dst` is a whole workspace where the op is told how many tokens to fetch. */
static struct wt_work *fetch_context(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *cache = wt_bracket_tensor(bracket, "src_cache"),
                            *fetched = wt_bracket_tensor(bracket, "dst");
    if (!cache || !fetched || fetched->rank != 2)
        return NULL;
    int64_t values = wt_bracket_integer(bracket, "num_tokens", fetched->sizes[0]) * fetched->sizes[1];
    return wt_streaming_work(launch, values * cache->element_bytes, values * fetched->element_bytes);
}

const struct wt_rule wt_latent_rules[] = {
    {"get_mla_metadata_kernel", wt_empty_launch, 0},
    {"mla_combine_kernel", wt_empty_launch, 0},
    {"_fwd_kernel_stage2", wt_stand_in_merge, 0},
    {"flash_fwd_splitkv_mla_kernel", flash_decode, 0},
    {WT_TRITON "_fwd_grouped_kernel_stage1", triton_decode, .outlined = true},
    {"gather_and_maybe_dequant_cache", fetch_context, 0},
    {"cp_gather_and_upconvert_fp8_kv_cache", fetch_context},
    {"cp_gather_cache_page", fetch_context, 0},
    {0},
};
