/* DeepSeek-V4's hyper-connections, which mix a token's several residual streams around each part of a layer.
 * They multiply by matrices of a few rows, so each kernel is one pass over its tensors. */
#include "sim/emulator/launch/family.h"

#define TILELANG "jit_warmup_tilelang_helper.py:launch"

static struct wt_work *one_pass(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    int64_t bytes = 0;
    for (size_t i = 0; i < bracket->count; i++)
        bytes += wt_operand_bytes(&bracket->operands[i]);
    /* Nothing says which tensors are written. */
    struct wt_op op = {WT_OP_ELEMENTWISE,
                       .elementwise = {bytes / 2, bytes / 2, .blocks = wt_launch_blocks(launch)}};
    return wt_work_new_op(sizeof(struct wt_work), &op, rule->pattern);
}

const struct wt_rule wt_hyper_rules[] = {
    {"mhc_pre_big_fuse_", one_pass, .caller = TILELANG, .outlined = true},
    {"mhc_fused_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"mhc_post_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"hc_prenorm_gemm_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"hc_prenorm_gemm_block_m_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {"hc_head_fuse_tilelang", one_pass, .caller = TILELANG, .outlined = true},
    {WT_OP "deep_gemm::tf32_hc_prenorm_gemm", one_pass},
    {0},
};
