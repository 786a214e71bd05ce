/* The formats and the memory that a profile's ops show. */
#include "model/step/profiled.h"

/* NULL for weights of 16 bits or more. */
static const char *format_name(enum wt_weights weights, enum wt_dtype dtype)
{
    switch (weights) {
    case WT_WEIGHTS_FP8_BLOCK:
        return "fp8_block";
    case WT_WEIGHTS_NVFP4:
        return "nvfp4";
    case WT_WEIGHTS_MXFP4:
        return "mxfp4";
    case WT_WEIGHTS_INT4:
        return "int4_wo";
    case WT_WEIGHTS_INT8:
        return "int8_wo";
    default:
        return wt_dtype_bits(dtype) < 16 ? wt_dtype_name(dtype) : NULL;
    }
}

/* The format that is named is the experts', or else that of any product. */
void wt_profile_formats(const struct wt_profile *profile, struct wt_llm_formats *formats)
{
    const char *of_experts = NULL;
    *formats = (struct wt_llm_formats){0};
    WT_EACH(profiled, profile->ops) {
        const struct wt_op *op = &profiled->op;
        if (op->kind == WT_OP_GEMM && op->gemm.out_dtype == WT_DTYPE_FP16)
            formats->activations = WT_DTYPE_FP16;
        if (op->kind == WT_OP_GEMM && !formats->quantization)
            formats->quantization = format_name(op->gemm.weights, op->gemm.dtype);
        if (op->kind == WT_OP_MOE && !of_experts)
            of_experts = format_name(op->moe.weights, op->moe.dtype);
        if (op->kind == WT_OP_ATTENTION && wt_profiled_layers(profiled))
            formats->cache = op->attention.kv_dtype;
    }
    formats->quantization = of_experts ? of_experts : formats->quantization;
}

static void add_cache(struct wt_footprint *footprint, const struct wt_attention *attention, int32_t layers)
{
    double values =
        attention->kv_heads * (attention->head_dim + (attention->latent ? 0.0 : attention->value_dim));
    double bytes = layers * values * wt_dtype_bits(attention->kv_dtype) / 8;
    footprint->attention_layers += layers;
    if (!attention->window_tokens) {
        footprint->kv_bytes_per_token += bytes;
        return;
    }
    footprint->window_bytes_per_token += bytes;
    footprint->window_layers += layers;
    footprint->window_tokens = WT_MAX(footprint->window_tokens, attention->window_tokens);
}

static double state_bytes(const struct wt_linear_attention *linear, int32_t activation_bytes)
{
    if (linear->part == WT_LINEAR_CONVOLUTION)
        return (double)wt_convolved_width(linear) * WT_MAX(linear->conv_width - 1, 1) * activation_bytes;
    return (double)linear->value_heads * linear->key_dim * linear->value_dim * (linear->narrow_state ? 2 : 4);
}

/* A decode reads each cache and each state once. */
struct wt_footprint wt_profile_footprint(const struct wt_profile *profile,
                                         const struct wt_llm_formats *formats)
{
    struct wt_footprint footprint = {.weight_bytes = profile->weight_bytes,
                                     .activation_bytes = wt_dtype_bits(formats->activations) / 8,
                                     .dtype = wt_dtype_name(formats->activations),
                                     .quantization = formats->quantization,
                                     .kv_cache_dtype = wt_dtype_name(formats->cache)};
    int32_t convolutions = 0, updates = 0;
    WT_EACH(profiled, profile->ops) {
        const struct wt_op *op = &profiled->op;
        int32_t layers = wt_profiled_layers(profiled);
        if (op->kind == WT_OP_ATTENTION && layers) {
            add_cache(&footprint, &op->attention, layers);
        } else if (op->kind == WT_OP_LINEAR_ATTENTION) {
            footprint.state_bytes += layers * state_bytes(&op->linear, footprint.activation_bytes);
            *(op->linear.part == WT_LINEAR_CONVOLUTION ? &convolutions : &updates) += layers;
        } else if (op->kind == WT_OP_MOE) {
            footprint.sparse_layers += layers;
        }
    }
    footprint.recurrent_layers = WT_MAX(convolutions, updates);
    footprint.layers = footprint.attention_layers + footprint.recurrent_layers;
    /* The engines' rules for states know no windows beside them. */
    if (footprint.recurrent_layers) {
        footprint.kv_bytes_per_token += footprint.window_bytes_per_token;
        footprint.window_bytes_per_token = footprint.window_layers = footprint.window_tokens = 0;
    }
    return footprint;
}
