/* All that warptime knows about one serving engine. Each folder of sim/engines fills one in. */
#ifndef WT_SIM_SERVING_ENGINE_H
#define WT_SIM_SERVING_ENGINE_H

#include "sim/serving/features.h"
#include "sim/serving/settings.h"

/* What a server does of each request. */
enum wt_role { WT_ROLE_SERVE, WT_ROLE_PREFILL, WT_ROLE_DECODE, WT_ROLE_COUNT };

struct wt_engine {
    const char *name, *title; /* For --engine, and for people. */
    const char *version;      /* That warptime is tested with, and that `./dev engine` installs. */
    const char *variable_prefix;
    const struct wt_flag_table *flags;
    const struct wt_launcher *launcher;   /* For `bench` and `run`: see sim/bench/launcher.h. */
    const struct wt_scheduler *scheduler; /* For `estimate` and `plan`, or NULL: see sim/estimate/spec.h. */

    /* A launch line is this, the model, and flags. */
    const char *serve_command;
    const char *role_flag, *roles[WT_ROLE_COUNT];
    /* Its values give experts an all-to-all that also crosses nodes, and the last one the engine's usual way.
     */
    const char *exchange_flag, *exchanges[WT_ROLE_COUNT], *usual_exchange;
    const char *overrides_flag; /* Takes a JSON object that changes the model's config. */

    const struct wt_containers *containers; /* For `plan --deploy`: see containers.h. */

    /* Each of the rest may be NULL. */

    /* Makes the flags' degrees of parallelism mean what a layout's do, and the reverse. `options` is the
     * layout that warptime's own options give, and `given` has the user's flags. */
    int (*read_degrees)(struct wt_settings *settings, const struct wt_layout *options, struct wt_error *err);
    void (*write_degrees)(struct wt_settings *settings, const struct wt_flags *given, bool has_experts);
    /* Reads the flags of the kind WT_FLAG_BY_NAME. */
    int (*read_settings)(struct wt_reading *reading, struct wt_error *err);
    /* Merges the options with the flags about the same things, and takes those. */
    int (*read_features)(struct wt_features *features, const struct wt_feature_options *options,
                         const struct wt_llm *llm, struct wt_flags *flags, struct wt_error *err);
};

#endif
