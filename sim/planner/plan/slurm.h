/* Slurm's commands. */
#ifndef WT_SIM_PLANNER_PLAN_SLURM_H
#define WT_SIM_PLANNER_PLAN_SLURM_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* The value of --executor, which may be NULL. Slurm's commands must then be on PATH. */
int wt_executor_read(const char *text, bool *on_slurm, struct wt_error *err);

/* Submits an array whose task i runs `warptime` with `argument` and stems[i], and logs to that stem and
 * WT_SLURM_LOG. Returns the array's id, or -1. */
#define WT_SLURM_LOG ".log"
long wt_slurm_submit(const char *folder, const char *argument, char *const *stems, size_t count,
                     struct wt_error *err);

/* The user's tasks that are waiting or running, each as a line such as "12_3". NULL on failure; free() it. */
char *wt_slurm_queue(struct wt_error *err);
bool wt_slurm_lists(const char *queue, const char *task);

#endif
