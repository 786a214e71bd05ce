#include "sim/planner/plan/confirm.h"

#include "base/file.h"
#include "base/json.h"
#include "model/gpu/links.h"
#include "model/gpu/spec.h"
#include "sim/emulator/run/places.h"
#include "sim/engines/list.h"
#include "sim/estimate/excerpt.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/cluster.h"
#include "sim/planner/plan/sizing.h"
#include "sim/planner/plan/store.h"
#include "sim/serving/secrets.h"
#include "traces/sessions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW_S = 60, LEAST_REQUESTS = 50, MOST_REQUESTS = 600, MOST_SERVERS = 8 };

/* The share of the busiest window that one replica gets, or the fewest of two pools. */
struct window {
    struct wt_size size;
    bool is_eased; /* One of the pools has less to do than in the whole fleet. */
    struct wt_workload workload;
    int64_t max_concurrency;
};

/* Without another engine than the default, a plan goes on and marks its finalists. */
int wt_confirm_check(const struct wt_plan_request *request, struct wt_error *err)
{
    if (!request->confirm || request->engine != wt_engines[0])
        return 0;
    char *program = wt_launcher_program(request->engine, err),
         *folder = program ? wt_cache_folder("confirmations", err) : NULL;
    int status = folder ? 0 : -1;
    free(folder);
    free(program);
    return status;
}

static int32_t count_shares(struct wt_size size)
{
    return size.prefill_replicas ? WT_MIN(size.replicas, size.prefill_replicas) : size.replicas;
}

static struct wt_size smallest_share(struct wt_size size)
{
    int32_t shares = count_shares(size);
    return (struct wt_size){(size.replicas + shares - 1) / shares,
                            (size.prefill_replicas + shares - 1) / shares};
}

static const char *why_not_confirmable(const struct wt_fleet *fleet)
{
    const struct wt_rig *rig = fleet->parts[0].rig;
    char *program = wt_launcher_program(rig->request->engine, NULL);
    bool installed = program;
    free(program);
    if (!installed)
        return "the engine is not on PATH";
    if (fleet->part_count > 1)
        return "bench runs no mix of GPUs";
    struct wt_design prefill = wt_design_of_prefill(&rig->design);
    struct wt_size size = smallest_share(fleet->parts[0].size);
    if (size.prefill_replicas && !rig->request->engine->launcher->handover)
        return "bench cannot run this engine in separate pools";
    if (wt_design_is_wide(&rig->design, rig->request) || wt_design_is_wide(&prefill, rig->request))
        return "bench cannot run DeepEP's kernels";
    if (size.replicas + size.prefill_replicas > MOST_SERVERS)
        return "its pools are so unequal that too many servers would have to run";
    int64_t gpus = (int64_t)size.replicas * wt_design_gpus(&rig->design) +
                   (int64_t)size.prefill_replicas * wt_design_gpus(&prefill);
    return gpus > WT_MAX_GPUS ? "a replica has more GPUs than bench can run" : NULL;
}

static struct window window_of(struct wt_size size, struct wt_workload workload, int64_t max_concurrency)
{
    return (struct window){smallest_share(size),
                           (size.replicas + size.prefill_replicas) % count_shares(size) != 0, workload,
                           max_concurrency};
}

/* One share's users, from the start of their sessions. */
static struct window users_window(const struct wt_fleet_part *part)
{
    enum { TURNS_EACH = 8 };
    const struct wt_workload *whole = &part->rig->traffic->whole;
    size_t *kept = wt_alloc(whole->count, sizeof *kept), count = 0;
    for (size_t i = 0; i < whole->count; i++)
        if (!wt_estimator_refuses(part->rig->estimator, &whole->requests[i]))
            kept[count++] = i;
    struct window window = window_of(part->size, wt_excerpt(whole, kept, count), 0);
    free(kept);
    int64_t users =
        (int64_t)ceil((double)whole->users * part->rig->request->growth / count_shares(part->size));
    if (count)
        wt_sessions_give_to_users(&window.workload, users, (size_t)WT_MAX(LEAST_REQUESTS, TURNS_EACH * users),
                                  NULL);
    return window;
}

/* Requests that are too long have been counted as failed already, and bench refuses them. */
static struct window cut_window(const struct wt_fleet_part *part)
{
    if (part->rig->traffic->whole.users)
        return users_window(part);
    const struct wt_plan_request *request = part->rig->request;
    double replicas = count_shares(part->size);
    double share = fmax(LEAST_REQUESTS,
                        fmin(WINDOW_S * request->request_rate * request->growth / replicas, MOST_REQUESTS));
    const struct wt_workload *whole = &part->rig->traffic->whole;
    size_t wanted = (size_t)(ceil(share) * replicas);
    struct wt_workload given =
        wt_excerpt_view(whole, 0, WT_MIN(whole->count, WT_MAX(request->workload->count, wanted)));
    struct wt_workload all = wt_excerpt_busiest(&given, wanted, (size_t)replicas);
    size_t *kept = wt_alloc(all.count, sizeof *kept), count = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct wt_request *one = &all.requests[i];
        one->arrival_ns = llround((double)one->arrival_ns / request->growth);
        if (!wt_estimator_refuses(part->rig->estimator, one))
            kept[count++] = i;
    }
    struct window window =
        window_of(part->size, wt_excerpt(&all, kept, count),
                  (int64_t)ceil((double)request->max_concurrency * request->growth / replicas));
    free(kept);
    wt_workload_free(&all);
    return window;
}

static uint64_t digest_requests(const struct wt_workload *workload)
{
    uint64_t digest = wt_digest(WT_DIGEST_START, &workload->prefix_tokens, sizeof workload->prefix_tokens);
    if (wt_workload_block_tokens(workload) != WT_USUAL_BLOCK_TOKENS)
        digest = wt_digest(digest, &workload->block_tokens, sizeof workload->block_tokens);
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count;
         one++) {
        const int64_t fields[] = {one->arrival_ns, one->prompt_tokens, one->output_tokens,
                                  (int64_t)one->block_count};
        digest = wt_digest(digest, fields, sizeof fields);
        if (one->block_count)
            digest =
                wt_digest(digest, &workload->block_ids[one->first_block], one->block_count * sizeof(int64_t));
        const int64_t turn[] = {one->session,   one->think_ns, one->after,
                                one->passage,   one->copy,     one->thinks_from_sending,
                                workload->users};
        if (one->session || one->passage)
            digest = wt_digest(digest, turn, sizeof turn);
    }
    WT_EACH(passage, workload->passages) {
        const int32_t fields[] = {passage->parent, passage->end_tokens, passage->common};
        digest = wt_digest(digest, fields, sizeof fields);
    }
    return digest;
}

/* In any order, and only as a digest, since some are secrets. */
static uint64_t digest_engine_variables(const struct wt_engine *engine)
{
    const char *const prefixes[] = {engine->variable_prefix, "TORCH", "PYTORCH_", "TRITON_",
                                    "FLASHINFER_",           "CUDA_", "OMP_",     "TOKENIZERS_"};
    uint64_t sum = 0;
    for (char **line = environ; *line; line++)
        for (size_t i = 0; i < WT_COUNT(prefixes); i++)
            if (strncmp(*line, prefixes[i], strlen(prefixes[i])) == 0)
                sum += wt_digest(WT_DIGEST_START, *line, strlen(*line));
    return sum;
}

/* The command's own file stands for the built-in cost model and for this build of the simulator. */
static json_t *identify_software(const struct wt_plan_request *request, struct wt_error *err)
{
    uint64_t simulator = WT_DIGEST_START;
    char *own = wt_own_program(err), *engine = own ? wt_launcher_program(request->engine, err) : NULL;
    json_t *software = NULL;
    if (engine && wt_digest_file(&simulator, own, err) == 0 &&
        (!request->cost_model_path || wt_digest_file(&simulator, request->cost_model_path, err) == 0)) {
        char *version = request->engine->launcher->find_version(engine, NULL);
        software = json_pack("{so so so so}", WT_KEY(simulator), wt_digest_json(simulator), WT_KEY(engine),
                             wt_json_text(engine), WT_KEY(engine_version), wt_json_text(version),
                             WT_KEY(variables), wt_digest_json(digest_engine_variables(request->engine)));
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
                              wt_gpus_per_node(design->gpu, rig->request->gpus_per_node),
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
    json_t *key = json_pack(
        "{sO so s[oOO?O?] so so so so sI sI so}", WT_KEY(software), software, WT_KEY(layout), degrees,
        WT_KEY(model), wt_json_text(llm->name), llm->config, llm->quant_config, llm->generation_config,
        WT_KEY(gpu), wt_gpu_to_json(rig->design.gpu), WT_KEY(engine_flags),
        wt_masked_json(request->engine, rig->flags), WT_KEY(host_speed), wt_json_number(request->host_speed),
        WT_KEY(requests), wt_digest_json(digest_requests(&window->workload)), WT_KEY(seed),
        (json_int_t)window->workload.seed, WT_KEY(max_concurrency), (json_int_t)window->max_concurrency,
        WT_KEY(slos), slos);
    if (window->size.prefill_replicas)
        json_object_set_new(key, WT_KEY(pools),
                            json_pack("[iiiii]", window->size.replicas, window->size.prefill_replicas,
                                      rig->design.prefill_tp, rig->design.prefill_dp,
                                      rig->design.prefill_ep));
    if (rig->design.prefill_gpu)
        json_array_append_new(json_object_get(key, WT_KEY(pools)), wt_gpu_to_json(rig->design.prefill_gpu));
    const struct wt_features *features = wt_estimator_features(rig->estimator);
    wt_features_report(features, NAN, NAN, key);
    if (features->speculation.draft.config)
        json_object_set(key, WT_KEY(draft), features->speculation.draft.config);
    json_object_set_new(key, WT_KEY(config_file), wt_flags_of_config_file(request->flags));
    return key;
}

static struct wt_job make_job(const struct wt_rig *rig, const struct window *window, json_t *software)
{
    const struct wt_plan_request *request = rig->request;
    return (struct wt_job){
        make_key(rig, window, software),
        {request->llm->name, &window->workload, window->max_concurrency, request->slos, request->slo_count},
        {.gpu = *rig->design.gpu,
         .pace = WT_PACE_REAL,
         .host_speed = request->host_speed,
         .seed = window->workload.seed,
         .cost_model_path = request->cost_model_path},
        {layout_of(rig), .replicas = window->size.replicas, .prefill_replicas = window->size.prefill_replicas,
         .prefill = wt_design_prefill_choices(&rig->design, request), .engine_flags = rig->flags,
         .features = request->features, .engine = request->engine}};
}

static void mark(json_t *candidate, const char *status, const char *reason)
{
    json_t *confirmation = json_object_get(candidate, WT_KEY(confirmation));
    json_object_update_new(
        confirmation, json_pack("{ss so}", WT_KEY(status), status, WT_KEY(reason), wt_json_text(reason)));
    if (strcmp(status, "failed") == 0)
        json_object_set_new(candidate, WT_KEY(meets_slo), json_false());
}

static double value_of(const json_t *result, size_t slo)
{
    const json_t *verdict = json_array_get(json_object_get(result, WT_KEY(slos)), slo);
    return fmax(wt_figure_at(verdict, WT_KEY(value_ms)),
                wt_figure_at(json_object_get(verdict, WT_KEY(worst_window)), WT_KEY(value_ms)));
}

/* The window is the worst of the workload, and its requests are dealt in turn with no router to even them
 * out. So a fleet that meets an objective may miss it there, by the estimate too. The engine then only has to
 * be no further above the estimate than the whole workload has room for. That is also what it
 * has to be if the window is eased. */
static bool compare(json_t *candidate, const struct wt_plan_request *request, const json_t *estimated,
                    const json_t *measured, bool is_eased)
{
    json_t *slos = json_array();
    char *missed = NULL;
    bool scaled_any = false;
    for (size_t i = 0; i < request->slo_count; i++) {
        const struct wt_slo *slo = &request->slos[i];
        double measured_ms = value_of(measured, i), estimated_ms = value_of(estimated, i);
        double scaled_ms = value_of(candidate, i) * measured_ms / estimated_ms;
        bool over = measured_ms > slo->limit_ms, met = (!over && !is_eased) || scaled_ms <= slo->limit_ms;
        scaled_any |= over;
        json_array_append_new(slos, json_pack("{ss ss sf so so so sb}", WT_KEY(metric),
                                              wt_latency_name(slo->metric), WT_KEY(statistic), slo->statistic,
                                              WT_KEY(limit_ms), slo->limit_ms, WT_KEY(estimated_ms),
                                              wt_json_number(estimated_ms), WT_KEY(measured_ms),
                                              wt_json_number(measured_ms), WT_KEY(scaled_ms),
                                              wt_json_number(scaled_ms), WT_KEY(met), met));
        if (!met)
            wt_append(&missed, "; ",
                      "the engine's %s %s is %.5g ms where %.5g ms was estimated, and the limit is %g ms",
                      slo->statistic, wt_latency_name(slo->metric), measured_ms, estimated_ms, slo->limit_ms);
    }
    json_object_set_new(json_object_get(candidate, WT_KEY(confirmation)), WT_KEY(slos), slos);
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
    json_t *measured = json_object_get(outcome, WT_KEY(bench));
    if (!measured) {
        mark(fleet->candidate, "failed", wt_text_at(outcome, WT_KEY(out_of_memory)));
        return false;
    }
    json_object_set(fleet->candidate, WT_KEY(confirmed), measured);
    json_t *estimated =
        wt_rig_estimate(rig, (struct wt_trial){.workload = &window->workload,
                                               .rate_scale = 1,
                                               .replicas = window->size.replicas,
                                               .prefill_replicas = window->size.prefill_replicas,
                                               .max_concurrency = window->max_concurrency,
                                               .slos = rig->request->slos,
                                               .slo_count = rig->request->slo_count});
    json_object_set_new(json_object_get(fleet->candidate, WT_KEY(confirmation)), WT_KEY(estimated),
                        estimated);
    return compare(fleet->candidate, rig->request, estimated, measured, window->is_eased);
}

struct finalist {
    struct wt_fleet *fleet;
    struct window window;
    struct wt_job job;
    json_t *outcome;
    char *reason; /* Why it has none. */
};

struct confirming {
    const struct wt_plan_request *request;
    json_t *software;
    char *folder;
    struct finalist *finalists; /* Of this round. */
    size_t count;
};

/* Makes a fleet a finalist of this round, with its kept outcome if there is one, or marks why it is none. */
static int enter(struct confirming *all, struct wt_fleet *fleet, struct wt_error *err)
{
    json_t *confirmation = json_object();
    json_object_set_new(fleet->candidate, WT_KEY(confirmation), confirmation);
    const char *obstacle = why_not_confirmable(fleet);
    if (!obstacle && !all->folder &&
        !((all->software = identify_software(all->request, err)) &&
          (all->folder = wt_cache_folder("confirmations", err)))) {
        mark(fleet->candidate, "error", err->message);
        return -1;
    }
    struct finalist *finalist = &all->finalists[all->count];
    *finalist = (struct finalist){.fleet = fleet};
    if (!obstacle)
        finalist->window = cut_window(&fleet->parts[0]);
    struct wt_workload *workload = &finalist->window.workload;
    if (!workload->count) {
        mark(fleet->candidate, "not_confirmable",
             obstacle ? obstacle : "every request of the busiest window is too long");
        wt_workload_free(workload);
        return 0;
    }
    all->count++;
    finalist->job = make_job(fleet->parts[0].rig, &finalist->window, all->software);
    finalist->outcome = wt_store_find(all->folder, finalist->job.key);
    json_object_update_new(confirmation,
                           json_pack("{s{sI sf} sb}", WT_KEY(window), WT_KEY(requests),
                                     (json_int_t)workload->count, WT_KEY(duration_s),
                                     (double)workload->requests[workload->count - 1].arrival_ns / 1e9,
                                     WT_KEY(reused), finalist->outcome != NULL));
    wt_say("%s %s with %zu requests", finalist->outcome ? "reusing the confirmation of" : "confirming",
           wt_text_at(fleet->candidate, WT_KEY(label)), workload->count);
    return 0;
}

/* The outcome is kept before anything else happens. Fails if the user has stopped the plan. */
static int run_here(struct finalist *finalist, const char *folder, struct wt_error *err)
{
    if (!finalist->outcome && (finalist->outcome = wt_job_run(&finalist->job, err)) &&
        wt_store_keep(folder, finalist->job.key, finalist->outcome, err))
        wt_say("warning: this confirmation cannot be kept: %s", err->message);
    if (finalist->outcome)
        return 0;
    finalist->reason = wt_format("%s", err->message);
    return err->status > WT_INFEASIBLE ? -1 : 0;
}

static int run_on_cluster(struct confirming *all, struct wt_error *err)
{
    static const struct wt_task_kind CONFIRMATIONS = {"confirmation", "plan", WT_JOB_ARGUMENT, wt_job_save};
    struct wt_cluster_task *tasks = wt_alloc(all->count, sizeof *tasks);
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (!all->finalists[i].outcome)
            tasks[count++] =
                (struct wt_cluster_task){&all->finalists[i].job, .key = all->finalists[i].job.key};
    int status = wt_cluster_run(&CONFIRMATIONS, tasks, count, all->folder, err);
    for (struct finalist *finalist = all->finalists + all->count; finalist-- > all->finalists;) {
        if (!finalist->outcome) {
            finalist->reason = tasks[--count].reason;
            finalist->outcome = wt_store_find(all->folder, finalist->job.key);
        }
    }
    free(tasks);
    return status;
}

/* Returns how many passed. One with neither an outcome nor a reason was cut short by `err`. */
static int end_round(struct confirming *all, const struct wt_error *err)
{
    int passed = 0;
    for (struct finalist *one = all->finalists; one < all->finalists + all->count; one++) {
        if (one->outcome)
            passed += judge(one->fleet, &one->window, one->outcome);
        else
            mark(one->fleet->candidate, "error", one->reason ? one->reason : err->message);
        json_decref(one->outcome);
        json_decref(one->job.key);
        wt_workload_free(&one->window.workload);
        free(one->reason);
    }
    all->count = 0;
    return passed;
}

/* A round is one finalist, or on a cluster as many as have yet to pass. So both confirm the same fleets. */
int wt_confirm(const struct wt_plan_request *request, struct wt_fleet *fleets, size_t count,
               struct wt_error *err)
{
    struct confirming all = {request, .finalists = wt_alloc(count, sizeof *all.finalists)};
    int status = 0, passed = 0;
    for (size_t next = 0; status == 0 && passed < request->confirm && next < count;) {
        size_t wanted = request->on_slurm ? (size_t)(request->confirm - passed) : 1;
        while (status == 0 && all.count < wanted && next < count)
            status = enter(&all, &fleets[next++], err);
        if (status == 0 && all.count)
            status = request->on_slurm ? run_on_cluster(&all, err) : run_here(all.finalists, all.folder, err);
        passed += end_round(&all, err);
    }
    free(all.finalists);
    json_decref(all.software);
    free(all.folder);
    return status;
}
