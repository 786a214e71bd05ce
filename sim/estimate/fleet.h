/* Clients, routers and replicas on one clock. */
#ifndef WT_SIM_ESTIMATE_FLEET_H
#define WT_SIM_ESTIMATE_FLEET_H

#include "sim/estimate/clients.h"
#include "sim/estimate/replica.h"
#include "sim/serving/router.h"

struct wt_pools {
    enum wt_routing routing;
    const struct wt_replica_spec *spec, *prefill_spec;
    int32_t replicas, prefill_replicas; /* Each has its spec's `ranks`. */
    struct wt_cache_link link;
};

/* Fills the journal. A run that gives up lowers the journal's `end`. */
int wt_fleet_serve(const struct wt_pools *pools, const struct wt_trial *trial, struct wt_clients *clients,
                   struct wt_journal *journal, struct wt_error *err);

#endif
