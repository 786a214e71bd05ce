/* One start of an engine, and the profile of a model that it gives. docs/internals/learning.md has the
 * method.
 */
#ifndef WT_SIM_LEARN_LEARN_H
#define WT_SIM_LEARN_LEARN_H

#include "model/profile/profile.h"
#include "sim/bench/bench.h"

struct wt_lesson {
    const char *model;        /* As the user gave it. */
    const struct wt_llm *llm; /* As the engine's flags change it. */
    const struct wt_gpu *gpu;
    const struct wt_bench_fleet *fleet;
    const struct wt_settings *settings; /* That its flags give. */
    char **stored_flags;                /* What the profile is to say that they were. */
};

/* Adds the keys of `warptime learn` to `result`, which after a failure may hold warnings that help to explain
 * it. Release the profile even if this fails. */
int wt_learn(const struct wt_lesson *lesson, struct wt_profile *profile, json_t *result,
             struct wt_error *err);

#endif
