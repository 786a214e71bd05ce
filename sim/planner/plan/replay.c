#include "sim/planner/plan/replay.h"

#include "base/json.h"
#include "sim/estimate/excerpt.h"
#include "sim/estimate/steady.h"
#include "sim/planner/keys.h"
#include "sim/serving/router.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BRIEF_PARTS = 4 };
/* A fleet that takes more requests than this to settle is stood for by some of its replicas. They queue a
 * little more than all would. */
enum { LONG_WARM_UP = 12000, FEWEST_REPLICAS = 8 };
/* The lives that are waited for are overstated, and most by far where a few answers are very long. */
enum { MOST_LIVES = 6 };
enum { LONGEST_WARM_UP = 200000 };

/* Counts of requests, in copies of the workload that follow each other. */
struct stretch {
    size_t first, warm_up, measured, cool_down;
    struct wt_fleet_share share;
};

bool wt_can_be_brief(const struct wt_traffic *traffic)
{
    return traffic->kind == WT_TRAFFIC_TIMED ? BRIEF_PARTS * traffic->peak_requests <= traffic->whole.count
                                             : traffic->kind != WT_TRAFFIC_BURST;
}

int64_t wt_point_users(const struct wt_rig *rig, struct wt_point point)
{
    return (int64_t)ceil((double)rig->request->max_concurrency * point.load);
}

/* An upper bound, by Little's law: no request lives longer than it does on a replica that is full. */
static double running_at_once(struct wt_rig *rig, struct wt_point point, double request_rate)
{
    double replicas = point.size.replicas, users = (double)wt_point_users(rig, point);
    if (isfinite(request_rate))
        replicas = fmin(replicas,
                        request_rate * point.load * point.slowdown /
                            wt_rig_full_rate(rig, rig->design.prefill_tp ? WT_ROLE_DECODE : WT_ROLE_SERVE));
    double running = replicas * wt_replica_places(rig->estimator, &rig->traffic->typical);
    /* Full ranks of DP attention hold far more than a fleet has that meets an objective for TPOT. */
    for (size_t i = 0; wt_estimator_ranks(rig->estimator) > 1 && i < rig->request->slo_count; i++) {
        const struct wt_slo *slo = &rig->request->slos[i];
        if (slo->metric == WT_LATENCY_TPOT && (slo->mean || slo->percentile >= 50))
            running = fmin(running, request_rate * point.load * rig->traffic->mean_output_tokens *
                                        slo->limit_ms / 1000);
    }
    return users > 0 ? fmin(running, users) : running;
}

static double settling_lives(const struct wt_traffic *traffic, bool brief)
{
    return fmin(traffic->settling_lives, brief ? MOST_LIVES / 2 : MOST_LIVES);
}

static size_t as_requests(double count)
{
    return (size_t)fmax(1, fmin(ceil(count), LONGEST_WARM_UP));
}

/* A closed loop's users all start together. That wave is part of the warm-up. */
static struct stretch lasting_stretch(struct wt_rig *rig, struct wt_point point, bool brief)
{
    const struct wt_traffic *traffic = rig->traffic;
    double running = running_at_once(rig, point, traffic->request_rate);
    double wave = traffic->kind == WT_TRAFFIC_USERS ? (double)wt_point_users(rig, point) : 0;
    double warm_up = wave + settling_lives(traffic, brief) * running;
    double replicas = WT_MAX(point.size.replicas, point.size.prefill_replicas);
    size_t parts = brief ? BRIEF_PARTS : 1;
    if (!wt_workload_shares(&traffic->whole))
        replicas = fmax(brief ? FEWEST_REPLICAS / 2 : FEWEST_REPLICAS,
                        replicas * LONG_WARM_UP / (double)parts / warm_up);
    struct stretch stretch = {.share =
                                  wt_fleet_share(point.size.replicas, point.size.prefill_replicas, replicas)};
    stretch.warm_up = as_requests(warm_up * stretch.share.fraction);
    stretch.cool_down = as_requests(running * stretch.share.fraction);
    stretch.measured = WT_MAX(traffic->measured / parts, stretch.warm_up / 2);
    return stretch;
}

/* A trace that ends before its batches have grown to their lasting size follows copies of itself. */
static struct stretch timed_stretch(struct wt_rig *rig, struct wt_point point, bool brief)
{
    enum { LONG_ENOUGH = 3 };
    const struct wt_traffic *traffic = rig->traffic;
    size_t count = traffic->whole.count;
    double running =
        running_at_once(rig, point, brief ? wt_traffic_peak_rate(traffic) : traffic->request_rate);
    size_t warm_up = as_requests(settling_lives(traffic, brief) * running), cool_down = as_requests(running);
    struct stretch stretch = {.measured = count,
                              .share = {point.size.replicas, point.size.prefill_replicas, 1}};
    if (brief) {
        stretch.measured = traffic->peak_requests;
        stretch.warm_up = WT_MIN(WT_MIN(warm_up, stretch.measured), traffic->peak_first);
        stretch.first = traffic->peak_first - stretch.warm_up;
        stretch.cool_down = WT_MIN(cool_down, count - traffic->peak_first - stretch.measured);
    } else if (count < LONG_ENOUGH * warm_up) {
        stretch.first = (count - warm_up % count) % count;
        stretch.warm_up = warm_up;
        stretch.cool_down = cool_down;
    }
    return stretch;
}

/* Replicas that keep their sessions hardly affect each other, so some can stand for all. */
static struct stretch users_stretch(struct wt_rig *rig, struct wt_point point, bool brief)
{
    enum { ENOUGH_USERS = 1000 };
    const char *router = rig->request->router;
    size_t parts = brief ? BRIEF_PARTS : 1;
    double replicas = WT_MAX(point.size.replicas, point.size.prefill_replicas);
    if (!wt_workload_shares(&rig->traffic->whole) ||
        (router && strcmp(router, wt_routing_name(WT_ROUTING_SESSION_AFFINE)) == 0))
        replicas = fmax(brief ? FEWEST_REPLICAS / 2 : FEWEST_REPLICAS,
                        replicas * ENOUGH_USERS / (double)parts / (double)wt_point_users(rig, point));
    return (struct stretch){.measured = rig->traffic->measured / parts,
                            .share =
                                wt_fleet_share(point.size.replicas, point.size.prefill_replicas, replicas)};
}

static struct stretch stretch_of(struct wt_rig *rig, struct wt_point point, bool brief)
{
    if (rig->traffic->whole.users)
        return users_stretch(rig, point, brief);
    switch (rig->traffic->kind) {
    case WT_TRAFFIC_BURST:
        return (struct stretch){.measured = rig->traffic->whole.count,
                                .share = {point.size.replicas, point.size.prefill_replicas, 1}};
    case WT_TRAFFIC_TIMED:
        return timed_stretch(rig, point, brief);
    default:
        return lasting_stretch(rig, point, brief);
    }
}

static void scale(json_t *object, const char *key, double factor)
{
    if (json_is_number(json_object_get(object, key)))
        json_object_set_new(object, key, wt_json_number(wt_figure_at(object, key) * factor));
}

/* Windows are given in the trace's time, as it is today. */
static void restore_time(const struct wt_rig *rig, struct wt_point point, json_t *result)
{
    size_t index;
    json_t *slo;
    json_array_foreach(json_object_get(result, WT_KEY(slos)), index, slo) {
        json_t *window = json_object_get(slo, WT_KEY(worst_window));
        json_object_set_new(slo, WT_KEY(limit_ms), json_real(rig->request->slos[index].limit_ms));
        if (!json_object_get(slo, WT_KEY(bound_ms)))
            json_object_set_new(slo, WT_KEY(bound_ms), json_copy(json_object_get(slo, WT_KEY(value_ms))));
        scale(slo, WT_KEY(value_ms), point.slowdown);
        scale(slo, WT_KEY(bound_ms), point.slowdown);
        scale(window, WT_KEY(value_ms), point.slowdown);
        scale(window, WT_KEY(start_s), point.load * point.slowdown);
        scale(window, WT_KEY(end_s), point.load * point.slowdown);
    }
}

/* A fleet that is k times slower behaves as the predicted one does under k times the rate, with each latency
 * k times as long. So the rate rises here, and the limits fall. */
json_t *wt_replay(struct wt_rig *rig, struct wt_point point, enum wt_replay how)
{
    const struct wt_traffic *traffic = rig->traffic;
    bool brief = how == WT_REPLAY_BRIEF, timed = traffic->kind == WT_TRAFFIC_TIMED;
    struct stretch stretch = stretch_of(rig, point, brief);
    size_t count = traffic->whole.users ? traffic->whole.count
                                        : stretch.warm_up + stretch.measured + stretch.cool_down,
           slo_count = rig->request->slo_count;
    struct wt_workload copies = {0};
    if (stretch.first + count > traffic->whole.count)
        copies = wt_excerpt_cycled(&traffic->whole, stretch.first + count, llround(traffic->period_s * 1e9));
    struct wt_workload served =
        wt_excerpt_view(copies.count ? &copies : &traffic->whole, stretch.first, count);
    struct wt_slo *slos = wt_duplicate(rig->request->slos, slo_count * sizeof *slos);
    for (size_t i = 0; i < slo_count; i++)
        slos[i].limit_ms /= point.slowdown;
    double fraction = stretch.share.fraction;
    struct wt_trial trial = {.workload = &served,
                             .rate_scale = point.load * point.slowdown * fraction,
                             .replicas = stretch.share.replicas,
                             .prefill_replicas = stretch.share.prefill_replicas,
                             .max_concurrency = (int64_t)ceil((double)wt_point_users(rig, point) * fraction),
                             .slos = slos,
                             .slo_count = slo_count,
                             .warm_up = stretch.warm_up,
                             .cool_down = stretch.cool_down,
                             .bounds = traffic->kind != WT_TRAFFIC_BURST,
                             /* A brief replay forecasts a whole one, which has less noise. */
                             .sigmas = brief && !timed ? point.sigmas / sqrt(BRIEF_PARTS) : point.sigmas,
                             .window_requests = traffic->window_requests,
                             .give_up = how == WT_REPLAY_UNTIL_MISSED || (brief && timed),
                             .list_requests = how == WT_REPLAY_LISTED};
    if (served.users) {
        served.users = trial.max_concurrency;
        trial.max_concurrency = 0;
        trial.rate_scale = point.slowdown;
        wt_make_users_last(&trial, stretch.measured);
    }
    json_t *result = wt_rig_estimate(rig, trial);
    restore_time(rig, point, result);
    scale(result, WT_KEY(max_concurrent_requests), 1 / fraction);
    json_object_set_new(
        result, WT_KEY(requests_per_s),
        wt_json_number((wt_figure_at(result, WT_KEY(completed)) + wt_figure_at(result, WT_KEY(failed))) /
                       wt_figure_at(result, WT_KEY(duration)) / fraction / point.slowdown));
    if (served.users && !json_object_get(result, WT_KEY(gave_up)) && how != WT_REPLAY_BRIEF)
        json_object_set_new(
            result, WT_KEY(requests_per_s),
            wt_json_number(wt_lasting_users_rate(&served, result, point.slowdown) / fraction));
    free(slos);
    wt_workload_free(&copies);
    return result;
}

json_t *wt_rig_run(struct wt_rig *rig, struct wt_point point)
{
    struct wt_run *run = wt_rig_record(rig, point);
    if (!run->result || json_object_get(run->result, WT_KEY(gave_up))) {
        json_decref(run->result);
        run->result = wt_replay(rig, point, WT_REPLAY_WHOLE);
    }
    return run->result;
}

json_t *wt_rig_run_briefly(struct wt_rig *rig, struct wt_point point)
{
    struct wt_run *run = wt_rig_record(rig, point);
    if (!run->brief)
        run->brief = wt_replay(rig, point, WT_REPLAY_BRIEF);
    return run->brief;
}
