#include "sim/estimate/host.h"

/* Of vLLM 0.35.0, from validation/host_fit.c: the mean of its fits on two hosts. SGLang is taken to need the
 * same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 2090e3,
    .output_ns = 257e3,
    .token_ns = 29.2e3,
    .chunk_ns = 57.2e3,
    .finish_ns = 360e3,
    .lone_accept_ns = 1100e3,
    .woken_chunk_ns = 21e3,
    .tokenise_ns = 5.6e3,
    .handover_ns = 1000e3,
    .prepare_ns = 1340e3,
    .sequence_ns = 71.5e3,
    .admit_ns = 664e3,
    .admitting_ns = 540e3,
    .update_ns = 17.9e3,
    .layer_ns[WT_LAUNCH_PIECES] = 244e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 450e3,
    .layer_ns[WT_LAUNCH_EAGER] = 844e3,
    .experts_ns = 520e3,
    .all_reduce_ns = 200e3,
    .pooling_ns = 870e3,
    .sample_ns = 641e3,
};
