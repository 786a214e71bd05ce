#include "model/learned/features.h"

#include "base/memory.h"
#include "model/price/peaks.h"

#include <string.h>

/* The power of two that divides a size, which decides the tiles and vector widths that a library can use. */
static double alignment(int64_t size)
{
    return __builtin_ctzll((uint64_t)size | 1024);
}

/* How full the waves of so many tiles are. */
static double wave_fill(double tiles, int sms)
{
    return tiles > 0 ? tiles / (wt_divide_up(tiles, sms) * sms) : 0;
}

static double ratio(double a, double b)
{
    return b > 0 ? a / b : 0;
}

#define GIVE(...)                                                                                            \
    memcpy(mixes, (float[WT_ROW_SHAPE_FIELDS]){__VA_ARGS__}, WT_ROW_SHAPE_FIELDS * sizeof *mixes)

static void gemm_mixes(const struct wt_row *row, float *mixes)
{
    double m = row->shape[0], n = row->shape[1], k = row->shape[2];
    double rows = wt_divide_up(m, 128), tiles = rows * wt_divide_up(n, 128);
    GIVE(alignment(row->shape[0]), alignment(row->shape[1]), alignment(row->shape[2]), n * k, ratio(n, k),
         tiles / row->gpu->sms, wave_fill(rows * wt_divide_up(n, 256), row->gpu->sms), ratio(m, rows * 128));
}

static void attention_mixes(const struct wt_row *row, float *mixes)
{
    double batch = row->shape[0], tokens = row->shape[1], heads = row->shape[2], kv_heads = row->shape[3];
    double visible = row->shape[5] ? WT_MIN(tokens, row->shape[5]) : tokens;
    GIVE(ratio(heads, kv_heads), batch * tokens, batch * kv_heads / row->gpu->sms, batch * heads, visible,
         batch * tokens * kv_heads * row->shape[4], batch * tokens * heads * row->shape[4],
         ratio(visible, tokens));
}

static void moe_mixes(const struct wt_row *row, float *mixes)
{
    double pairs = (double)row->shape[0] * row->shape[4], hidden = row->shape[1];
    double width = ratio(row->shape[2], row->shape[6]), experts = ratio(row->shape[3], row->shape[7]);
    GIVE(ratio(pairs, row->shape[3]), width, experts, ratio(pairs, row->shape[7]), hidden * width,
         pairs * hidden, alignment((int64_t)width), alignment(row->shape[1]));
}

static void table_mixes(const struct wt_row *row, float *mixes)
{
    double first = row->shape[0], second = row->shape[1];
    switch (row->table) {
    case WT_TABLE_GEMM:
        gemm_mixes(row, mixes);
        break;
    case WT_TABLE_PREFILL:
    case WT_TABLE_DECODE:
        attention_mixes(row, mixes);
        break;
    case WT_TABLE_MOE:
        moe_mixes(row, mixes);
        break;
    case WT_TABLE_MLA:
        GIVE(first * second, first * row->shape[2]);
        break;
    case WT_TABLE_MIXED:
        GIVE(first + second, (double)row->shape[2] * row->shape[3], ratio(first, row->shape[2]));
        break;
    case WT_TABLE_COLLECTIVES:
        GIVE(ratio(first, second), ratio(second, row->shape[2]), alignment(row->shape[0]),
             row->gpu->nvlink_one_way_gb_per_s);
        break;
    case WT_TABLE_LINEAR:
        GIVE(first * second, first * row->shape[4] / row->gpu->sms, first * second * row->shape[4],
             ratio(row->shape[4], row->shape[2]), first * second * (2.0 * row->shape[2] + row->shape[4]),
             wave_fill(first * row->shape[4], row->gpu->sms));
        break;
    case WT_TABLE_SPARSE:
        GIVE(first * second, second + row->shape[2], first * (second + row->shape[2]),
             first * second * (second / 2 + row->shape[2]), ratio(second / 2 + row->shape[2], row->shape[6]),
             ratio(second + row->shape[2], row->shape[6]), alignment(row->shape[1] + row->shape[2]));
        break;
    case WT_TABLE_ALL_TO_ALL:
        GIVE(first * second, first * row->shape[3], first * second * row->shape[3],
             ratio(first, row->shape[6]), ratio(row->shape[2], row->shape[4]),
             ratio(row->shape[3], row->shape[4]), alignment(row->shape[1]));
        break;
    default:
        GIVE(first * second, alignment(row->shape[0]), alignment(row->shape[1]),
             wave_fill(first, row->gpu->sms));
    }
}

void wt_row_features(const struct wt_row *row, const struct wt_row_analysis *analysis,
                     float features[WT_FEATURE_COUNT])
{
    const struct wt_demand *demand = &analysis->demand;
    const double *pipeline_ns = demand->pipeline_ns;
    double main_ns = analysis->main_ns, dram_ns = pipeline_ns[WT_PIPELINE_DRAM];
    double math_ns = pipeline_ns[WT_PIPELINE_TENSOR] + pipeline_ns[WT_PIPELINE_FMA];
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++)
        features[WT_FEATURE_SHAPE_0 + i] = row->shape[i];
    /* Only a few head counts are measured, and the tiles that they fill say more of the others. */
    if (row->table == WT_TABLE_MLA)
        features[WT_FEATURE_SHAPE_0 + 3] = 0;
    table_mixes(row, features + WT_FEATURE_MIX_0);
    features[WT_FEATURE_TIME] = main_ns + analysis->others_ns;
    features[WT_FEATURE_OTHERS_SHARE] = ratio(analysis->others_ns, main_ns + analysis->others_ns);
    features[WT_FEATURE_MATH_SHARE] = ratio(math_ns, main_ns);
    features[WT_FEATURE_DRAM_SHARE] = ratio(dram_ns, main_ns);
    features[WT_FEATURE_LINK_SHARE] = ratio(pipeline_ns[WT_PIPELINE_LINK], main_ns);
    features[WT_FEATURE_SM_MATH_SHARE] = ratio(demand->sm.math_ns, main_ns);
    features[WT_FEATURE_L2_FILL] = ratio(demand->bytes, row->gpu->l2_mib * 0x1p20);
    features[WT_FEATURE_INTENSITY] = ratio(math_ns * row->gpu->memory_gb_per_s, demand->bytes);
    features[WT_FEATURE_WAVES] = demand->sm.tiles;
    features[WT_FEATURE_BALANCE] = demand->balance;
    features[WT_FEATURE_SPLIT] = demand->sm.split;
    features[WT_FEATURE_THROTTLE] = ratio(main_ns, analysis->unthrottled_ns);
    features[WT_FEATURE_LINEAGE] = wt_lineage_of(row->gpu);
}
