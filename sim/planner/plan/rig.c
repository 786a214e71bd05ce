#include "sim/planner/plan/rig.h"

#include "model/gpu/links.h"
#include "sim/estimate/excerpt.h"
#include "sim/estimate/steady.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/progress.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool wt_rig_miss(struct wt_rig *rig, enum wt_cause cause, double ratio, const char *format, ...)
{
    struct wt_miss miss = {cause, .ratio = ratio};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(miss.reason, sizeof miss.reason, format, arguments);
    va_end(arguments);
    rig->miss = miss;
    return false;
}

static void start(struct wt_rig *rig, struct wt_error *err)
{
    const struct wt_plan_request *request = rig->request;
    const struct wt_design *design = &rig->design;
    wt_estimator_free(rig->estimator);
    wt_words_free(rig->flags);
    rig->flags = wt_design_flags(design, request, design->prefill_tp ? WT_ROLE_DECODE : WT_ROLE_SERVE);
    char **prefill_flags = wt_design_prefill_flags(design, request);
    struct wt_deployment deployment = {.llm = request->llm,
                                       .gpu = design->gpu,
                                       .cost_model = request->cost_model,
                                       .engine = request->engine,
                                       .engine_version = request->engine_version,
                                       .router = request->router,
                                       .layout = {design->tp, design->pp, design->dp, design->ep,
                                                  wt_gpus_per_node(design->gpu, request->gpus_per_node),
                                                  .routing_skew = request->routing_skew},
                                       .replicas = 1,
                                       .prefill_replicas = design->prefill_tp > 0,
                                       .prefill = wt_design_prefill_choices(design, request),
                                       .host_speed = request->host_speed,
                                       .engine_flags = rig->flags,
                                       .features = &request->features,
                                       .waived_flags = request->waived_flags};
    deployment.prefill.flags = prefill_flags;
    rig->estimator = wt_estimator_new(&deployment, err);
    wt_words_free(prefill_flags);
}

/* An engine may start only if each pool's cache holds one request of the whole context, and the cache's size
 * is an estimate. Returns the context to set for a cache that is in doubt, and otherwise 0. */
static int32_t safe_context(const struct wt_rig *rig)
{
    enum { ROUND_TOKENS = 1024 };
    static const double MARGIN = 1.05;
    struct wt_engine_limits limits = wt_estimator_limits(rig->estimator);
    int64_t cache_tokens =
        WT_MIN(limits.kv_cache_tokens, wt_estimator_prefill_limits(rig->estimator).kv_cache_tokens);
    double safe = (double)cache_tokens / MARGIN;
    if (safe >= limits.context_tokens || rig->request->fixed.context_tokens)
        return 0;
    int32_t rounded = safe < ROUND_TOKENS ? (int32_t)safe : (int32_t)safe / ROUND_TOKENS * ROUND_TOKENS;
    return WT_MAX(rounded, 1);
}

/* With LongRoPE an engine may default to the short context. Returns the one to set if requests need more, and
 * otherwise 0. */
static int32_t stretched_context(const struct wt_plan_request *request, const struct wt_workload *workload)
{
    const struct wt_llm *llm = request->llm;
    int64_t needed = llm->short_context_tokens;
    if (!needed || request->fixed.context_tokens)
        return 0;
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count; one++)
        while (needed < (int64_t)one->prompt_tokens + one->output_tokens)
            needed *= 2;
    return needed > llm->short_context_tokens ? (int32_t)WT_MIN(needed, llm->context_tokens) : 0;
}

/* The cache is only estimated, so the limit is well below its pages. */
static void keep_within_pages(struct wt_rig *rig, struct wt_error *err)
{
    if (!rig->estimator)
        return;
    struct wt_engine_limits limits = wt_estimator_limits(rig->estimator);
    int32_t safe = (int32_t)WT_MIN(limits.startable_requests * 9 / 10, INT32_MAX);
    if (!limits.startable_requests || limits.running_requests <= safe)
        return;
    if (!rig->request->fixed.running_requests) {
        rig->design.running_requests = WT_MAX(safe, 1);
        start(rig, err);
    } else if (wt_has_too_few_pages(&limits)) {
        wt_error_set(err, WT_INFEASIBLE,
                     "its cache has pages for the recurrent states of about %lld requests, and the engine's "
                     "flags let %d run",
                     (long long)limits.startable_requests, limits.running_requests);
        wt_estimator_free(rig->estimator);
        rig->estimator = NULL;
    }
}

struct wt_rig *wt_rig_new(const struct wt_plan_request *request, const struct wt_traffic *traffic,
                          struct wt_design design)
{
    struct wt_rig *rig = wt_alloc(1, sizeof *rig);
    *rig = (struct wt_rig){request, traffic, .design = design,
                           .comparable = wt_comparable_runs(request, &design)};
    struct wt_error err;
    if (!design.context_tokens)
        rig->design.context_tokens = stretched_context(request, &traffic->whole);
    start(rig, &err);
    if (rig->estimator)
        rig->allowed_tokens = wt_estimator_limits(rig->estimator).allowed_tokens;
    int32_t safe_tokens = rig->estimator ? safe_context(rig) : 0;
    if (safe_tokens) {
        rig->design.context_tokens = safe_tokens;
        start(rig, &err);
    }
    keep_within_pages(rig, &err);
    /* Of those that do not fit, the most memory came closest. */
    double bytes = (double)design.gpu->cuda_memory_bytes * wt_design_gpus(&design);
    if (!rig->estimator && err.status == WT_INFEASIBLE)
        wt_rig_miss(rig, WT_CAUSE_NO_FIT, 1 / bytes, "%s", err.message);
    else if (!rig->estimator)
        rig->error = wt_duplicate(&err, sizeof err);
    return rig;
}

void wt_rig_free(struct wt_rig *rig)
{
    if (!rig)
        return;
    WT_EACH(run, rig->runs) {
        json_decref((*run)->result);
        json_decref((*run)->brief);
        free(*run);
    }
    free(rig->runs.items);
    wt_estimator_free(rig->estimator);
    wt_words_free(rig->flags);
    free(rig->error);
    free(rig);
}

json_t *wt_rig_estimate(struct wt_rig *rig, struct wt_trial trial)
{
    json_t *result = json_object();
    struct wt_error err;
    wt_plan_progress_note(&rig->design);
    if (!rig->error && wt_estimator_run(rig->estimator, &trial, result, &err)) {
        rig->error = wt_duplicate(&err, sizeof err);
        json_object_clear(result);
    }
    return result;
}

struct wt_run *wt_rig_record(struct wt_rig *rig, struct wt_point point)
{
    WT_EACH(run, rig->runs) {
        const struct wt_point *known = &(*run)->point;
        if (known->size.replicas == point.size.replicas &&
            known->size.prefill_replicas == point.size.prefill_replicas && known->load == point.load &&
            known->slowdown == point.slowdown && known->sigmas == point.sigmas)
            return *run;
    }
    struct wt_run *run = wt_alloc(1, sizeof *run);
    run->point = point;
    WT_PUSH(rig->runs, run);
    return run;
}

double wt_rig_kept_full(struct wt_rig *rig, struct wt_trial trial)
{
    struct wt_steady pace = {INFINITY, NAN};
    struct wt_error err;
    wt_plan_progress_note(&rig->design);
    if (!rig->error && wt_kept_full(rig->estimator, trial, &pace, &err))
        rig->error = wt_duplicate(&err, sizeof err);
    return rig->error ? INFINITY : pace.requests_per_s;
}

/* Beside an ample other pool. Twice the requests take longer by the time of one lot at full pace: filling and
 * draining cancel out. */
static double pool_full_rate(struct wt_rig *rig, enum wt_role role)
{
    enum { AMPLE_REPLICAS = 32, LOT = 1100 /* More than an engine runs at once by default. */ };
    struct wt_workload lot = wt_excerpt_view(&rig->traffic->typical, 0, LOT);
    /* Data-parallel ranks may run more between them. */
    size_t count = lot.count;
    if (role == WT_ROLE_DECODE && wt_estimator_ranks(rig->estimator) > 1)
        count = (size_t)fmax((double)count, wt_replica_places(rig->estimator, &lot));
    struct wt_workload two_lots = wt_excerpt_cycled(&lot, 2 * count, 0);
    for (size_t i = 0; role == WT_ROLE_PREFILL && i < two_lots.count; i++)
        two_lots.requests[i].output_tokens = WT_MIN(two_lots.requests[i].output_tokens, 2);
    lot = wt_excerpt_view(&two_lots, 0, count);
    struct wt_trial trial = {.rate_scale = 1,
                             .replicas = role == WT_ROLE_PREFILL ? AMPLE_REPLICAS : 1,
                             .prefill_replicas = role == WT_ROLE_DECODE ? AMPLE_REPLICAS : 1};
    double seconds[2];
    for (int twice = 0; twice < 2; twice++) {
        trial.workload = twice ? &two_lots : &lot;
        json_t *result = wt_rig_estimate(rig, trial);
        seconds[twice] = wt_figure_at(result, WT_KEY(duration));
        json_decref(result);
    }
    wt_workload_free(&two_lots);
    return seconds[1] > seconds[0] ? (double)count / (seconds[1] - seconds[0]) : INFINITY;
}

double wt_rig_full_rate(struct wt_rig *rig, enum wt_role role)
{
    double *rate = &rig->full_rates[role == WT_ROLE_PREFILL];
    if (*rate == 0)
        *rate = role == WT_ROLE_SERVE
                    ? wt_rig_kept_full(rig, (struct wt_trial){&rig->traffic->typical, .replicas = 1})
                    : pool_full_rate(rig, role);
    return *rate;
}

size_t wt_rig_refusals(const struct wt_rig *rig)
{
    const struct wt_workload *whole = &rig->traffic->whole;
    if (!rig->estimator)
        return 0;
    size_t refused = 0;
    for (const struct wt_request *one = whole->requests; one < whole->requests + whole->count; one++)
        refused += one->prompt_tokens + one->output_tokens <= rig->allowed_tokens &&
                   wt_estimator_refuses(rig->estimator, one);
    return refused;
}

double wt_rig_unshared_rate(struct wt_rig *rig, struct wt_size size)
{
    if (!rig->design.prefill_tp)
        return size.replicas * wt_rig_full_rate(rig, WT_ROLE_SERVE);
    return fmin(size.replicas * wt_rig_full_rate(rig, WT_ROLE_DECODE),
                size.prefill_replicas * wt_rig_full_rate(rig, WT_ROLE_PREFILL));
}

double wt_rig_most_rate(struct wt_rig *rig, struct wt_size size)
{
    return wt_full_rates_bind(rig->traffic) ? wt_rig_unshared_rate(rig, size) : INFINITY;
}
