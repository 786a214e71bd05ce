#include "sim/estimate/host.h"

struct wt_host_costs wt_host_costs_at(double speed)
{
    double us = 1000 / speed;
    return (struct wt_host_costs){
        .accept_ns = 2500 * us,
        .parse_ns = 0.3 * us,
        .output_ns = 200 * us,
        .token_ns = 20 * us,
        .chunk_ns = 40 * us,
        .finish_ns = 700 * us,
        .request_turns = 6,
        .tokenise_ns = 3.5 * us,
        .handover_ns = 400 * us,
        .prepare_ns = 1700 * us,
        .sequence_ns = 8 * us,
        .admit_ns = 400 * us,
        .layer_ns =
            {[WT_LAUNCH_PIECES] = 220 * us, [WT_LAUNCH_COMPILED] = 350 * us, [WT_LAUNCH_EAGER] = 500 * us},
        .sample_ns = 600 * us,
        .collect_ns = 200 * us,
        .update_ns = 6 * us,
    };
}
