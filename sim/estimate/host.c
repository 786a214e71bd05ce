#include "sim/estimate/host.h"

/* Of the default engine, as docs/internals/estimator.md says. The others are taken to need the same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 1218.0e3,
    .output_ns = 430.6e3,
    .token_ns = 26.0e3,
    .chunk_ns = 44.0e3,
    .finish_ns = 491.5e3,
    .lone_accept_ns = 1350.0e3,
    .woken_chunk_ns = 13.4e3,
    .tokenise_ns = 2.9e3,
    .handover_ns = 230.0e3,
    .prepare_ns = 824.0e3,
    .sequence_ns = 32.0e3,
    .admit_ns = 702.4e3,
    .admitting_ns = 492.2e3,
    .update_ns = 24.4e3,
    .layer_ns[WT_LAUNCH_PIECES] = 128.1e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 450.0e3,
    .layer_ns[WT_LAUNCH_EAGER] = 971.4e3,
    .experts_ns = 426.5e3,
    .all_reduce_ns = 128.0e3,
    .latent_ns = 690e3,
    .recurrent_ns = 1140e3,
    .pooling_ns = 789.1e3,
    .sample_ns = 494.0e3,
    .sampled_ns = 26.8e3,
};
