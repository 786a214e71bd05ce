/* A profile's ops in a step, and the sizes that they show. */
#include "model/profile/profile.h"

#include <math.h>

struct wt_launches wt_profiled_launches(const struct wt_profiled_op *op, const struct wt_step_sizes *sizes)
{
    int bracket = wt_profiled_bracket(op->samples, sizes);
    return sizes->of[op->needs] ? op->launches[wt_step_kind_of(sizes)][bracket] : (struct wt_launches){0};
}

bool wt_profiled_op_at(const struct wt_profiled_op *profiled, const struct wt_step_sizes *sizes,
                       struct wt_op *op)
{
    *op = profiled->op;
    const struct wt_formula *formula = profiled->formulas;
    for (const struct wt_op_field *field = wt_op_fields(op->kind); field->grain; field++, formula++) {
        double value = 0;
        for (int size = 0; size < WT_SIZE_COUNT; size++)
            value += formula->slopes[size] * (double)sizes->of[size];
        if (value <= 0 && field->least)
            return false;
        wt_field_set(op, field, WT_MAX(llround(fmin(value, (double)field->most)), field->least));
    }
    return true;
}

unsigned wt_profiled_op_sizes(const struct wt_profiled_op *op)
{
    unsigned sizes = 0;
    for (int field = 0; field < WT_MOST_VARYING_FIELDS; field++)
        for (int size = WT_SIZE_ONE + 1; size < WT_SIZE_COUNT; size++)
            sizes |= (op->formulas[field].slopes[size] > 0 ? 1U : 0) << size;
    return sizes;
}

int32_t wt_profiled_layers(const struct wt_profiled_op *op)
{
    return (int32_t)lround(fmin(op->launches[WT_STEP_DECODE][0].count, WT_LLM_MAX_LAYERS));
}

static void show_attention(struct wt_llm_shape *shape, const struct wt_attention *attention, int32_t tp)
{
    shape->heads = attention->heads * tp;
    shape->window_tokens = WT_MAX(shape->window_tokens, attention->window_tokens);
    if (attention->latent) {
        shape->kv_rank = attention->value_dim;
        shape->rotary_dim = WT_MAX(attention->head_dim - attention->value_dim, 0);
        return;
    }
    shape->kv_heads = shape->full_kv_heads = attention->kv_heads * tp;
    shape->head_dim = shape->full_head_dim = attention->head_dim;
    shape->value_dim = attention->value_dim;
}

static void show_experts(struct wt_llm_shape *shape, const struct wt_moe *moe)
{
    shape->experts = (int32_t)moe->experts;
    shape->top_k = (int32_t)moe->top_k;
    shape->expert_hidden = (int32_t)moe->hidden;
    shape->expert_intermediate = (int32_t)moe->intermediate;
    shape->ungated_mlp = !moe->gated;
}

/* The widest product of a layer is taken to be that into a gated MLP. */
static void show_product(struct wt_llm_shape *shape, const struct wt_profiled_op *op, int32_t tp)
{
    int32_t width = (int32_t)WT_MIN(op->op.gemm.n * tp, INT32_MAX);
    if (!op->samples) {
        shape->intermediate = WT_MAX(shape->intermediate, width / 2);
    } else if (width > shape->vocab) {
        shape->vocab = width;
        shape->hidden = (int32_t)op->op.gemm.k;
    }
}

void wt_profile_shape(const struct wt_profile *profile, struct wt_llm_shape *shape)
{
    *shape = (struct wt_llm_shape){.model_type = profile->model_type};
    WT_EACH(profiled, profile->ops) {
        const struct wt_op *op = &profiled->op;
        bool convolves = op->kind == WT_OP_LINEAR_ATTENTION && op->linear.part == WT_LINEAR_CONVOLUTION;
        if (op->kind == WT_OP_ATTENTION || convolves)
            shape->layers = WT_MIN(shape->layers + wt_profiled_layers(profiled), WT_LLM_MAX_LAYERS);
        if (op->kind == WT_OP_ATTENTION)
            show_attention(shape, &op->attention, profile->tp);
        else if (op->kind == WT_OP_MOE)
            show_experts(shape, &op->moe);
        else if (op->kind == WT_OP_GEMM)
            show_product(shape, profiled, profile->tp);
        else if (op->kind == WT_OP_LINEAR_ATTENTION && op->linear.part == WT_LINEAR_UPDATE)
            shape->recurrent = op->linear;
    }
}
