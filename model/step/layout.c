/* Checks that a model can be divided among GPUs, and deals its layers out to the stages. */
#include "model/step/parts.h"

/* Four-bit experts are padded to whole tiles of their kernels. These are Marlin's and TensorRT-LLM's, which
 * are the largest. */
enum { MXFP4_HIDDEN_MULTIPLE = 256, MXFP4_WIDTH_MULTIPLE = 128 };

static int64_t divide_up(int64_t amount, int64_t parts)
{
    return (amount + parts - 1) / parts;
}

void wt_count_layers(struct wt_pipeline_stage *stage, const struct wt_llm_shape *shape, int32_t first,
                     int32_t count)
{
    double *counts = stage->counts;
    for (int32_t i = first; i < first + count; i++) {
        unsigned kind = shape->layer_kinds[i];
        counts[WT_IN_LAYER]++;
        if (!(kind & WT_LAYER_NO_MLP)) {
            counts[WT_IN_MLP_LAYER]++;
            counts[kind & WT_LAYER_SPARSE ? WT_IN_SPARSE_LAYER : WT_IN_DENSE_LAYER]++;
        }
        if (kind & WT_LAYER_NO_MIXER)
            continue;
        counts[WT_IN_MIXER_LAYER]++;
        counts[kind & WT_LAYER_RECURRENT ? WT_IN_RECURRENT_LAYER : WT_IN_ATTENTION_LAYER]++;
        if (kind & WT_LAYER_RECURRENT)
            continue;
        counts[kind & WT_LAYER_WINDOWED ? WT_IN_WINDOWED_LAYER : WT_IN_FULL_LAYER]++;
        counts[WT_IN_INDEXED_LAYER] += !!(kind & WT_LAYER_INDEXED);
        if (!(kind & WT_LAYER_LIGHT))
            counts[kind & WT_LAYER_HEAVY ? WT_IN_HEAVY_LAYER : WT_IN_UNCOMPRESSED_LAYER]++;
    }
}

/* Layers that are left over go to the stages before the last, which has the output layer as well. */
static void make_stages(struct wt_stepper *stepper)
{
    const struct wt_layout *layout = &stepper->layout;
    int32_t pp = layout->pp, layers = stepper->shape.layers;
    stepper->stages = wt_alloc(pp, sizeof *stepper->stages);
    for (int32_t i = 0, first = 0; i < pp; i++) {
        double *counts = stepper->stages[i].counts;
        int32_t count = layers / pp + (i < pp - 1 && i >= pp - 1 - layers % pp);
        wt_count_layers(&stepper->stages[i], &stepper->shape, first, count);
        first += count;
        counts[WT_IN_STAGE] = 1;
        counts[WT_IN_FIRST_STAGE] = i == 0;
        counts[WT_IN_LAST_STAGE] = i == pp - 1;
        bool far =
            i * layout->tp / layout->gpus_per_node != ((i + 2) * layout->tp - 1) / layout->gpus_per_node;
        counts[far ? WT_IN_FAR_HANDOVER : WT_IN_NEAR_HANDOVER] = i < pp - 1;
        for (int scope = 0; scope < WT_SCOPE_COUNT; scope++)
            stepper->whole.counts[scope] += counts[scope];
    }
}

static int check_divides(int32_t size, const char *what, int32_t gpus, struct wt_error *err)
{
    return size % gpus ? wt_infeasible(err, "its %d %s cannot be divided among %d GPUs", size, what, gpus)
                       : 0;
}

static int check_repeats(int32_t count, const char *what, int32_t gpus, struct wt_error *err)
{
    return count % gpus && gpus % count
               ? wt_infeasible(err, "its %d %s can be neither divided among nor repeated on %d GPUs", count,
                               what, gpus)
               : 0;
}

static int check_heads(const struct wt_llm_shape *shape, int32_t tp, struct wt_error *err)
{
    const struct wt_linear_attention *recurrent = &shape->recurrent;
    bool mamba = recurrent->recurrence == WT_RECURRENCE_MAMBA;
    return check_repeats(shape->kv_heads, "KV heads", tp, err) ||
                   check_repeats(shape->full_kv_heads, "KV heads", tp, err) ||
                   check_divides(shape->heads, "attention heads", tp, err) ||
                   check_divides(shape->out_groups, "groups of attention heads", tp, err) ||
                   check_divides(recurrent->value_heads, "recurrent heads", tp, err) ||
                   (mamba ? check_repeats(recurrent->key_heads, "Mamba groups", tp, err)
                          : check_divides(recurrent->key_heads, "key heads of linear attention", tp, err))
               ? -1
               : 0;
}

static int check_counts(const struct wt_llm_shape *shape, const struct wt_layout *layout,
                        struct wt_error *err)
{
    if (layout->pp > shape->layers)
        return wt_infeasible(err, "its %d layers are too few for %d pipeline stages", shape->layers,
                             layout->pp);
    if (layout->ep > 1 && !shape->experts)
        return wt_bad_input(err, "it has no experts to spread over %d GPUs", layout->ep);
    if (layout->ep > 1 && layout->ep != layout->tp * layout->dp)
        return wt_bad_input(err, "ep must be 1 or tp x dp, which is %d, and not %d", layout->tp * layout->dp,
                            layout->ep);
    if (layout->ep > WT_MAX(shape->experts, 1))
        return wt_infeasible(err, "its %d experts are too few for %d GPUs", shape->experts, layout->ep);
    return check_heads(shape, layout->tp, err);
}

static int check_widths(const struct wt_stepper *stepper, struct wt_error *err)
{
    const struct wt_llm_shape *shape = &stepper->shape;
    int32_t tp = stepper->layout.tp, expert_tp = tp * stepper->layout.dp / stepper->layout.ep;
    bool dense = stepper->whole.counts[WT_IN_DENSE_LAYER] > 0;
    if (check_divides(dense ? shape->intermediate : 0, "MLP columns", tp, err) ||
        check_divides(shape->shared_intermediate, "columns of shared experts", tp, err) ||
        check_divides(shape->expert_intermediate, "columns of an expert", expert_tp, err))
        return -1;
    /* Engines pad or rescale the experts' groups, but not the other matrices'. */
    static const enum wt_matrix_id split_along_k[] = {WT_MATRIX_OUT, WT_MATRIX_RECURRENT_OUT,
                                                      WT_MATRIX_MLP_DOWN, WT_MATRIX_SHARED_DOWN};
    for (size_t i = 0; tp > 1 && i < WT_COUNT(split_along_k); i++) {
        const struct wt_matrix *matrix = &stepper->shard.matrices[split_along_k[i]];
        const struct wt_weight_format *format = &stepper->formats.parts[matrix->part];
        if (stepper->whole.counts[matrix->scope] > 0 && format->group && matrix->k % format->group)
            return wt_infeasible(
                err, "on %d GPUs, each has %lld columns of %s, which are not whole %s groups of %d", tp,
                (long long)matrix->k, matrix->name, format->name, format->group);
    }
    return 0;
}

int wt_stepper_lay_out(struct wt_stepper *stepper, struct wt_error *err)
{
    if (check_counts(&stepper->shape, &stepper->layout, err))
        return -1;
    stepper->shard = wt_shard_of(&stepper->shape, &stepper->layout);
    stepper->shard.recurrent.narrow_state = stepper->formats.narrow_state;
    stepper->layout.kernels.exchanges &= stepper->layout.ep > 1;
    make_stages(stepper);
    if (stepper->formats.parts[WT_PART_EXPERTS].weights == WT_WEIGHTS_MXFP4) {
        struct wt_matrix *up = &stepper->shard.matrices[WT_MATRIX_EXPERT_UP], like = *up;
        like.k = divide_up(like.k, MXFP4_HIDDEN_MULTIPLE) * MXFP4_HIDDEN_MULTIPLE;
        wt_shard_mlp(up, &stepper->shape, like, like.name,
                     divide_up(up[1].k, MXFP4_WIDTH_MULTIPLE) * MXFP4_WIDTH_MULTIPLE);
    }
    return check_widths(stepper, err);
}
