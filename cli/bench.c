/* warptime bench: an engine under load, and its latency and throughput. */
#include "cli/bench.h"

#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/load_result.h"
#include "cli/runs.h"
#include "cli/steady_rate.h"
#include "cli/sweep.h"
#include "sim/bench/bench.h"
#include "sim/bench/sender.h"
#include "sim/engines/list.h"
#include "sim/estimate/steady.h"
#include "sim/serving/sustained.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int make_hardware(const struct wt_options *options, struct wt_session_setup *hardware,
                         struct wt_error *err)
{
    *hardware = (struct wt_session_setup){.pace = WT_PACE_REAL,
                                          .host_speed = options->host_speed,
                                          .seed = options->workload.seed,
                                          .timeline_path = options->timeline,
                                          .cost_model_path = options->cost_model};
    if (!options->gpu)
        return wt_bad_input(err,
                            "bench needs --gpu ID, such as --gpu h100-sxm, or else the --url of a server. "
                            "`warptime gpus` lists the ids");
    return wt_host_time_of(options, &hardware->host_time, err)
               ? -1
               : wt_networked_gpu(options, options->gpu, &hardware->gpu, err);
}

static void print_fleet(FILE *out, const json_t *result)
{
    static const char *const DEGREES[] = {"tp", "pp", "dp", "ep"};
    if (wt_number_at(result, "gpus") == 1)
        return;
    fprintf(out, "%-12s", "Layout");
    for (size_t i = 0; i < WT_COUNT(DEGREES); i++)
        fprintf(out, "%s%s %.0f", i ? ", " : "", DEGREES[i], wt_number_at(result, DEGREES[i]));
    if (wt_number_at(result, "replicas") > 1) {
        size_t index;
        json_t *count;
        fprintf(out, "; %.0f replicas, %s, got", wt_number_at(result, "replicas"),
                wt_text_at(result, "router"));
        json_array_foreach(json_object_get(result, "replica_requests"), index, count)
            fprintf(out, "%s%.0f", index ? " + " : " ", json_number_value(count));
        fprintf(out, " requests");
    }
    if (wt_number_at(result, "prefill_replicas") > 0)
        fprintf(out, "; prefills on %.0f x tp %.0f, dp %.0f, ep %.0f",
                wt_number_at(result, "prefill_replicas"), wt_number_at(result, "prefill_tp"),
                wt_number_at(result, "prefill_dp"), wt_number_at(result, "prefill_ep"));
    fputc('\n', out);
    if (*wt_text_at(result, "every_rank_because"))
        fprintf(out, "%-12sall were run: %s\n", "Ranks", wt_text_at(result, "every_rank_because"));
    else if (wt_number_at(result, "tp") > 1)
        fprintf(out,
                "%-12s%.0f of %.0f were run, each for its tensor-parallel group; --every-rank runs all\n",
                "Ranks", wt_number_at(result, "real_ranks"), wt_number_at(result, "gpus"));
}

static void print_backends(FILE *out, const json_t *result)
{
    const char *job, *separator = "Backends    ";
    json_t *names;
    json_object_foreach(json_object_get(result, "backends"), job, names) {
        char *list = wt_join_texts(names);
        if (*list) {
            fprintf(out, "%s%s: %s", separator, job, list);
            separator = "; ";
        }
        free(list);
    }
    if (*separator == ';')
        fputc('\n', out);
}

static void print_summary(FILE *out, const json_t *result, bool own_engine)
{
    char *gpus = wt_gpus_text(result, "virtual ");
    fprintf(out, "\n%s %s %s\n", wt_text_at(result, "model"), own_engine ? "on" : "at",
            own_engine ? gpus : wt_text_at(result, "url"));
    free(gpus);
    wt_print_load(out, result);
    if (!own_engine)
        return;
    print_fleet(out, result);
    wt_print_engine(out, result);
    print_backends(out, result);
    wt_print_span(out, result);
    wt_print_assumptions(out, result);
    fprintf(out, "%-12s%.0f s to start, %.1f GB of host memory at most\n", "Simulator",
            wt_number_at(result, "startup_wall_s"), wt_number_at(result, "peak_host_memory_bytes") / 1e9);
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

/* Power is known only over the whole run. */
static void add_sustained(const struct wt_workload *workload, json_t *result)
{
    double completed = wt_number_at(result, "completed");
    double rate = json_is_true(json_object_get(result, "keeps_up"))
                      ? wt_offered_request_rate(result) * completed / (double)workload->count
                      : wt_steady_request_rate(result);
    if (wt_workload_is_closed(workload))
        rate = workload->users && !(wt_number_at(result, "max_concurrency") > 0)
                   ? wt_lasting_users_rate(workload, result, 1) * completed / (double)workload->count
                   : wt_number_at(result, "request_throughput");
    wt_report_sustained((struct wt_sustained){rate, wt_number_at(result, "total_input_tokens") / completed,
                                              wt_number_at(result, "total_output_tokens") / completed, NAN},
                        result);
    wt_judge_lasting_load(workload, result);
}

/* A timeline that cannot be written, or a later load that fails, does not cost the user the figures. */
static int report(const struct wt_options *options, const struct wt_loads *loads, int status,
                  struct wt_error *err)
{
    size_t index;
    json_t *result;
    json_array_foreach(loads->results, index, result) {
        bool measured = json_object_get(result, "completed");
        if (measured)
            print_summary(wt_table_stream(options), result, !options->url);
        wt_print_warnings(result);
        print_first_errors(result);
        if (!measured)
            break;
        if (status == 0 && wt_number_at(result, "completed") == 0)
            status = wt_fail(err, "every request failed");
    }
    status = wt_loads_write(loads, options, err) ? -1 : status;
    wt_loads_print(wt_table_stream(options), loads);
    return status;
}

static int serve(const struct wt_options *options, const struct wt_bench *benches, json_t *results,
                 struct wt_error *err)
{
    struct wt_session_setup hardware;
    struct wt_bench_fleet fleet = {.replicas = options->replicas,
                                   .engine_flags = options->rest,
                                   .log_path = options->engine_log,
                                   .features = options->features,
                                   .gguf_type = options->gguf_type,
                                   .prefill_replicas = options->prefill_replicas,
                                   .every_rank = options->every_rank};
    if (!options->model)
        return wt_bad_input(err, "bench needs --model M, such as --model llama-3.1-8b. %s",
                            options->url ? "It is the name that the server knows"
                                         : "`warptime models` lists the presets");
    if (!options->url &&
        (make_hardware(options, &hardware, err) || !(fleet.engine = wt_engine_find(options->engine, err)) ||
         wt_layout_for_engine(&fleet.layout, fleet.engine, options, &hardware.gpu, err) ||
         wt_routing_find(options->router, &fleet.routing, err)))
        return -1;
    if (!options->router)
        fleet.routing = wt_usual_routing(benches->workload);
    struct wt_loaded_prefill prefill;
    int status = wt_prefill_load(&prefill, options, err);
    fleet.prefill = prefill.choices;
    if (status == 0 && !options->url)
        status = wt_bench_engine(benches, &hardware, &fleet, results, err);
    wt_prefill_release(&prefill);
    for (size_t i = 0; status == 0 && options->url && i < json_array_size(results); i++)
        status = wt_bench_url(&benches[i], options->url, json_array_get(results, i), err);
    return status;
}

int wt_bench_loads(const struct wt_loads *loads, struct wt_error *err)
{
    struct wt_bench *benches = wt_alloc(loads->asked.count, sizeof *benches);
    for (size_t i = 0; i < loads->asked.count; i++) {
        const struct wt_options *options = loads->asked.items[i].options;
        benches[i] = (struct wt_bench){options->model, &loads->asked.items[i].workload,
                                       options->max_concurrency, options->slos.items, options->slos.count};
    }
    int status = serve(loads->asked.items[0].options, benches, loads->results, err);
    size_t index;
    json_t *result;
    json_array_foreach(loads->results, index, result)
        if (json_object_get(result, "completed"))
            add_sustained(&loads->asked.items[index].workload, result);
    free(benches);
    return status;
}

int wt_command_bench(const struct wt_options *options, struct wt_error *err)
{
    if (wt_runs_check(options, err))
        return -1;
    if (options->varies)
        return wt_sweep_benches(options, err);
    struct wt_loads loads = {0};
    int status = wt_loads_add(&loads, options, err) ? -1 : wt_bench_loads(&loads, err);
    status = report(options, &loads, status, err);
    wt_loads_release(&loads);
    return status;
}

int wt_command_send_load(const char *path, struct wt_error *err)
{
    struct wt_load *load = wt_load_open(path, err);
    int status = load ? wt_load_send(load, NULL, NULL, err) : -1;
    wt_load_free(load);
    return status;
}
