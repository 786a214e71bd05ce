/* DeepSeek's sparse attention (DeepSeek-AI, 2025): a light indexer scores every key for every query, and
 * latent attention then visits only the best. The tiles are those of DeepGEMM's and FlashMLA's kernels. */
#include "base/memory.h"
#include "model/price/peaks.h"

enum { SCORE_TILE_ROWS = 128, ATTEND_TILE_ROWS = 64, SCORE_BYTES = 4, SCALE_BYTES = 4 };
/* Round figures from aiconfigurator's timings on H200 and B200: a block's clocks for each score that it
 * ranks, and how much longer a tile of scores takes than its products, as the heads are weighted and summed.
 */
static const double ranking_clocks = 0.7, weighting_slowdown = 1.5;

static double mean_visible(const struct wt_sparse_attention *sparse)
{
    return (double)sparse->pairs / (double)sparse->query_tokens;
}

/* A tile is a few neighbouring queries with all their heads. It walks over the keys of every sequence that
 * they belong to, unless it is split. */
static struct wt_demand scores(const struct wt_gpu *gpu, const struct wt_sparse_attention *sparse)
{
    struct wt_demand demand = {.family = WT_FAMILY_ATTENTION};
    double queries = (double)sparse->query_tokens, pairs = (double)sparse->pairs;
    double value_bytes = wt_dtype_bits(sparse->kv_dtype) / 8.0,
           key_bytes = sparse->head_dim * value_bytes + SCALE_BYTES;
    double bytes =
        (double)sparse->keys * key_bytes + queries * sparse->heads * key_bytes + pairs * SCORE_BYTES;
    struct wt_math_peak peak = wt_math_peak(gpu, sparse->kv_dtype);
    wt_demand_memory(&demand, gpu, bytes, bytes);
    demand.pipeline_ns[peak.pipeline] = 2 * pairs * sparse->heads * sparse->head_dim / peak.flops_per_ns;

    double own_queries = queries / (double)sparse->sequences;
    double tile_queries = WT_MAX((double)SCORE_TILE_ROWS / sparse->heads, 1);
    if (sparse->split)
        tile_queries = WT_MIN(tile_queries, own_queries);
    double tiles = wt_divide_up(queries, tile_queries), waves = wt_divide_up(tiles, gpu->sms);
    double tile_keys = mean_visible(sparse) * WT_MAX(WT_MIN(tile_queries, queries) / own_queries, 1);
    double sm_keys = tile_keys * (sparse->split ? tiles / gpu->sms : waves);
    demand.sm = (struct wt_sm_demand){
        .tiles = sparse->split ? 1 : waves,
        .math_ns = weighting_slowdown * sm_keys * 2 * tile_queries * sparse->heads * sparse->head_dim *
                   gpu->sms / peak.flops_per_ns,
        .bytes = sm_keys * (key_bytes + tile_queries * SCORE_BYTES),
    };
    demand.balance = tile_keys * tiles / (sm_keys * gpu->sms);
    return demand;
}

/* A block takes a query's row. One with no more scores than are wanted is not read. */
static struct wt_demand top_k(const struct wt_gpu *gpu, const struct wt_sparse_attention *sparse)
{
    struct wt_demand demand = {.family = WT_FAMILY_STREAMING};
    double rows = (double)sparse->query_tokens, waves = wt_divide_up(rows, gpu->sms);
    bool ranks = (double)sparse->keys > (double)sparse->sequences * sparse->top_k;
    double read = ranks ? mean_visible(sparse) : 0, bytes = rows * (read + sparse->top_k) * SCORE_BYTES;
    wt_demand_memory(&demand, gpu, bytes, bytes * wt_l2_miss_rate(gpu, bytes));
    demand.sm.math_ns = waves * (read + sparse->top_k) * ranking_clocks / wt_clocks_per_ns(gpu);
    demand.balance = rows / (waves * gpu->sms);
    return demand;
}

struct wt_attention wt_chosen_keys_attention(const struct wt_gpu *gpu,
                                             const struct wt_sparse_attention *sparse, int32_t lengths[3])
{
    lengths[0] = 1;
    lengths[1] = (int32_t)WT_MIN(mean_visible(sparse), sparse->top_k);
    lengths[2] = (int32_t)WT_MIN(sparse->query_tokens, INT32_MAX);
    bool narrow = sparse->kv_dtype == WT_DTYPE_FP8 && wt_architecture_of(gpu) == WT_ARCHITECTURE_BLACKWELL;
    return (struct wt_attention){1,
                                 &lengths[0],
                                 &lengths[1],
                                 sparse->heads,
                                 1,
                                 sparse->head_dim,
                                 sparse->value_dim,
                                 .causal = true,
                                 .dtype = narrow ? WT_DTYPE_FP8 : WT_DTYPE_BF16,
                                 .kv_dtype = sparse->kv_dtype,
                                 .repeats = &lengths[2],
                                 .latent = true};
}

/* Each query has keys of its own, so a tile is one query's heads. Neighbours find most of theirs in L2. */
static struct wt_demand attend(const struct wt_gpu *gpu, const struct wt_sparse_attention *sparse)
{
    struct wt_demand demand = {.family = WT_FAMILY_ATTENTION};
    double queries = (double)sparse->query_tokens, width = (double)sparse->head_dim + sparse->value_dim;
    double key_bytes = (double)sparse->head_dim * wt_dtype_bits(sparse->kv_dtype) / 8;
    double chosen = queries * WT_MIN(mean_visible(sparse), sparse->top_k);
    double bytes = WT_MIN((double)sparse->keys, (double)sparse->sequences * sparse->top_k) * key_bytes +
                   queries * sparse->heads * width * 2;
    struct wt_math_peak peak = wt_math_peak(gpu, WT_DTYPE_BF16);
    wt_demand_memory(&demand, gpu, bytes, bytes);
    demand.pipeline_ns[peak.pipeline] = 2 * chosen * sparse->heads * width / peak.flops_per_ns;
    demand.pipeline_ns[WT_PIPELINE_SPECIAL] = chosen * sparse->heads / wt_special_per_ns(gpu);

    double tiles = queries * wt_divide_up(sparse->heads, ATTEND_TILE_ROWS),
           waves = wt_divide_up(tiles, gpu->sms);
    double sm_scores = waves * ATTEND_TILE_ROWS * sparse->top_k;
    demand.sm = (struct wt_sm_demand){
        .tiles = waves,
        .math_ns = sm_scores * 2 * width * gpu->sms / peak.flops_per_ns,
        .special_ns = sm_scores * gpu->sms / wt_special_per_ns(gpu),
        .bytes = waves * sparse->top_k * key_bytes,
        .edge_bytes = waves * WT_MIN(sparse->heads, ATTEND_TILE_ROWS) * width * 2,
    };
    demand.balance = tiles / (waves * gpu->sms);
    return demand;
}

struct wt_demand wt_sparse_attention_demand(const struct wt_gpu *gpu,
                                            const struct wt_sparse_attention *sparse)
{
    bool has_heads = sparse->heads > 0 && sparse->head_dim > 0;
    if (sparse->sequences <= 0 || sparse->query_tokens <= 0 || sparse->pairs <= 0 ||
        (sparse->part != WT_SPARSE_TOP_K && !has_heads) ||
        (sparse->part != WT_SPARSE_SCORES && sparse->top_k <= 0))
        return (struct wt_demand){.family = WT_FAMILY_STREAMING};
    if (sparse->part != WT_SPARSE_ATTEND)
        return sparse->part == WT_SPARSE_SCORES ? scores(gpu, sparse) : top_k(gpu, sparse);
    if (!sparse->split)
        return attend(gpu, sparse);
    int32_t lengths[3];
    struct wt_attention attention = wt_chosen_keys_attention(gpu, sparse, lengths);
    return wt_attention_demand(gpu, &attention, WT_IMPL_UNSPECIFIED);
}
