#ifndef WT_CLI_PLAN_OPTIONS_H
#define WT_CLI_PLAN_OPTIONS_H

#include "base/number.h"

#include <stdint.h>

/* Zero is "not given" throughout. */
struct wt_plan_options {
    const char *quantization, *prefill_pool, *rank_by, *executor;
    int32_t tp, pp, spare, confirm;
    struct wt_amount growth, startup_s, min_replicas;
    double max_kw, confidence;
    bool mix, fixed_fleet;
    const char *load_curve, *csv, *deploy, *schedule_csv, *report;
};

#endif
