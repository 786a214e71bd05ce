/* The commands. Each returns the exit status, or -1 with `err` filled. */
#ifndef WT_CLI_COMMANDS_H
#define WT_CLI_COMMANDS_H

#include "cli/options.h"

struct wt_command {
    const char *name;
    int (*carry_out)(const struct wt_options *, struct wt_error *);
    unsigned forms;
    const char *summary, *usage, *example;
};

enum { WT_COMMAND_COUNT = 17 };
extern const struct wt_command wt_commands[WT_COMMAND_COUNT];

int wt_command_run(const struct wt_options *options, struct wt_error *err);
int wt_command_bench(const struct wt_options *options, struct wt_error *err);
int wt_command_predict(const struct wt_options *options, struct wt_error *err);
int wt_command_step(const struct wt_options *options, struct wt_error *err);
int wt_command_estimate(const struct wt_options *options, struct wt_error *err);
int wt_command_learn(const struct wt_options *options, struct wt_error *err);
int wt_command_calibrate(const struct wt_options *options, struct wt_error *err);
int wt_command_plan(const struct wt_options *options, struct wt_error *err);
int wt_command_cost(const struct wt_options *options, struct wt_error *err);
int wt_command_compare(const struct wt_options *options, struct wt_error *err);
int wt_command_fit(const struct wt_options *options, struct wt_error *err);
int wt_command_record(const struct wt_options *options, struct wt_error *err);
int wt_command_gpus(const struct wt_options *options, struct wt_error *err);
int wt_command_model_folder(const struct wt_options *options, struct wt_error *err);
int wt_command_gguf(const struct wt_options *options, struct wt_error *err);
int wt_command_models(const struct wt_options *options, struct wt_error *err);
int wt_command_doctor(const struct wt_options *options, struct wt_error *err);

/* What warptime starts inside a run, by arguments that users do not see. */
int wt_command_send_load(const char *path, struct wt_error *err);

#endif
