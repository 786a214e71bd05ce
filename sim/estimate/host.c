#include "sim/estimate/host.h"

/* Of the default engine, as docs/internals/estimator.md says. The others are taken to need the same. */
const struct wt_host_costs wt_reference_host = {
    .accept_ns = 1218.0e3,
    .output_ns = 328.1e3,
    .token_ns = 26.0e3,
    .chunk_ns = 44.0e3,
    .finish_ns = 614.4e3,
    .lone_accept_ns = 1350.0e3,
    .woken_chunk_ns = 13.4e3,
    .tokenise_ns = 2.9e3,
    .handover_ns = 412.3e3,
    .prepare_ns = 1030.0e3,
    .sequence_ns = 50.0e3,
    .admit_ns = 561.9e3,
    .admitting_ns = 321.3e3,
    .update_ns = 19.0e3,
    .layer_ns[WT_LAUNCH_PIECES] = 128.1e3,
    .layer_ns[WT_LAUNCH_COMPILED] = 450.0e3,
    .layer_ns[WT_LAUNCH_EAGER] = 971.4e3,
    .experts_ns = 406.2e3,
    .all_reduce_ns = 128.0e3,
    .latent_ns = 690e3,
    .recurrent_ns = 1140e3,
    .pooling_ns = 789.1e3,
    .sample_ns = 360.0e3,
    .sampled_ns = 18.8e3,
};
