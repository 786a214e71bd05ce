#include "model/learned/row.h"

#include "model/learned/row_ops.h"
#include "model/price/efficiency.h"
#include "model/price/peaks.h"

const char *wt_table_name(enum wt_table_kind table)
{
#define X(id, name, ...) name,
    static const char *const names[] = {WT_TABLES(X)};
#undef X
    return (unsigned)table < WT_TABLE_COUNT ? names[table] : "?";
}

const char *wt_table_shape_name(enum wt_table_kind table, int field)
{
#define X(id, name, ...) {__VA_ARGS__},
    static const char *const names[][WT_ROW_SHAPE_FIELDS] = {WT_TABLES(X)};
#undef X
    return (unsigned)table < WT_TABLE_COUNT && (unsigned)field < WT_ROW_SHAPE_FIELDS ? names[table][field]
                                                                                     : NULL;
}

static double time_ns(const struct wt_gpu *gpu, const struct wt_demand *demand,
                      const struct wt_constants *constants)
{
    double longest_ns = wt_demand_timing(gpu, demand, constants).time_ns;
    for (int i = 0; i < WT_PIPELINE_COUNT; i++)
        longest_ns = WT_MAX(longest_ns, demand->pipeline_ns[i]);
    return longest_ns;
}

static double others_ns(const struct wt_gpu *gpu, const struct wt_row_ops *ops,
                        const struct wt_demand *main_demand, const struct wt_constants *constants)
{
    /* FlashAttention adds up split results in a launch of its own. Blackwell's rows are of other kernels. */
    bool combines = ops->main.kind == WT_OP_ATTENTION && main_demand->sm.split &&
                    wt_architecture_of(gpu) != WT_ARCHITECTURE_BLACKWELL;
    double sum_ns = 0;
    for (int i = 0; i < ops->other_count + combines; i++) {
        struct wt_elementwise work = i < ops->other_count ? ops->others[i] : (struct wt_elementwise){0};
        struct wt_demand demand = wt_elementwise_demand(gpu, &work);
        sum_ns += time_ns(gpu, &demand, constants);
    }
    return sum_ns;
}

/* Exponentials are left out, since a kernel can work them out with multiply-adds. */
static double math_ns(const struct wt_demand *demand)
{
    return WT_MAX(demand->pipeline_ns[WT_PIPELINE_TENSOR], demand->pipeline_ns[WT_PIPELINE_FMA]);
}

/* The launches around the main op add nothing, since they could be fused with it. */
static double floor_ns(const struct wt_gpu *gpu, const struct wt_row_ops *ops, const struct wt_demand *demand)
{
    const struct wt_op *op = &ops->main;
    struct wt_demand least = op->kind == WT_OP_MOE ? wt_moe_least_demand(gpu, &op->moe) : *demand;
    double least_math_ns = math_ns(&least);
    if (op->kind == WT_OP_ATTENTION) {
        double speedup = wt_math_peak(gpu, op->attention.kv_dtype).flops_per_ns /
                         wt_math_peak(gpu, op->attention.dtype).flops_per_ns;
        least_math_ns /= WT_MAX(speedup, 1);
    }
    double bytes = WT_MAX(least.bytes - ops->avoidable_bytes, 0);
    wt_demand_memory(&least, gpu, bytes, bytes - gpu->l2_mib * 0x1p20);
    double memory_ns = WT_MAX(least.pipeline_ns[WT_PIPELINE_DRAM], least.pipeline_ns[WT_PIPELINE_L2]);
    double moving_ns = WT_MAX(memory_ns, least.pipeline_ns[WT_PIPELINE_LINK]);
    return WT_MAX(least_math_ns, moving_ns);
}

static struct wt_demand fitted_demand(const struct wt_gpu *gpu, const struct wt_op *op,
                                      const struct wt_constants *constants)
{
    if (op->kind != WT_OP_COLLECTIVE && op->kind != WT_OP_ALL_TO_ALL)
        return wt_op_demand(gpu, op, constants);
    struct wt_gpu networked = *gpu;
    networked.network_one_way_gb_per_s = wt_fitted_network_gb_per_s(gpu, op);
    return wt_op_demand(&networked, op, constants);
}

struct wt_row_analysis wt_row_analyse(const struct wt_row *row, const struct wt_constants *constants)
{
    const struct wt_gpu *gpu = row->gpu;
    struct wt_row_ops ops;
    wt_row_ops(row, &ops);
    struct wt_row_analysis analysis = {.demand = fitted_demand(gpu, &ops.main, constants)};
    const struct wt_demand *demand = &analysis.demand;
    struct wt_constants cool = *constants;
    cool.full_clock_w_per_tflops = 0;
    analysis.main_ns = analysis.cold_ns = time_ns(gpu, demand, constants);
    double miss_rate = ops.copies ? wt_l2_miss_rate(gpu, ops.copies * demand->bytes) : 1;
    if (miss_rate < 1) {
        analysis.demand.pipeline_ns[WT_PIPELINE_DRAM] *= miss_rate;
        analysis.main_ns = time_ns(gpu, demand, constants);
    }
    analysis.unthrottled_ns = time_ns(gpu, demand, &cool);
    analysis.others_ns = others_ns(gpu, &ops, demand, constants);
    analysis.others_ns = WT_MAX(analysis.others_ns, ops.host_ns - analysis.main_ns);
    analysis.floor_ns = floor_ns(gpu, &ops, demand);
    double moving_ns = WT_MAX(demand->bytes / gpu->memory_gb_per_s, demand->pipeline_ns[WT_PIPELINE_LINK]);
    analysis.roofline_ns = WT_MAX(math_ns(demand), moving_ns);
    return analysis;
}

double wt_row_floor_ns(const struct wt_row *row)
{
    /* These only choose a tiling, which the floor does not depend on. */
    static const struct wt_constants ideal = {
        .kernels[WT_FAMILY_GEMM] = {.math_efficiency = 1, .sm_bytes_per_clock = 64}};
    struct wt_row_ops ops;
    wt_row_ops(row, &ops);
    struct wt_demand demand = wt_op_demand(row->gpu, &ops.main, &ideal);
    return floor_ns(row->gpu, &ops, &demand);
}

/* Every bit of the result depends on every bit of both, so that callers can take any part of it. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

uint64_t wt_row_group(const struct wt_row *row)
{
    static const struct {
        int first, count;
    } fields[WT_TABLE_COUNT] = {
        [WT_TABLE_GEMM] = {1, 2},        [WT_TABLE_PREFILL] = {2, 3},     [WT_TABLE_DECODE] = {2, 3},
        [WT_TABLE_MIXED] = {4, 3},       [WT_TABLE_MLA] = {3, 3},         [WT_TABLE_MOE] = {1, 4},
        [WT_TABLE_ELEMENTWISE] = {1, 1}, [WT_TABLE_COLLECTIVES] = {0, 1}, [WT_TABLE_COPIES] = {0, 1},
        [WT_TABLE_LINEAR] = {2, 4},      [WT_TABLE_ALL_TO_ALL] = {1, 3},
    };
    uint64_t hash = 1;
    if (row->table == WT_TABLE_SPARSE)
        return mix(hash, (uint64_t)row->shape[0] * (uint64_t)row->shape[1]);
    for (int i = 0; i < fields[row->table].count; i++)
        hash = mix(hash, (uint64_t)row->shape[fields[row->table].first + i]);
    if (row->table == WT_TABLE_ELEMENTWISE)
        for (const char *c = row->labels[WT_LABEL_KERNEL]; *c; c++)
            hash = mix(hash, (unsigned char)*c);
    return hash;
}
