#include "sim/serving/slo.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *wt_latency_name(enum wt_latency metric)
{
#define X(id, name) name,
    static const char *const NAMES[] = {WT_LATENCIES(X)};
#undef X
    return NAMES[metric];
}

static bool parse_decimal(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return isdigit((unsigned char)*text) && !*end && isfinite(*number);
}

static bool parse_statistic(struct wt_slo *slo)
{
    const char *name = slo->statistic;
    slo->mean = strcmp(name, "mean") == 0;
    slo->percentile = strcmp(name, "median") == 0 ? 50 : strcmp(name, "max") == 0 ? 100 : 0;
    if (slo->mean || slo->percentile > 0)
        return true;
    return name[0] == 'p' && parse_decimal(name + 1, &slo->percentile) && slo->percentile > 0 &&
           slo->percentile <= 100;
}

int wt_slo_parse(struct wt_slo *slo, const char *text, struct wt_error *err)
{
    char metric[16];
    int limit_at = 0;
    *slo = (struct wt_slo){0};
    if (sscanf(text, "%15[^:]:%15[^:]:%n", metric, slo->statistic, &limit_at) != 2 || !limit_at)
        return wt_bad_input(err, "--slo '%s': expected METRIC:STATISTIC:MS, such as ttft:p99:1000", text);
    while (slo->metric < WT_LATENCY_COUNT && strcmp(metric, wt_latency_name(slo->metric)) != 0)
        slo->metric++;
    if (slo->metric == WT_LATENCY_COUNT)
        return wt_bad_input(err, "--slo '%s': the metric must be ttft, tpot, itl or e2el", text);
    if (!parse_statistic(slo))
        return wt_bad_input(
            err, "--slo '%s': the statistic must be mean, median, max or a percentile such as p99", text);
    if (!parse_decimal(text + limit_at, &slo->limit_ms) || slo->limit_ms <= 0)
        return wt_bad_input(err, "--slo '%s': the limit must be a positive number of milliseconds", text);
    return 0;
}
