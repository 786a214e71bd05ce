#include "model/power.h"

#include "base/memory.h"

/* As validation/power_fit.c prints them. */
static const struct wt_power_constants fitted = {
    .idle = 0.206,
    .busy = 0.402,
    .at_peak = {[WT_PIPELINE_TENSOR] = 0.644, [WT_PIPELINE_FMA] = 0.644, [WT_PIPELINE_DRAM] = 0.247},
};

const struct wt_power_constants *wt_power_constants(void)
{
    return &fitted;
}

/* How long the average SM has work. None has while a kernel is being launched, or for a transfer over a link.
 */
static double sm_busy_ns(const struct wt_gpu *gpu, const struct wt_demand *demand, double time_ns)
{
    if (demand->family >= WT_KERNEL_FAMILIES)
        return 0;
    double running_ns = time_ns - wt_constants_of(wt_architecture_of(gpu))->launch_ns;
    return demand->balance * WT_MAX(running_ns, 0);
}

double wt_power_w_with(const struct wt_gpu *gpu, const struct wt_demand *demand, double time_ns,
                       const struct wt_power_constants *constants)
{
    double weighted_ns = constants->busy * sm_busy_ns(gpu, demand, time_ns);
    for (int i = 0; i < WT_PIPELINE_COUNT; i++)
        weighted_ns += constants->at_peak[i] * demand->pipeline_ns[i];
    double wanted = constants->idle + (time_ns > 0 ? weighted_ns / time_ns : 0);
    return gpu->tdp_w * WT_MIN(wanted, 1);
}

double wt_power_w(const struct wt_gpu *gpu, const struct wt_demand *demand, double time_ns)
{
    return wt_power_w_with(gpu, demand, time_ns, &fitted);
}

double wt_idle_power_w(const struct wt_gpu *gpu)
{
    return gpu->tdp_w * fitted.idle;
}

double wt_mean_power_w(const struct wt_gpu *gpu, double span_s, double ops_s, double ops_j)
{
    /* Each op's energy includes the idle draw, which ops that overlap pay only once. */
    double idle_w = wt_idle_power_w(gpu), above_idle_j = WT_MAX(ops_j - idle_w * ops_s, 0);
    return span_s > 0 ? WT_MIN(idle_w + above_idle_j / span_s, gpu->tdp_w) : idle_w;
}

const char *wt_power_provenance(const struct wt_gpu *gpu)
{
    /* Not wt_architecture_of(), which files every newer GPU under Blackwell. */
    return gpu->compute_major == 9 || gpu->compute_major == 10 ? "fitted" : "extrapolated";
}
