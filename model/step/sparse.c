/* The launches of DeepSeek's sparse attention: V3.2's over the cached tokens, and V4's over a window and a
 * compressed cache. */
#include "model/step/parts.h"
#include "model/step/passes.h"

/* FlashMLA's sparse kernels take no fewer heads. */
enum { TILE_HEADS = 64 };

void wt_indexer_layer_ops(struct wt_op_sink *sink, int64_t tokens)
{
    const struct wt_llm_shape *shape = &sink->stepper->shape;
    wt_sink_matrix(sink, WT_MATRIX_INDEX_QUERY, tokens);
    wt_sink_matrix(sink, WT_MATRIX_INDEX_KEY, tokens);
    wt_sink_pass(sink, "indexer's queries", WT_IN_INDEXED_LAYER,
                 wt_pointwise(tokens * shape->index_heads * shape->index_dim, 1, 0.5, WT_ROTARY_FLOPS));
    wt_sink_pass(sink, "indexer's keys", WT_IN_INDEXED_LAYER, wt_norm(tokens, shape->index_dim, 1, 0.5));
}

/* A compressor saves each token's 32-bit values and weights, and pools those of a group once it is full. */
void wt_compressor_layer_ops(struct wt_op_sink *sink, int64_t tokens)
{
    for (int id = WT_MATRIX_LIGHT_COMPRESSOR; id <= WT_MATRIX_HEAVY_COMPRESSOR; id++) {
        const struct wt_matrix *matrix = &sink->stepper->shard.matrices[id];
        wt_sink_matrix(sink, id, tokens);
        wt_sink_pass(sink, "save for compression", matrix->scope, wt_pointwise(tokens * matrix->n, 2, 2, 1));
        wt_sink_pass(sink, "compress", matrix->scope, wt_norm(tokens, matrix->n, 2, 0));
    }
}

static void add_op(struct wt_op_sink *sink, const char *name, enum wt_scope scope,
                   struct wt_sparse_attention sparse)
{
    wt_sink_op(sink, name, scope, &(struct wt_op){WT_OP_SPARSE_ATTENTION, .sparse = sparse});
}

/* The same queries, with a key for every `ratio` tokens and a window of others. */
static struct wt_sparse_attention with_keys(struct wt_sparse_attention sparse, int32_t ratio, int64_t window)
{
    int64_t seen = WT_MIN(sparse.pairs, window * sparse.query_tokens);
    int64_t kept = WT_MIN(sparse.keys, window * sparse.sequences + (window ? sparse.query_tokens : 0));
    sparse.pairs = WT_MAX((ratio ? sparse.pairs / ratio : 0) + seen, sparse.query_tokens);
    sparse.keys = WT_MAX((ratio ? sparse.keys / ratio : 0) + kept, sparse.sequences);
    return sparse;
}

static void add_choice(struct wt_op_sink *sink, struct wt_sparse_attention sparse, bool decoding)
{
    const struct wt_llm_shape *shape = &sink->stepper->shape;
    sparse.part = WT_SPARSE_SCORES;
    sparse.heads = shape->index_heads;
    sparse.head_dim = shape->index_dim;
    sparse.top_k = shape->index_top_k;
    sparse.kv_dtype = WT_DTYPE_FP8;
    sparse.split = decoding;
    add_op(sink, "index scores", WT_IN_INDEXED_LAYER, sparse);
    sparse.part = WT_SPARSE_TOP_K;
    add_op(sink, "choose keys", WT_IN_INDEXED_LAYER, sparse);
}

/* From Blackwell on, TensorRT-LLM's kernel for decodes takes every query, and any number of heads. Before,
 * decodes go to FlashAttention 3, or with an fp8 cache to FlashMLA. */
static void add_attention(struct wt_op_sink *sink, enum wt_scope scope, struct wt_sparse_attention sparse,
                          bool decoding, int64_t top_k)
{
    const struct wt_stepper *stepper = sink->stepper;
    const struct wt_llm_shape *shape = &stepper->shape;
    bool narrow = stepper->formats.cache == WT_DTYPE_FP8;
    bool any_heads = (stepper->gpu->compute_major >= 10 && !shape->out_groups) || (decoding && !narrow);
    sparse.part = WT_SPARSE_ATTEND;
    sparse.split = any_heads || (decoding && narrow);
    sparse.heads =
        any_heads ? stepper->shard.heads : (stepper->shard.heads + TILE_HEADS - 1) / TILE_HEADS * TILE_HEADS;
    sparse.head_dim = shape->kv_rank + shape->rotary_dim;
    sparse.value_dim = shape->out_groups ? sparse.head_dim : shape->kv_rank;
    sparse.top_k = (int32_t)WT_MIN(top_k, INT32_MAX);
    sparse.kv_dtype = sparse.split ? stepper->formats.cache : stepper->formats.activations;
    wt_sink_pass(sink, "locate keys", scope, wt_pointwise(sparse.query_tokens * top_k, 2, 2, 0));
    add_op(sink, "sparse attention", scope, sparse);
}

static void add_phase(struct wt_op_sink *sink, struct wt_sparse_attention sparse, bool decoding)
{
    const struct wt_llm_shape *shape = &sink->stepper->shape;
    int64_t window = shape->window_tokens;
    if (!shape->out_groups) {
        add_choice(sink, sparse, decoding);
        add_attention(sink, WT_IN_ATTENTION_LAYER, sparse, decoding, shape->index_top_k);
        return;
    }
    struct wt_sparse_attention light = with_keys(sparse, WT_LIGHT_COMPRESSION, window),
                               heavy = with_keys(sparse, WT_HEAVY_COMPRESSION, window);
    add_choice(sink, with_keys(sparse, WT_LIGHT_COMPRESSION, 0), decoding);
    add_attention(sink, WT_IN_INDEXED_LAYER, light, decoding, shape->index_top_k + window);
    add_attention(sink, WT_IN_HEAVY_LAYER, heavy, decoding, heavy.pairs / heavy.query_tokens);
    add_attention(sink, WT_IN_UNCOMPRESSED_LAYER, with_keys(sparse, 0, window), decoding, window);
}

void wt_sparse_batch_ops(struct wt_op_sink *sink, const struct wt_batch *batch)
{
    struct wt_sparse_attention phases[2] = {0};
    for (int32_t i = 0; i < batch->sequences; i++)
        if (batch->query_tokens[i] > 0 && wt_is_absorbed(sink->stepper, batch, i))
            wt_sparse_add_sequences(&phases[wt_decodes(batch, i)], 1, batch->query_tokens[i],
                                    batch->context_tokens[i]);
    for (int decoding = 0; decoding < 2; decoding++)
        if (phases[decoding].query_tokens > 0)
            add_phase(sink, phases[decoding], decoding);
}
