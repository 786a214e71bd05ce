/* warptime estimate: bench's figures from the built-in model of the engine. */
#include "cli/estimate.h"

#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/load_result.h"
#include "cli/runs.h"
#include "cli/sweep.h"
#include "sim/emulator/run/span.h"
#include "sim/estimate/steady.h"
#include "sim/serving/sustained.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SUGGESTED_GPUS = 64 };
/* So many requests have a preset's mean lengths to about 1%, where the default number is off by up to 10%. */
enum { POPULATION = 32768 };

static bool fits(const struct wt_deployment *deployment)
{
    struct wt_error ignored;
    struct wt_estimator *estimator = wt_estimator_new(deployment, &ignored);
    bool started = estimator;
    wt_estimator_free(estimator);
    return started;
}

static void suggest_prefill_layout(struct wt_deployment wider, struct wt_error *err)
{
    struct wt_prefill_choices *prefill = &wider.prefill;
    int32_t node = prefill->gpus_per_node ? prefill->gpus_per_node : wider.layout.gpus_per_node;
    for (prefill->tp = 1; prefill->tp <= WT_MIN(node, MOST_SUGGESTED_GPUS); prefill->tp *= 2) {
        if (prefill->ep > 1)
            prefill->ep = prefill->tp * (prefill->dp ? prefill->dp : wider.layout.dp);
        if (fits(&wider)) {
            wt_error_set(err, WT_INFEASIBLE, "%s. The smallest replica that fits has --prefill-tp %d",
                         err->message, prefill->tp);
            return;
        }
    }
}

/* Adds to the message the fewest GPUs on which it would fit, filling a node before adding stages. */
static void suggest_layout(struct wt_deployment wider, struct wt_error *err)
{
    struct wt_layout *layout = &wider.layout;
    bool spreads_experts = layout->ep > 1;
    const struct wt_deployment given = wider;
    wider.prefill = (struct wt_prefill_choices){0};
    if (fits(&wider)) {
        suggest_prefill_layout(given, err);
        return;
    }
    for (int32_t gpus = 1; gpus <= MOST_SUGGESTED_GPUS; gpus *= 2)
        for (layout->pp = 1; layout->pp <= gpus; layout->pp *= 2) {
            layout->tp = gpus / layout->pp;
            layout->ep = spreads_experts ? layout->tp * layout->dp : 1;
            if (layout->tp <= layout->gpus_per_node && fits(&wider)) {
                wt_error_set(err, WT_INFEASIBLE, "%s. The smallest replica that fits has --tp %d --pp %d",
                             err->message, layout->tp, layout->pp);
                return;
            }
        }
}

static void print_summary(FILE *out, const json_t *result)
{
    char *gpus = wt_gpus_text(result, "");
    fprintf(out, "\n%s on %s, estimated\n", wt_text_at(result, "model"), gpus);
    free(gpus);
    wt_print_load(out, result);
    wt_print_engine(out, result);
    fprintf(out, "%-12s%.0f steps; busy %.0f%% of the time\n", "GPU", wt_number_at(result, "steps"),
            100 * wt_number_at(result, "gpu_utilization"));
    wt_print_prices_and_power(out, result);
    wt_print_assumptions(out, result);
    char *unchecked = wt_join_texts(json_object_get(result, "unchecked"));
    if (*unchecked)
        fprintf(out, "%-12snot confirmed on a real engine: %s\n", "Unchecked", unchecked);
    free(unchecked);
}

static int estimate_load(const struct wt_asked_load *load, struct wt_estimator *estimator, size_t most_listed,
                         const struct wt_workload *population, json_t *result, struct wt_error *err)
{
    const struct wt_options *options = load->options;
    const struct wt_workload *workload = &load->workload;
    struct wt_trial trial = {.workload = workload,
                             .rate_scale = 1,
                             .replicas = options->replicas,
                             .prefill_replicas = options->prefill_replicas,
                             .max_concurrency = options->max_concurrency,
                             .slos = options->slos.items,
                             .slo_count = options->slos.count,
                             .list_requests = workload->count <= most_listed};
    double rate = wt_offered_rate(workload, load->rate);
    if (wt_estimator_run(estimator, &trial, result, err) ||
        wt_estimate_sustained(estimator, &trial, population, rate, result, err))
        return -1;
    if (most_listed && !trial.list_requests)
        wt_result_warn(result, "with more than %zu requests, the result does not list them one by one",
                       most_listed);
    return 0;
}

static int report(const struct wt_options *options, const struct wt_loads *loads, struct wt_error *err)
{
    /* The file comes first, as a reader of the table may close its pipe. */
    int status = wt_loads_write(loads, options, err);
    size_t index;
    json_t *result;
    json_array_foreach(loads->results, index, result) {
        print_summary(wt_table_stream(options), result);
        wt_print_warnings(result);
        if (status == 0 && wt_number_at(result, "completed") == 0)
            status = wt_infeasible(err, "every request failed");
    }
    wt_loads_print(wt_table_stream(options), loads);
    return status;
}

static int estimate(const struct wt_options *options, const struct wt_loaded_deployment *loaded,
                    const struct wt_loads *loads, size_t most_listed, struct wt_error *err)
{
    const struct wt_deployment *deployment = &loaded->deployment;
    struct wt_estimator *estimator = wt_estimator_new(deployment, err);
    if (!estimator) {
        if (err->status == WT_INFEASIBLE)
            suggest_layout(*deployment, err);
        return -1;
    }
    struct wt_workload longer = {0};
    struct wt_workload_options drawn = options->workload;
    drawn.num_prompts = POPULATION;
    drawn.users = WT_MIN(drawn.users, 1); /* One user goes through whole sessions. */
    bool redraws = !drawn.trace && (drawn.users || loads->asked.items[0].workload.count < POPULATION);
    int status = redraws ? wt_workload_make(&longer, &drawn, err) : 0;
    for (size_t i = 0; status == 0 && i < loads->asked.count; i++) {
        const struct wt_asked_load *load = &loads->asked.items[i];
        json_t *result = json_array_get(loads->results, i);
        status =
            estimate_load(load, estimator, most_listed, redraws ? &longer : &load->workload, result, err);
        if (status == 0)
            wt_engine_line_warn(&loaded->line, result);
    }
    wt_workload_free(&longer);
    wt_estimator_free(estimator);
    return status;
}

int wt_estimate_loads(const struct wt_options *options, size_t most_listed, struct wt_loads *loads,
                      struct wt_error *err)
{
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER; /* It may fetch a config into the cache. */
    struct wt_loaded_deployment loaded;
    pthread_mutex_lock(&loading);
    int status = wt_deployment_load(&loaded, "estimate", options, err);
    pthread_mutex_unlock(&loading);
    loaded.deployment.features = &options->features;
    if (status == 0)
        status = wt_loads_add(loads, options, err) ? -1 : estimate(options, &loaded, loads, most_listed, err);
    wt_deployment_release(&loaded);
    return status;
}

int wt_command_estimate(const struct wt_options *options, struct wt_error *err)
{
    if (wt_runs_check(options, err))
        return -1;
    if (options->varies)
        return wt_sweep_estimates(options, err);
    struct wt_loads loads = {0};
    size_t most_listed = options->json || options->plan.report ? WT_MOST_LISTED_REQUESTS : 0;
    int status = wt_estimate_loads(options, most_listed, &loads, err) ? -1 : report(options, &loads, err);
    wt_loads_release(&loads);
    return status;
}
