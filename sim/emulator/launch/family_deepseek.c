/* The fused passes around the attention of DeepSeek-V3.2, GLM-5 and DeepSeek-V4, and V4's hyper-connections,
 * which mix a token's several residual streams by matrices of a few rows. All are bound by their traffic. */
#include "sim/emulator/launch/family.h"

#include <string.h>

static struct wt_work *pass(const struct wt_kernel_launch *launch, const struct wt_rule *rule, size_t bytes,
                            int64_t read_bytes, int64_t write_bytes)
{
    struct wt_op op = {WT_OP_ELEMENTWISE,
                       .elementwise = {read_bytes, write_bytes, .blocks = wt_launch_blocks(launch)}};
    return wt_work_new_op(bytes, &op, rule->pattern);
}

enum { ALL_GIVEN, MAKES_QUERIES };

/* Each tensor counts once, but for caches, of which a token touches one row. Nothing says which are written.
 */
static struct wt_work *one_pass(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    int64_t bytes = rule->variant == MAKES_QUERIES ? wt_operand_bytes(wt_bracket_tensor(bracket, "q_in")) : 0;
    for (size_t i = 0; i < bracket->count; i++) {
        const struct wt_operand *tensor = &bracket->operands[i];
        bool counts = true;
        for (size_t j = 0; j < bracket->count; j++)
            if (bracket->operands[j].data == tensor->data)
                counts &= j >= i && !strstr(bracket->operands[j].name, "cache");
        bytes += counts ? wt_operand_bytes(tensor) : 0;
    }
    return pass(launch, rule, sizeof(struct wt_work), bytes / 2, bytes / 2);
}

/* The last token of a group reads the rows that each of them left, and writes one far smaller. */
static struct wt_work *compress(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *states = wt_bracket_tensor(bracket, "state_cache");
    int64_t tokens = wt_operand_elements(wt_bracket_tensor(bracket, "slot_mapping"));
    int64_t bytes = states && states->rank ? tokens * states->sizes[states->rank - 1] * states->element_bytes
                                           : wt_operand_bytes(wt_bracket_tensor(bracket, "compressed_kv")) /
                                                 WT_MAX(wt_bracket_integer(bracket, "compress_ratio", 1), 1);
    return tokens ? pass(launch, rule, sizeof(struct wt_work), bytes, 0) : NULL;
}

struct widening {
    struct wt_work work;
    struct wt_integers lengths;
    int64_t row_values;
};

static void count_rows(struct wt_work *work)
{
    const struct widening *widening = (struct widening *)work;
    if (!wt_integers_are_there(&widening->lengths))
        return;
    int64_t values = 0;
    for (int64_t i = 0; i < widening->lengths.count; i++)
        values += WT_MAX(wt_integer_at(&widening->lengths, i), 0) * widening->row_values;
    work->op.elementwise.read_bytes = values;
    work->op.elementwise.write_bytes = 2 * values;
    work->price = wt_device_price(&work->op);
}

/* A prefill's keys, from the fp8 cache into a part of a 16-bit workspace. */
static struct wt_work *widen_keys(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *out = wt_bracket_tensor(bracket, "out");
    if (!out || !out->rank)
        return NULL;
    struct widening *widening = (struct widening *)pass(launch, rule, sizeof *widening, 0, 0);
    widening->lengths =
        wt_bracket_integers(bracket, wt_bracket_tensor(bracket, "gather_lens") ? "gather_lens" : "seq_lens");
    widening->row_values = out->sizes[out->rank - 1];
    widening->work.perform = count_rows;
    return &widening->work;
}

#define TILELANG "jit_warmup_tilelang_helper.py:launch"
#define CUTE "warmup/jit_warmup.py:wrapper"
#define V4 WT_OUTLINE "vllm_models_deepseek_v4_nvidia_ops_"

const struct wt_rule wt_deepseek_rules[] = {
    {WT_OUTLINE "vllm_models_deepseek_v32_nvidia_ops_fused_q_", one_pass,
     .caller = "fused_q_cutedsl.py:fused_q_cutedsl"},
    {WT_OP "_C_cache_ops::concat_mla_q", one_pass},
    {WT_OP "_C::fused_deepseek_v4_qnorm_rope_kv_rope_quant_insert", one_pass, MAKES_QUERIES},
    {V4 "fused_indexer_q_", one_pass, .caller = CUTE},
    {V4 "sparse_attn_compress_", compress, .caller = CUTE},
    {V4 "dequant_gather_k_", widen_keys, .caller = CUTE},
    {"mhc_pre_big_fuse_", one_pass, .caller = TILELANG, .outlined = true},
    {"mhc_fused_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"mhc_post_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"hc_prenorm_gemm_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"hc_prenorm_gemm_block_m_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"hc_head_fuse_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {WT_OP "deep_gemm::tf32_hc_prenorm_gemm", one_pass},
    {0},
};
