#include "sim/serving/dispatch.h"

#include "sim/serving/prefix_cache.h"

#include <stdlib.h>

struct wt_dispatch {
    const struct wt_workload *workload;
    struct wt_router router;
    int64_t cache_tokens;
    struct wt_prefix_cache *caches; /* Of each replica. NULL unless prefixes decide. */
    struct wt_prefix *prefixes;     /* What each request in flight holds of its replica's. */
};

static int32_t cached_tokens(const void *pool, int32_t replica, int32_t request)
{
    const struct wt_dispatch *dispatch = pool;
    return wt_prefix_cache_match(&dispatch->caches[replica], dispatch->workload, request).shared.tokens;
}

struct wt_dispatch *wt_dispatch_new(const struct wt_workload *workload, enum wt_routing routing,
                                    int32_t replicas, int64_t cache_tokens)
{
    struct wt_dispatch *dispatch = wt_alloc(1, sizeof *dispatch);
    *dispatch = (struct wt_dispatch){workload, .cache_tokens = cache_tokens};
    wt_router_init(&dispatch->router, routing, replicas, workload, cached_tokens, dispatch);
    if (routing == WT_ROUTING_PREFIX_AWARE) {
        dispatch->caches = wt_alloc((size_t)replicas, sizeof *dispatch->caches);
        dispatch->prefixes = wt_alloc(workload->count, sizeof *dispatch->prefixes);
    }
    return dispatch;
}

void wt_dispatch_free(struct wt_dispatch *dispatch)
{
    for (int32_t i = 0; dispatch->caches && i < dispatch->router.loads.count; i++)
        wt_prefix_cache_release(&dispatch->caches[i]);
    wt_router_release(&dispatch->router);
    free(dispatch->caches);
    free(dispatch->prefixes);
    free(dispatch);
}

int32_t wt_dispatch_choose(struct wt_dispatch *dispatch, int32_t request)
{
    int32_t replica = wt_router_choose(&dispatch->router, request);
    if (!dispatch->caches)
        return replica;
    struct wt_prefix_cache *cache = &dispatch->caches[replica];
    struct wt_prefix_match match = wt_prefix_cache_match(cache, dispatch->workload, request);
    wt_prefix_cache_take(cache, request, &match);
    dispatch->prefixes[request] = match.shared;
    wt_prefix_cache_share(cache, dispatch->workload, request, &dispatch->prefixes[request]);
    return replica;
}

void wt_dispatch_done(struct wt_dispatch *dispatch, int32_t request, int32_t replica)
{
    wt_router_done(&dispatch->router, replica);
    if (!dispatch->caches)
        return;
    struct wt_prefix_cache *cache = &dispatch->caches[replica];
    const struct wt_request *done = &dispatch->workload->requests[request];
    wt_prefix_cache_give_back(cache, request, dispatch->prefixes[request],
                              done->prompt_tokens + done->output_tokens, 0);
    wt_prefix_cache_trim(cache, dispatch->cache_tokens - cache->used_tokens);
}
