/* warptime plan: the cheapest fleet for a workload. */
#include "sim/planner/plan/plan.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/plan_summary.h"
#include "cli/result.h"
#include "cli/scaling.h"
#include "model/gpu/spec.h"
#include "sim/engines/list.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/confidence.h"
#include "sim/planner/plan/deploy.h"
#include "sim/planner/plan/merge.h"
#include "sim/planner/plan/slurm.h"
#include "sim/planner/report/report.h"
#include "sim/serving/router.h"
#include "sim/serving/sustained.h"
#include "traces/turns.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What the request points to. */
struct inputs {
    struct wt_llm llm;
    struct wt_engine_line line;
    struct wt_model *cost_model;
    struct wt_workload workload;
    struct wt_load_curve curve;
    struct wt_pricing pricing;
    char *quantizations;
};

/* The index of the option's value among three words, of which the first is the default. */
static int choose(const char *option, const char *value, const char *const words[3], struct wt_error *err)
{
    for (int i = 0; i < 3; i++)
        if (!value || strcmp(value, words[i]) == 0)
            return i;
    return wt_bad_input(err, "%s '%s': expected %s, %s or %s", option, value, words[0], words[1], words[2]);
}

static int add_gpu(struct wt_plan_request *request, const char *name, struct wt_error *err)
{
    struct wt_gpu gpu;
    if (wt_gpu_resolve(name, &gpu, err))
        return -1;
    WT_EACH(earlier, request->gpus)
        if (strcmp(earlier->id, gpu.id) == 0)
            return wt_bad_input(err, "--gpu has %s twice", gpu.id);
    WT_PUSH(request->gpus, gpu);
    return 0;
}

static int apply_network(struct wt_plan_request *request, const struct wt_options *options,
                         struct wt_error *err)
{
    WT_EACH(gpu, request->gpus)
        if (wt_apply_network(options, gpu, err))
            return -1;
    return 0;
}

static int list_gpus(struct wt_plan_request *request, const char *names, struct wt_error *err)
{
    request->gpus_are_named = names != NULL;
    if (!names) {
        for (size_t i = 0; i < wt_gpu_count(); i++)
            WT_PUSH(request->gpus, *wt_gpu_at(i));
        return 0;
    }
    char *copy = wt_format("%s", names), *rest;
    int status = 0;
    for (char *name = strtok_r(copy, ",", &rest); name && status == 0; name = strtok_r(NULL, ",", &rest))
        status = add_gpu(request, name + strspn(name, " "), err);
    free(copy);
    return status || request->gpus.count ? status : wt_bad_input(err, "--gpu '%s' names no GPU", names);
}

static int list_quantizations(struct wt_plan_request *request, char *names, struct wt_error *err)
{
    char *rest;
    for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        bool as_it_is = strcmp(name, "none") == 0;
        if (!as_it_is && request->fixed.quantization)
            return wt_bad_input(err, "--quantization lists methods to try, and the engine's flag fixes one: "
                                     "give only one of them");
        WT_PUSH(request->quantizations, as_it_is ? NULL : name);
    }
    return request->quantizations.count ? 0 : wt_bad_input(err, "--quantization names no method");
}

static int read_choices(struct wt_plan_request *request, const struct wt_options *options,
                        struct wt_error *err)
{
    if (!options->model)
        return wt_bad_input(
            err, "plan needs --model M, such as --model llama-3.1-8b. `warptime models` lists the presets");
    if (!options->slos.count)
        return wt_bad_input(err, "plan needs an objective, such as --slo ttft:p99:1000");
    if (request->confidence < WT_LEAST_CONFIDENCE || request->confidence > WT_MOST_CONFIDENCE)
        return wt_bad_input(err, "--confidence is %g, but must be a share from %g to %g", request->confidence,
                            WT_LEAST_CONFIDENCE, WT_MOST_CONFIDENCE);
    int basis = choose("--rank-by", options->plan.rank_by, (const char *[3]){"rent", "buy", "blend"}, err);
    int prefill_pool =
        choose("--prefill-pool", options->plan.prefill_pool, (const char *[3]){"auto", "never", "only"}, err);
    int status = wt_executor_read(options->plan.executor, &request->on_slurm, err);
    if (request->on_slurm && !options->plan.confirm)
        return wt_bad_input(err, "--executor slurm needs --confirm N: only confirmations go to the cluster");
    if (basis < 0 || prefill_pool < 0 || status)
        return -1;
    request->basis = basis == 1 ? WT_OWNED : WT_RENTED;
    request->prefill_pool = (enum wt_prefill_pool)prefill_pool;
    return 0;
}

static int read_users(struct wt_plan_request *request, const struct wt_options *options, struct wt_error *err)
{
    static const double USUAL_ANSWER_S = 10;
    const struct wt_workload *workload = request->workload;
    if (workload->turns_wait && !request->router)
        request->router = wt_routing_name(wt_usual_routing(workload));
    if (options->plan.load_curve && wt_workload_is_closed(workload))
        return wt_bad_input(err,
                            "--load-curve has rates of arrival, which users and turns that wait for each "
                            "other do not follow. Plan for the peak with --users N");
    if (workload->users && request->max_concurrency)
        return wt_bad_input(err, "plan takes --users or --max-concurrency, not both");
    if (workload->users)
        request->max_concurrency = workload->users;
    else if (wt_workload_is_closed(workload))
        return wt_bad_input(
            err,
            "these turns wait for each other, so plan needs --users N for the sessions that are "
            "under way at once. If an answer takes %g s, each request a second is %.3g users",
            USUAL_ANSWER_S, 1 / wt_user_request_rate(workload, USUAL_ANSWER_S));
    return 0;
}

static int read_rate(struct wt_plan_request *request, const struct wt_options *options, struct wt_error *err)
{
    if (read_users(request, options, err))
        return -1;
    request->request_rate = wt_offered_rate(request->workload, options->workload.request_rate);
    if (request->mix && (isinf(request->request_rate) || request->max_concurrency))
        return wt_bad_input(err, "--mix needs a rate of arrival, from --request-rate or a trace, and no "
                                 "--max-concurrency or --users");
    if (isfinite(request->request_rate) || request->max_concurrency)
        return 0;
    if (request->growth != 1)
        return wt_bad_input(err,
                            "--growth needs a load to multiply: give --request-rate or --max-concurrency");
    if (isinf(options->workload.request_rate))
        return 0;
    return wt_bad_input(
        err,
        "plan needs to know the load: --request-rate R for R requests a second, "
        "--load-curve FILE for a day's rates, "
        "--users N or --max-concurrency N for N users at once, or --request-rate inf for one burst of %zu "
        "requests",
        request->workload->count);
}

static int read_engine(struct wt_plan_request *request, struct inputs *inputs,
                       const struct wt_options *options, struct wt_error *err)
{
    struct wt_engine_line *line = &inputs->line;
    int status = wt_engine_line_read(line, options, &inputs->llm, err);
    request->engine = line->flags.engine;
    request->engine_flags = line->words;
    request->waived_flags = options->waived_flags.items;
    request->flags = &line->flags;
    request->fixed = line->settings;
    return status;
}

static int read_inputs(struct wt_plan_request *request, struct inputs *inputs,
                       const struct wt_options *options, struct wt_error *err)
{
    inputs->quantizations = wt_format("%s", options->plan.quantization ? options->plan.quantization : "none");
    if (read_choices(request, options, err) || list_gpus(request, options->gpu, err) ||
        apply_network(request, options, err) || wt_llm_load(&inputs->llm, options->model, err) ||
        read_engine(request, inputs, options, err) ||
        list_quantizations(request, inputs->quantizations, err) ||
        wt_pricing_load(&inputs->pricing, options->price.prices, &options->price.terms, err) ||
        (options->cost_model && !(inputs->cost_model = wt_model_load(options->cost_model, err))) ||
        wt_workload_make(&inputs->workload, &options->workload, err))
        return -1;
    request->cost_model = inputs->cost_model ? inputs->cost_model : wt_model_shipped();
    return read_rate(request, options, err) ? -1 : wt_settle_scaling(request, &inputs->curve, options, err);
}

/* Files come first, since printing ends the process if its reader has gone. One that cannot be written does
 * not cost the user the others. */
static int write_outputs(const json_t *result, const struct wt_options *options, struct wt_error *err)
{
    int status = 0;
    if (options->plan.csv)
        status |= wt_plan_write_csv(result, options->plan.csv, err);
    if (options->plan.schedule_csv)
        status |= wt_plan_write_schedule_csv(result, options->plan.schedule_csv, err);
    if (options->plan.report)
        status |= wt_report_write(result, options->plan.report, err);
    if (options->plan.deploy)
        status |= wt_plan_deploy(result, options->gpus_per_node, options->plan.deploy, err);
    status |= wt_result_write(result, options, err);
    wt_print_plan(wt_table_stream(options), result);
    fflush(wt_table_stream(options));
    wt_print_warnings(result);
    return status;
}

/* Adds its result to `plans` if it has one, as it may after a failure too. */
static int plan_for(const char *engine, const struct wt_options *given, json_t *plans, struct wt_error *err)
{
    struct wt_options settled = *given;
    settled.engine = engine;
    const struct wt_options *options = &settled;
    const struct wt_plan_options *plan = &options->plan;
    struct inputs inputs = {0};
    struct wt_plan_request request = {
        .llm = &inputs.llm,
        .cost_model_path = options->cost_model,
        .engine_version = options->engine_version,
        .router = options->router,
        .features = options->features,
        .host_speed = options->host_speed,
        .routing_skew = options->routing_skew.given ? options->routing_skew.value : -1,
        .gpus_per_node = options->gpus_per_node,
        .workload = &inputs.workload,
        .workload_options = &options->workload,
        .confidence = plan->confidence > 0 ? plan->confidence : WT_USUAL_CONFIDENCE,
        .growth = plan->growth.given ? plan->growth.value : 1,
        .max_concurrency = options->max_concurrency,
        .slos = options->slos.items,
        .slo_count = options->slos.count,
        .tp = plan->tp,
        .pp = plan->pp,
        .mix = plan->mix,
        .pricing = &inputs.pricing,
        .spare = plan->spare,
        .max_kw = plan->max_kw > 0 ? plan->max_kw : INFINITY,
        .confirm = plan->confirm,
    };
    json_t *result = wt_result_new();
    int status =
        wt_read_load_curve(&inputs.curve, &settled, err) || read_inputs(&request, &inputs, options, err)
            ? -1
            : wt_plan(&request, result, err);
    if (json_object_get(result, WT_KEY(candidates))) {
        json_object_set_new(json_object_get(result, WT_KEY(workload)), WT_KEY(trace),
                            wt_json_text(options->workload.trace));
        json_object_set_new(json_object_get(result, WT_KEY(workload)), WT_KEY(trace_read_as),
                            wt_workload_reading(&inputs.workload));
        wt_engine_line_warn(&inputs.line, result);
        json_array_append(plans, result);
    }
    json_decref(result);
    free(request.gpus.items);
    free(request.quantizations.items);
    free(inputs.quantizations);
    wt_workload_free(&inputs.workload);
    wt_load_curve_release(&inputs.curve);
    wt_pricing_release(&inputs.pricing);
    wt_model_free(inputs.cost_model);
    wt_engine_line_release(&inputs.line);
    wt_llm_free(&inputs.llm);
    return status;
}

static int check_engines(char **names, const struct wt_options *options, struct wt_error *err)
{
    for (char **name = names; *name; name++)
        if (!wt_engine_find(g_strstrip(*name), err))
            return -1;
    for (char **name = names; *name; name++)
        if (g_strv_contains((const char *const *)name + 1, *name))
            return wt_bad_input(err, "--engine has %s twice", *name);
    if (names[1] && options->engine_version)
        return wt_bad_input(err, "--engine-version is of one engine, and --engine lists several");
    return 0;
}

static int check_deploying(const struct wt_plan_options *plan, struct wt_error *err)
{
    if (plan->deploy && plan->mix)
        return wt_bad_input(err,
                            "--deploy cannot go with --mix: no engine's router chooses by a request's size");
    return plan->deploy && wt_folder_make(plan->deploy, err) ? wt_bad_input(err, "--deploy: %s", err->message)
                                                             : 0;
}

/* An engine that has no fleet does not keep another from having one. */
int wt_command_plan(const struct wt_options *options, struct wt_error *err)
{
    g_auto(GStrv) engines =
        g_strsplit(options->engine ? options->engine : wt_engine_find(NULL, NULL)->name, ",", -1);
    if (check_engines(engines, options, err) || check_deploying(&options->plan, err))
        return -1;
    json_t *plans = json_array();
    int status = -1;
    for (char **engine = engines; *engine; engine++) {
        struct wt_error why;
        bool failed = plan_for(*engine, options, plans, &why), ends = failed && why.status != WT_INFEASIBLE;
        status = ends ? -1 : failed ? status : 0;
        if (ends || (failed && engine == engines))
            *err = why;
        if (ends)
            break;
    }
    if (json_array_size(plans) && (status == 0 || err->status != WT_BAD_INPUT)) {
        json_t *result = wt_plans_merge(plans);
        status |= write_outputs(result, options, err);
        json_decref(result);
    }
    json_decref(plans);
    return status;
}
