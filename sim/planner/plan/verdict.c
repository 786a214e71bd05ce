#include "sim/planner/plan/verdict.h"

#include "sim/estimate/excerpt.h"
#include "sim/estimate/steady.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/replay.h"

#include <math.h>
#include <stdio.h>

static const json_t *objective(const json_t *result, size_t index)
{
    return json_array_get(json_object_get(result, WT_KEY(slos)), index);
}

static double over_limit(const json_t *result, size_t index)
{
    return wt_figure_at(objective(result, index), WT_KEY(bound_ms)) /
           wt_figure_at(objective(result, index), WT_KEY(limit_ms));
}

static bool misses_only_later_tokens(const struct wt_rig *rig, const json_t *result)
{
    for (size_t i = 0; i < rig->request->slo_count; i++) {
        enum wt_latency metric = rig->request->slos[i].metric;
        if (metric != WT_LATENCY_TPOT && metric != WT_LATENCY_ITL && !(over_limit(result, i) <= 1))
            return false;
    }
    return true;
}

/* The condition that a reason starts with. */
static struct wt_figure if_slower(double slowdown)
{
    struct wt_figure words = {""};
    if (slowdown > 1)
        snprintf(words.text, sizeof words.text, "if it is %.0f%% slow, ", 100 * (slowdown - 1));
    return words;
}

/* Blames the objective that is furthest over its limit, if that is by more than `tolerance` times. */
static bool judge(struct wt_rig *rig, const json_t *result, struct wt_point point, double tolerance)
{
    const json_t *slo = NULL;
    double ratio = tolerance;
    for (size_t i = 0; i < rig->request->slo_count; i++)
        if (over_limit(result, i) > ratio)
            ratio = over_limit(result, i), slo = objective(result, i);
    if (!slo)
        return !rig->error;
    const char *metric = wt_text_at(slo, WT_KEY(metric)), *statistic = wt_text_at(slo, WT_KEY(statistic));
    double failed = wt_figure_at(result, WT_KEY(failed)),
           sent = failed + wt_figure_at(result, WT_KEY(completed));
    if (isinf(ratio))
        return wt_rig_miss(rig, WT_CAUSE_TOO_LONG, failed / sent,
                           "%.3g%% of the requests are longer than the context or the cache, and fail, which "
                           "%s %s does not allow",
                           100 * failed / sent, statistic, metric);
    wt_rig_miss(rig, WT_CAUSE_LATE, ratio, "%s%s %s reaches %.5g ms%s, and the limit is %g ms",
                if_slower(point.slowdown).text, statistic, metric, wt_figure_at(slo, WT_KEY(bound_ms)),
                json_object_get(slo, WT_KEY(worst_window)) ? " in the worst window" : "",
                wt_figure_at(slo, WT_KEY(limit_ms)));
    rig->miss.size = point.size;
    rig->miss.most_in_flight = wt_figure_at(result, WT_KEY(max_concurrent_requests));
    rig->miss.blames_decodes = misses_only_later_tokens(rig, result);
    return false;
}

/* The sample is stratified by prompt, so it says little of whole requests, and nothing of cached prompts. */
static double idle_margin(enum wt_latency metric, bool shares_blocks)
{
    bool counts_prefill = metric == WT_LATENCY_TTFT || metric == WT_LATENCY_E2EL;
    return shares_blocks && counts_prefill ? INFINITY : metric == WT_LATENCY_E2EL ? 2 : 1.1;
}

static bool may_pass_idle(struct wt_rig *rig, double slowdown, bool only_ttft)
{
    enum { FEW_REQUESTS = 200 };
    const struct wt_plan_request *request = rig->request;
    struct wt_workload few = wt_excerpt_view(&rig->traffic->typical, 0, FEW_REQUESTS);
    json_t *result = wt_rig_estimate(rig, (struct wt_trial){.workload = &few,
                                                            .rate_scale = 1,
                                                            .replicas = 1,
                                                            .prefill_replicas = rig->design.prefill_tp > 0,
                                                            .max_concurrency = 1,
                                                            .slos = request->slos,
                                                            .slo_count = request->slo_count});
    double worst = 0;
    for (const struct wt_slo *slo = request->slos; slo < request->slos + request->slo_count; slo++) {
        double value_ms =
            slowdown * wt_figure_at(objective(result, (size_t)(slo - request->slos)), WT_KEY(value_ms));
        double ratio = value_ms / slo->limit_ms;
        if (!isfinite(ratio) || (only_ttft && slo->metric != WT_LATENCY_TTFT) ||
            ratio <= fmax(worst, idle_margin(slo->metric, wt_workload_shares(&rig->traffic->whole))))
            continue;
        worst = ratio;
        wt_rig_miss(rig, WT_CAUSE_LATE, ratio,
                    "%s%s %s is about %.5g ms with one request at a time, and the limit is %g ms",
                    if_slower(slowdown).text, slo->statistic, wt_latency_name(slo->metric), value_ms,
                    slo->limit_ms);
    }
    json_decref(result);
    return worst == 0 && !rig->error;
}

bool wt_rig_may_pass_idle(struct wt_rig *rig, double slowdown)
{
    return may_pass_idle(rig, slowdown, false);
}

bool wt_rig_may_prefill_idle(struct wt_rig *rig)
{
    return may_pass_idle(rig, 1, true);
}

static bool keeps_up(struct wt_rig *rig, struct wt_point point, double predicted_rate)
{
    double rate = rig->traffic->request_rate * point.load, most = predicted_rate / point.slowdown;
    if (isinf(most) || rate < most)
        return !rig->error;
    wt_rig_miss(
        rig, WT_CAUSE_UNSTABLE, rate / most,
        "%sit finishes at most %.3g requests/s of the %.3g that arrive, so its queue grows without end",
        if_slower(point.slowdown).text, most, rate);
    rig->miss.size = point.size;
    return false;
}

/* For where the replicas' full rates do not settle it: the whole fleet, with so many requests under way. */
static double pace_with_users(struct wt_rig *rig, struct wt_size size, int64_t users)
{
    const struct wt_traffic *traffic = rig->traffic;
    struct wt_workload shared =
        wt_excerpt_view(&traffic->whole, 0, WT_MIN(traffic->whole.count, traffic->measured));
    return wt_rig_kept_full(
        rig, (struct wt_trial){.workload = wt_workload_shares(&shared) ? &shared : &traffic->typical,
                               .replicas = size.replicas,
                               .prefill_replicas = size.prefill_replicas,
                               .max_concurrency = users});
}

static bool keeps_up_with_users(struct wt_rig *rig, struct wt_point point, int64_t users)
{
    if (keeps_up(rig, point, pace_with_users(rig, point.size, users)))
        return true;
    rig->miss.most_in_flight = (double)users;
    return false;
}

/* Without running the load. */
static bool may_keep_up(struct wt_rig *rig, struct wt_point point)
{
    int64_t users = wt_point_users(rig, point);
    return isinf(rig->traffic->request_rate) || (keeps_up(rig, point, wt_rig_most_rate(rig, point.size)) &&
                                                 (!users || keeps_up_with_users(rig, point, users)));
}

static bool depends_on_sharing(struct wt_rig *rig, struct wt_point point)
{
    return wt_workload_shares(&rig->traffic->whole) && isfinite(rig->traffic->request_rate) &&
           !keeps_up(rig, point, wt_rig_unshared_rate(rig, point.size));
}

/* A full cache has no room for prefixes, so the fleet is tried with only twice the requests that it had. */
static bool keeps_up_by_sharing(struct wt_rig *rig, struct wt_point point, const json_t *result)
{
    return json_is_true(json_object_get(result, WT_KEY(keeps_up))) || !depends_on_sharing(rig, point) ||
           keeps_up_with_users(rig, point,
                               (int64_t)(2 * wt_figure_at(result, WT_KEY(max_concurrent_requests))));
}

static bool seems_to_keep_up_by_sharing(struct wt_rig *rig, struct wt_point point)
{
    if (!depends_on_sharing(rig, point))
        return true;
    double unshared = wt_rig_unshared_rate(rig, point.size);
    if (rig->sharing_gain == 0)
        rig->sharing_gain = pace_with_users(rig, point.size, 0) / unshared;
    return keeps_up(rig, point, rig->sharing_gain * unshared);
}

/* A trace's peak is one of its windows, unless it lacks the cache that would have come before. A lasting load
 * is tried briefly first only for objectives that a whole replay cannot give up on. */
static bool passes_briefly(struct wt_rig *rig, struct wt_point point)
{
    static const double CLEARLY = 1.25;
    const struct wt_traffic *traffic = rig->traffic;
    if (!wt_can_be_brief(traffic) || wt_workload_shares(&traffic->whole))
        return true;
    bool timed = traffic->kind == WT_TRAFFIC_TIMED, needed = timed;
    for (size_t i = 0; i < rig->request->slo_count; i++)
        needed |= rig->request->slos[i].mean || rig->request->slos[i].metric == WT_LATENCY_ITL;
    return !needed || judge(rig, wt_rig_run_briefly(rig, point), point, timed ? 1 : CLEARLY);
}

static bool passes_whole(struct wt_rig *rig, struct wt_run *run)
{
    if (!run->result)
        run->result = wt_replay(rig, run->point, WT_REPLAY_UNTIL_MISSED);
    if (!json_object_get(run->result, WT_KEY(gave_up)))
        rig->latest = run;
    if (!judge(rig, run->result, run->point, 1))
        return false;
    if (wt_figure_at(run->result, WT_KEY(completed)) == 0)
        return wt_rig_miss(rig, WT_CAUSE_TOO_LONG, 1,
                           "every request is longer than the context or the cache");
    return keeps_up_by_sharing(rig, run->point, run->result);
}

static bool passes_at(struct wt_rig *rig, struct wt_point point)
{
    struct wt_run *run = wt_rig_record(rig, point);
    if (!run->judged) {
        run->passed = may_keep_up(rig, point) && passes_briefly(rig, point) && passes_whole(rig, run);
        run->judged = true;
        run->miss = rig->miss;
    }
    rig->miss = run->miss;
    return run->passed;
}

/* A trace's worst window may be worse than its busiest, by about as much as it was in the latest verdict. */
static bool seems_to_pass_at(struct wt_rig *rig, struct wt_point point)
{
    if (!wt_can_be_brief(rig->traffic) || wt_rig_record(rig, point)->judged)
        return passes_at(rig, point);
    if (!may_keep_up(rig, point) || !seems_to_keep_up_by_sharing(rig, point))
        return false;
    const json_t *brief = wt_rig_run_briefly(rig, point);
    const struct wt_run *latest = rig->traffic->kind == WT_TRAFFIC_TIMED ? rig->latest : NULL;
    for (size_t i = 0; i < rig->request->slo_count; i++) {
        double ratio = over_limit(brief, i);
        if (latest)
            ratio *= over_limit(latest->result, i) / over_limit(wt_rig_run_briefly(rig, latest->point), i);
        if (ratio > 1) {
            wt_rig_miss(rig, isinf(ratio) ? WT_CAUSE_TOO_LONG : WT_CAUSE_LATE, ratio,
                        "it seems to miss an objective");
            rig->miss.most_in_flight = wt_figure_at(brief, WT_KEY(max_concurrent_requests));
            rig->miss.blames_decodes = !latest && misses_only_later_tokens(rig, brief);
            return false;
        }
    }
    return !rig->error;
}

/* A closed loop on slower hardware has the same batches, so it would pass at the very edge of its cache. It
 * is also tried with that many more users. */
static bool with_margin(struct wt_rig *rig, struct wt_point point, wt_test *passes)
{
    if (!passes(rig, point))
        return false;
    struct wt_point crowded = {point.size, point.load * point.slowdown, 1, point.sigmas};
    if (rig->traffic->kind != WT_TRAFFIC_USERS || point.slowdown <= 1 || passes(rig, crowded))
        return true;
    struct wt_miss miss = rig->miss;
    snprintf(rig->miss.reason, sizeof rig->miss.reason, "with %.0f%% more users, %s",
             100 * (point.slowdown - 1), miss.reason);
    return false;
}

bool wt_rig_passes(struct wt_rig *rig, struct wt_point point)
{
    return with_margin(rig, point, passes_at);
}

bool wt_rig_seems_to_pass(struct wt_rig *rig, struct wt_point point)
{
    return with_margin(rig, point, seems_to_pass_at);
}
