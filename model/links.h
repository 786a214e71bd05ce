/* What the GPUs of one node can do with each other's memory. A specification says it only through the name.
 */
#ifndef WT_MODEL_LINKS_H
#define WT_MODEL_LINKS_H

#include "model/gpu.h"

#include <stdbool.h>
#include <string.h>

static inline bool wt_gpu_has_nvlink(const struct wt_gpu *gpu)
{
    return gpu->nvlink_one_way_gb_per_s > 0;
}

/* NVIDIA's driver gives GeForce cards none over PCIe. */
static inline bool wt_gpu_has_peer_access(const struct wt_gpu *gpu)
{
    return wt_gpu_has_nvlink(gpu) || !strstr(gpu->name, "GeForce");
}

/* It is done by the NVLink switches of Hopper and later, which cards for PCIe slots do not have. */
static inline bool wt_gpu_has_multicast(const struct wt_gpu *gpu)
{
    return gpu->compute_major >= 9 && wt_gpu_has_nvlink(gpu) && !strstr(gpu->name, "PCIe") &&
           !strstr(gpu->name, "NVL");
}

#endif
