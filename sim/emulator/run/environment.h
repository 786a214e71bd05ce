/* The environment that puts a process into a run. */
#ifndef WT_SIM_EMULATOR_RUN_ENVIRONMENT_H
#define WT_SIM_EMULATOR_RUN_ENVIRONMENT_H

#include "base/error.h"
#include "base/memory.h"
#include "model/gpu/gpu.h"

#include <jansson.h>

/* "NAME=VALUE" strings, with a NULL after the last. */
struct wt_environment {
    WT_ARRAY(char *) lines;
};

/* Starts as a copy of this process's. */
void wt_environment_init(struct wt_environment *environment);
struct wt_environment wt_environment_copy(const struct wt_environment *environment);
void wt_environment_release(struct wt_environment *environment);
const char *wt_environment_get(const struct wt_environment *environment, const char *name);
void wt_environment_set(struct wt_environment *environment, const char *name, const char *value);

/* Makes a folder of that name among the compile caches of the GPU, or those that its architecture shares. The
 * caller frees the path. */
char *wt_kernel_cache_folder(const struct wt_gpu *gpu, bool is_shared, const char *name,
                             struct wt_error *err);

/* Points it to the GPU's compile caches, and lists them in the array `listed`. */
int wt_environment_use_caches(struct wt_environment *environment, const struct wt_gpu *gpu, json_t *listed,
                              struct wt_error *err);
/* That, and adds warptime's libraries. */
int wt_environment_enter_run(struct wt_environment *environment, const struct wt_gpu *gpu, json_t *listed,
                             struct wt_error *err);
/* After that, for a run that counts host time. */
void wt_environment_add_counting(struct wt_environment *environment);

/* Lets Python find warptime's plug-in for an engine. */
int wt_environment_add_plugin(struct wt_environment *environment, const char *engine, struct wt_error *err);

/* Adds the library that times a program's calls to the real driver. */
int wt_environment_add_recorder(struct wt_environment *environment, struct wt_error *err);

/* Appends what a result says about one variable or flag that warptime set. */
void wt_list_setting(json_t *listed, const char *name, const char *value, const char *reason);

#endif
