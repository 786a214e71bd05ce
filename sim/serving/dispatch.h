/* The load generator's router. It cannot see into a real replica's cache, so it keeps a model of each from
 * the requests that it has sent there. */
#ifndef WT_SIM_SERVING_DISPATCH_H
#define WT_SIM_SERVING_DISPATCH_H

#include "sim/serving/router.h"
#include "traces/workload.h"

/* The workload must outlive it. */
struct wt_dispatch;
struct wt_dispatch *wt_dispatch_new(const struct wt_workload *workload, enum wt_routing routing,
                                    int32_t replicas, int64_t cache_tokens);
void wt_dispatch_free(struct wt_dispatch *dispatch);

int32_t wt_dispatch_choose(struct wt_dispatch *dispatch, int32_t request);
void wt_dispatch_done(struct wt_dispatch *dispatch, int32_t request, int32_t replica);

#endif
