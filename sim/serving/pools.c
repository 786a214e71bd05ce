#include "sim/serving/pools.h"

#include "base/json.h"
#include "base/memory.h"
#include "model/gpu/links.h"
#include "model/price/demand.h"

#include <stdlib.h>
#include <string.h>

struct wt_layout wt_prefill_layout(struct wt_layout decode, const struct wt_prefill_choices *choices,
                                   bool separate_ranks)
{
    struct wt_layout layout = decode;
    layout.tp = choices->tp ? choices->tp : decode.tp;
    layout.dp = choices->dp ? choices->dp : decode.dp;
    layout.ep = choices->ep ? choices->ep : decode.ep > 1 ? layout.tp * (separate_ranks ? 1 : layout.dp) : 1;
    layout.gpus_per_node = choices->gpus_per_node ? choices->gpus_per_node : decode.gpus_per_node;
    return layout;
}

static bool share_a_node(struct wt_pool_hardware prefill, struct wt_pool_hardware decode)
{
    enum { LARGEST_SERVER = 8 };
    const struct wt_gpu *gpu = decode.gpu;
    int32_t node = wt_gpus_per_node(gpu, decode.layout->gpus_per_node);
    if (gpu->nvlink_switch && gpu->nvlink_domain_gpus > gpu->gpus_per_host && node > LARGEST_SERVER)
        prefill.replicas = decode.replicas = 1;
    return strcmp(prefill.gpu->id, gpu->id) == 0 && wt_pool_gpus(prefill) + wt_pool_gpus(decode) <= node;
}

struct wt_cache_link wt_cache_link_between(struct wt_pool_hardware prefill, struct wt_pool_hardware decode)
{
    enum { SAMPLE_BYTES = 1 << 30 };
    struct wt_cache_link link = {.in_node = share_a_node(prefill, decode),
                                 .joins_alike = wt_caches_are_alike(prefill.gpu, decode.gpu)};
    link.gpu = wt_network_gb_per_s(prefill.gpu) < wt_network_gb_per_s(decode.gpu) ? prefill.gpu : decode.gpu;
    int64_t gpus = link.in_node ? WT_MIN(wt_pool_gpus(prefill) + wt_pool_gpus(decode), INT32_MAX) : 2;
    struct wt_collective copy = {WT_COLLECTIVE_SEND_RECV, SAMPLE_BYTES, (int32_t)gpus, link.in_node ? 0 : 1};
    struct wt_demand demand = wt_collective_demand(link.gpu, &copy, WT_IMPL_UNSPECIFIED);
    link.latency_ns = demand.latency_ns;
    link.bytes_per_ns = SAMPLE_BYTES / demand.wire_ns;
    return link;
}

static json_t *describe(const char *role, struct wt_pool_hardware pool)
{
    return json_pack("{ss so sI}", "role", role, "gpu", wt_json_text(pool.gpu->id), "gpus",
                     (json_int_t)wt_pool_gpus(pool));
}

void wt_pools_report(struct wt_pool_hardware prefill, struct wt_pool_hardware decode, json_t *result)
{
    const struct wt_layout *layout = prefill.layout;
    json_t *keys = json_pack("{si si si so sI}", "prefill_tp", layout->tp, "prefill_dp", layout->dp,
                             "prefill_ep", layout->ep, "prefill_gpu", wt_json_text(prefill.gpu->id),
                             "prefill_gpus", (json_int_t)wt_pool_gpus(prefill)),
           *value;
    const char *key;
    json_object_set_new(result, "prefill_replicas", json_integer(prefill.replicas));
    json_object_foreach(keys, key, value)
        json_object_set(result, key, prefill.replicas ? value : json_null());
    json_decref(keys);
    if (prefill.replicas && strcmp(prefill.gpu->id, decode.gpu->id) != 0)
        json_object_set_new(result, "pools",
                            json_pack("[oo]", describe("prefill", prefill), describe("decode", decode)));
}

json_t *wt_cache_link_assumption(struct wt_cache_link link)
{
    if (link.in_node)
        return json_sprintf(
            "both pools are taken to share a node, so KV caches are copied over %s at %.3g GB/s",
            link.bytes_per_ns > link.gpu->pcie_one_way_gb_per_s ? "NVLink" : "PCIe", link.bytes_per_ns);
    char *ports = wt_network_text(link.gpu);
    json_t *text = json_sprintf("KV caches are copied over the network, with %s%s", ports,
                                link.joins_alike ? ""
                                                 : ". The GPUs are of two generations, and the engine joins "
                                                   "the pools only if both have the same attention backend");
    free(ports);
    return text;
}
