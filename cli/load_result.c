#include "cli/load_result.h"

#include "sim/engines/list.h"

#include "base/json.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_latencies(FILE *out, const json_t *result)
{
    static const char *const STATISTICS[] = {"mean", "median", "p90", "p99"};
    fprintf(out, "\n%-10s", "ms");
    for (size_t i = 0; i < WT_COUNT(STATISTICS); i++)
        fprintf(out, "%11s", STATISTICS[i]);
    for (int metric = 0; metric < WT_LATENCY_COUNT; metric++) {
        char label[16] = "";
        for (size_t i = 0; wt_latency_name(metric)[i]; i++)
            label[i] = (char)toupper(wt_latency_name(metric)[i]);
        fprintf(out, "\n%-10s", label);
        for (size_t i = 0; i < WT_COUNT(STATISTICS); i++) {
            char key[32];
            snprintf(key, sizeof key, "%s_%s_ms", STATISTICS[i], wt_latency_name(metric));
            if (isnan(wt_number_at(result, key)))
                fprintf(out, "%11s", "-");
            else
                fprintf(out, "%11.2f", wt_number_at(result, key));
        }
    }
    fprintf(out, "\n\n");
}

static void print_objectives(FILE *out, const json_t *result)
{
    size_t index;
    json_t *slo;
    json_array_foreach(json_object_get(result, "slos"), index, slo) {
        fprintf(out, "%-12s%s %s at most %g ms: %s", "SLO", wt_text_at(slo, "statistic"),
                wt_text_at(slo, "metric"), wt_number_at(slo, "limit_ms"),
                json_is_true(json_object_get(slo, "met")) ? "met" : "MISSED");
        if (!json_is_true(json_object_get(slo, "met")) &&
            wt_number_at(slo, "value_ms") <= wt_number_at(slo, "limit_ms"))
            fprintf(out, " (%.2f ms so far, but the queue grows without end)\n",
                    wt_number_at(slo, "value_ms"));
        else if (!isnan(wt_number_at(slo, "value_ms")))
            fprintf(out, " (%.2f ms)\n", wt_number_at(slo, "value_ms"));
        else
            fprintf(out, " (%s)\n",
                    *wt_text_at(slo, "value_ms") ? "too many requests failed" : "nothing to measure");
    }
    if (!isnan(wt_number_at(result, "request_goodput")))
        fprintf(out, "%-12s%.2f requests/s\n", "Goodput", wt_number_at(result, "request_goodput"));
}

static void print_sessions(FILE *out, const json_t *workload)
{
    if (!json_is_true(json_object_get(workload, "turns_wait")) && !(wt_number_at(workload, "users") > 0))
        return;
    bool by_users = wt_number_at(workload, "users") > 0;
    fprintf(out, "%-12s%.0f%s; each turn waits for the answer before\n", "Sessions",
            wt_number_at(workload, by_users ? "users" : "sessions"), by_users ? " under way at once" : "");
}

void wt_print_trace(FILE *out, const json_t *workload)
{
    const json_t *reading = json_object_get(workload, "trace_read_as");
    print_sessions(out, workload);
    if (!json_is_object(reading))
        return;
    fprintf(out, "%-12s%s, from %s", "Trace", wt_text_at(reading, "format"), wt_text_at(reading, "columns"));
    if (*wt_text_at(reading, "time_unit"))
        fprintf(out, "; time unit: %s", wt_text_at(reading, "time_unit"));
    if (*wt_text_at(reading, "delay_unit"))
        fprintf(out, "; delays in %s", wt_text_at(reading, "delay_unit"));
    if (wt_number_at(reading, "chars_per_token") > 0)
        fprintf(out, "; %g characters to a token", wt_number_at(reading, "chars_per_token"));
    if (wt_number_at(reading, "block_tokens") > 0)
        fprintf(out, "; blocks of %.0f tokens", wt_number_at(reading, "block_tokens"));
    fputc('\n', out);
}

static void print_sustained(FILE *out, const json_t *result)
{
    const json_t *keeps_up = json_object_get(result, "keeps_up");
    double rate = wt_number_at(result, "sustained_request_throughput");
    fprintf(out, "%-12s", "Sustained");
    if (isnan(rate)) {
        fprintf(out, "%s\n",
                json_is_false(keeps_up) ? "the fleet DOES NOT KEEP UP" : "too few requests to tell");
        return;
    }
    fprintf(out, "%.2f requests/s, %.1f output tokens/s%s\n", rate,
            wt_number_at(result, "sustained_output_throughput"),
            json_is_true(keeps_up)                                ? "; the fleet keeps up"
            : json_is_false(keeps_up)                             ? "; the fleet DOES NOT KEEP UP"
            : wt_number_at(result, "users") > 0                   ? " while the users go on"
            : json_is_true(json_object_get(result, "turns_wait")) ? " over this run"
            : !*wt_text_at(result, "request_rate") ? "; too few requests to tell whether the fleet keeps up"
            : wt_number_at(result, "max_concurrency") > 0 ? ""
                                                          : " if the fleet is kept full");
}

void wt_print_load(FILE *out, const json_t *result)
{
    print_latencies(out, result);
    wt_print_trace(out, result);
    fprintf(out, "%-12s%.0f completed and %.0f failed in %.2f s; %.0f tokens in, %.0f out\n", "Requests",
            wt_number_at(result, "completed"), wt_number_at(result, "failed"),
            wt_number_at(result, "duration"), wt_number_at(result, "total_input_tokens"),
            wt_number_at(result, "total_output_tokens"));
    fprintf(out, "%-12s%.2f requests/s, %.1f output tokens/s, %.1f total tokens/s\n", "Throughput",
            wt_number_at(result, "request_throughput"), wt_number_at(result, "output_throughput"),
            wt_number_at(result, "total_token_throughput"));
    print_sustained(out, result);
    print_objectives(out, result);
}

static void print_features(FILE *out, const json_t *result)
{
    const json_t *drafts = json_object_get(result, "speculation"), *lora = json_object_get(result, "lora");
    if (drafts) {
        fprintf(out, "%-12s%.0f tokens from %s, accepted at a rate of %.3g", "Drafts",
                wt_number_at(drafts, "tokens"),
                wt_text_at(drafts, *wt_text_at(drafts, "draft_model") ? "draft_model" : "method"),
                wt_number_at(drafts, "acceptance_rate"));
        if (wt_number_at(drafts, "drafts") > 0)
            fprintf(out, "; measured %.3f, or %.2f tokens a step",
                    wt_number_at(drafts, "measured_acceptance_rate"),
                    wt_number_at(drafts, "measured_acceptance_length"));
        fputc('\n', out);
    }
    if (lora)
        fprintf(out, "%-12s%.0f adapters of rank %.0f on %s, in %.0f slots\n", "LoRA",
                wt_number_at(lora, "adapters"), wt_number_at(lora, "rank"), wt_text_at(lora, "layers"),
                wt_number_at(lora, "slots"));
}

void wt_print_engine(FILE *out, const json_t *result)
{
    const struct {
        const char *key, *before;
        double unit;
        int decimals;
        const char *after;
    } figures[] = {{"weight_bytes_per_gpu", "; weights ", 1 << 30, 2, " GiB"},
                   {"kv_cache_tokens", "; KV cache ", 1, 0, " tokens"},
                   {"prefix_cache_hit_rate", "; prefix hits ", 0.01, 0, "%"},
                   {"offload_hit_rate", "; from host memory ", 0.01, 0, "%"},
                   {"preemptions", "; ", 1, 0, " preemptions"}};
    fprintf(out, "%-12s%s %s", "Engine", wt_engine_find(wt_text_at(result, "engine"), NULL)->title,
            wt_text_at(result, "engine_version"));
    for (size_t i = 0; i < WT_COUNT(figures); i++)
        if (!isnan(wt_number_at(result, figures[i].key)))
            fprintf(out, "%s%.*f%s", figures[i].before, figures[i].decimals,
                    wt_number_at(result, figures[i].key) / figures[i].unit, figures[i].after);
    fputc('\n', out);
    print_features(out, result);
}

void wt_print_assumptions(FILE *out, const json_t *result)
{
    size_t index;
    json_t *assumption;
    json_array_foreach(json_object_get(result, "assumptions"), index, assumption)
        fprintf(out, "%-12s%s\n", "Assumed", json_string_value(assumption));
}

char *wt_join_texts(const json_t *texts)
{
    char *list = wt_format("%s", "");
    size_t index;
    json_t *text;
    json_array_foreach(texts, index, text) {
        char *longer = wt_format("%s%s%s", list, index ? ", " : "", json_string_value(text));
        free(list);
        list = longer;
    }
    return list;
}
