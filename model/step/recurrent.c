/* The launches of linear attention and Mamba. */
#include "model/step/parts.h"
#include "model/step/passes.h"

#include <string.h>

static void add_inputs(struct wt_op_sink *sink, int64_t tokens)
{
    const struct wt_linear_attention *sizes = &sink->stepper->shard.recurrent;
    if (sink->stepper->layout.kernels.parted_inputs) {
        wt_sink_columns(sink, WT_MATRIX_RECURRENT_IN, tokens, wt_convolved_width(sizes));
        wt_sink_columns(sink, WT_MATRIX_RECURRENT_IN, tokens, (int64_t)sizes->value_heads * sizes->value_dim);
        wt_sink_columns(sink, WT_MATRIX_GATES, tokens, sizes->value_heads);
        wt_sink_columns(sink, WT_MATRIX_GATES, tokens, sizes->value_heads);
        return;
    }
    wt_sink_matrix(sink, WT_MATRIX_RECURRENT_IN, tokens);
    wt_sink_matrix(sink, WT_MATRIX_GATES, tokens);
    wt_sink_matrix(sink, WT_MATRIX_GATES_UP, tokens);
    if (sizes->recurrence == WT_RECURRENCE_GATED_DELTA &&
        (sink->stepper->layout.kernels.copies_inputs ||
         strcmp(sink->stepper->shape.model_type, "qwen3_next") == 0))
        wt_sink_pass(sink, "split projections", WT_IN_RECURRENT_LAYER,
                     wt_pointwise(tokens * sink->stepper->shard.matrices[WT_MATRIX_RECURRENT_IN].n, 1, 1, 0));
}

void wt_recurrent_layer_ops(struct wt_op_sink *sink, int64_t tokens)
{
    const struct wt_linear_attention *sizes = &sink->stepper->shard.recurrent;
    add_inputs(sink, tokens);
    wt_sink_pass(sink, "gated norm", WT_IN_RECURRENT_LAYER,
                 wt_pointwise(tokens * sizes->value_heads * sizes->value_dim, 2, 1,
                              WT_NORM_FLOPS + WT_ACTIVATION_FLOPS));
    wt_sink_matrix(sink, WT_MATRIX_RECURRENT_OUT, tokens);
}

static void add_part(struct wt_op_sink *sink, const char *name, struct wt_linear_attention sequences,
                     enum wt_linear_part part)
{
    bool triton = part == WT_LINEAR_SCAN && sink->stepper->layout.kernels.scans_in_triton;
    sequences.part = part;
    wt_sink_op(sink, name, WT_IN_RECURRENT_LAYER,
               &(struct wt_op){WT_OP_LINEAR_ATTENTION, triton ? WT_IMPL_TRITON : WT_IMPL_UNSPECIFIED,
                               .linear = sequences});
}

/* A scan's inputs are made contiguous and normalised, and its first and last states are gathered from the
 * cache and put back. */
static void add_prefills(struct wt_op_sink *sink, struct wt_linear_attention prefills)
{
    int64_t inputs = prefills.tokens * wt_convolved_width(&prefills);
    int64_t states = prefills.sequences * prefills.value_heads * prefills.key_dim * prefills.value_dim;
    double width = prefills.narrow_state ? 1 : 2;
    add_part(sink, "convolution", prefills, WT_LINEAR_CONVOLUTION);
    wt_sink_pass(sink, "prepare scan", WT_IN_RECURRENT_LAYER, wt_pointwise(inputs, 1, 1, WT_NORM_FLOPS));
    wt_sink_pass(sink, "gather states", WT_IN_RECURRENT_LAYER, wt_pointwise(states, width, width, 0));
    add_part(sink, "scan", prefills, WT_LINEAR_SCAN);
    wt_sink_pass(sink, "store states", WT_IN_RECURRENT_LAYER, wt_pointwise(states, width, width, 0));
}

void wt_recurrent_batch_ops(struct wt_op_sink *sink, const struct wt_batch *batch)
{
    struct wt_linear_attention decodes = sink->stepper->shard.recurrent, prefills = decodes;
    for (int32_t i = 0; i < batch->sequences; i++) {
        struct wt_linear_attention *own = wt_decodes(batch, i) ? &decodes : &prefills;
        own->sequences += batch->query_tokens[i] > 0;
        own->tokens += batch->query_tokens[i];
        own->longest_tokens = WT_MAX(own->longest_tokens, batch->query_tokens[i]);
    }
    if (decodes.tokens > 0) {
        add_part(sink, "convolution", decodes, WT_LINEAR_CONVOLUTION);
        add_part(sink, "update states", decodes, WT_LINEAR_UPDATE);
    }
    if (prefills.tokens > 0)
        add_prefills(sink, prefills);
}
