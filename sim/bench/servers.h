/* An engine's servers in a run: started, watched and loaded from the launcher. */
#ifndef WT_SIM_BENCH_SERVERS_H
#define WT_SIM_BENCH_SERVERS_H

#include "sim/bench/bench.h"
#include "sim/bench/engine_log.h"
#include "sim/bench/load.h"
#include "sim/bench/pools.h"
#include "sim/bench/progress.h"
#include "sim/emulator/run/span.h"

struct wt_servers_setup {
    const char *program;
    const struct wt_llm *llm;
    const struct wt_bench_fleet *fleet;
    const struct wt_server_flags *flags;
    const struct wt_features *features;
    json_t *feature_settings; /* The flags that were added for those. */
    /* With two pools, the rest is the decode pool's, and this has the same of the other. */
    const struct wt_bench_pools *pools;
    const struct wt_servers_setup *prefill;
};

struct wt_served_replica {
    const struct wt_child *process;
    struct wt_engine_log *log;
    const struct wt_gpu *gpu;
    int port;
    int first_side_port, side_ports; /* On which the ranks of two pools meet. */
    bool ready;
    int64_t healthy_ns; /* When it first answered, or 0. */
};

struct wt_servers {
    struct wt_session *session;
    const struct wt_bench_fleet *fleet;
    const struct wt_features *features;
    WT_ARRAY(struct wt_served_replica)
    replicas; /* Those that have been started. Any that prefill come last. */
    struct wt_endpoint *addresses;
    struct wt_load_setup load_setup; /* How to address them. */
    json_t *settings;                /* Of the first. */
    char *scratch_folder;
    int guard;
    json_t *shared_files; /* Its keys are the shared memory that the servers were seen to use. */
    struct wt_progress progress;
    const char *stage; /* For errors: "during start-up". */
    int64_t peak_host_bytes, next_memory_sample_ns;
};

static inline size_t wt_servers_count(const struct wt_bench_fleet *fleet)
{
    return (size_t)fleet->replicas + (size_t)fleet->prefill_replicas;
}

/* Returns once all are ready. Stop the engine even if this fails; that finishes the session too. */
int wt_servers_start(struct wt_servers *servers, struct wt_session *session,
                     const struct wt_servers_setup *setup, struct wt_error *err);
/* Ends its processes, so that the timeline is complete. */
void wt_servers_shut_down(struct wt_servers *servers);
void wt_servers_stop(struct wt_servers *servers);

/* Has a process of the run send a load while time warps. A `span`, which is NULL for a warm-up, covers just
 * the load. Fails if a replica does not survive, has a call refused or hides an error. */
int wt_servers_serve(struct wt_servers *servers, struct wt_load *load, struct wt_span *span,
                     struct wt_error *err);

/* Sends requests like a workload's but with other prompts to each rank of each replica, so that kernels are
 * compiled before it. */
int wt_servers_warm_up(struct wt_servers *servers, const struct wt_workload *workload, struct wt_error *err);

/* Summed over the replicas. Of two pools, only the one that prefills counts prefixes. */
struct wt_counters wt_servers_counters(const struct wt_servers *servers);

/* Waits a moment and follows the logs. Fails if the run has to end, or if a replica has. */
int wt_servers_watch(struct wt_servers *servers, struct wt_error *err);
void wt_servers_sample_memory(struct wt_servers *servers);
/* Says why a replica no longer serves. Both return -1. */
int wt_servers_report_death(struct wt_servers *servers, const struct wt_served_replica *replica,
                            struct wt_error *err);
/* Adds a replica's log to an error that is in `err` already. */
int wt_servers_blame(struct wt_servers *servers, const struct wt_served_replica *replica,
                     struct wt_error *err);

#endif
