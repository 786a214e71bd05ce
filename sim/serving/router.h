/* A pool of like replicas, and the choice among them. */
#ifndef WT_SIM_SERVING_ROUTER_H
#define WT_SIM_SERVING_ROUTER_H

#include "base/error.h"
#include "sim/serving/tournament.h"
#include "traces/workload.h"

#define WT_ROUTINGS(X)                                                                                       \
    X(LEAST_LOADED, "least-loaded")                                                                          \
    X(ROUND_ROBIN, "round-robin") X(PREFIX_AWARE, "prefix-aware") X(SESSION_AFFINE, "session-affine")

#define X(id, name) WT_ROUTING_##id,
enum wt_routing { WT_ROUTINGS(X) WT_ROUTING_COUNT };
#undef X

/* A NULL name gives the default. */
int wt_routing_find(const char *name, enum wt_routing *routing, struct wt_error *err);
/* For when --router is not given. */
enum wt_routing wt_usual_routing(const struct wt_workload *workload);
const char *wt_routing_name(enum wt_routing routing);

/* How much of a request's prompt a replica has in its cache. */
typedef int32_t wt_cached_tokens(const void *pool, int32_t replica, int32_t request);

struct wt_router {
    enum wt_routing routing;
    wt_cached_tokens *cached_tokens;
    const void *pool;
    struct wt_tournament loads;
    int64_t routed;
    const struct wt_workload *workload;
    WT_ARRAY(int32_t) homes; /* By session: its replica plus 1, or 0. */
};

void wt_router_init(struct wt_router *router, enum wt_routing routing, int32_t count,
                    const struct wt_workload *workload, wt_cached_tokens *cached_tokens, const void *pool);
void wt_router_release(struct wt_router *router);
/* The request counts as that replica's load until it is done. */
int32_t wt_router_choose(struct wt_router *router, int32_t request);
void wt_router_done(struct wt_router *router, int32_t replica);

#endif
