/* Separate pools for prefills and decodes: how the first differs from the second, and what joins them. */
#ifndef WT_SIM_SERVING_POOLS_H
#define WT_SIM_SERVING_POOLS_H

#include "model/step/step.h"
#include "sim/serving/router.h"

#include <jansson.h>

/* What is 0 or NULL is as in the decode pool. */
struct wt_prefill_choices {
    int32_t tp, dp, ep, gpus_per_node;
    const struct wt_gpu *gpu;
    char *const *flags; /* They follow the flags of both pools. */
};

/* Experts that the decode pool spreads are spread here too, unless that is chosen otherwise. */
struct wt_layout wt_prefill_layout(struct wt_layout decode, const struct wt_prefill_choices *choices,
                                   bool separate_ranks);

/* The decode pool's, where the prefill pool has that one. A cached prefix saves it no prefill. */
static inline enum wt_routing wt_decode_routing(enum wt_routing routing)
{
    return routing == WT_ROUTING_PREFIX_AWARE ? WT_ROUTING_LEAST_LOADED : routing;
}

struct wt_pool_hardware {
    const struct wt_gpu *gpu;
    const struct wt_layout *layout;
    int32_t replicas;
};

static inline int64_t wt_pool_gpus(struct wt_pool_hardware pool)
{
    return (int64_t)pool.replicas * pool.layout->tp * pool.layout->pp * pool.layout->dp;
}

/* Engines choose their attention kernels, and so the order of a cache's bytes, by the GPU's generation. */
static inline bool wt_caches_are_alike(const struct wt_gpu *a, const struct wt_gpu *b)
{
    return a->compute_major == b->compute_major;
}

/* Elsewhere it has only some of its kernels, and none between nodes before Hopper. */
static inline bool wt_suits_deepep(const struct wt_gpu *gpu)
{
    enum { HOPPER = 9 };
    return gpu->compute_major >= HOPPER && gpu->nvlink_switch;
}

/* Between one GPU of each pool. */
struct wt_cache_link {
    double latency_ns, bytes_per_ns;
    const struct wt_gpu *gpu; /* The one whose port or slot limits it. */
    bool in_node, joins_alike;
};

/* Caches stay in a node if that holds the whole fleet, or if it is a rack that holds a replica of each pool.
 */
struct wt_cache_link wt_cache_link_between(struct wt_pool_hardware prefill, struct wt_pool_hardware decode);

/* Adds the prefill pool's keys to a result. With no replicas they are null. Two types of GPU get `pools` too,
 * by which they are priced. */
void wt_pools_report(struct wt_pool_hardware prefill, struct wt_pool_hardware decode, json_t *result);
json_t *wt_cache_link_assumption(struct wt_cache_link link);

#endif
