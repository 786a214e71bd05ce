/* A pool of like replicas, and the choice among them. */
#ifndef WT_SIM_ESTIMATE_ROUTER_H
#define WT_SIM_ESTIMATE_ROUTER_H

#include "sim/estimate/replica.h"
#include "sim/estimate/tournament.h"

#define WT_ROUTINGS(X)                                                                                       \
    X(LEAST_LOADED, "least-loaded") X(ROUND_ROBIN, "round-robin") X(PREFIX_AWARE, "prefix-aware")

#define X(id, name) WT_ROUTING_##id,
enum wt_routing { WT_ROUTINGS(X) WT_ROUTING_COUNT };
#undef X

struct wt_router {
    enum wt_routing routing;
    struct wt_replica **replicas; /* One is NULL until it gets a request. */
    struct wt_tournament loads;
    int64_t routed;
};

void wt_router_init(struct wt_router *router, enum wt_routing routing, struct wt_replica **replicas,
                    int32_t count);
void wt_router_release(struct wt_router *router);
/* The request counts as that replica's load until it is done. */
int32_t wt_router_choose(struct wt_router *router, int32_t request);
void wt_router_done(struct wt_router *router, int32_t replica);

#endif
