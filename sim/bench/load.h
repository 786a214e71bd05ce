/* A load: requests ready to send, and what became of them. It lives in a nameless file, so that the launcher
 * builds it off the clock, a process of the run sends it, and the launcher watches and reads the outcome. */
#ifndef WT_SIM_BENCH_LOAD_H
#define WT_SIM_BENCH_LOAD_H

#include "model/llm/llm.h"
#include "sim/bench/http.h"
#include "sim/serving/metrics.h"
#include "sim/serving/router.h"
#include "traces/workload.h"

/* `warptime` with this and a load's path sends that load. Not for users. */
#define WT_LOAD_ARGUMENT "--internal-send-load"

/* How requests are spread over servers. */
struct wt_spread {
    int32_t replicas;
    enum wt_routing routing;
    int64_t cache_tokens; /* Of one replica. */
    /* Above 1, each replica's requests name so many data-parallel ranks in turn, in this HTTP header. */
    int32_t ranks;
    char rank_header[32];
    /* The servers after the first `replicas` prefill, and `cache_tokens` is then of one of these. */
    int32_t prefill_replicas, prefill_ranks;
    char handover_key[32], handover_asking[96]; /* As in struct wt_handover_rules. */
};

struct wt_load_setup {
    const struct wt_endpoint *servers; /* One for each replica. */
    struct wt_spread spread;
    const char *model;              /* Its name at the server. */
    const struct wt_llm *tokenizer; /* Prompts are text in its generated tokenizer, or ids if this is NULL. */
    int32_t first_id, id_count;     /* The ids that prompts are made of. */
    int64_t max_concurrency;        /* 0 for no limit. */
};

struct wt_load_body {
    size_t offset, bytes;
};

/* The file has this, the arrays of struct wt_load in their order, the bodies' text, and at last the chunks.
 */
struct wt_load_header {
    struct wt_spread spread;
    int64_t max_concurrency;
    size_t count, block_count;
    struct wt_workload workload; /* Its pointers mean nothing. */
    /* The sender writes the rest. Only the atomic members may be read before it has finished. */
    _Atomic size_t ended, failed;
    int64_t start_ns; /* On the sender's clock. If it is set beforehand, the sender waits for it. */
    int64_t duration_ns;
    int64_t max_send_delay_ns; /* Behind schedule, waits for max_concurrency aside. */
    int64_t cpu_ns;            /* The sender's own, in real time. */
    size_t chunk_count;
    int64_t unloaded_ns[2]; /* With two pools, wt_load_unloaded_ns of the decode pool and of the other. */
};

struct wt_load {
    int fd;
    size_t mapped_bytes;
    struct wt_load_header *header; /* The start of the mapping. */
    struct wt_load_body *bodies;
    struct wt_outcome *outcomes;
    struct wt_workload workload; /* All but its source. */
    struct wt_endpoint *servers;
    struct wt_chunk *chunks;
};

struct wt_load *wt_load_new(const struct wt_workload *workload, const struct wt_load_setup *setup,
                            struct wt_error *err);
struct wt_load *wt_load_open(const char *path, struct wt_error *err);
void wt_load_free(struct wt_load *load);

/* For the sender, at the end. */
int wt_load_store_chunks(struct wt_load *load, const struct wt_chunk *chunks, size_t count,
                         struct wt_error *err);
/* Once the load has been sent. `seen` points into it. */
int wt_load_observations(struct wt_load *load, struct wt_observations *seen, struct wt_error *err);
/* After that: the time, summed over the replicas, in which one had no request in flight. */
int64_t wt_load_unloaded_ns(const struct wt_load *load);

#endif
