/* How a run's GPUs are connected, for CUDA and NVML alike. GPUs are named by their index in the run. */
#ifndef WT_SIM_EMULATOR_DEVICE_TOPOLOGY_H
#define WT_SIM_EMULATOR_DEVICE_TOPOLOGY_H

#include "model/gpu/links.h"
#include "sim/emulator/device/ledger.h"

/* From the farthest to the nearest. */
enum wt_gpu_link {
    WT_LINK_NETWORK, /* On different nodes, which only a collective library connects. */
    WT_LINK_HOST,    /* On one node, but with no peer access: copies pass through host memory. */
    WT_LINK_PCIE,
    WT_LINK_NVLINK,
    WT_LINK_SELF,
};

static inline enum wt_gpu_link wt_gpu_link_between(int gpu, int peer)
{
    const struct wt_ledger_setup *setup = wt_ledger_setup(wt_ledger_attached());
    if (gpu == peer)
        return WT_LINK_SELF;
    if (wt_node_of(setup, gpu) != wt_node_of(setup, peer))
        return WT_LINK_NETWORK;
    int group = setup->gpu.nvlink_domain_gpus;
    if (setup->gpu.nvlink_switch ||
        (group && (gpu - setup->first_gpu) / group == (peer - setup->first_gpu) / group))
        return WT_LINK_NVLINK;
    return setup->gpu.pcie_peer_access ? WT_LINK_PCIE : WT_LINK_HOST;
}

/* The GPU behind another rank's handle or name. A mirror (fold.h) passes its original's GPU off as its own,
 * and what is to work for all mirrors must work for the farthest. */
static inline int wt_gpu_of_peer(int gpu, int named)
{
    return named == gpu ? gpu + wt_ledger_setup(wt_ledger_attached())->fold - 1 : named;
}

/* Whether one GPU can address the other's memory. */
static inline bool wt_gpu_reaches(int gpu, int peer)
{
    return wt_gpu_link_between(gpu, peer) >= WT_LINK_PCIE;
}

#endif
