#include "model/price/price.h"

#include "model/price/efficiency.h"
#include "model/price/power.h"

#include <math.h>

/* About three years. Callers can add many such prices, for absurd sizes, without overflow. */
static const double longest_ns = 1e17;
/* Even an empty kernel holds a place on one SM. */
static const double least_share = 0.01;

const char *wt_provenance_name(enum wt_provenance provenance)
{
#define X(id, name) name,
    static const char *const names[] = {WT_PROVENANCES(X)};
#undef X
    return (unsigned)provenance < WT_PROVENANCE_COUNT ? names[provenance] : "?";
}

const char *wt_limit_name(enum wt_limit limit)
{
    return limit == WT_LIMIT_LINKS ? "links" : limit == WT_LIMIT_COMPUTE ? "compute" : "memory";
}

static enum wt_limit limit_of(const struct wt_demand *demand, double floor_ns)
{
    if (demand->family >= WT_KERNEL_FAMILIES)
        return WT_LIMIT_LINKS;
    double memory_ns = WT_MAX(demand->pipeline_ns[WT_PIPELINE_DRAM], demand->pipeline_ns[WT_PIPELINE_L2]);
    return floor_ns > memory_ns ? WT_LIMIT_COMPUTE : WT_LIMIT_MEMORY;
}

struct wt_demand wt_op_demand(const struct wt_gpu *gpu, const struct wt_op *op,
                              const struct wt_constants *constants)
{
    switch (op->kind) {
    case WT_OP_GEMM:
        return wt_gemm_demand(gpu, &op->gemm, constants);
    case WT_OP_ATTENTION:
        return wt_attention_demand(gpu, &op->attention, op->impl);
    case WT_OP_ELEMENTWISE:
        return wt_elementwise_demand(gpu, &op->elementwise);
    case WT_OP_COPY:
        return wt_copy_demand(gpu, &op->copy);
    case WT_OP_MOE:
        return wt_moe_demand(gpu, &op->moe, constants);
    case WT_OP_COLLECTIVE:
        return wt_collective_demand(gpu, &op->collective, op->impl);
    case WT_OP_LINEAR_ATTENTION:
        return wt_linear_attention_demand(gpu, &op->linear, op->impl);
    case WT_OP_SPARSE_ATTENTION:
        return wt_sparse_attention_demand(gpu, &op->sparse);
    case WT_OP_ALL_TO_ALL:
        return wt_all_to_all_demand(gpu, &op->all_to_all);
    default:
        return wt_unknown_demand(gpu, &op->unknown);
    }
}

struct wt_price wt_price_demand(const struct wt_gpu *gpu, const struct wt_demand *demand,
                                const struct wt_constants *constants, double factor,
                                enum wt_provenance provenance)
{
    struct wt_op_timing timing = wt_demand_timing(gpu, demand, constants);
    double floor_ns = 0;
    for (int i = 0; i < WT_PIPELINE_COUNT; i++)
        floor_ns = WT_MAX(floor_ns, demand->pipeline_ns[i]);
    double time_ns = fmax(factor * fmax(timing.time_ns, floor_ns), floor_ns);
    return (struct wt_price){
        .time_ns = llround(fmin(time_ns, longest_ns)),
        .floor_ns = llround(fmin(floor_ns, longest_ns)),
        /* Never below the floor's share, so that overlapping kernels cannot outrun the hardware together. */
        .share = fmin(fmax(fmax(factor * timing.busy_ns, floor_ns) / time_ns, least_share), 1),
        .provenance = provenance,
        .limit = limit_of(demand, floor_ns),
        .energy_j = wt_power_w(gpu, demand, time_ns, constants->launch_ns) * fmin(time_ns, longest_ns) * 1e-9,
    };
}

struct wt_price wt_price_times(struct wt_price price, double factor)
{
    price.time_ns = llround((double)price.time_ns * factor);
    price.floor_ns = llround((double)price.floor_ns * factor);
    price.energy_j *= factor;
    return price;
}

struct wt_price wt_price_op(const struct wt_gpu *gpu, const struct wt_op *op,
                            const struct wt_constants *constants)
{
    struct wt_demand demand = wt_op_demand(gpu, op, constants);
    return wt_price_demand(gpu, &demand, constants, 1,
                           op->kind == WT_OP_UNKNOWN ? WT_PROVENANCE_UNKNOWN : WT_PROVENANCE_ANALYTICAL);
}
