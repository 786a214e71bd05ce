/* Runs of an engine side by side, as the tasks of Slurm job arrays. The tasks put their outcomes in the store
 * themselves, so they outlive the command, and one that is started again waits for those that are under way.
 */
#ifndef WT_SIM_PLANNER_PLAN_CLUSTER_H
#define WT_SIM_PLANNER_PLAN_CLUSTER_H

#include "sim/planner/plan/job.h"

struct wt_task_kind {
    const char *noun, *whole; /* For messages: "confirmation" and "plan". */
    const char *argument;     /* `warptime` with this and a stem runs what `save` wrote. */
    int (*save)(const void *job, const char *stem, const char *store_folder, struct wt_error *err);
};

struct wt_cluster_task {
    const void *job;
    const json_t *key;
    char *reason; /* Why it has no outcome, or NULL. The caller releases it with free(). */
};

/* Returns once each task has an outcome in the store under its key, or a reason. Fails only if Slurm does. */
int wt_cluster_run(const struct wt_task_kind *kind, struct wt_cluster_task *tasks, size_t count,
                   const char *store_folder, struct wt_error *err);

#endif
