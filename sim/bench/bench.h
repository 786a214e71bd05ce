/* A benchmark from start to end: of an engine that it starts on a virtual GPU, or of a server that is up. */
#ifndef WT_SIM_BENCH_BENCH_H
#define WT_SIM_BENCH_BENCH_H

#include "model/step/step.h"
#include "sim/bench/launcher.h"
#include "sim/emulator/run/session.h"
#include "sim/serving/features.h"
#include "sim/serving/pools.h"
#include "sim/serving/slo.h"
#include "traces/workload.h"

struct wt_bench {
    const char *model;
    const struct wt_workload *workload;
    int64_t max_concurrency; /* 0 for no limit. */
    const struct wt_slo *slos;
    size_t slo_count;
};

/* The servers that bench starts. */
struct wt_bench_fleet {
    struct wt_layout layout; /* Of one replica, with what the flags say of it. Its types are not read. */
    int32_t replicas;
    enum wt_routing routing;
    char *const *engine_flags;
    const char *log_path; /* Of the first replica; the others add their number. May be NULL. */
    struct wt_feature_options features;
    const struct wt_engine *engine;
    const char *gguf_type;    /* May be NULL. */
    int32_t prefill_replicas; /* With any, the others only decode. */
    struct wt_prefill_choices prefill;
    bool every_rank; /* Is to be a process, and none is folded. */
};

/* The fleet decides the hardware's `gpus`, `gpus_per_node` and `routing_skew`. `results` is an array, and
 * `bench` has as many elements, all of one model. They are served in turn on one start. Both add
 * their keys to the results, which after a failure may hold warnings that help to explain it. If one load is
 * at fault, its result gets `error`. */
int wt_bench_engine(const struct wt_bench *bench, const struct wt_session_setup *hardware,
                    const struct wt_bench_fleet *fleet, json_t *results, struct wt_error *err);
int wt_bench_url(const struct wt_bench *bench, const char *url, json_t *result, struct wt_error *err);

#endif
