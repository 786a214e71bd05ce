/* The command line. One table of options drives both parsing and --help. */
#ifndef WT_CLI_OPTIONS_H
#define WT_CLI_OPTIONS_H

#include "base/memory.h"
#include "sim/serving/slo.h"
#include "traces/workload.h"

#include <stdio.h>

/* The ways to call warptime, as bits. `bench` has two, told apart by --url. */
enum wt_form {
    WT_FORM_RUN = 1 << 0,
    WT_FORM_BENCH = 1 << 1,
    WT_FORM_BENCH_URL = 1 << 2,
    WT_FORM_LIST = 1 << 3, /* gpus, models */
    WT_FORM_DOCTOR = 1 << 4,
    WT_FORM_FOLDER = 1 << 5,
};

struct wt_options {
    const char *gpu, *model, *engine, *url;
    int64_t gpus;
    double host_speed;
    bool realtime;
    struct wt_workload_options workload; /* Its seed is the run's. */
    int64_t max_concurrency;             /* 0 for no limit. */
    WT_ARRAY(struct wt_slo) slos;
    const char *json, *timeline, *engine_log;
    bool help;
    char *const *rest; /* The command to run or the engine's flags, then NULL. */
};

/* Parses the arguments after the command's name, which end in NULL and must outlive `options`. `forms` are
 * those of that command. Release the options even if this fails. */
int wt_options_parse(struct wt_options *options, const char *command, unsigned forms, char *const *arguments,
                     struct wt_error *err);
void wt_options_release(struct wt_options *options);

void wt_options_print_help(FILE *out, unsigned forms);

#endif
