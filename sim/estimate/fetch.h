/* A decode replica fetches each request's KV cache from the replica that prefilled it. */
#ifndef WT_SIM_ESTIMATE_FETCH_H
#define WT_SIM_ESTIMATE_FETCH_H

#include "sim/estimate/rank.h"

/* What a fleet's copies share. Each rank has a port, which carries one cache at a time. */
struct wt_fabric {
    struct wt_cache_link link;
    const struct wt_replica_spec *spec, *prefill_spec;
    int64_t **sources; /* For each request, when the port of the rank that prefilled it is free. */
};

/* One rank's requests that its scheduler cannot admit yet. */
struct wt_fetches {
    struct wt_queue arrived, copying;
    int64_t port_free_ns;
};

/* When an engine with nothing to run next does something about them. */
int64_t wt_fetches_next_ns(const struct wt_fetches *fetches, const struct wt_rank *rank);
/* Before a step: starts the copies of those that have arrived. Returns the host's time for that. */
int64_t wt_fetches_start(struct wt_fetches *fetches, struct wt_rank *rank, const struct wt_fabric *fabric,
                         int64_t now_ns);
/* Once it is launched: the scheduler hears of the copies that have ended with the step's outputs. An engine
 * that polls them hears with the first outputs after their end. */
void wt_fetches_poll(struct wt_fetches *fetches, struct wt_rank *rank, int64_t now_ns, int64_t outputs_ns);

/* Engines copy a cache as it is, so both pools must keep it in one type. */
int wt_check_cache_types(const struct wt_replica_spec *spec, const struct wt_replica_spec *prefill_spec,
                         struct wt_error *err);
/* Adds what that pool's stepper assumes besides, and how its caches travel. */
void wt_assume_prefill_pool(const struct wt_replica_spec *spec, struct wt_cache_link link,
                            json_t *assumptions);

#endif
