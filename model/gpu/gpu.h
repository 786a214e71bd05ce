/* A GPU's specification, and the catalogue of known ones. */
#ifndef WT_MODEL_GPU_GPU_H
#define WT_MODEL_GPU_GPU_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds no pointers, so that it can live in memory shared between processes. Tensor rates are dense, link
 * rates are one way, and 0 means that the GPU lacks the feature. */
struct wt_gpu { // NOLINT(clang-analyzer-optin.performance.Padding): the fields are grouped by subject.
    char id[48];
    char name[96]; /* As the driver reports it: engines choose defaults and tuning files by it. */
    int compute_major, compute_minor;
    int sms;
    double boost_clock_mhz;
    /* Fitted models correct the formulas' times at this clock, so it stays as it is when the boost clock of a
     * measured GPU is corrected. 0 where the two are the same. */
    double fitted_clock_mhz;
    double fp16_tflops, bf16_tflops, fp8_tflops, fp4_tflops, int8_tops, fp32_tflops;
    int64_t cuda_memory_bytes; /* The total that CUDA reports, which is less than nvidia-smi's. */
    int64_t nvidia_smi_memory_mib;
    double memory_gb_per_s;
    double l2_mib;
    int shared_memory_per_sm_kib;
    double nvlink_one_way_gb_per_s, pcie_one_way_gb_per_s;
    double network_one_way_gb_per_s; /* Its share of its server's ports. 0 for the usual: see links.h. */
    double tdp_w;
    int nvlink_domain_gpus; /* How many NVLink joins, each to each. */
    int gpus_per_host;      /* Under one operating system, in the usual server. */
    bool nvlink_switch;     /* Otherwise bridges join neighbouring cards directly. */
    bool pcie_peer_access;
    char assumed[384]; /* The fields above that no source gave and that are estimates, separated by commas. */
};

size_t wt_gpu_count(void);
const struct wt_gpu *wt_gpu_at(size_t index);
/* Whether this is its id, or the name that the driver gives it. */
bool wt_gpu_is(const struct wt_gpu *gpu, const char *id);
/* Looks either up in the catalogue. For an unknown one the error suggests near names. */
int wt_gpu_find(const char *id, struct wt_gpu *gpu, struct wt_error *err);

/* What a result should say of `assumed`, or NULL. The caller frees it. */
char *wt_gpu_assumption(const struct wt_gpu *gpu);

/* The most that one SM holds at a time. */
struct wt_residency {
    int threads, blocks;
};
const struct wt_residency *wt_gpu_residency(const struct wt_gpu *gpu);
/* What an empty CUDA context takes. */
int64_t wt_gpu_context_bytes(const struct wt_gpu *gpu);

#endif
