#include "sim/estimate/host.h"

/* Of the default engine, as docs/internals/estimator.md says. The others are taken to need the same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 761.2e3,
    .output_ns = 269.1e3,
    .token_ns = 16.2e3,
    .chunk_ns = 27.5e3,
    .finish_ns = 307.2e3,
    .lone_accept_ns = 843.8e3,
    .woken_chunk_ns = 8.4e3,
    .tokenise_ns = 1.8e3,
    .handover_ns = 143.8e3,
    .prepare_ns = 515.0e3,
    .sequence_ns = 20.0e3,
    .admit_ns = 439.0e3,
    .admitting_ns = 307.6e3,
    .update_ns = 15.2e3,
    .layer_ns[WT_LAUNCH_PIECES] = 80.1e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 281.2e3,
    .layer_ns[WT_LAUNCH_EAGER] = 607.1e3,
    .experts_ns = 266.6e3,
    .all_reduce_ns = 80.0e3,
    .latent_ns = 431.2e3,
    .recurrent_ns = 712.5e3,
    .pooling_ns = 493.2e3,
    .sample_ns = 308.8e3,
    .sampled_ns = 16.8e3,
};
