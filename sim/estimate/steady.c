#include "sim/estimate/steady.h"

#include "base/json.h"
#include "base/memory.h"
#include "sim/estimate/excerpt.h"
#include "sim/serving/sustained.h"
#include "traces/turns.h"

#include <math.h>

/* Enough for each stretch of a typical sample to have the workload's mean lengths to about 1%. */
enum { FEWEST_MEASURED = 600 };

struct wt_fleet_share wt_fleet_share(int32_t replicas, int32_t prefill_replicas, double wanted)
{
    static const double MOST_MISMATCH = 1.03;
    int32_t larger = WT_MAX(replicas, prefill_replicas);
    for (int32_t count = (int32_t)fmax(1, fmin(ceil(wanted), larger));; count++) {
        double part = (double)count / larger;
        struct wt_fleet_share share = {(int32_t)ceil(part * replicas - 1e-9),
                                       (int32_t)ceil(part * prefill_replicas - 1e-9), 0};
        share.fraction = fmax((double)share.replicas / replicas,
                              prefill_replicas ? (double)share.prefill_replicas / prefill_replicas : 0);
        if (share.fraction <= MOST_MISMATCH * part)
            return share;
    }
}

/* Over the requests that are not refused. */
struct means {
    double served_share, input_tokens, output_tokens;
};

static struct means means_of(const struct wt_estimator *estimator, const struct wt_workload *workload)
{
    double served = 0, input = 0, output = 0;
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count; one++)
        if (!wt_estimator_refuses(estimator, one))
            served++, input += one->prompt_tokens, output += one->output_tokens;
    return (struct means){served / (double)workload->count, input / fmax(served, 1),
                          output / fmax(served, 1)};
}

double wt_replica_places(const struct wt_estimator *estimator, const struct wt_workload *workload)
{
    struct wt_engine_limits limits = wt_estimator_limits(estimator);
    struct means means = means_of(estimator, workload);
    double own_tokens = means.input_tokens - workload->prefix_tokens + means.output_tokens / 2;
    return wt_estimator_ranks(estimator) *
           fmax(1, fmin(limits.running_requests,
                        (double)limits.kv_cache_tokens / fmax(own_tokens + (double)limits.state_tokens, 1)));
}

/* The output of the request that a unit of the cache's work is spent on, over that of the mean request. */
double wt_settling_lives(const struct wt_workload *workload)
{
    enum { FEWEST = 2, MOST = 12 };
    double sums[3] = {0};
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count;
         one++) {
        double tokens = one->output_tokens;
        sums[0] += tokens, sums[1] += tokens * tokens, sums[2] += tokens * tokens * tokens;
    }
    return fmax(FEWEST, fmin(round(sums[2] / sums[1] / (sums[0] / (double)workload->count)), MOST));
}

/* Takes the workload over. */
static int measure_pace(struct wt_estimator *estimator, struct wt_trial trial, struct wt_workload workload,
                        struct wt_steady *pace, struct wt_error *err)
{
    json_t *result = json_object();
    workload.turns_wait = false; /* These loads set their own pace. */
    trial.workload = &workload;
    int status = wt_estimator_run(estimator, &trial, result, err);
    *pace = (struct wt_steady){(double)(workload.count - trial.warm_up - trial.cool_down) /
                                   json_number_value(json_object_get(result, "duration")),
                               json_number_value(json_object_get(result, "power_per_gpu_w"))};
    json_decref(result);
    wt_workload_free(&workload);
    return status;
}

/* A closed loop, measured over whole rounds of its users, since requests of one length go round in waves. */
int wt_kept_full(struct wt_estimator *estimator, struct wt_trial trial, struct wt_steady *pace,
                 struct wt_error *err)
{
    enum { FEWEST_USERS = 50 };
    static const double OVERFULL = 1.25;
    double replicas = WT_MAX(trial.replicas, trial.prefill_replicas);
    double filling = OVERFULL * wt_replica_places(estimator, trial.workload) *
                     ((double)trial.replicas + trial.prefill_replicas);
    bool limited = trial.max_concurrency && (double)trial.max_concurrency < filling;
    double users = limited ? (double)trial.max_concurrency : filling;
    /* With shared blocks, what a replica can do depends on what the whole fleet has cached. */
    struct wt_fleet_share share = wt_fleet_share(trial.replicas, trial.prefill_replicas,
                                                 wt_workload_shares(trial.workload) ? replicas
                                                 : limited ? FEWEST_USERS * replicas / users
                                                           : 1);
    size_t own_users = (size_t)ceil(users * share.fraction);
    double fewest = wt_workload_shares(trial.workload) ? (double)trial.workload->count : FEWEST_MEASURED;
    double lives = wt_settling_lives(trial.workload);
    fewest *= wt_workload_shares(trial.workload) ? 1 : lives / 2;
    size_t rounds = (size_t)fmax(lives + 1, ceil(fewest / (double)own_users));
    struct wt_trial loop = {.rate_scale = INFINITY,
                            .replicas = share.replicas,
                            .prefill_replicas = share.prefill_replicas,
                            .max_concurrency = (int64_t)own_users,
                            .warm_up = (size_t)lives * own_users,
                            .cool_down = 1};
    int status =
        measure_pace(estimator, loop,
                     wt_excerpt_cycled(trial.workload, loop.warm_up + rounds * own_users + 1, 0), pace, err);
    pace->requests_per_s /= limited ? (double)own_users / users : share.fraction;
    return status;
}

/* One replica, or the fewest of two pools, under its share of evenly spaced requests. */
static int settled_power(struct wt_estimator *estimator, struct wt_trial trial, double request_rate,
                         double *power_w, struct wt_error *err)
{
    struct wt_fleet_share share = wt_fleet_share(trial.replicas, trial.prefill_replicas, 1);
    size_t half =
        (size_t)fmax(FEWEST_MEASURED / 2.0, wt_replica_places(estimator, trial.workload) * share.replicas);
    struct wt_workload even = wt_excerpt_cycled(trial.workload, 2 * half + 1, 0);
    for (size_t i = 0; i < even.count; i++)
        even.requests[i].arrival_ns = (int64_t)i * 1000000000;
    struct wt_trial open = {.rate_scale = request_rate * share.fraction,
                            .replicas = share.replicas,
                            .prefill_replicas = share.prefill_replicas,
                            .warm_up = half,
                            .cool_down = 1};
    struct wt_steady pace;
    int status = measure_pace(estimator, open, even, &pace, err);
    *power_w = pace.power_per_gpu_w;
    return status;
}

/* A user's first turn fills the cache, and the next two let the queues settle. */
void wt_make_users_last(struct wt_trial *trial, size_t measured)
{
    enum { SETTLING_TURNS = 3, MEASURED_TURNS = 4 };
    size_t users = (size_t)trial->workload->users;
    trial->warm_up = SETTLING_TURNS * users;
    trial->cool_down = users;
    trial->lasting_turns = trial->warm_up + WT_MAX(measured, MEASURED_TURNS * users) + trial->cool_down;
}

double wt_lasting_users_rate(const struct wt_workload *workload, const json_t *result, double slowdown)
{
    double completed = wt_number_at(result, "completed"), failed = wt_number_at(result, "failed");
    double answer_s =
        completed > 0 ? wt_number_at(result, "mean_e2el_ms") / 1000 * completed / (completed + failed) : 0;
    return (double)workload->users * wt_user_request_rate(workload, answer_s * slowdown);
}

/* Sessions with no users do not go on, so their figures are those of the run. */
static int sustain_sessions(struct wt_estimator *estimator, struct wt_trial trial,
                            struct wt_workload population, json_t *result, struct wt_error *err)
{
    enum { MEASURED = 3000 };
    struct means means = means_of(estimator, &population);
    struct wt_sustained sustained = {wt_number_at(result, "request_throughput"), means.input_tokens,
                                     means.output_tokens, wt_number_at(result, "power_per_gpu_w")};
    int status = 0;
    if ((population.users = trial.workload->users)) {
        json_t *lasting = json_object();
        trial.workload = &population;
        trial.list_requests = false;
        wt_make_users_last(&trial, MEASURED);
        status = wt_estimator_run(estimator, &trial, lasting, err);
        /* A wait for a place under --max-concurrency is no part of a request's latency. */
        sustained.requests_per_s = trial.max_concurrency
                                       ? wt_number_at(lasting, "request_throughput")
                                       : means.served_share * wt_lasting_users_rate(&population, lasting, 1);
        sustained.power_per_gpu_w = wt_number_at(lasting, "power_per_gpu_w");
        json_decref(lasting);
    } else {
        means = means_of(estimator, trial.workload);
        sustained.input_tokens = means.input_tokens;
        sustained.output_tokens = means.output_tokens;
    }
    wt_report_sustained(sustained, result);
    return status;
}

/* A backlog would have shown in so long a run, and the fleet was never half full. */
static bool had_room_to_spare(const struct wt_estimator *estimator, const struct wt_trial *trial,
                              const json_t *result)
{
    static const double MOST_BACKLOG = 0.005;
    double most = wt_number_at(result, "max_concurrent_requests");
    return !trial->max_concurrency && most < MOST_BACKLOG * wt_number_at(result, "completed") &&
           2 * most < wt_replica_places(estimator, trial->workload) * trial->replicas;
}

int wt_estimate_sustained(struct wt_estimator *estimator, const struct wt_trial *trial,
                          const struct wt_workload *population, double request_rate, json_t *result,
                          struct wt_error *err)
{
    static const double SHORT_DRAIN = 1.1;
    struct means means = means_of(estimator, population);
    struct wt_steady pace = {INFINITY, NAN};
    if (json_number_value(json_object_get(result, "completed")) == 0) {
        wt_report_sustained((struct wt_sustained){0, 0, 0, NAN}, result);
        return 0;
    }
    if (wt_workload_is_closed(trial->workload))
        return sustain_sessions(estimator, *trial, *population, result, err);
    struct wt_workload typical = wt_excerpt_typical(population, WT_TYPICAL_REQUESTS);
    struct wt_trial sample = *trial;
    sample.workload = wt_workload_shares(population) ? population : &typical;
    /* A full cache has no room for prefixes, so a fleet may do more than it does when it is kept full. */
    bool is_known = json_is_true(json_object_get(result, "keeps_up")) &&
                    (wt_workload_shares(population) || had_room_to_spare(estimator, &sample, result));
    int status = is_known ? 0 : wt_kept_full(estimator, sample, &pace, err);
    if (isfinite(request_rate))
        json_object_set_new(result, "keeps_up", json_boolean(request_rate < pace.requests_per_s));
    if (status == 0 && request_rate < pace.requests_per_s) {
        pace =
            (struct wt_steady){request_rate, json_number_value(json_object_get(result, "power_per_gpu_w"))};
        if (json_number_value(json_object_get(result, "duration")) * request_rate >
            SHORT_DRAIN * (double)trial->workload->count)
            status = settled_power(estimator, sample, request_rate, &pace.power_per_gpu_w, err);
    }
    wt_workload_free(&typical);
    wt_report_sustained((struct wt_sustained){pace.requests_per_s * means.served_share, means.input_tokens,
                                              means.output_tokens, pace.power_per_gpu_w},
                        result);
    wt_judge_lasting_load(trial->workload, result);
    return status;
}
