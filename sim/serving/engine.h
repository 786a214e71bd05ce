/* An engine's server in a run: started, watched and loaded from the launcher. */
#ifndef WT_SIM_SERVING_ENGINE_H
#define WT_SIM_SERVING_ENGINE_H

#include "sim/run/span.h"
#include "sim/serving/engine_log.h"
#include "sim/serving/load.h"
#include "sim/serving/progress.h"

struct wt_engine_setup {
    const char *program;
    const struct wt_llm *llm;
    const struct wt_layout *layout;
    const struct wt_vllm_flags *flags;
    const char *log_path; /* May be NULL. */
};

struct wt_engine {
    struct wt_session *session;
    const struct wt_child *process;
    struct wt_server server;
    struct wt_load_setup load_setup; /* How to address it. */
    struct wt_engine_log *log;
    json_t *settings;
    char *scratch_folder;
    struct wt_progress progress;
    const char *stage; /* For errors: "during start-up". */
    int64_t peak_host_bytes, next_memory_sample_ns;
};

/* Returns once the server is ready. Stop the engine even if this fails; that finishes the session too. */
int wt_engine_start(struct wt_engine *engine, struct wt_session *session, const struct wt_engine_setup *setup,
                    struct wt_error *err);
void wt_engine_stop(struct wt_engine *engine);

/* Has a process of the run send a load. With a `span`, time warps meanwhile, and the span covers just the
 * load. Fails if the engine does not survive. */
int wt_engine_serve(struct wt_engine *engine, struct wt_load *load, struct wt_span *span,
                    struct wt_error *err);

/* Sends requests like a workload's but with other prompts, so that kernels are compiled before it. */
int wt_engine_warm_up(struct wt_engine *engine, const struct wt_workload *workload, struct wt_error *err);

struct wt_vllm_counters wt_engine_counters(const struct wt_engine *engine);

#endif
