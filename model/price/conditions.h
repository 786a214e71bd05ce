/* How a busy server differs from the benchmarks of its kernels. No table of kernels shows these constants, so
 * they are fitted on whole runs: the usual ones by `./dev accept server-constants`, and a user's own by
 * `warptime calibrate`. docs/internals/cost-model.md explains each. */
#ifndef WT_MODEL_PRICE_CONDITIONS_H
#define WT_MODEL_PRICE_CONDITIONS_H

#include "model/price/price.h"

/* X(name, usual, least, most). The first six are only a calibration's. The last two are host time. */
// clang-format off
#define WT_CONDITIONS(X) \
    X(memory_factor, 1, 0.1, 10) \
    X(math_factor, 1, 0.1, 10) \
    X(attention_factor, 1, 0.1, 10) \
    X(routing_spread, 1, 0, 10) \
    X(launch_us, 0, -10, 100) \
    X(request_delay_ms, 0, 0, 10000) \
    X(sync_us, 1.0, -10, 1000) \
    X(sustained_exponent, 0.1, -1, 2) \
    X(low_limit_exponent, 0.9, 0, 2) \
    X(unfused_launches, 11, 0, 100) \
    X(unfused_host_factor, 3.6, 0.1, 100) \
    X(tokeniser_wait_ms, 8.0, 0, 1000)
// clang-format on

struct wt_conditions {
#define X(name, usual, least, most) double name;
    WT_CONDITIONS(X)
#undef X
};

extern const struct wt_conditions wt_usual_conditions;

/* What `alone`, the price of a demand in a benchmark, becomes in a server. */
struct wt_price wt_price_in_server(const struct wt_gpu *gpu, const struct wt_op *op,
                                   const struct wt_demand *demand, double launch_ns,
                                   const struct wt_conditions *conditions, struct wt_price alone);

#endif
