#include "sim/serving/router.h"

#include <stdlib.h>
#include <string.h>

#define X(id, name) name,
static const char *const ROUTINGS[] = {WT_ROUTINGS(X)};
#undef X

/* A key is the replica's requests in these units, plus when it was last chosen, so that equals take turns. */
static const int64_t ONE_REQUEST = (int64_t)1 << 32;

/* A cached prefix draws requests to a replica until it has half as many again as the least loaded, plus this.
 */
enum { TOLERATED_REQUESTS = 4 };

int wt_routing_find(const char *name, enum wt_routing *routing, struct wt_error *err)
{
    for (*routing = 0; *routing < WT_ROUTING_COUNT; ++*routing)
        if (!name || strcmp(name, ROUTINGS[*routing]) == 0)
            return 0;
    return wt_bad_input(err, "--router '%s': expected %s, %s, %s or %s", name, ROUTINGS[0], ROUTINGS[1],
                        ROUTINGS[2], ROUTINGS[3]);
}

enum wt_routing wt_usual_routing(const struct wt_workload *workload)
{
    return workload->turns_wait ? WT_ROUTING_SESSION_AFFINE : WT_ROUTING_LEAST_LOADED;
}

const char *wt_routing_name(enum wt_routing routing)
{
    return ROUTINGS[routing];
}

void wt_router_init(struct wt_router *router, enum wt_routing routing, int32_t count,
                    const struct wt_workload *workload, wt_cached_tokens *cached_tokens, const void *pool)
{
    *router = (struct wt_router){
        .routing = routing, .cached_tokens = cached_tokens, .pool = pool, .workload = workload};
    wt_tournament_init(&router->loads, count, 0);
}

void wt_router_release(struct wt_router *router)
{
    free(router->loads.tree);
    free(router->homes.items);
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
        if (key / ONE_REQUEST > most_requests)
            continue;
        int32_t tokens = router->cached_tokens(router->pool, i, request);
        if (tokens > longest || (tokens == longest && key < best.key)) {
            longest = tokens;
            best = (struct wt_entrant){key, i};
        }
    }
    return best.index;
}

/* A session stays on the replica that was least loaded when it began. */
static int32_t home_of(struct wt_router *router, int32_t request)
{
    size_t session = (size_t)router->workload->requests[request].session;
    while (router->homes.count <= session)
        WT_PUSH(router->homes, 0);
    if (!session || !router->homes.items[session])
        router->homes.items[session] = router->loads.tree[1].index + 1;
    return router->homes.items[session] - 1;
}

static int32_t choose(struct wt_router *router, int32_t request)
{
    switch (router->routing) {
    case WT_ROUTING_ROUND_ROBIN:
        return (int32_t)(router->routed % router->loads.count);
    case WT_ROUTING_PREFIX_AWARE:
        return longest_prefix(router, request);
    case WT_ROUTING_SESSION_AFFINE:
        return home_of(router, request);
    default:
        return router->loads.tree[1].index;
    }
}

int32_t wt_router_choose(struct wt_router *router, int32_t request)
{
    int32_t chosen = choose(router, request);
    wt_tournament_set(&router->loads, chosen,
                      (key_of(router, chosen) / ONE_REQUEST + 1) * ONE_REQUEST + ++router->routed);
    return chosen;
}

void wt_router_done(struct wt_router *router, int32_t replica)
{
    wt_tournament_set(&router->loads, replica, key_of(router, replica) - ONE_REQUEST);
}
