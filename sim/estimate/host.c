#include "sim/estimate/host.h"

/* Of the default engine, as docs/internals/estimator.md says. The others are taken to need the same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 2320e3,
    .output_ns = 200e3,
    .token_ns = 26e3,
    .chunk_ns = 44e3,
    .finish_ns = 480e3,
    .lone_accept_ns = 2700e3,
    .woken_chunk_ns = 16.8e3,
    .tokenise_ns = 5e3,
    .handover_ns = 1000e3,
    .prepare_ns = 1030e3,
    .sequence_ns = 25e3,
    .admit_ns = 590e3,
    .admitting_ns = 600e3,
    .update_ns = 20e3,
    .layer_ns[WT_LAUNCH_PIECES] = 244e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 450e3,
    .layer_ns[WT_LAUNCH_EAGER] = 1000e3,
    .experts_ns = 520e3,
    .all_reduce_ns = 200e3,
    .latent_ns = 690e3,
    .recurrent_ns = 1140e3,
    .pooling_ns = 870e3,
    .sample_ns = 1440e3,
    .sampled_ns = 30e3,
};
