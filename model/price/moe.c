/* A fused mixture of experts: two grouped GEMMs, into the experts and out of them. Each expert's rows are
 * padded to whole tiles, and only the experts that get a token have their weights read. */
#include "model/price/efficiency.h"
#include "model/price/peaks.h"

#include <math.h>

enum { CLASSES = WT_MOE_LOAD_CLASSES, SMALLEST_TILE_ROWS = 16, LARGEST_TILE_ROWS = 128 };
static const double out_bytes = 2;

static bool is_empty(const struct wt_moe *moe)
{
    return moe->tokens <= 0 || moe->hidden <= 0 || moe->intermediate <= 0 || moe->experts <= 0 ||
           moe->top_k <= 0;
}

/* Loads in proportion to evenly spaced quantiles of the density x^-skew, and averaging 1. Dealt
 * loads have the bounds of aiconfigurator's benchmark. In a model, the heaviest is taken to be experts /
 * top_k times the lightest, whatever the batch: a router with few choices is nearly even. */
static void power_law_loads(const struct wt_moe *moe, double loads[CLASSES])
{
    double tokens = moe->tokens, exponent = 1 - moe->skew, sum = 0;
    double range = !moe->dealt ? pow(WT_MAX((double)moe->experts / moe->top_k, 1), 1 + moe->more_spread)
                   : tokens * moe->top_k > moe->experts ? WT_MAX(0.8 * tokens, 1)
                                                        : 200;
    if (fabs(exponent) < 1e-6)
        exponent = 1e-6;
    double span = pow(range, exponent) - 1;
    for (int i = 0; i < CLASSES; i++)
        sum += loads[i] = pow(1 + span * (i + 0.5) / CLASSES, 1 / exponent);
    for (int i = 0; i < CLASSES; i++)
        loads[i] *= CLASSES / sum;
}

/* The busiest of `ep` GPUs over the average one, if each has `experts` of such loads, none above `limit`. */
static double imbalance(const double loads[CLASSES], double limit, double experts, double ep)
{
    double variance = 0;
    for (int i = 0; i < CLASSES; i++) {
        double excess = WT_MIN(loads[i], limit) - 1;
        variance += excess * excess / CLASSES;
    }
    /* The largest of n normal draws lies about sqrt(ln n) deviations above their mean, for small n. */
    return WT_MIN(1 + sqrt(log(ep) * variance / experts), ep);
}

/* Tokens draw their experts independently, so some hit the same ones, and some GPUs get more than others. */
static double drawn_experts(const struct wt_moe *moe, const double loads[CLASSES], double experts, double ep)
{
    double tokens = moe->tokens, top_k = WT_MIN(moe->top_k, moe->experts), touched = 0;
    for (int i = 0; i < CLASSES; i++)
        touched += (1 - pow(1 - WT_MIN(loads[i] * top_k / moe->experts, 1), tokens)) / CLASSES;
    double busiest = touched * experts + sqrt(log(ep) * WT_MAX(touched * (1 - touched), 0) * experts);
    return WT_MIN(busiest, WT_MIN(experts, tokens * top_k));
}

struct wt_moe_share wt_moe_share(const struct wt_moe *moe)
{
    if (is_empty(moe))
        return (struct wt_moe_share){0};
    double tokens = moe->tokens, top_k = WT_MIN(moe->top_k, moe->experts);
    double ep = WT_MIN(WT_MAX(moe->ep, 1), moe->experts);
    struct wt_moe_share share = {.experts = wt_divide_up(moe->experts, ep),
                                 .width = wt_divide_up(moe->intermediate, WT_MAX(moe->tp, 1))};
    double loads[CLASSES] = {1, 1, 1, 1, 1, 1, 1, 1}, rows = tokens * top_k;
    if (moe->skew > 0) {
        power_law_loads(moe, loads);
        rows *= imbalance(loads, moe->experts / top_k, share.experts, ep);
    }
    /* A token goes to an expert at most once. */
    share.rows = WT_MIN(wt_divide_up(rows, ep), tokens * WT_MIN(top_k, share.experts));
    /* What a class cannot take goes to the lighter ones. With few experts, the classes overstate the skew. */
    double rows_left = share.rows * CLASSES / share.experts, loads_left = CLASSES;
    for (int i = CLASSES - 1; i >= 0; i--) {
        double wanted = share.experts == 1 ? share.rows : rows_left * loads[i] / WT_MAX(loads_left, loads[i]);
        share.class_rows[i] = WT_MIN(WT_MAX(wanted, 0), tokens);
        share.touched_experts += WT_MIN(share.class_rows[i], 1) * share.experts / CLASSES;
        rows_left -= share.class_rows[i];
        loads_left -= loads[i];
    }
    share.drawn = !moe->dealt && moe->skew > 0;
    if (share.drawn) {
        share.touched_experts = drawn_experts(moe, loads, share.experts, ep);
        share.rows = WT_MAX(share.rows, ceil(share.touched_experts - 1e-6));
        share.touched_experts = WT_MAX(share.touched_experts, share.rows / tokens);
    } else {
        share.touched_experts = WT_MAX(share.touched_experts, wt_divide_up(share.rows, tokens));
    }
    return share;
}

static double row_tiles(const struct wt_moe_share *share, double tile_rows)
{
    double tiles = 0, first_tiles = 0;
    for (int i = 0; i < CLASSES; i++) {
        double rows = share->class_rows[i];
        tiles += (rows > 1 ? wt_divide_up(rows, tile_rows) : rows) * share->experts / CLASSES;
        first_tiles += WT_MIN(rows, 1) * share->experts / CLASSES;
    }
    return share->drawn ? tiles - first_tiles + share->touched_experts
                        : WT_MAX(tiles, share->touched_experts);
}

struct problem {
    double rows, hidden, width, up_width, in_bytes, weight_bytes;
    double sms, sm_ns_per_flop;
};

struct tiling {
    double rows, columns, row_tiles;
};

/* Adds a grouped GEMM to the busiest SM's work. Returns how many tiles the average SM gets. */
static double add_gemm(const struct problem *p, struct tiling t, double n, double k, struct wt_sm_demand *sm)
{
    double tiles = t.row_tiles * wt_divide_up(n, t.columns), waves = wt_divide_up(tiles, p->sms);
    double rows = WT_MIN(p->rows / t.row_tiles, t.rows), columns = WT_MIN(t.columns, n);
    sm->tiles += waves;
    sm->math_ns += waves * 2 * t.rows * t.columns * k * p->sm_ns_per_flop;
    sm->bytes += waves * ((rows * p->in_bytes + columns * p->weight_bytes) * k + rows * columns * out_bytes);
    return tiles / p->sms;
}

static struct wt_demand unavoidable(const struct wt_gpu *gpu, const struct wt_moe *moe,
                                    const struct wt_moe_share *share)
{
    struct wt_demand demand = {.family = WT_FAMILY_GEMM};
    struct wt_math_peak peak = wt_math_peak(gpu, moe->dtype);
    double expert_weights = (moe->gated ? 3 : 2) * share->width * moe->hidden;
    double tokens = WT_MIN(share->rows / WT_MIN(moe->top_k, share->experts), moe->tokens);
    double bytes = share->touched_experts * expert_weights * wt_weight_bytes(moe->weights, moe->dtype) +
                   tokens * moe->hidden * (wt_dtype_bits(moe->dtype) / 8.0 + out_bytes);
    demand.pipeline_ns[peak.pipeline] = 2 * share->rows * expert_weights / peak.flops_per_ns;
    wt_demand_memory(&demand, gpu, bytes, bytes);
    return demand;
}

struct wt_demand wt_moe_least_demand(const struct wt_gpu *gpu, const struct wt_moe *moe)
{
    if (is_empty(moe))
        return (struct wt_demand){.family = WT_FAMILY_GEMM};
    struct wt_moe even = *moe;
    even.skew = 0;
    struct wt_moe_share share = wt_moe_share(&even);
    share.touched_experts = wt_divide_up(share.rows, moe->tokens);
    return unavoidable(gpu, moe, &share);
}

struct wt_demand wt_moe_demand(const struct wt_gpu *gpu, const struct wt_moe *moe,
                               const struct wt_constants *constants)
{
    if (is_empty(moe))
        return (struct wt_demand){.family = WT_FAMILY_GEMM};
    struct wt_moe_share share = wt_moe_share(moe);
    struct wt_demand demand = unavoidable(gpu, moe, &share);
    struct problem p = {
        .rows = share.rows,
        .hidden = moe->hidden,
        .width = share.width,
        .up_width = (moe->gated ? 2 : 1) * share.width,
        .in_bytes = wt_dtype_bits(moe->dtype) / 8.0,
        .weight_bytes = wt_weight_bytes(moe->weights, moe->dtype),
        .sms = gpu->sms,
        .sm_ns_per_flop = gpu->sms / wt_math_peak(gpu, moe->dtype).flops_per_ns,
    };
    struct wt_sm_rates rates = wt_sm_rates(gpu, &constants->kernels[WT_FAMILY_GEMM]);
    double best_ns = INFINITY;
    for (int rows = SMALLEST_TILE_ROWS; rows <= LARGEST_TILE_ROWS; rows *= 2) {
        struct tiling tiling = {.rows = rows, .row_tiles = row_tiles(&share, rows)};
        for (int columns = 64; columns <= 256; columns *= 2) {
            tiling.columns = columns;
            struct wt_sm_demand sm = {0};
            double average_tiles = add_gemm(&p, tiling, p.up_width, p.hidden, &sm);
            average_tiles += add_gemm(&p, tiling, p.hidden, p.width, &sm);
            double time_ns = wt_sm_time_ns(&sm, &rates);
            if (time_ns < best_ns) {
                best_ns = time_ns;
                demand.sm = sm;
                demand.balance = average_tiles / sm.tiles;
            }
        }
    }
    return demand;
}
