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

/* Cards for PCIe slots have NVLink only through a bridge between two of them. Those that do not say so in
 * their names have far fewer links than any board for a switch. */
static inline bool wt_gpu_links_in_pairs(const struct wt_gpu *gpu)
{
    return wt_gpu_has_nvlink(gpu) &&
           (strcasestr(gpu->name, "PCIe") || strstr(gpu->name, "NVL") || gpu->nvlink_one_way_gb_per_s < 100);
}

/* Whether NVLink joins each two of so many neighbouring GPUs. */
static inline bool wt_nvlink_joins(const struct wt_gpu *gpu, int64_t gpus)
{
    return wt_gpu_has_nvlink(gpu) && (gpus <= 2 || !wt_gpu_links_in_pairs(gpu));
}

/* NVIDIA's driver gives GeForce cards none over PCIe. */
static inline bool wt_gpu_has_peer_access(const struct wt_gpu *gpu)
{
    return wt_gpu_has_nvlink(gpu) || !strstr(gpu->name, "GeForce");
}

/* It is done by the NVLink switches of Hopper and later. */
static inline bool wt_gpu_has_multicast(const struct wt_gpu *gpu)
{
    return gpu->compute_major >= 9 && wt_gpu_has_nvlink(gpu) && !wt_gpu_links_in_pairs(gpu);
}

/* What a result should say was assumed of the links between so many GPUs, or NULL. The caller frees it. */
char *wt_links_assumption(const struct wt_gpu *gpu, int64_t gpus, int64_t gpus_per_node);

#endif
