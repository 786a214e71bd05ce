/* The load generator as the proxy of two pools: it has a request prefilled, and passes what that answers on
 * to a decode replica with the request itself. */
#ifndef WT_SIM_BENCH_RELAY_H
#define WT_SIM_BENCH_RELAY_H

#include "base/memory.h"
#include "sim/bench/load.h"

struct wt_relay;
struct wt_relay *wt_relay_new(struct wt_load *load);
void wt_relay_free(struct wt_relay *relay);

/* One request's way through both. All zeros before the first. */
struct wt_leg {
    bool prefilling;
    int32_t server, rank; /* The first counts through both pools. */
    char *body;
    WT_ARRAY(char) answer; /* Of the prefill. */
};

void wt_relay_begin(struct wt_relay *relay, struct wt_leg *leg, size_t request, int64_t now_ns);
void wt_leg_hear(struct wt_leg *leg, const char *bytes, size_t size);
/* Ends a leg. Returns true if it has become the decode's. A prefill that fails is the request's error. */
bool wt_relay_pass_on(struct wt_relay *relay, struct wt_leg *leg, size_t request, long http_status,
                      const char *transport_error, int64_t now_ns);
void wt_leg_release(struct wt_leg *leg);

#endif
