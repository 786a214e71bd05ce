#include "sim/estimate/router.h"

#include <stdlib.h>

/* A key is the replica's requests in these units, plus when it was last chosen, so that equals take turns. */
static const int64_t ONE_REQUEST = (int64_t)1 << 32;

/* A cached prefix draws requests to a replica until it has half as many again as the least loaded, plus this.
 */
enum { TOLERATED_REQUESTS = 4 };

void wt_router_init(struct wt_router *router, enum wt_routing routing, struct wt_replica **replicas,
                    int32_t count)
{
    *router = (struct wt_router){.routing = routing, .replicas = replicas};
    wt_tournament_init(&router->loads, count, 0);
}

void wt_router_release(struct wt_router *router)
{
    free(router->loads.tree);
}

static int64_t key_of(const struct wt_router *router, int32_t replica)
{
    return router->loads.tree[router->loads.count + replica].key;
}

static int32_t longest_prefix(const struct wt_router *router, int32_t request)
{
    struct wt_entrant best = router->loads.tree[1];
    int64_t most_requests = best.key / ONE_REQUEST * 3 / 2 + TOLERATED_REQUESTS;
    int32_t longest = 0;
    for (int32_t i = 0; i < router->loads.count; i++) {
        int64_t key = key_of(router, i);
        if (!router->replicas[i] || key / ONE_REQUEST > most_requests)
            continue;
        int32_t tokens = wt_replica_cached_tokens(router->replicas[i], request);
        if (tokens > longest || (tokens == longest && key < best.key)) {
            longest = tokens;
            best = (struct wt_entrant){key, i};
        }
    }
    return best.index;
}

int32_t wt_router_choose(struct wt_router *router, int32_t request)
{
    int32_t chosen = router->routing == WT_ROUTING_ROUND_ROBIN
                         ? (int32_t)(router->routed % router->loads.count)
                     : router->routing == WT_ROUTING_PREFIX_AWARE ? longest_prefix(router, request)
                                                                  : router->loads.tree[1].index;
    wt_tournament_set(&router->loads, chosen,
                      (key_of(router, chosen) / ONE_REQUEST + 1) * ONE_REQUEST + ++router->routed);
    return chosen;
}

void wt_router_done(struct wt_router *router, int32_t replica)
{
    wt_tournament_set(&router->loads, replica, key_of(router, replica) - ONE_REQUEST);
}
