/* warptime bench: an engine under load, and its latency and throughput. */
#include "sim/serving/bench.h"
#include "cli/commands.h"
#include "cli/result.h"
#include "model/gpu_spec.h"
#include "sim/run/text.h"
#include "sim/serving/sender.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static int check_engine(const char *name, struct wt_error *err)
{
    if (strcmp(name, "sglang") == 0 || strcmp(name, "llama.cpp") == 0)
        return wt_bad_input(err, "--engine %s is not supported yet; vllm is", name);
    return strcmp(name, "vllm") == 0 ? 0
                                     : wt_bad_input(err, "there is no engine '%s'. Did you mean vllm?", name);
}

static int make_hardware(const struct wt_options *options, struct wt_session_setup *hardware,
                         struct wt_error *err)
{
    *hardware = (struct wt_session_setup){.gpus = 1,
                                          .pace = WT_PACE_REAL,
                                          .host_speed = options->host_speed,
                                          .seed = options->workload.seed,
                                          .timeline_path = options->timeline,
                                          .cost_model_path = options->cost_model};
    if (!options->gpu)
        return wt_bad_input(err,
                            "bench needs --gpu ID, such as --gpu h100-sxm, or else the --url of a server. "
                            "`warptime gpus` lists the ids");
    return check_engine(options->engine, err) ? -1 : wt_gpu_resolve(options->gpu, &hardware->gpu, err);
}

static void describe_workload(const struct wt_options *options, const struct wt_workload *workload,
                              json_t *result)
{
    const struct wt_workload_options *given = &options->workload;
    double usual_rate = given->trace ? NAN : INFINITY, usual_burstiness = given->trace ? NAN : 1;
    json_object_update_new(
        result,
        json_pack("{ss so sI so so so sI}", "workload", workload->source, "trace", wt_json_text(given->trace),
                  "num_prompts", (json_int_t)workload->count, "request_rate",
                  wt_json_number(given->request_rate > 0 ? given->request_rate : usual_rate), "burstiness",
                  wt_json_number(given->burstiness > 0 ? given->burstiness : usual_burstiness),
                  "max_concurrency",
                  options->max_concurrency ? json_integer(options->max_concurrency) : json_null(), "seed",
                  (json_int_t)given->seed));
}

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
        if (!isnan(wt_number_at(slo, "value_ms")))
            fprintf(out, " (%.2f ms)\n", wt_number_at(slo, "value_ms"));
        else
            fprintf(out, " (%s)\n",
                    *wt_text_at(slo, "value_ms") ? "too many requests failed" : "nothing to measure");
    }
    if (!isnan(wt_number_at(result, "request_goodput")))
        fprintf(out, "%-12s%.2f requests/s\n", "Goodput", wt_number_at(result, "request_goodput"));
}

static void print_engine(FILE *out, const json_t *result)
{
    const struct {
        const char *key, *before;
        double unit;
        int decimals;
        const char *after;
    } figures[] = {{"weight_bytes_per_gpu", "; weights ", 1 << 30, 2, " GiB"},
                   {"kv_cache_tokens", "; KV cache ", 1, 0, " tokens"},
                   {"prefix_cache_hit_rate", "; prefix hits ", 0.01, 0, "%"},
                   {"preemptions", "; ", 1, 0, " preemptions"}};
    fprintf(out, "%-12svLLM %s", "Engine", wt_text_at(result, "engine_version"));
    for (size_t i = 0; i < WT_COUNT(figures); i++)
        if (!isnan(wt_number_at(result, figures[i].key)))
            fprintf(out, "%s%.*f%s", figures[i].before, figures[i].decimals,
                    wt_number_at(result, figures[i].key) / figures[i].unit, figures[i].after);
    fputc('\n', out);
    wt_print_span(out, result);
    fprintf(out, "%-12s%.0f s to start, %.1f GB of host memory at most\n", "Simulator",
            wt_number_at(result, "startup_wall_s"), wt_number_at(result, "peak_host_memory_bytes") / 1e9);
}

static void print_summary(FILE *out, const json_t *result, bool own_engine)
{
    fprintf(out, "\n%s %s %s\n", wt_text_at(result, "model"), own_engine ? "on a virtual" : "at",
            wt_text_at(result, own_engine ? "gpu" : "url"));
    print_latencies(out, result);
    fprintf(out, "%-12s%.0f completed and %.0f failed in %.2f s; %.0f tokens in, %.0f out\n", "Requests",
            wt_number_at(result, "completed"), wt_number_at(result, "failed"),
            wt_number_at(result, "duration"), wt_number_at(result, "total_input_tokens"),
            wt_number_at(result, "total_output_tokens"));
    fprintf(out, "%-12s%.2f requests/s, %.1f output tokens/s, %.1f total tokens/s\n", "Throughput",
            wt_number_at(result, "request_throughput"), wt_number_at(result, "output_throughput"),
            wt_number_at(result, "total_token_throughput"));
    print_objectives(out, result);
    if (own_engine)
        print_engine(out, result);
}

static void print_first_errors(const json_t *result)
{
    enum { MOST_ERRORS = 5 };
    size_t index, shown = 0;
    json_t *error;
    json_array_foreach(json_object_get(result, "errors"), index, error)
        if (json_string_length(error) && shown++ < MOST_ERRORS)
            wt_say("request %zu failed: %s", index + 1, json_string_value(error));
    if (shown && *wt_text_at(result, "engine_log"))
        wt_say("the engine's log is in %s", wt_text_at(result, "engine_log"));
}

int wt_command_bench(const struct wt_options *options, struct wt_error *err)
{
    struct wt_session_setup hardware;
    struct wt_workload workload;
    if (!options->model)
        return wt_bad_input(err, "bench needs --model M, such as --model llama-3.1-8b. %s",
                            options->url ? "It is the name that the server knows"
                                         : "`warptime models` lists the presets");
    if ((!options->url && make_hardware(options, &hardware, err)) ||
        wt_workload_make(&workload, &options->workload, err))
        return -1;
    struct wt_bench bench = {options->model, &workload, options->max_concurrency, options->slos.items,
                             options->slos.count};
    json_t *result = wt_result_new();
    describe_workload(options, &workload, result);
    int status = options->url
                     ? wt_bench_url(&bench, options->url, result, err)
                     : wt_bench_engine(&bench, &hardware, options->rest, options->engine_log, result, err);
    /* A timeline that cannot be written does not cost the user the figures. */
    bool measured = json_object_get(result, "completed");
    if (measured)
        print_summary(wt_table_stream(options), result, !options->url);
    wt_print_warnings(result);
    print_first_errors(result);
    if (measured && wt_result_write(result, options, err))
        status = -1;
    if (status == 0 && wt_number_at(result, "completed") == 0)
        status = wt_fail(err, "every request failed");
    json_decref(result);
    wt_workload_free(&workload);
    return status;
}

int wt_command_send_load(const char *path, struct wt_error *err)
{
    struct wt_load *load = wt_load_open(path, err);
    int status = load ? wt_load_send(load, NULL, NULL, err) : -1;
    wt_load_free(load);
    return status;
}
