#include "sim/plan/confirm.h"

#include "base/file.h"
#include "model/gpu_spec.h"
#include "sim/plan/excerpt.h"
#include "sim/plan/sizing.h"
#include "sim/plan/store.h"
#include "sim/run/places.h"
#include "sim/run/text.h"
#include "sim/serving/bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW_S = 60, LEAST_REQUESTS = 50, MOST_REQUESTS = 600 };

/* One replica's share of the busiest window. */
struct window {
    struct wt_workload workload;
    int64_t max_concurrency;
};

static const struct wt_launcher *launcher_of(const struct wt_plan_request *request)
{
    return wt_launcher_find(request->engine, NULL);
}

/* Without another engine than vLLM, a plan goes on and marks its finalists. */
int wt_confirm_check(const struct wt_plan_request *request, struct wt_error *err)
{
    if (!request->confirm || launcher_of(request) != &wt_vllm_launcher)
        return 0;
    char *program = wt_launcher_program(&wt_vllm_launcher, err),
         *folder = program ? wt_cache_folder("confirmations", err) : NULL;
    int status = folder ? 0 : -1;
    free(folder);
    free(program);
    return status;
}

static const char *why_not_confirmable(const struct wt_fleet *fleet)
{
    const struct wt_rig *rig = fleet->parts[0].rig;
    char *program = wt_launcher_program(launcher_of(rig->request), NULL);
    bool installed = program;
    free(program);
    if (!installed)
        return "the engine is not on PATH";
    if (fleet->part_count > 1 || rig->design.prefill_tp)
        return "bench runs only fleets of one pool";
    return wt_design_gpus(&rig->design) > WT_MAX_GPUS ? "a replica has more GPUs than bench can run" : NULL;
}

/* Requests that are too long have been counted as failed already, and bench refuses them. */
static struct window cut_window(const struct wt_part *part)
{
    const struct wt_plan_request *request = part->rig->request;
    double replicas = part->size.replicas;
    double share = fmax(LEAST_REQUESTS,
                        fmin(WINDOW_S * request->request_rate * request->growth / replicas, MOST_REQUESTS));
    struct wt_workload all =
        wt_excerpt_busiest(request->workload, (size_t)(ceil(share) * replicas), (size_t)replicas);
    size_t *kept = wt_alloc(all.count, sizeof *kept), count = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct wt_request *one = &all.requests[i];
        one->arrival_ns = llround((double)one->arrival_ns / request->growth);
        if (one->prompt_tokens + one->output_tokens <=
            wt_estimator_limits(part->rig->estimator).context_tokens)
            kept[count++] = i;
    }
    struct window window = {wt_excerpt(&all, kept, count),
                            (int64_t)ceil((double)request->max_concurrency * request->growth / replicas)};
    free(kept);
    wt_workload_free(&all);
    return window;
}

static uint64_t digest_requests(const struct wt_workload *workload)
{
    uint64_t digest = wt_digest(WT_DIGEST_START, &workload->prefix_tokens, sizeof workload->prefix_tokens);
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count;
         one++) {
        const int64_t fields[] = {one->arrival_ns, one->prompt_tokens, one->output_tokens,
                                  (int64_t)one->block_count};
        digest = wt_digest(digest, fields, sizeof fields);
        if (one->block_count)
            digest =
                wt_digest(digest, &workload->block_ids[one->first_block], one->block_count * sizeof(int64_t));
    }
    return digest;
}

/* In any order, and only as a digest, since some are secrets. */
static uint64_t digest_engine_variables(void)
{
    static const char *const PREFIXES[] = {"VLLM_", "TORCH", "PYTORCH_",    "TRITON_", "FLASHINFER_",
                                           "CUDA_", "OMP_",  "TOKENIZERS_", "SGLANG_"};
    uint64_t sum = 0;
    for (char **line = environ; *line; line++)
        for (size_t i = 0; i < WT_COUNT(PREFIXES); i++)
            if (strncmp(*line, PREFIXES[i], strlen(PREFIXES[i])) == 0)
                sum += wt_digest(WT_DIGEST_START, *line, strlen(*line));
    return sum;
}

/* The command's own file stands for the built-in cost model and for this build of the simulator. */
static json_t *identify_software(const struct wt_plan_request *request, struct wt_error *err)
{
    uint64_t simulator = WT_DIGEST_START;
    char *own = wt_own_program(err), *engine = own ? wt_launcher_program(launcher_of(request), err) : NULL;
    json_t *software = NULL;
    if (engine && wt_digest_file(&simulator, own, err) == 0 &&
        (!request->cost_model_path || wt_digest_file(&simulator, request->cost_model_path, err) == 0)) {
        char *version = launcher_of(request)->find_version(engine, NULL);
        software = json_pack("{so so so so}", "simulator", wt_digest_json(simulator), "engine",
                             wt_json_text(engine), "engine_version", wt_json_text(version), "variables",
                             wt_digest_json(digest_engine_variables()));
        free(version);
    }
    free(engine);
    free(own);
    return software;
}

static struct wt_layout layout_of(const struct wt_rig *rig)
{
    const struct wt_design *design = &rig->design;
    return (struct wt_layout){design->tp,
                              design->pp,
                              design->dp,
                              design->ep,
                              rig->request->gpus_per_node,
                              .routing_skew = rig->request->routing_skew};
}

static json_t *make_key(const struct wt_rig *rig, const struct window *window, json_t *software)
{
    const struct wt_plan_request *request = rig->request;
    const struct wt_llm *llm = request->llm;
    json_t *slos = json_array();
    for (const struct wt_slo *slo = request->slos; slo < request->slos + request->slo_count; slo++)
        json_array_append_new(
            slos, json_pack("[ssf]", wt_latency_name(slo->metric), slo->statistic, slo->limit_ms));
    struct wt_layout layout = layout_of(rig);
    json_t *degrees = json_pack("[iiiiif]", layout.tp, layout.pp, layout.dp, layout.ep, layout.gpus_per_node,
                                layout.routing_skew);
    json_t *key = json_pack("{sO so s[oOO?O?] so so so so sI sI so}", "software", software, "layout", degrees,
                            "model", wt_json_text(llm->name), llm->config, llm->quant_config,
                            llm->generation_config, "gpu", wt_gpu_to_json(rig->design.gpu), "engine_flags",
                            wt_json_texts(rig->flags), "host_speed", wt_json_number(request->host_speed),
                            "requests", wt_digest_json(digest_requests(&window->workload)), "seed",
                            (json_int_t)window->workload.seed, "max_concurrency",
                            (json_int_t)window->max_concurrency, "slos", slos);
    struct wt_features features;
    if (wt_features_read(&features, &request->features, llm, rig->flags, NULL) == 0) {
        wt_features_report(&features, NAN, NAN, key);
        if (features.speculation.draft.config)
            json_object_set(key, "draft", features.speculation.draft.config);
    }
    wt_features_release(&features);
    return key;
}

/* An outcome has `bench`, the result, or `out_of_memory`, the message. NULL if the engine gave no answer. */
static json_t *run_engine(const struct wt_rig *rig, const struct window *window, struct wt_error *err)
{
    const struct wt_plan_request *request = rig->request;
    struct wt_bench bench = {request->llm->name, &window->workload, window->max_concurrency, request->slos,
                             request->slo_count};
    struct wt_session_setup hardware = {.gpu = *rig->design.gpu,
                                        .pace = WT_PACE_REAL,
                                        .host_speed = request->host_speed,
                                        .seed = window->workload.seed,
                                        .cost_model_path = request->cost_model_path};
    struct wt_bench_fleet fleet = {layout_of(rig), .replicas = 1, .engine_flags = rig->flags,
                                   .features = request->features, .launcher = launcher_of(request)};
    json_t *result = json_object();
    if (wt_bench_engine(&bench, &hardware, &fleet, result, err) == 0)
        return json_pack("{so}", "bench", result);
    json_decref(result);
    return err->status == WT_INFEASIBLE ? json_pack("{so}", "out_of_memory", wt_json_text(err->message))
                                        : NULL;
}

static void mark(json_t *candidate, const char *status, const char *reason)
{
    json_t *confirmation = json_object_get(candidate, "confirmation");
    json_object_update_new(confirmation,
                           json_pack("{ss so}", "status", status, "reason", wt_json_text(reason)));
    if (strcmp(status, "failed") == 0)
        json_object_set_new(candidate, "meets_slo", json_false());
}

static double value_of(const json_t *result, size_t slo)
{
    return wt_figure_at(json_array_get(json_object_get(result, "slos"), slo), "value_ms");
}

/* The window is the worst of the workload, and its requests are dealt in turn with no router to even them
 * out. So a fleet that meets an objective may miss it there, by the estimate too. The engine then only has to
 * be no further above the estimate than the whole workload has room for. */
static bool compare(json_t *candidate, const struct wt_plan_request *request, const json_t *estimated,
                    const json_t *measured)
{
    json_t *slos = json_array();
    char *missed = NULL;
    bool scaled_any = false;
    for (size_t i = 0; i < request->slo_count; i++) {
        const struct wt_slo *slo = &request->slos[i];
        double measured_ms = value_of(measured, i), estimated_ms = value_of(estimated, i);
        double scaled_ms = value_of(candidate, i) * measured_ms / estimated_ms;
        bool over = measured_ms > slo->limit_ms, met = !over || scaled_ms <= slo->limit_ms;
        scaled_any |= over;
        json_array_append_new(
            slos, json_pack("{ss ss sf so so so sb}", "metric", wt_latency_name(slo->metric), "statistic",
                            slo->statistic, "limit_ms", slo->limit_ms, "estimated_ms",
                            wt_json_number(estimated_ms), "measured_ms", wt_json_number(measured_ms),
                            "scaled_ms", wt_json_number(scaled_ms), "met", met));
        if (!met)
            wt_append(&missed, "; ",
                      "the engine's %s %s is %.5g ms where %.5g ms was estimated, and the limit is %g ms",
                      slo->statistic, wt_latency_name(slo->metric), measured_ms, estimated_ms, slo->limit_ms);
    }
    json_object_set_new(json_object_get(candidate, "confirmation"), "slos", slos);
    bool passed = !missed;
    mark(candidate, passed ? "passed" : "failed",
         !passed      ? missed
         : scaled_any ? "the busiest window alone misses a limit, as estimated, and the whole workload has "
                        "room for the engine's difference"
                      : "the engine met every objective in the busiest window");
    free(missed);
    return passed;
}

static bool judge(struct wt_fleet *fleet, const struct window *window, const json_t *outcome)
{
    struct wt_rig *rig = fleet->parts[0].rig;
    json_t *measured = json_object_get(outcome, "bench");
    if (!measured) {
        mark(fleet->candidate, "failed", wt_words_at(outcome, "out_of_memory"));
        return false;
    }
    json_object_set(fleet->candidate, "confirmed", measured);
    json_t *estimated = wt_rig_estimate(rig, (struct wt_trial){.workload = &window->workload,
                                                               .rate_scale = 1,
                                                               .replicas = 1,
                                                               .max_concurrency = window->max_concurrency,
                                                               .slos = rig->request->slos,
                                                               .slo_count = rig->request->slo_count});
    json_object_set_new(json_object_get(fleet->candidate, "confirmation"), "estimated", estimated);
    return compare(fleet->candidate, rig->request, estimated, measured);
}

/* A kept outcome, or a new one, which is kept before anything else happens. */
static json_t *obtain(struct wt_fleet *fleet, const struct window *window, json_t *software,
                      const char *folder, struct wt_error *err)
{
    const struct wt_rig *rig = fleet->parts[0].rig;
    json_t *key = make_key(rig, window, software), *outcome = wt_store_find(folder, key);
    json_object_set_new(json_object_get(fleet->candidate, "confirmation"), "reused", json_boolean(outcome));
    wt_say("%s %s with %zu requests", outcome ? "reusing the confirmation of" : "confirming",
           json_string_value(json_object_get(fleet->candidate, "label")), window->workload.count);
    if (!outcome && (outcome = run_engine(rig, window, err)) && wt_store_keep(folder, key, outcome, err))
        wt_say("warning: this confirmation cannot be kept: %s", err->message);
    json_decref(key);
    return outcome;
}

/* Returns whether it passed, or -1 if the user has stopped the plan. */
static int confirm_one(struct wt_fleet *fleet, json_t *software, const char *folder, struct wt_error *err)
{
    struct window window = cut_window(&fleet->parts[0]);
    const struct wt_workload *workload = &window.workload;
    int passed = 0;
    if (workload->count) {
        json_object_set_new(json_object_get(fleet->candidate, "confirmation"), "window",
                            json_pack("{sI sf}", "requests", (json_int_t)workload->count, "duration_s",
                                      (double)workload->requests[workload->count - 1].arrival_ns / 1e9));
        json_t *outcome = obtain(fleet, &window, software, folder, err);
        if (outcome)
            passed = judge(fleet, &window, outcome);
        else
            mark(fleet->candidate, "error", err->message);
        if (!outcome && err->status > WT_INFEASIBLE)
            passed = -1;
        json_decref(outcome);
    } else {
        mark(fleet->candidate, "not_confirmable", "every request of the busiest window is too long");
    }
    wt_workload_free(&window.workload);
    return passed;
}

int wt_confirm(const struct wt_plan_request *request, struct wt_fleet *fleets, size_t count,
               struct wt_error *err)
{
    json_t *software = NULL;
    char *folder = NULL;
    int status = 0, passed = 0;
    for (struct wt_fleet *fleet = fleets; status >= 0 && passed < request->confirm && fleet < fleets + count;
         fleet++) {
        json_object_set_new(fleet->candidate, "confirmation", json_object());
        const char *obstacle = why_not_confirmable(fleet);
        if (obstacle) {
            mark(fleet->candidate, "not_confirmable", obstacle);
        } else if (folder || ((software = identify_software(request, err)) &&
                              (folder = wt_cache_folder("confirmations", err)))) {
            passed += status = confirm_one(fleet, software, folder, err);
        } else {
            mark(fleet->candidate, "error", err->message);
            status = -1;
        }
    }
    json_decref(software);
    free(folder);
    return status < 0 ? -1 : 0;
}
