/* Tables of the flags and variables that warptime gives an engine. */
#ifndef WT_SIM_BENCH_SETTINGS_H
#define WT_SIM_BENCH_SETTINGS_H

#include "sim/bench/launcher.h"

/* A name with dashes is a flag, which only bench can give, and NULL is the value of a flag that takes none.
 * The user's own flag or variable of the same name wins. A table ends in an empty row. */
struct wt_engine_setting {
    bool (*applies)(const struct wt_situation *situation);
    const char *name, *value, *reason;
};

/* Values that are known only at a launch. */
extern const char WT_THE_PORT[], WT_THE_SERVED_NAME[], WT_THE_SCRATCH[];

bool wt_always(const struct wt_situation *situation);
bool wt_in_bench(const struct wt_situation *situation);
bool wt_on_several_gpus(const struct wt_situation *situation);
/* True too of a model whose layers warptime does not know. */
bool wt_may_have_experts(const struct wt_llm *llm);

/* What every server that is built on PyTorch needs. */
extern const struct wt_engine_setting wt_pytorch_settings[];

/* For `run`: sets the table's variables, and lists them in `listed`. */
void wt_set_variables(const struct wt_engine_setting *table, const struct wt_situation *situation,
                      struct wt_environment *environment, json_t *listed);

/* A launcher's `command` for `PROGRAM serve MODEL`, with the layout's flags, PyTorch's settings, the
 * launcher's, and the user's flags. */
char **wt_serve_command(const struct wt_server_launch *launch, struct wt_environment *environment,
                        json_t *listed);

#endif
