/* The part of each matrix that one GPU has. */
#include "model/step/parts.h"

/* Engines pad the embedding table to a multiple of this. */
enum { VOCAB_MULTIPLE = 64 };

static struct wt_matrix matrix(const char *name, enum wt_scope scope, enum wt_part part, int64_t n, int64_t k)
{
    return (struct wt_matrix){name, scope, part, n, k, false};
}

static void shard_plain(struct wt_matrix *qkv, struct wt_matrix *out, const struct wt_llm_shape *shape,
                        enum wt_scope scope, const int64_t heads[2], int64_t head_dim)
{
    int64_t rows = (1 + shape->gated_attention) * heads[0] + 2 * heads[1];
    *qkv =
        (struct wt_matrix){"qkv_proj", scope, WT_PART_QKV, rows * head_dim, shape->hidden, shape->qkv_bias};
    *out =
        (struct wt_matrix){"o_proj", scope, WT_PART_OUT, shape->hidden, heads[0] * head_dim, shape->out_bias};
}

static void shard_latent(struct wt_shard *shard, const struct wt_llm_shape *shape)
{
    const enum wt_scope scope = WT_IN_ATTENTION_LAYER;
    struct wt_matrix *m = shard->matrices;
    int64_t hidden = shape->hidden, heads = shard->heads;
    m[WT_MATRIX_QKV] = (struct wt_matrix){"qkv_proj",  scope,
                                          WT_PART_QKV, shape->q_rank + shape->kv_rank + shape->rotary_dim,
                                          hidden,      shape->qkv_bias};
    m[WT_MATRIX_QUERY_UP] = matrix("q_b_proj", scope, WT_PART_QUERY_UP, heads * shape->head_dim,
                                   shape->q_rank ? shape->q_rank : hidden);
    m[WT_MATRIX_KV_UP] =
        matrix("kv_b_proj", scope, WT_PART_KV_UP,
               heads * (shape->head_dim - shape->rotary_dim + shape->value_dim), shape->kv_rank);
    m[WT_MATRIX_OUT] =
        (struct wt_matrix){"o_proj", scope, WT_PART_OUT, hidden, heads * shape->value_dim, shape->out_bias};
    /* Every GPU has the whole indexer. */
    m[WT_MATRIX_INDEX_QUERY] = matrix("indexer's wq_b", WT_IN_INDEXED_LAYER, WT_PART_QUERY_UP,
                                      (int64_t)shape->index_heads * shape->index_dim, shape->q_rank);
    m[WT_MATRIX_INDEX_KEY] = matrix("indexer's wk", WT_IN_INDEXED_LAYER, WT_PART_PLAIN,
                                    shape->index_dim + shape->index_heads, hidden);
}

/* A compressor makes a value and a weight for each of a vector's places. The light one makes two of each, as
 * its groups overlap, and so does the indexer's. */
static void shard_compressed(struct wt_shard *shard, const struct wt_llm_shape *shape, int32_t tp)
{
    struct wt_matrix *m = shard->matrices;
    int64_t hidden = shape->hidden, copies = shape->residual_copies;
    m[WT_MATRIX_KV_UP].n = 0;
    m[WT_MATRIX_OUT].k = (int64_t)shape->out_groups / tp * shape->out_rank;
    m[WT_MATRIX_OUT_GROUPS] = matrix("wo_a", WT_IN_ATTENTION_LAYER, WT_PART_OUT, m[WT_MATRIX_OUT].k,
                                     (int64_t)shape->heads / shape->out_groups * shape->head_dim);
    m[WT_MATRIX_INDEX_KEY].n = 4 * shape->index_dim + shape->index_heads;
    m[WT_MATRIX_LIGHT_COMPRESSOR] =
        matrix("compressor", WT_IN_INDEXED_LAYER, WT_PART_PLAIN, 4 * (int64_t)shape->head_dim, hidden);
    m[WT_MATRIX_HEAVY_COMPRESSOR] =
        matrix("compressor", WT_IN_HEAVY_LAYER, WT_PART_PLAIN, 2 * (int64_t)shape->head_dim, hidden);
    m[WT_MATRIX_RESIDUAL_MIX] =
        matrix("residuals' weights", WT_IN_LAYER, WT_PART_PLAIN, 2 * (2 + copies) * copies, copies * hidden);
}

static void shard_attention(struct wt_shard *shard, const struct wt_llm_shape *shape, int32_t tp)
{
    struct wt_matrix *m = shard->matrices;
    bool two = shape->full_head_dim != shape->head_dim || shape->full_kv_heads != shape->kv_heads;
    if (shape->kv_rank)
        shard_latent(shard, shape);
    else
        shard_plain(&m[WT_MATRIX_QKV], &m[WT_MATRIX_OUT], shape,
                    two ? WT_IN_WINDOWED_LAYER : WT_IN_ATTENTION_LAYER,
                    (int64_t[]){shard->heads, shard->kv_heads}, shape->head_dim);
    if (two)
        shard_plain(&m[WT_MATRIX_FULL_QKV], &m[WT_MATRIX_FULL_OUT], shape, WT_IN_FULL_LAYER,
                    (int64_t[]){shard->heads, shard->full_kv_heads}, shape->full_head_dim);
    if (shape->out_groups)
        shard_compressed(shard, shape, tp);
}

/* Besides queries, keys and values, each kind makes a gate for its results and a decay. Gated DeltaNet and
 * KDA also make the strength of each write, and KDA's gate and decays come through a narrow layer. */
static void shard_recurrent(struct wt_shard *shard, const struct wt_llm_shape *shape, int32_t tp)
{
    const enum wt_scope scope = WT_IN_RECURRENT_LAYER;
    struct wt_linear_attention *own = &shard->recurrent;
    struct wt_matrix *m = shard->matrices;
    *own = shape->recurrent;
    own->key_heads = WT_MAX(own->key_heads / tp, 1);
    own->value_heads /= tp;
    bool kda = own->recurrence == WT_RECURRENCE_KDA, mamba = own->recurrence == WT_RECURRENCE_MAMBA;
    int64_t heads = own->value_heads, values = heads * own->value_dim;
    m[WT_MATRIX_RECURRENT_IN] =
        matrix("in_proj", scope, WT_PART_RECURRENT_IN,
               wt_convolved_width(own) + (kda ? 0 : values) + (mamba ? heads : 0), shape->hidden);
    m[WT_MATRIX_GATES] =
        matrix("gates", scope, WT_PART_PLAIN, mamba ? 0 : heads + (kda ? 2 * (int64_t)own->value_dim : heads),
               shape->hidden);
    m[WT_MATRIX_GATES_UP] =
        matrix("gates' second", scope, WT_PART_PLAIN, kda ? 2 * values : 0, own->value_dim);
    m[WT_MATRIX_RECURRENT_OUT] = matrix("out_proj", scope, WT_PART_RECURRENT_OUT, shape->hidden, values);
}

static void shard_layer_inputs(struct wt_matrix *m, const struct wt_llm_shape *shape, int32_t tp)
{
    int64_t width = shape->layer_input, hidden = shape->hidden;
    m[WT_MATRIX_LAYER_INPUTS] =
        matrix("layers' inputs", WT_IN_FIRST_STAGE, WT_PART_PLAIN, shape->layers * width / tp, hidden);
    m[WT_MATRIX_LAYER_INPUT_GATE] = matrix("layer's input gate", WT_IN_LAYER, WT_PART_PLAIN, width, hidden);
    m[WT_MATRIX_LAYER_INPUT_OUT] = matrix("layer's input", WT_IN_LAYER, WT_PART_PLAIN, hidden, width);
}

void wt_shard_mlp(struct wt_matrix *up, const struct wt_llm_shape *shape, struct wt_matrix like,
                  const char *down_name, int64_t width)
{
    up[0] = up[1] = like;
    up[0].n = shape->ungated_mlp ? width : 2 * width;
    up[1].name = down_name;
    up[1].n = width ? like.k : 0;
    up[1].k = width;
}

static void shard_experts(struct wt_matrix *m, const struct wt_llm_shape *shape,
                          const struct wt_layout *layout)
{
    const enum wt_scope scope = WT_IN_SPARSE_LAYER;
    int64_t hidden = shape->hidden, narrow = shape->expert_hidden;
    wt_shard_mlp(&m[WT_MATRIX_SHARED_UP], shape,
                 matrix("shared gate_up_proj", scope, WT_PART_SHARED_UP, 0, hidden), "shared down_proj",
                 shape->shared_intermediate / layout->tp);
    m[WT_MATRIX_SHARED_DOWN].part = WT_PART_SHARED_DOWN;
    m[WT_MATRIX_SHARED_GATE] =
        matrix("shared expert's gate", scope, WT_PART_PLAIN, shape->gated_shared_expert, hidden);
    wt_shard_mlp(&m[WT_MATRIX_EXPERT_UP], shape,
                 (struct wt_matrix){"experts", scope, WT_PART_EXPERTS, 0, narrow, shape->mlp_bias}, "experts",
                 shape->expert_intermediate / (layout->tp * layout->dp / layout->ep));
    m[WT_MATRIX_ROUTER] =
        (struct wt_matrix){"router", scope, WT_PART_PLAIN, shape->experts, hidden, shape->mlp_bias};
    if (narrow != hidden) {
        m[WT_MATRIX_TO_EXPERTS] = matrix("narrow for experts", scope, WT_PART_PLAIN, narrow, hidden);
        m[WT_MATRIX_FROM_EXPERTS] = matrix("widen from experts", scope, WT_PART_PLAIN, hidden, narrow);
    }
}

struct wt_shard wt_shard_of(const struct wt_llm_shape *shape, const struct wt_layout *layout)
{
    int32_t tp = layout->tp;
    struct wt_shard shard = {.heads = shape->heads / tp,
                             .kv_heads = WT_MAX(shape->kv_heads / tp, 1),
                             .full_kv_heads = WT_MAX(shape->full_kv_heads / tp, 1),
                             .experts = (shape->experts + layout->ep - 1) / layout->ep};
    struct wt_matrix *m = shard.matrices;
    shard_attention(&shard, shape, tp);
    if (shape->recurrent.value_heads)
        shard_recurrent(&shard, shape, tp);
    if (shape->layer_input)
        shard_layer_inputs(m, shape, tp);
    wt_shard_mlp(&m[WT_MATRIX_MLP_UP], shape,
                 (struct wt_matrix){"gate_up_proj", WT_IN_DENSE_LAYER, WT_PART_MLP_UP, 0, shape->hidden,
                                    shape->mlp_bias},
                 "down_proj", shape->intermediate / tp);
    m[WT_MATRIX_MLP_DOWN].part = WT_PART_MLP_DOWN;
    if (shape->experts)
        shard_experts(m, shape, layout);
    int64_t vocab = ((int64_t)shape->vocab + VOCAB_MULTIPLE - 1) / VOCAB_MULTIPLE * VOCAB_MULTIPLE;
    m[WT_MATRIX_LOGITS] =
        matrix("lm_head", WT_IN_LAST_STAGE, WT_PART_LOGITS, (vocab + tp - 1) / tp, shape->hidden);
    return shard;
}
