#include "model/price/conditions.h"

#include "base/memory.h"
#include "model/price/power.h"

#include <math.h>

const struct wt_conditions wt_usual_conditions = {
#define X(name, usual, least, most) .name = (usual),
    WT_CONDITIONS(X)
#undef X
};

/* The part of a kernel's time that follows its arithmetic. It is half where that alone would take this share
 * of the time that the memory does: far more than in a decode, and less than in a prefill. */
static double math_share(const struct wt_demand *demand)
{
    const double *ns = demand->pipeline_ns, half = 0.15;
    double math_ns = ns[WT_PIPELINE_TENSOR] + ns[WT_PIPELINE_FMA];
    double memory_ns = half * WT_MAX(ns[WT_PIPELINE_DRAM], ns[WT_PIPELINE_L2]);
    return math_ns > 0 ? math_ns * math_ns / (math_ns * math_ns + memory_ns * memory_ns) : 0;
}

static double kernel_ns(const struct wt_gpu *gpu, const struct wt_op *op, const struct wt_demand *demand,
                        double launch_ns, const struct wt_conditions *conditions, struct wt_price alone)
{
    double alone_ns = (double)alone.time_ns, share = math_share(demand);
    double factor = share * conditions->math_factor + (1 - share) * conditions->memory_factor;
    if (op->kind == WT_OP_ATTENTION || op->kind == WT_OP_SPARSE_ATTENTION)
        factor *= conditions->attention_factor;
    /* A card whose limit is far below its die's lowers the clock of its L2 and crossbar too. Of arithmetic,
     * the analytical time has about half of that already. */
    if (alone.provenance != WT_PROVENANCE_LEARNED && wt_die_power_w(gpu) > gpu->tdp_w) {
        double excess = wt_wanted_power_w(gpu, demand, alone_ns, launch_ns) / gpu->tdp_w;
        factor *= pow(WT_MAX(excess, 1), conditions->low_limit_exponent * (1 - share / 2));
    }
    return alone_ns + 1e3 * conditions->launch_us + (factor - 1) * WT_MAX(alone_ns - launch_ns, 0);
}

/* The last of n ranks comes about sqrt(ln n) deviations after their mean. */
static double wait_ns(const struct wt_op *op, const struct wt_conditions *conditions)
{
    int32_t gpus = op->kind == WT_OP_COLLECTIVE ? op->collective.gpus : op->all_to_all.gpus;
    return op->back_to_back ? 0 : 1e3 * conditions->sync_us * sqrt(log(WT_MAX(gpus, 1)));
}

struct wt_price wt_price_in_server(const struct wt_gpu *gpu, const struct wt_op *op,
                                   const struct wt_demand *demand, double launch_ns,
                                   const struct wt_conditions *conditions, struct wt_price alone)
{
    const double longest_ns = 1e18, shortest_ns = 100;
    double alone_ns = (double)alone.time_ns;
    double time_ns = demand->family == WT_FAMILY_COLLECTIVE ? alone_ns + wait_ns(op, conditions)
                     : demand->family < WT_KERNEL_FAMILIES
                         ? kernel_ns(gpu, op, demand, launch_ns, conditions, alone)
                         : alone_ns;
    if (time_ns == alone_ns)
        return alone;
    time_ns = fmin(fmax(time_ns, fmax((double)alone.floor_ns, shortest_ns)), longest_ns);
    struct wt_price price = alone;
    price.time_ns = llround(time_ns);
    price.share = fmax(alone.share, (double)alone.floor_ns / time_ns);
    price.energy_j = wt_power_w(gpu, demand, time_ns, launch_ns) * time_ns * 1e-9;
    return price;
}
