/* The engines' own products of a few tokens, and of a router's weights. No table has these kernels, so each
 * is priced as cuBLAS's, which the engine takes for other shapes. */
#include "sim/emulator/launch/family.h"

enum { LOW_LATENCY, HOPPER_ROUTER, BLACKWELL_ROUTER, SKINNY, MATRICES, GATE_AND_UP };
/* The input is [m, k], and the weights are [n, k] or [k, n]. */
static const char *const NAMES[][2] = {
    [LOW_LATENCY] = {"hidden_states", "router_weight"},
    [HOPPER_ROUTER] = {"x", "weight"},
    [BLACKWELL_ROUTER] = {"X", "W"},
    [SKINNY] = {"a", "b"},
    [MATRICES] = {"mat_a", "mat_b"},
    [GATE_AND_UP] = {"x", "gate_up_weight"},
};

/* Weights of 32 bits are cut into narrower parts for the tensor cores, so they count as TF32. */
static struct wt_work *product(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *in = wt_bracket_tensor(bracket, NAMES[rule->variant][0]),
                            *weights = wt_bracket_tensor(bracket, NAMES[rule->variant][1]);
    if (!in || !weights || in->rank != 2 || !in->sizes[1])
        return NULL;
    enum wt_dtype dtype = wt_operand_dtype(weights);
    struct wt_gemm gemm = {in->sizes[0],
                           wt_operand_elements(weights) / in->sizes[1],
                           in->sizes[1],
                           1,
                           dtype == WT_DTYPE_FP32 ? WT_DTYPE_TF32 : dtype,
                           .out_dtype = dtype == WT_DTYPE_FP8 ? WT_DTYPE_BF16 : dtype,
                           .weights = dtype == WT_DTYPE_FP8 ? WT_WEIGHTS_FP8_BLOCK : WT_WEIGHTS_PLAIN};
    return wt_work_new_op(sizeof(struct wt_work), &(struct wt_op){WT_OP_GEMM, .gemm = gemm}, bracket->op);
}

#define LINEAR WT_OUTLINE "vllm_model_executor_kernels_linear_cute_dsl_"
#define ROUTER WT_OUTLINE "vllm_model_executor_layers_fused_moe_router_"

const struct wt_rule wt_skinny_rules[] = {
    {LINEAR "_ll_bf16_", product, LOW_LATENCY, "ll_bf16.py:__call__"},
    {LINEAR "_ll_fp32w_", product, LOW_LATENCY, "ll_fp32w.py:__call__"},
    {LINEAR "_skinny_gemm_", product, SKINNY, "skinny_gemm.py:__call__"},
    {LINEAR "skinny_fp8_block_gemm_", product, SKINNY, "skinny_fp8_block_gemm.py:__call__"},
    {ROUTER "bf16x3_router_gemm_sm90_", product, HOPPER_ROUTER, "gemm_sm90.py:_bf16x3_router_gemm"},
    {ROUTER "bf16x3_router_gemm_sm100_", product, BLACKWELL_ROUTER, "gemm_sm100.py:_bf16x3_router_gemm"},
    {WT_OP "_C::fp32_router_gemm", product, MATRICES},
    {"19fused_a_gemm_kernel", product, MATRICES},
    {"BlackwellDualGemmKernel_", product, GATE_AND_UP, "cutedsl_dual_gemm.py:_dual_gemm_swiglu_run"},
    {0},
};
