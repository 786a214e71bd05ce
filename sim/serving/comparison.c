#include "sim/serving/comparison.h"

#include "base/json.h"
#include "base/memory.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const char *const OF_THE_LOAD[] = {
    "workload", "trace", "num_prompts",        "request_rate",        "burstiness", "max_concurrency",
    "users",    "seed",  "total_input_tokens", "total_output_tokens", NULL};
static const char *const OF_THE_SERVER[] = {"model",
                                            "gpu",
                                            "gpus",
                                            "engine",
                                            "engine_version",
                                            "engine_flags",
                                            "tp",
                                            "pp",
                                            "dp",
                                            "ep",
                                            "replicas",
                                            "prefill_replicas",
                                            "router",
                                            "host_speed",
                                            "host_time",
                                            "cost_model",
                                            "kv_cache_tokens",
                                            "backends",
                                            "command",
                                            "warptime_version",
                                            NULL};

static bool is_same(const json_t *a, const json_t *b)
{
    return json_is_number(a) && json_is_number(b) ? json_number_value(a) == json_number_value(b)
                                                  : json_equal(a, b);
}

/* Returns how many it added. */
static size_t add_differences(json_t *differences, const json_t *a, const json_t *b, const char *const *keys)
{
    size_t before = json_array_size(differences);
    for (; *keys; keys++) {
        json_t *left = json_object_get(a, *keys), *right = json_object_get(b, *keys);
        if (left && right && !is_same(left, right))
            json_array_append_new(differences, json_pack("{ss sO sO}", "name", *keys, "a", left, "b", right));
    }
    return json_array_size(differences) - before;
}

enum better { LOWER, HIGHER, NEITHER };

/* A figure that only A has is no worse for it: another kind of result may lack it. */
static void add_figure(json_t *figures, const json_t *a, const json_t *b, const char *key, enum better better)
{
    double left = wt_number_at(a, key), right = wt_number_at(b, key);
    double percent = left == right ? 0 : 100 * (right - left) / left;
    if (isnan(left) && isnan(right))
        return;
    json_array_append_new(figures, json_pack("{ss so so so so}", "name", key, "a", wt_json_number(left), "b",
                                             wt_json_number(right), "change_percent", wt_json_number(percent),
                                             "worse_percent",
                                             wt_json_number(better == NEITHER ? NAN
                                                            : better == LOWER ? percent
                                                                              : 0 - percent)));
}

static json_t *figures_of(const json_t *a, const json_t *b)
{
    static const char *const METRICS[] = {"ttft", "tpot", "itl", "e2el"};
    static const char *const STATISTICS[] = {"mean", "median", "p90", "p99"};
    static const char *const RATES[] = {"request_throughput", "output_throughput", "total_token_throughput",
                                        "sustained_output_throughput", "request_goodput"};
    static const char *const OTHERS[] = {"completed", "failed", "preemptions", "prefix_cache_hit_rate",
                                         "power_per_gpu_w"};
    json_t *figures = json_array();
    for (size_t i = 0; i < WT_COUNT(METRICS) * WT_COUNT(STATISTICS); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s_%s_ms", STATISTICS[i % WT_COUNT(STATISTICS)],
                 METRICS[i / WT_COUNT(STATISTICS)]);
        add_figure(figures, a, b, key, LOWER);
    }
    if (json_object_get(a, "command") || json_object_get(b, "command"))
        add_figure(figures, a, b, "virtual_s", LOWER);
    for (size_t i = 0; i < WT_COUNT(RATES); i++)
        add_figure(figures, a, b, RATES[i], HIGHER);
    for (size_t i = 0; i < WT_COUNT(OTHERS); i++)
        add_figure(figures, a, b, OTHERS[i], NEITHER);
    return figures;
}

/* A slower server takes fewer and fuller steps, so its ops' totals say little. Their shares of a latency do.
 */
static const char *latency_to_explain(const json_t *a, const json_t *b)
{
    static const char *const KEYS[] = {"mean_tpot_ms", "mean_ttft_ms", "virtual_s"};
    for (size_t i = 0; i < WT_COUNT(KEYS); i++)
        if (wt_number_at(a, KEYS[i]) > 0 && wt_number_at(b, KEYS[i]) > 0)
            return KEYS[i];
    return NULL;
}

static double host_s(const json_t *result)
{
    const json_t *limits = json_object_get(result, "time_by_limit_s");
    return limits ? wt_number_at(limits, "host") : wt_number_at(result, "host_wait_s");
}

/* How much of the latency one second of GPU time stands for. NAN if the result has no breakdown. */
static double scale_of(const json_t *result, const char *latency)
{
    return latency && json_object_get(result, "gpu_time_by_kind_s")
               ? wt_number_at(result, latency) / (wt_number_at(result, "gpu_time_s") + host_s(result))
               : NAN;
}

static json_t *seconds_by_kind(const json_t *result)
{
    json_t *parts = json_pack("{sf}", "host", host_s(result));
    json_object_update(parts, json_object_get(result, "gpu_time_by_kind_s"));
    return parts;
}

static json_t *seconds_by_op(const json_t *result)
{
    size_t index;
    json_t *parts = json_object(), *op;
    json_array_foreach(json_object_get(result, "top_ops"), index, op) {
        const char *name = wt_text_at(op, "name");
        json_object_set_new(parts, name,
                            json_real(fmax(wt_number_at(parts, name), 0) + wt_number_at(op, "gpu_time_s")));
    }
    return parts;
}

static int largest_first(const void *a, const void *b)
{
    double left = fabs(wt_number_at(*(json_t *const *)a, "change")),
           right = fabs(wt_number_at(*(json_t *const *)b, "change"));
    return (left < right) - (left > right);
}

/* Releases both objects of seconds. A part that one lacks is nothing there. */
static json_t *parts_of(json_t *a, double a_scale, json_t *b, double b_scale)
{
    WT_ARRAY(json_t *) parts = {0};
    json_t *names = json_copy(a), *sorted = json_array(), *ignored;
    const char *name;
    json_object_update(names, b);
    json_object_foreach(names, name, ignored) {
        double left = a_scale * fmax(wt_number_at(a, name), 0),
               right = b_scale * fmax(wt_number_at(b, name), 0);
        if (json_object_size(a) && json_object_size(b) && isfinite(left + right) && left + right > 0)
            WT_PUSH(parts,
                    json_pack("{ss sf sf sf}", "name", name, "a", left, "b", right, "change", right - left));
    }
    if (parts.count)
        qsort(parts.items, parts.count, sizeof(json_t *), largest_first);
    WT_EACH(part, parts)
        json_array_append_new(sorted, *part);
    free(parts.items);
    json_decref(names);
    json_decref(a);
    json_decref(b);
    return sorted;
}

void wt_compare_results(const json_t *a, const json_t *b, json_t *comparison)
{
    json_t *differences = json_array(), *warnings = json_array();
    add_differences(differences, a, b, OF_THE_SERVER);
    if (add_differences(differences, a, b, OF_THE_LOAD))
        json_array_append_new(
            warnings, json_string("the two served different loads, which accounts for some of the change"));
    const char *latency = latency_to_explain(a, b);
    double a_scale = scale_of(a, latency), b_scale = scale_of(b, latency);
    json_t *causes = parts_of(seconds_by_kind(a), a_scale, seconds_by_kind(b), b_scale);
    json_object_update_new(
        comparison,
        json_pack("{so so ss? so so so}", "differences", differences, "figures", figures_of(a, b),
                  "explained", json_array_size(causes) ? latency : NULL, "causes", causes, "ops",
                  parts_of(seconds_by_op(a), a_scale, seconds_by_op(b), b_scale), "warnings", warnings));
}
