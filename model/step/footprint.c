/* The memory of a model's weights, caches and states on one GPU. */
#include "model/step/profiled.h"

#include <math.h>

/* Convolutions, the decays' constants and the last norm. */
static double recurrent_vectors(const struct wt_linear_attention *own)
{
    double channels = (double)wt_convolved_width(own), heads = own->value_heads,
           values = heads * own->value_dim;
    if (own->recurrence == WT_RECURRENCE_MAMBA)
        return channels * (own->conv_width + 1) + 3 * heads + values;
    return channels * own->conv_width + heads + (own->recurrence == WT_RECURRENCE_KDA ? values : heads) +
           own->value_dim;
}

static double attention_vectors(const struct wt_llm_shape *shape, const struct wt_shard *shard)
{
    double weights = shape->q_rank + shape->kv_rank + (shape->sinks ? shard->heads : 0);
    if (shape->qk_norm == WT_QK_NORM_PER_HEAD)
        weights += 2.0 * shape->head_dim;
    if (shape->qk_norm == WT_QK_NORM_ALL_HEADS)
        weights += (double)(shard->heads + shard->kv_heads) * shape->head_dim;
    return weights;
}

/* What is not a product's matrix: norms, attention sinks and embedding tables. */
static double plain_weights(const struct wt_llm_shape *shape, const struct wt_shard *shard,
                            const double *counts)
{
    const struct wt_matrix *logits = &shard->matrices[WT_MATRIX_LOGITS];
    double norms = (1 + shape->sandwich_norms) * (counts[WT_IN_MIXER_LAYER] + counts[WT_IN_MLP_LAYER]) +
                   counts[WT_IN_LAST_STAGE];
    double weights = norms * shape->hidden + counts[WT_IN_ATTENTION_LAYER] * attention_vectors(shape, shard) +
                     counts[WT_IN_RECURRENT_LAYER] * recurrent_vectors(&shard->recurrent) +
                     counts[WT_IN_INDEXED_LAYER] * 2 * shape->index_dim +
                     counts[WT_IN_FIRST_STAGE] * shape->layer_input_vocab *
                         (double)shard->matrices[WT_MATRIX_LAYER_INPUTS].n;
    if (counts[WT_IN_FIRST_STAGE] > 0 && !(shape->tied && counts[WT_IN_LAST_STAGE] > 0))
        weights += (double)logits->n * logits->k;
    return weights;
}

/* A stage's weights, each counting `sizes[part]`. What is never quantised counts as WT_PART_PLAIN. */
static double weigh(const struct wt_llm_shape *shape, const struct wt_shard *shard,
                    const struct wt_pipeline_stage *stage, const double sizes[WT_PART_COUNT])
{
    double sum = plain_weights(shape, shard, stage->counts) * sizes[WT_PART_PLAIN];
    for (const struct wt_matrix *m = shard->matrices; m < shard->matrices + WT_MATRIX_COUNT; m++)
        sum += stage->counts[m->scope] * (m->part == WT_PART_EXPERTS ? shard->experts : 1) * m->n *
               (m->k * sizes[m->part] + m->bias * sizes[WT_PART_PLAIN]);
    return sum;
}

/* Engines load a matrix that makes both keys and values twice. */
static int64_t count_parameters(const struct wt_llm_shape *shape, int32_t experts)
{
    struct wt_shard shard = wt_shard_of(shape, &(struct wt_layout){.tp = 1, .dp = 1, .ep = 1});
    shard.matrices[WT_MATRIX_LOGITS].n = shape->vocab;
    shard.experts = experts;
    struct wt_pipeline_stage whole = {{[WT_IN_FIRST_STAGE] = 1, [WT_IN_LAST_STAGE] = 1}};
    wt_count_layers(&whole, shape, 0, shape->layers);
    double ones[WT_PART_COUNT];
    for (int part = 0; part < WT_PART_COUNT; part++)
        ones[part] = 1;
    double twice = shape->keys_are_values * whole.counts[WT_IN_FULL_LAYER] * shape->full_kv_heads *
                   shape->full_head_dim * shape->hidden;
    return llround(fmin(weigh(shape, &shard, &whole, ones) - twice, 0x1p62));
}

int64_t wt_llm_parameters(const struct wt_llm_shape *shape)
{
    return count_parameters(shape, shape->experts);
}

int64_t wt_llm_active_parameters(const struct wt_llm_shape *shape)
{
    return count_parameters(shape, shape->top_k);
}

static double stage_weight_bytes(const struct wt_stepper *stepper, const struct wt_pipeline_stage *stage)
{
    const struct wt_llm_formats *formats = &stepper->formats;
    double sizes[WT_PART_COUNT];
    for (int part = 0; part < WT_PART_COUNT; part++)
        sizes[part] = formats->parts[part].bytes +
                      formats->rest_shares[part] * (formats->rests[part].bytes - formats->parts[part].bytes);
    /* Latent attention's decodes multiply by a 16-bit copy of this matrix. */
    const struct wt_matrix *kv_up = &stepper->shard.matrices[WT_MATRIX_KV_UP];
    double copies =
        formats->parts[WT_PART_KV_UP].name ? stage->counts[kv_up->scope] * kv_up->n * kv_up->k : 0;
    double vision = (double)stepper->shape.vision_parameters / stepper->layout.tp;
    return weigh(&stepper->shape, &stepper->shard, stage, sizes) + (copies + vision) * sizes[WT_PART_PLAIN];
}

/* FlashMLA's sparse kernels keep the rotated part of an fp8 vector in 16 bits, and scales beside it. */
static double latent_bytes(const struct wt_stepper *stepper)
{
    const struct wt_llm_shape *shape = &stepper->shape;
    if (shape->out_groups)
        return shape->kv_rank + 2.0 * shape->rotary_dim + shape->head_dim / 64.0;
    if (shape->index_top_k && stepper->formats.cache == WT_DTYPE_FP8 && stepper->gpu->compute_major != 10)
        return shape->kv_rank * (1 + 4.0 / 128) + 2.0 * shape->rotary_dim;
    return (shape->kv_rank + shape->rotary_dim) * wt_dtype_bits(stepper->formats.cache) / 8.0;
}

/* The indexer's keys are fp8, with a 32-bit scale for every 128 values. A compressor keeps its inputs in 32
 * bits until their group is full, and the light ones those of the group before too. */
static void add_caches(struct wt_footprint *footprint, const struct wt_stepper *stepper, const double *counts)
{
    const struct wt_llm_shape *shape = &stepper->shape;
    const struct wt_shard *shard = &stepper->shard;
    double pair_bytes = 2 * wt_dtype_bits(stepper->formats.cache) / 8.0,
           index_bytes = shape->index_dim * (1 + 4.0 / 128);
    double full =
        shape->kv_rank ? latent_bytes(stepper) : pair_bytes * shard->full_kv_heads * shape->full_head_dim;
    double windowed = shape->kv_rank ? full : pair_bytes * shard->kv_heads * shape->head_dim;
    footprint->window_bytes_per_token = counts[WT_IN_WINDOWED_LAYER] * windowed;
    if (!shape->out_groups) {
        footprint->kv_bytes_per_token =
            counts[WT_IN_FULL_LAYER] * full + counts[WT_IN_INDEXED_LAYER] * index_bytes;
        return;
    }
    footprint->kv_bytes_per_token =
        counts[WT_IN_INDEXED_LAYER] * (full + index_bytes) / WT_LIGHT_COMPRESSION +
        counts[WT_IN_HEAVY_LAYER] * full / WT_HEAVY_COMPRESSION;
    footprint->state_bytes = 4 * (counts[WT_IN_INDEXED_LAYER] * 2 * WT_LIGHT_COMPRESSION * 4 *
                                      (shape->head_dim + shape->index_dim) +
                                  counts[WT_IN_HEAVY_LAYER] * WT_HEAVY_COMPRESSION * 2 * shape->head_dim);
}

static void add_states(struct wt_footprint *footprint, const struct wt_linear_attention *own)
{
    double layers = footprint->recurrent_layers,
           values = (double)own->value_heads * own->key_dim * own->value_dim;
    footprint->draft_state_bytes = layers * (double)wt_convolved_width(own) * footprint->activation_bytes;
    footprint->state_bytes +=
        footprint->draft_state_bytes * (own->conv_width - 1) + layers * values * (own->narrow_state ? 2 : 4);
}

static double fullness(const double *counts)
{
    return counts[WT_IN_ATTENTION_LAYER] + counts[WT_IN_FULL_LAYER] + counts[WT_IN_LAYER] / WT_LLM_MAX_LAYERS;
}

struct wt_footprint wt_stepper_footprint(const struct wt_stepper *stepper)
{
    if (stepper->profiled)
        return wt_profile_footprint(wt_stepper_profile(stepper), &stepper->formats);
    const struct wt_llm_shape *shape = &stepper->shape;
    const double *fullest = stepper->stages[0].counts;
    double weight_bytes = 0;
    for (const struct wt_pipeline_stage *stage = stepper->stages;
         stage < stepper->stages + stepper->layout.pp; stage++) {
        weight_bytes = fmax(weight_bytes, stage_weight_bytes(stepper, stage));
        if (fullness(stage->counts) > fullness(fullest))
            fullest = stage->counts;
    }
    int32_t value_bytes = wt_dtype_bits(stepper->formats.activations) / 8;
    struct wt_footprint footprint = {
        .weight_bytes = llround(fmin(weight_bytes, 0x1p61)),
        .window_tokens = shape->window_tokens,
        .layers = (int32_t)fullest[WT_IN_LAYER],
        .attention_layers = (int32_t)fullest[WT_IN_ATTENTION_LAYER],
        .window_layers = (int32_t)fullest[WT_IN_WINDOWED_LAYER],
        .recurrent_layers = (int32_t)fullest[WT_IN_RECURRENT_LAYER],
        .sparse_layers = (int32_t)fullest[WT_IN_SPARSE_LAYER],
        .activation_bytes = value_bytes,
        .dtype = wt_dtype_name(stepper->formats.activations),
        .quantization = stepper->formats.quantization,
        .kv_cache_dtype = wt_dtype_name(stepper->formats.cache),
        .table_bytes =
            (int64_t)shape->rotary_tables * shape->rotary_positions * shape->rotary_dim * value_bytes,
    };
    add_caches(&footprint, stepper, fullest);
    add_states(&footprint, &stepper->shard.recurrent);
    return footprint;
}
