#include "sim/estimate/host.h"

/* Of vLLM 0.35.0, as validation/host_fit.c prints them. SGLang is taken to need the same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 2000e3,
    .output_ns = 200e3,
    .token_ns = 35e3,
    .chunk_ns = 40e3,
    .finish_ns = 500e3,
    .tokenise_ns = 3.5e3,
    .handover_ns = 400e3,
    .prepare_ns = 1400e3,
    .sequence_ns = 30e3,
    .admit_ns = 400e3,
    .layer_ns[WT_LAUNCH_PIECES] = 220e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 350e3,
    .layer_ns[WT_LAUNCH_EAGER] = 500e3,
    .sample_ns = 600e3,
};
