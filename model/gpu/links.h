/* How GPUs are joined, from the topology in their specification. A node is the GPUs that talk without the
 * network: a server, or a rack behind one set of NVLink switches. */
#ifndef WT_MODEL_GPU_LINKS_H
#define WT_MODEL_GPU_LINKS_H

#include "model/gpu/gpu.h"

#include <stdbool.h>

static inline bool wt_gpu_has_nvlink(const struct wt_gpu *gpu)
{
    return gpu->nvlink_domain_gpus > 0;
}

static inline bool wt_gpu_is_bridged(const struct wt_gpu *gpu)
{
    return wt_gpu_has_nvlink(gpu) && !gpu->nvlink_switch;
}

/* `given` is the user's choice, or 0 for the node that this GPU is sold in. */
static inline int32_t wt_gpus_per_node(const struct wt_gpu *gpu, int32_t given)
{
    return given > 0 ? given : gpu->nvlink_switch ? gpu->nvlink_domain_gpus : gpu->gpus_per_host;
}

/* Whether NVLink joins each two of so many neighbours in a node. Switches serve a whole node of any size. */
static inline bool wt_nvlink_joins(const struct wt_gpu *gpu, int64_t gpus)
{
    return gpu->nvlink_switch || (wt_gpu_has_nvlink(gpu) && gpus <= gpu->nvlink_domain_gpus);
}

/* The part of a GPU's links that leads to the others of such a group. A bridge wires an equal part to each
 * card, and a switch can turn all of them to any. */
static inline double wt_nvlink_share(const struct wt_gpu *gpu, int64_t gpus)
{
    bool partial = wt_gpu_is_bridged(gpu) && gpus > 1 && gpus < gpu->nvlink_domain_gpus;
    return partial ? (double)(gpus - 1) / (gpu->nvlink_domain_gpus - 1) : 1;
}

/* Whether two neighbours can address each other's memory. */
static inline bool wt_gpu_has_peer_access(const struct wt_gpu *gpu)
{
    return wt_gpu_has_nvlink(gpu) || gpu->pcie_peer_access;
}

/* It is done by the NVLink switches of Hopper and later. */
static inline bool wt_gpu_has_multicast(const struct wt_gpu *gpu)
{
    return gpu->compute_major >= 9 && gpu->nvlink_switch;
}

/* A GPU's share of its server's ports, one way. NVIDIA's reference servers have the fastest port that a slot
 * of their generation feeds, such as 400 Gbit/s for 64 GB/s. Those with NVLink switches have one for each
 * GPU, and those with cards one for each two. */
static inline double wt_network_gb_per_s(const struct wt_gpu *gpu)
{
    double port = gpu->pcie_one_way_gb_per_s * 50 / 64, given = gpu->network_one_way_gb_per_s;
    return given > 0 ? given : gpu->nvlink_switch || gpu->gpus_per_host == 1 ? port : port / 2;
}

/* Such as "400 Gbit/s for each GPU, as in its usual server". The caller frees it. */
char *wt_network_text(const struct wt_gpu *gpu);
/* What a result should say was assumed of the links between so many GPUs, or NULL. The caller frees it. */
char *wt_links_assumption(const struct wt_gpu *gpu, int64_t gpus, int64_t gpus_per_node);

#endif
