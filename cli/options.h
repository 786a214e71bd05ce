/* The command line. */
#ifndef WT_CLI_OPTIONS_H
#define WT_CLI_OPTIONS_H

#include "base/memory.h"
#include "base/number.h"
#include "cli/plan_options.h"
#include "cli/price_options.h"
#include "sim/serving/features.h"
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
    WT_FORM_PREDICT = 1 << 6,
    WT_FORM_FIT = 1 << 7,
    WT_FORM_STEP = 1 << 8,
    WT_FORM_ESTIMATE = 1 << 9,
    WT_FORM_PLAN = 1 << 10,
    WT_FORM_COST = 1 << 11,
    WT_FORM_GGUF = 1 << 12,
    WT_FORM_RECORD = 1 << 13,
    WT_FORM_LEARN = 1 << 14,
    WT_FORM_CALIBRATE = 1 << 15,
    WT_FORM_COMPARE = 1 << 16,
};

/* A switch's value is "". */
struct wt_given_option {
    const char *name, *value;
};

struct wt_options {
    WT_ARRAY(struct wt_given_option) given;
    bool varies;
    struct wt_amount fail_over;
    const char *gpu, *model, *engine, *engine_version, *run_engine, *url, *gguf_type;
    int64_t gpus;
    int32_t tp, pp, dp, ep, gpus_per_node, replicas;
    int32_t prefill_replicas, prefill_tp, prefill_dp, prefill_ep; /* 0 where not given. */
    const char *prefill_gpu, *prefill_flags, *network;
    struct wt_amount routing_skew;
    const char *router, *prefill_lengths, *decode_lengths;
    struct wt_feature_options features;
    struct wt_plan_options plan;
    struct wt_price_options price;
    double host_speed;
    const char *host_time;
    bool realtime, every_rank;
    struct wt_workload_options workload; /* Its seed is the run's. */
    WT_ARRAY(double) rates;              /* Of bench and estimate, in place of the workload's own. */
    int64_t max_concurrency;             /* 0 for no limit. */
    WT_ARRAY(struct wt_slo) slos;
    WT_ARRAY(char *) waived_flags; /* Ends in NULL, unless it is empty. */
    WT_ARRAY(const char *) learned;
    const char *json, *timeline, *engine_log;
    const char *cost_model, *calibration, *out;
    bool from_scratch;
    bool help;
    char *const *rest; /* The command to run, the engine's flags or the operands, then NULL. */
    WT_ARRAY(char *) operands;
};

/* Parses the arguments after the command's name, which end in NULL and must outlive `options`. `forms` are
 * those of that command. Release the options even if this fails. */
int wt_options_parse(struct wt_options *options, const char *command, unsigned forms, char *const *arguments,
                     struct wt_error *err);
void wt_options_release(struct wt_options *options);

void wt_options_print_help(FILE *out, unsigned forms);
void wt_options_visit(unsigned forms,
                      void (*visit)(const char *name, const char *value_name, const char *help));

#endif
