/* The model, GPU and layout that a command line names. */
#ifndef WT_CLI_DEPLOYMENT_H
#define WT_CLI_DEPLOYMENT_H

#include "cli/hardware.h"
#include "cli/learned_files.h"
#include "sim/emulator/run/session.h"
#include "sim/estimate/estimate.h"

/* The engine that the options name, and its flags. */
struct wt_engine_line {
    struct wt_flags flags, rest; /* All, and those that the settings are read from. */
    struct wt_settings settings;
    char **words;
    bool completed;    /* The words have more than the user's, as wt_override_config says. */
    bool has_features; /* Speculation or adapters. */
    struct wt_learned_files learned;
};

/* Refuses what `estimate` cannot follow, and changes the model as the flags and --learned do. Release the
 * line even if this fails. */
int wt_engine_line_read(struct wt_engine_line *line, const struct wt_options *options, struct wt_llm *llm,
                        struct wt_error *err);
void wt_engine_line_release(struct wt_engine_line *line);
/* For `learn` and its files, which hold none. */
int wt_refuse_features(const struct wt_engine_line *line, struct wt_error *err);
/* Adds the warnings about a result's `ignored_flags`, and about words that were added. */
void wt_engine_line_warn(const struct wt_engine_line *line, json_t *result);

/* It points into itself, so it must not be copied. */
struct wt_loaded_deployment {
    struct wt_deployment deployment;
    struct wt_gpu gpu;
    struct wt_loaded_prefill prefill;
    struct wt_llm llm;
    struct wt_engine_line line;
    struct wt_model *own_cost_model;
};

/* Release it even if this fails. */
int wt_deployment_load(struct wt_loaded_deployment *loaded, const char *command,
                       const struct wt_options *options, struct wt_error *err);
void wt_deployment_release(struct wt_loaded_deployment *loaded);

/* The layout that the options and the engine's parallel flags give together, as `estimate` reads them. */
int wt_layout_for_engine(struct wt_layout *layout, const struct wt_engine *engine,
                         const struct wt_options *options, const struct wt_gpu *gpu, struct wt_error *err);

/* Of `run` and `bench`. */
int wt_host_time_of(const struct wt_options *options, enum wt_host_time *host_time, struct wt_error *err);

#endif
