/* Service-level objectives: METRIC:STATISTIC:MS. */
#ifndef WT_SIM_SERVING_SLO_H
#define WT_SIM_SERVING_SLO_H

#include "base/error.h"

#include <stdbool.h>

#define WT_LATENCIES(X) X(TTFT, "ttft") X(TPOT, "tpot") X(ITL, "itl") X(E2EL, "e2el")

#define X(id, name) WT_LATENCY_##id,
enum wt_latency { WT_LATENCIES(X) WT_LATENCY_COUNT };
#undef X

struct wt_slo {
    enum wt_latency metric;
    char statistic[16]; /* As it was written: "mean", "median", "max", "p99.9". */
    bool mean;
    double percentile; /* Unless it is the mean. */
    double limit_ms;
};

const char *wt_latency_name(enum wt_latency metric);
int wt_slo_parse(struct wt_slo *slo, const char *text, struct wt_error *err);

#endif
