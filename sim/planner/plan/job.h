/* One confirmation: an engine under a load, here or in a process of its own. */
#ifndef WT_SIM_PLANNER_PLAN_JOB_H
#define WT_SIM_PLANNER_PLAN_JOB_H

#include "sim/bench/bench.h"

/* `warptime` with this and a job's file runs that job. Not for users. */
#define WT_JOB_ARGUMENT "--internal-confirm"

struct wt_job {
    json_t *key; /* Under which its outcome is stored. */
    struct wt_bench bench;
    struct wt_session_setup hardware;
    struct wt_bench_fleet fleet;
};

/* An outcome has `bench`, the result, or `out_of_memory`, the message. NULL if the engine gave no answer. */
json_t *wt_job_run(const struct wt_job *job, struct wt_error *err);

/* A job's files are named by a stem and these. Only the same build reads them. */
#define WT_JOB_FILE ".job"
#define WT_JOB_GPU ".gpu.json"
#define WT_JOB_PREFILL_GPU ".prefill-gpu.json"
#define WT_JOB_ERROR ".error"

/* Writes one of them, and releases the value. */
int wt_job_write(json_t *value, const char *stem, const char *ending, struct wt_error *err);
/* `saved` is a struct wt_job. */
int wt_job_save(const void *saved, const char *stem, const char *store_folder, struct wt_error *err);
/* Writes why a job has no outcome, unless it was stopped. Such a job counts as lost, and is run again. */
void wt_job_note_error(const char *stem, const struct wt_error *err);
/* Stores the outcome, or else writes why the engine gave none. A job that is stopped does neither. */
int wt_job_run_saved(const char *stem, struct wt_error *err);

#endif
