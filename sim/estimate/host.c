#include "sim/estimate/host.h"

/* Of vLLM 0.35.0, as validation/host_fit.c prints them. SGLang is taken to need the same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 2500e3,
    .output_ns = 150e3,
    .token_ns = 27e3,
    .chunk_ns = 44e3,
    .finish_ns = 490e3,
    .tokenise_ns = 5.3e3,
    .handover_ns = 1000e3,
    .prepare_ns = 1900e3,
    .sequence_ns = 55e3,
    .admit_ns = 900e3,
    .layer_ns[WT_LAUNCH_PIECES] = 160e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 450e3,
    .layer_ns[WT_LAUNCH_EAGER] = 1100e3,
    .sample_ns = 720e3,
};
