/* Flash attention. A tile is a run of query rows of one sequence and head. It walks over the keys that those
 * rows can see, a block at a time, so its length is a number of blocks. With packing, the query heads that
 * share a KV head are rows of one tile. With splitting, a long walk is shared among several tiles. The tile
 * sizes and the rules for both are those of FlashAttention 2 and 3 (Dao, 2023; Shah et al., 2024) as engines
 * call them. */
#include "base/memory.h"
#include "model/price/peaks.h"
#include "model/price/schedule.h"

/* A long prefill's tiles are taken in this many groups, each of one length, so that its cost here is bounded.
 */
enum { MAX_GROUPS_PER_SEQUENCE = 16 };
enum { FA2_MAX_SPLITS = 128, FA3_MAX_SPLITS = 32 };

struct sequence {
    double query, context, repeats;
};

/* Sums over the sequences that are not padding. */
struct totals {
    double sequences, query_tokens, longest_query;
    double keys;   /* That some query can see. */
    double scores; /* Pairs of a query and a key that it can see. */
};

struct tiling {
    double rows, block_keys;
    double packed_heads, head_groups; /* Their product is the number of query heads. */
    double max_splits;
    double
        split_above_blocks; /* Tiles are split to about this length; with 0, each is split max_splits ways. */
};

static inline struct sequence sequence_at(const struct wt_attention *attention, int32_t i)
{
    int32_t query = attention->query_tokens[i], context = attention->context_tokens[i];
    int32_t repeats = attention->repeats ? attention->repeats[i] : 1;
    if (query <= 0 || context <= 0 || repeats <= 0)
        return (struct sequence){0};
    return (struct sequence){query, attention->causal ? WT_MAX(query, context) : context, repeats};
}

/* How many keys the queries from `first` up to `end` see between them. */
static inline double visible_keys(const struct wt_attention *attention, struct sequence sequence,
                                  double first, double end)
{
    double cached = sequence.context - sequence.query, window = attention->window_tokens;
    double high = !attention->causal && window <= 0 ? sequence.context
                                                    : cached + end + (attention->causal ? 0 : window - 1);
    double low = window > 0 ? cached + first + 1 - window : 0;
    double keys = WT_MIN(high, sequence.context) - WT_MAX(low, 0);
    return WT_MAX(keys, 1);
}

/* The pairs that the first `tokens` tokens of a causal sequence form. */
static double causal_scores(double tokens, double window)
{
    double growing = window > 0 ? WT_MIN(tokens, window) : tokens;
    return growing * (growing + 1) / 2 + (tokens - growing) * window;
}

static struct totals add_up(const struct wt_attention *attention)
{
    struct totals totals = {0};
    double window = attention->window_tokens;
    for (int32_t i = 0; i < attention->sequences; i++) {
        struct sequence s = sequence_at(attention, i);
        if (s.query == 0)
            continue;
        totals.sequences += s.repeats;
        totals.query_tokens += s.repeats * s.query;
        totals.longest_query = WT_MAX(totals.longest_query, s.query);
        totals.keys += s.repeats * visible_keys(attention, s, 0, s.query);
        if (attention->causal)
            totals.scores +=
                s.repeats * (causal_scores(s.context, window) - causal_scores(s.context - s.query, window));
        else
            totals.scores += s.repeats * s.query * (window > 0 ? WT_MIN(s.context, window) : s.context);
    }
    return totals;
}

/* The fewest splits that nearly fill whole waves of two blocks per SM. */
static double fa2_splits(double tiles, int sms)
{
    double slots = 2.0 * sms;
    if (tiles >= 0.8 * slots)
        return 1;
    int splits = (int)wt_divide_up(0.85 * slots, tiles);
    while (splits < FA2_MAX_SPLITS && tiles * splits < 0.85 * slots * wt_divide_up(tiles * splits, slots))
        splits++;
    return WT_MIN(splits, FA2_MAX_SPLITS);
}

static bool is_fa2(const struct wt_gpu *gpu, enum wt_op_impl impl)
{
    return impl == WT_IMPL_FLASH_ATTENTION_2 ||
           (impl != WT_IMPL_FLASH_ATTENTION_3 && wt_architecture_of(gpu) < WT_ARCHITECTURE_HOPPER);
}

static int32_t block_keys(const struct wt_attention *attention, bool fa2)
{
    int32_t width = attention->head_dim;
    return fa2 ? width <= 64 ? 256 : width <= 128 ? 128 : 64 : width <= 128 ? 128 : width <= 192 ? 96 : 80;
}

int32_t wt_latent_block_keys(const struct wt_gpu *gpu, const struct wt_op *op)
{
    return block_keys(&op->attention, is_fa2(gpu, op->impl));
}

/* It packs and splits only if every sequence has one query token. */
static struct tiling fa2_tiling(const struct wt_gpu *gpu, const struct wt_attention *attention,
                                const struct totals *totals)
{
    struct tiling tiling = {.rows = 64, .packed_heads = 1, .head_groups = attention->heads, .max_splits = 1};
    tiling.block_keys = block_keys(attention, true);
    if (totals->longest_query == 1 && attention->latent) {
        /* FlashAttention 2 has no heads this wide. The engines' Triton kernel takes them 16 at a time. */
        tiling.rows = 16;
        tiling.packed_heads = attention->heads;
        tiling.head_groups = 1;
        tiling.max_splits = fa2_splits(totals->sequences * wt_divide_up(attention->heads, 16), gpu->sms);
    } else if (totals->longest_query == 1 && attention->heads > attention->kv_heads &&
               attention->window_tokens <= 0) {
        tiling.packed_heads = (double)attention->heads / attention->kv_heads;
        tiling.head_groups = attention->kv_heads;
        tiling.max_splits = fa2_splits(totals->sequences * attention->kv_heads, gpu->sms);
    }
    return tiling;
}

/* It launches as many blocks for every sequence as the longest query needs. */
static double fa2_empty_tiles(const struct totals *totals, const struct tiling *tiling,
                              const struct wt_schedule *schedule)
{
    double launched =
        totals->sequences * tiling->head_groups * wt_divide_up(totals->longest_query, tiling->rows);
    return WT_MAX(launched - schedule->tiles, 0);
}

static void list_tiles(const struct wt_attention *attention, const struct tiling *tiling,
                       struct wt_schedule *schedule);

/* It always packs. Unless one sequence could fill the GPU alone, it splits tiles that exceed an SM's fair
 * share of all blocks by a tenth. Blackwell's kernels are taken to do the same, with a shorter tile for
 * decodes. */
static struct tiling fa3_tiling(const struct wt_gpu *gpu, const struct wt_attention *attention,
                                const struct totals *totals, bool decode_kernel)
{
    struct tiling tiling = {.packed_heads = (double)attention->heads / attention->kv_heads,
                            .head_groups = attention->kv_heads,
                            .max_splits = 1};
    double longest_rows = totals->longest_query * tiling.packed_heads;
    tiling.rows = attention->latent || (longest_rows <= 64 && attention->head_dim <= 128) ? 64 : 128;
    if (longest_rows <= 32 && (decode_kernel || wt_architecture_of(gpu) == WT_ARCHITECTURE_BLACKWELL))
        tiling.rows = longest_rows <= 16 || attention->latent ? 16 : 32;
    tiling.block_keys = block_keys(attention, false);
    if (wt_divide_up(longest_rows, tiling.rows) * tiling.head_groups < 0.8 * gpu->sms) {
        struct wt_schedule unsplit = {0};
        list_tiles(attention, &tiling, &unsplit);
        tiling.max_splits = FA3_MAX_SPLITS;
        tiling.split_above_blocks = wt_divide_up(1.1 * unsplit.blocks, gpu->sms);
    }
    return tiling;
}

static inline void add_tiles(const struct tiling *tiling, double tiles, double keys,
                             struct wt_schedule *schedule)
{
    double blocks = wt_divide_up(keys, tiling->block_keys);
    if (tiling->max_splits > 1 && blocks > tiling->split_above_blocks) {
        double wanted =
            tiling->split_above_blocks > 0 ? wt_divide_up(blocks, tiling->split_above_blocks) : blocks;
        double splits = WT_MIN(wanted, tiling->max_splits);
        tiles *= splits;
        blocks /= splits;
    }
    wt_schedule_add(schedule, tiles * tiling->head_groups, blocks);
}

static void list_tiles(const struct wt_attention *attention, const struct tiling *tiling,
                       struct wt_schedule *schedule)
{
    double tile_queries = tiling->rows / tiling->packed_heads;
    double decode_tiles = wt_divide_up(tiling->packed_heads, tiling->rows);
    for (int32_t i = 0; i < attention->sequences; i++) {
        struct sequence s = sequence_at(attention, i);
        if (s.query <= WT_MAX(tile_queries, 1)) {
            if (s.query > 0)
                add_tiles(tiling, s.repeats * decode_tiles, visible_keys(attention, s, 0, s.query), schedule);
            continue;
        }
        double tiles = wt_divide_up(s.query * tiling->packed_heads, tiling->rows);
        int groups = (int)WT_MIN(tiles, MAX_GROUPS_PER_SEQUENCE);
        for (int group = 0; group < groups; group++) {
            double first = ((group + 0.5) * tiles / groups - 0.5) * tile_queries;
            add_tiles(tiling, s.repeats * tiles / groups,
                      visible_keys(attention, s, first, first + tile_queries), schedule);
        }
    }
}

struct wt_demand wt_attention_demand(const struct wt_gpu *gpu, const struct wt_attention *given,
                                     enum wt_op_impl impl)
{
    struct wt_demand demand = {.family = WT_FAMILY_ATTENTION};
    struct wt_attention a = *given;
    struct totals totals = add_up(&a);
    if (totals.sequences == 0 || a.heads <= 0 || a.head_dim <= 0)
        return demand;
    a.kv_heads = a.kv_heads > 0 ? WT_MIN(a.kv_heads, a.heads) : a.heads;
    double width = (double)a.head_dim + (a.value_dim > 0 ? a.value_dim : a.head_dim);
    double query_bytes = width * wt_dtype_bits(a.dtype) / 8,
           key_bytes = (a.latent ? a.head_dim : width) * wt_dtype_bits(a.kv_dtype) / 8;

    struct wt_math_peak peak = wt_math_peak(gpu, a.dtype);
    double bytes = totals.query_tokens * a.heads * query_bytes + totals.keys * a.kv_heads * key_bytes;
    wt_demand_memory(&demand, gpu, bytes, bytes);
    demand.pipeline_ns[peak.pipeline] = totals.scores * a.heads * 2 * width / peak.flops_per_ns;
    demand.pipeline_ns[WT_PIPELINE_SPECIAL] = totals.scores * a.heads / wt_special_per_ns(gpu);

    bool recent = wt_architecture_of(gpu) >= WT_ARCHITECTURE_HOPPER;
    bool fa2 = is_fa2(gpu, impl);
    /* These have kernels of their own for decodes, which pack and split whatever the heads and the window. */
    bool decode_kernel =
        (impl == WT_IMPL_FLASHINFER || impl == WT_IMPL_TRITON) && totals.longest_query == 1 && !a.latent;
    fa2 &= !decode_kernel;
    struct tiling tiling = fa2 ? fa2_tiling(gpu, &a, &totals) : fa3_tiling(gpu, &a, &totals, decode_kernel);
    struct wt_schedule schedule = {0};
    list_tiles(&a, &tiling, &schedule);
    struct wt_sm_load load = wt_schedule_busiest(&schedule, gpu->sms);

    /* On Hopper, FlashAttention 2's older instructions reach half of FlashAttention 3's rate (Shah et al.).
     */
    double flops_per_ns = fa2 && recent ? peak.flops_per_ns / 2 : peak.flops_per_ns;
    double sm_scores = load.blocks * tiling.rows * tiling.block_keys;
    demand.sm = (struct wt_sm_demand){
        .tiles = load.tiles,
        .math_ns = sm_scores * 2 * width * gpu->sms / flops_per_ns,
        .special_ns = sm_scores * gpu->sms / wt_special_per_ns(gpu),
        .bytes = load.blocks * WT_MIN(tiling.block_keys, totals.keys / totals.sequences) * key_bytes,
        .edge_bytes = totals.query_tokens * a.heads * query_bytes * load.tiles / schedule.tiles,
        .empty_tiles = fa2 ? fa2_empty_tiles(&totals, &tiling, &schedule) / gpu->sms : 0,
        .split = tiling.max_splits > 1,
    };
    demand.balance = load.balance;
    return demand;
}
