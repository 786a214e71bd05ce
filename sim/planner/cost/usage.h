/* How many GPUs of one type a fleet pays for, as its replicas follow the load. */
#ifndef WT_SIM_PLANNER_COST_USAGE_H
#define WT_SIM_PLANNER_COST_USAGE_H

#include "base/error.h"
#include "base/memory.h"
#include "model/gpu/gpu.h"

#include <jansson.h>

struct wt_gpu_usage_level {
    int64_t gpus;
    double share; /* Of the time. All add up to 1. */
};

/* Release it with free(usage.levels.items). */
struct wt_gpu_usage {
    const struct wt_gpu *gpu;
    int64_t replica_gpus; /* Of the largest replica. None lies across two ways to pay. */
    WT_ARRAY(struct wt_gpu_usage_level) levels; /* In rising order. */
};

void wt_gpu_usage_add(struct wt_gpu_usage *usage, int64_t gpus, double share);
int64_t wt_gpu_usage_peak(const struct wt_gpu_usage *usage);
/* The mean number of the first `gpus` that are in use. */
double wt_gpu_usage_mean_of(const struct wt_gpu_usage *usage, int64_t gpus);

/* Adds `replica_gpus` and `usage` to a pool of a cost's result. */
void wt_gpu_usage_describe(const struct wt_gpu_usage *usage, json_t *pool);
/* Reads them back from a pool of so many GPUs. The message names no file. */
int wt_gpu_usage_read(struct wt_gpu_usage *usage, const json_t *pool, int64_t gpus, struct wt_error *err);

#endif
