/* One server over time: its engine's loop on the host, its GPUs, and an API server for each rank. */
#ifndef WT_SIM_ESTIMATE_REPLICA_H
#define WT_SIM_ESTIMATE_REPLICA_H

#include "sim/estimate/fetch.h"
#include "sim/estimate/front.h"

/* `fabric` is NULL with one pool. */
struct wt_replica;
struct wt_replica *wt_replica_new(const struct wt_replica_spec *spec, struct wt_journal *journal,
                                  const struct wt_fabric *fabric, bool hands_over);
void wt_replica_free(struct wt_replica *replica);

void wt_replica_add_request(struct wt_replica *replica, int32_t request, int64_t now_ns);
/* Does its next thing, and then all that is due before `horizon_ns` unless a request departs. */
void wt_replica_advance(struct wt_replica *replica, int64_t horizon_ns);

/* When it next has something to do, or WT_NEVER. */
int64_t wt_replica_next_ns(const struct wt_replica *replica);
/* The same, or later while it only coasts: nothing that it does before then concerns another. */
int64_t wt_replica_quiet_until_ns(const struct wt_replica *replica);

/* How much of a prompt it has in its cache. */
int32_t wt_replica_cached_tokens(const struct wt_replica *replica, int32_t request);

#endif
