/* Collectives as rings: a latency that grows with the number of steps, plus the bytes that pass each GPU. The
 * experts' all-to-all has the same routes, and one step. */
#include "base/memory.h"
#include "model/gpu/links.h"
#include "model/price/peaks.h"

#include <math.h>
#include <stdlib.h>

struct route {
    double start_ns, step_ns, efficiency;
};

/* Round figures from NCCL's timings on A100, H100 and B200 (NVLink) and L40S (PCIe). The network's efficiency
 * is DeepEP's between servers of H100s, if those had their usual ports. */
static const struct route nvlink = {5000, 800, 0.72}, pcie = {4000, 1300, 0.6}, network = {20000, 1500, 0.9};

static double network_rate(const struct wt_gpu *gpu)
{
    return network.efficiency * WT_MIN(wt_network_gb_per_s(gpu), gpu->pcie_one_way_gb_per_s);
}

/* NCCL makes a ring through the port of each GPU that a node has in the group. */
static double ports_used(const struct wt_collective *collective)
{
    return collective->kind == WT_COLLECTIVE_SEND_RECV || collective->kind == WT_COLLECTIVE_ALL_TO_ALL
               ? 1
               : WT_MAX(collective->gpus_per_node, 1);
}

double wt_fitted_network_gb_per_s(const struct wt_gpu *gpu, const struct wt_op *op)
{
    return gpu->pcie_one_way_gb_per_s / 2 / network.efficiency /
           (op->kind == WT_OP_COLLECTIVE ? ports_used(&op->collective) : 1);
}

/* A ring leaves each bridged group once, and two rings use the slots of two of its cards. */
static double bridged_rate(const struct wt_gpu *gpu, double gpus)
{
    return 2 * pcie.efficiency * gpu->pcie_one_way_gb_per_s / WT_MAX(gpus / gpu->nvlink_domain_gpus - 1, 1);
}

struct wt_demand wt_collective_demand(const struct wt_gpu *gpu, const struct wt_collective *collective,
                                      enum wt_op_impl impl)
{
    bool pair = collective->kind == WT_COLLECTIVE_SEND_RECV;
    double gpus = WT_MAX(collective->gpus, 1), bytes = WT_MAX(collective->bytes, 0);
    double passes = collective->kind == WT_COLLECTIVE_ALL_REDUCE ? 2 : 1;
    double steps = pair || collective->kind == WT_COLLECTIVE_ALL_TO_ALL ? 1 : passes * (gpus - 1);
    if (impl == WT_IMPL_PEER_MEMORY)
        steps = 0;
    double sent_bytes = pair && gpus > 1 ? bytes : bytes * (gpus - 1) / gpus;

    bool one_node = collective->gpus_per_node <= 0 || collective->gpus_per_node >= gpus;
    int32_t node_gpus = one_node ? collective->gpus : collective->gpus_per_node;
    bool has_nvlink = wt_nvlink_joins(gpu, node_gpus);
    const struct route *inside = has_nvlink ? &nvlink : &pcie, *route = one_node ? inside : &network;
    double link_rate = has_nvlink ? gpu->nvlink_one_way_gb_per_s * wt_nvlink_share(gpu, node_gpus)
                                  : gpu->pcie_one_way_gb_per_s;
    double rate = inside->efficiency * link_rate;
    if (!one_node)
        rate = WT_MIN(node_gpus > 1 ? rate : INFINITY, ports_used(collective) * network_rate(gpu));
    /* Over PCIe, the GPUs of a node share the way through the host. */
    double neighbours = node_gpus - 1;
    if (!has_nvlink && !pair && one_node && wt_gpu_is_bridged(gpu))
        rate = bridged_rate(gpu, gpus);
    else if (!has_nvlink && !pair && neighbours > 1)
        rate = WT_MIN(rate, pcie.efficiency * link_rate / neighbours);

    struct wt_demand demand = {.family = WT_FAMILY_COLLECTIVE,
                               .balance = 1,
                               .latency_ns = route->start_ns + steps * route->step_ns,
                               .wire_ns = passes * sent_bytes / rate};
    wt_demand_memory(&demand, gpu, sent_bytes, 0);
    /* A switch that adds up on the way spares an all-reduce its second pass. */
    demand.pipeline_ns[WT_PIPELINE_LINK] = sent_bytes / WT_MAX(link_rate, rate);
    return demand;
}

/* Round figures from aiconfigurator's timings of DeepEP on H100: each kernel's handshake, and what one SM of
 * the normal kernel sends. */
static const double handshake_ns[WT_EXCHANGE_COUNT] = {13000, 35000, 20000, 13000}, sm_bytes_per_ns = 17;

/* How many of `places` a token's evenly spread choices touch. */
static double places_touched(double places, double choices)
{
    return places * (1 - pow(1 - 1 / places, choices));
}

struct wt_demand wt_all_to_all_demand(const struct wt_gpu *gpu, const struct wt_all_to_all *exchange)
{
    double gpus = WT_MAX(exchange->gpus, 1), choices = WT_MAX(exchange->top_k, 1);
    double node_gpus = exchange->gpus_per_node > 0 ? WT_MIN(exchange->gpus_per_node, gpus) : gpus,
           nodes = gpus / node_gpus;
    double bytes = (double)WT_MAX(exchange->tokens, 0) * WT_MAX(exchange->hidden, 0) *
                   wt_dtype_bits(exchange->dtype) / 8;
    bool normal = exchange->exchange == WT_EXCHANGE_NORMAL;
    double copies =
        normal || exchange->exchange == WT_EXCHANGE_ONE_SIDED ? places_touched(gpus, choices) : choices;
    struct wt_collective inside = {WT_COLLECTIVE_ALL_TO_ALL, (int64_t)WT_MIN(bytes * copies, 0x1p62),
                                   (int32_t)node_gpus, 0};
    struct wt_demand demand = wt_collective_demand(gpu, &inside, WT_IMPL_UNSPECIFIED);
    /* The normal kernel sends a token to another node once, and that node's GPUs pass it on. */
    double far_bytes = bytes * (normal ? places_touched(nodes, choices) : copies) * (1 - 1 / nodes);
    demand.wire_ns = WT_MAX(demand.wire_ns, far_bytes / network_rate(gpu));
    if (normal)
        demand.wire_ns = WT_MAX(
            demand.wire_ns,
            bytes * copies / (sm_bytes_per_ns * (exchange->sms > 0 ? exchange->sms : WT_USUAL_EXCHANGE_SMS)));
    demand.wire_ns = WT_MAX(demand.wire_ns, bytes / gpu->memory_gb_per_s); /* Even if no token leaves. */
    demand.latency_ns = handshake_ns[exchange->exchange] + (nodes > 1 ? network.start_ns : 0);
    /* Routing may keep a token's experts close together, but on no fewer than one GPU. */
    demand.pipeline_ns[WT_PIPELINE_LINK] /= copies;
    wt_demand_memory(&demand, gpu, bytes, 0);
    return demand;
}

char *wt_network_text(const struct wt_gpu *gpu)
{
    return wt_format("%.4g Gbit/s for each GPU%s", 8 * wt_network_gb_per_s(gpu),
                     gpu->network_one_way_gb_per_s > 0 ? "" : ", as in its usual server (see --network)");
}

char *wt_links_assumption(const struct wt_gpu *gpu, int64_t gpus, int64_t gpus_per_node)
{
    if (gpus > gpus_per_node) {
        char *ports = wt_network_text(gpu),
             *text = wt_format("the network between nodes is taken to be uncongested, with %s", ports);
        free(ports);
        return text;
    }
    if (gpus > 1 && wt_gpu_is_bridged(gpu))
        return wt_format("the cards are taken to have NVLink bridges, which join them in groups of %d",
                         gpu->nvlink_domain_gpus);
    if (gpu->nvlink_switch && gpus > gpu->gpus_per_host && gpu->nvlink_domain_gpus > gpu->gpus_per_host)
        return wt_format("the %lld GPUs are taken to share one NVLink domain. A host has %d of them, so the "
                         "engine needs its flags that join hosts",
                         (long long)gpus, gpu->gpus_per_host);
    return NULL;
}
