#include "base/json.h"
#include "sim/emulator/run/span.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/confirm.h"
#include "sim/planner/plan/parallel.h"
#include "sim/planner/plan/progress.h"
#include "sim/planner/plan/replay.h"
#include "sim/planner/plan/schedule.h"
#include "sim/planner/plan/search.h"
#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEADERS = 2 };

static void apply_power_cap(const struct wt_plan_request *request, struct wt_findings *findings)
{
    size_t kept = 0;
    WT_EACH(fleet, findings->fleets) {
        struct wt_miss miss = {WT_CAUSE_POWER, .ratio = wt_fleet_peak_kw(fleet) / request->max_kw};
        if (miss.ratio <= 1) {
            findings->fleets.items[kept++] = *fleet;
            continue;
        }
        snprintf(miss.reason, sizeof miss.reason, "it can draw %.3g kW with its hosts, and --max-kw is %g",
                 wt_fleet_peak_kw(fleet), request->max_kw);
        wt_reject(findings, fleet->part_count == 1 ? fleet->parts[0].rig->design.gpu->id : NULL,
                  wt_fleet_label(fleet), wt_fleet_gpus(fleet), miss);
        wt_fleet_release(fleet);
    }
    findings->fleets.count = kept;
}

static void price(void *job)
{
    struct wt_fleet *fleet = job;
    wt_fleet_fill(fleet);
    if (fleet->parts[0].rig->request->scaling.curve)
        wt_schedule_make(fleet, false);
    else
        fleet->usd_per_hour = wt_fleet_price(fleet);
}

/* The worst of its parts'. */
static enum wt_price_state price_state(const struct wt_fleet *fleet)
{
    if (fleet->parts[0].rig->request->scaling.ranks_blends)
        return fleet->schedule->blend_price;
    enum wt_price_state state = WT_FRESH_PRICE;
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++) {
        const struct wt_plan_request *request = part->rig->request;
        state = WT_MIN(state, wt_price_state(request->pricing, part->rig->design.gpu->id, request->basis));
    }
    return state;
}

static bool ranks_before(const struct wt_fleet *a, const struct wt_fleet *b)
{
    if (price_state(a) != price_state(b))
        return price_state(a) > price_state(b);
    double left = isnan(a->usd_per_hour) ? INFINITY : a->usd_per_hour;
    double right = isnan(b->usd_per_hour) ? INFINITY : b->usd_per_hour;
    return left < right || (left == right && wt_fleet_needed_gpus(a) < wt_fleet_needed_gpus(b));
}

/* By insertion, which keeps equals in the search's order. */
static void rank(struct wt_fleet *fleets, size_t count)
{
    for (size_t sorted = 1; sorted < count; sorted++) {
        struct wt_fleet next = fleets[sorted];
        size_t place = sorted;
        for (; place > 0 && ranks_before(&next, &fleets[place - 1]); place--)
            fleets[place] = fleets[place - 1];
        fleets[place] = next;
    }
    for (size_t i = 0; i < count; i++)
        fleets[i].leads = i < LEADERS;
}

/* A leader is also tried with more replicas, to show what lower latency would cost. */
static void describe(void *job)
{
    struct wt_fleet *fleet = job;
    wt_fleet_describe(fleet);
    if (fleet->schedule)
        wt_schedule_describe(fleet);
    const struct wt_fleet_part *part = &fleet->parts[0];
    if (fleet->leads && fleet->part_count == 1) {
        struct wt_size size = part->size;
        size.replicas += (size.replicas + 1) / 2;
        size.prefill_replicas += (size.prefill_replicas + 1) / 2;
        wt_rig_passes(part->rig, wt_planned(part->rig, size));
    }
}

static int describe_all(struct wt_findings *findings, struct wt_error *err)
{
    struct wt_fleet *fleets = findings->fleets.items;
    wt_in_parallel(price, fleets, findings->fleets.count, sizeof *fleets);
    rank(fleets, findings->fleets.count);
    /* Forecasts are hopeful, so a checked schedule that beats them all is the cheapest. */
    while (findings->fleets.count && fleets->schedule && !fleets->schedule->checked) {
        wt_schedule_make(fleets, true);
        rank(fleets, findings->fleets.count);
    }
    wt_in_parallel(describe, fleets, findings->fleets.count, sizeof *fleets);
    WT_EACH(fleet, findings->fleets) {
        for (size_t i = 0; i < fleet->part_count; i++)
            if (fleet->parts[i].rig->error) {
                *err = *fleet->parts[i].rig->error;
                return -1;
            }
        if (fleet->part_count == 1)
            wt_note_trials(findings, fleet->parts[0].rig);
    }
    return 0;
}

static json_t *list_assumptions(const struct wt_plan_request *request, const struct wt_traffic *traffic)
{
    static const char *const LOADS[] = {
        [WT_TRAFFIC_STEADY] =
            "The load stands for the busiest hours, and goes on: a fleet must keep up with it, "
            "and meet the objectives once it has settled.",
        [WT_TRAFFIC_USERS] = "Each user sends a request as soon as the last has ended. The opening wave, in "
                             "which all start together, is not counted.",
        [WT_TRAFFIC_TIMED] = "The trace stands for the busiest hours, and goes on: a fleet must keep up with "
                             "it, and meet the objectives in its worst window.",
        [WT_TRAFFIC_BURST] = "The workload is one burst, so a fleet only has to serve it once."};
    json_t *list = json_pack(
        "[o s s s]",
        json_sprintf(
            "A fleet must hold over the sampling noise of its latencies, on hardware that is as much "
            "slower than predicted as it was in %g%% of comparable runs on physical servers.",
            100 * request->confidence),
        "Latencies are as predicted at the planned rate, with the spares out of service.",
        request->scaling.curve ? "The fleet, its latencies and its headroom are the peak's. Costs are means "
                                 "over the schedule, with the spares idle."
                               : "Costs and power are at today's load, with the spares idle. The fleet is "
                                 "fixed, and does not scale "
                                 "with the load.",
        traffic->whole.users ? "The users have long been at work. Each waits for its answer and then for the "
                               "turn's delay, and starts another session when one ends."
                             : LOADS[traffic->kind]);
    if (!request->gpus_are_named)
        json_array_append_new(
            list,
            json_string("A GPU type's other layouts and batch limits were tried only where they could give "
                        "the cheapest fleet of all. Name types in --gpu for the smallest fleet of each."));
    return list;
}

const char *wt_rank_by_name(const struct wt_plan_request *request)
{
    return request->scaling.ranks_blends ? "blend" : request->basis == WT_RENTED ? "rent" : "buy";
}

static void describe_request(const struct wt_plan_request *request, const struct wt_traffic *traffic,
                             json_t *result)
{
    json_t *slos = json_array();
    for (const struct wt_slo *slo = request->slos; slo < request->slos + request->slo_count; slo++)
        json_array_append_new(slos,
                              json_pack("{ss ss sf}", WT_KEY(metric), wt_latency_name(slo->metric),
                                        WT_KEY(statistic), slo->statistic, WT_KEY(limit_ms), slo->limit_ms));
    json_object_update_new(
        result,
        json_pack("{so so so ss sf sf si so so so so}", WT_KEY(model), wt_json_text(request->llm->name),
                  WT_KEY(engine), wt_json_text(request->engine->name), WT_KEY(router),
                  wt_json_text(request->router ? request->router : "least-loaded"), WT_KEY(rank_by),
                  wt_rank_by_name(request), WT_KEY(confidence), request->confidence, WT_KEY(growth),
                  request->growth, WT_KEY(spare), request->spare, WT_KEY(max_kw),
                  wt_json_number(isinf(request->max_kw) ? NAN : request->max_kw), WT_KEY(slos), slos,
                  WT_KEY(workload), wt_traffic_describe(traffic, request), WT_KEY(assumptions),
                  list_assumptions(request, traffic)));
    json_object_set_new(
        result, WT_KEY(engine_version),
        wt_json_text(request->engine_version ? request->engine_version : request->engine->version));
}

static json_t *describe_rejection(const struct wt_rejection *rejection)
{
    static const char *const CAUSES[] = {[WT_CAUSE_NO_MIX] = "no_mix",
                                         [WT_CAUSE_NO_PRICE] = "no_price",
                                         [WT_CAUSE_UNSUPPORTED] = "unsupported",
                                         [WT_CAUSE_NO_FIT] = "does_not_fit",
                                         [WT_CAUSE_TOO_LONG] = "requests_too_long",
                                         [WT_CAUSE_UNSTABLE] = "unstable",
                                         [WT_CAUSE_LATE] = "misses_slo",
                                         [WT_CAUSE_POWER] = "power_cap",
                                         [WT_CAUSE_DEARER] = "no_cheaper"};
    return json_pack("{so so so ss so}", WT_KEY(gpu), wt_json_text(rejection->gpu), WT_KEY(label),
                     wt_json_text(rejection->label), WT_KEY(gpus),
                     rejection->gpus ? json_integer(rejection->gpus) : json_null(), WT_KEY(cause),
                     CAUSES[rejection->miss.cause], WT_KEY(reason), wt_json_text(rejection->miss.reason));
}

/* What lost to a fleet of the same GPUs is no nearer than that fleet. */
static int by_nearness(const void *a, const void *b)
{
    const struct wt_rejection *left = a, *right = b;
    int left_rank = left->miss.cause == WT_CAUSE_DEARER ? -1 : (int)left->miss.cause;
    int right_rank = right->miss.cause == WT_CAUSE_DEARER ? -1 : (int)right->miss.cause;
    if (left_rank != right_rank)
        return right_rank - left_rank;
    int nearer = (left->miss.ratio > right->miss.ratio) - (left->miss.ratio < right->miss.ratio);
    return nearer ? nearer : strverscmp(left->label, right->label);
}

static void list_rejections(struct wt_findings *findings, json_t *result)
{
    json_t *rejected = json_array();
    if (findings->rejections.items)
        qsort(findings->rejections.items, findings->rejections.count, sizeof *findings->rejections.items,
              by_nearness);
    WT_EACH(rejection, findings->rejections)
        json_array_append_new(rejected, describe_rejection(rejection));
    json_object_set_new(result, WT_KEY(rejected), rejected);
}

/* Warnings of ignored flags, doubtful prices and so on, for the fleet that the user will act on. */
static void pass_warnings_on(const struct wt_fleet *fleet, json_t *result)
{
    const struct wt_fleet_part *part = &fleet->parts[0];
    const json_t *estimated =
        wt_rig_run(part->rig, wt_predicted(part->rig, part->size, part->rig->request->growth));
    json_array_extend(json_object_get(result, WT_KEY(warnings)),
                      json_object_get(estimated, WT_KEY(warnings)));
    json_array_extend(json_object_get(result, WT_KEY(warnings)),
                      json_object_get(json_object_get(fleet->candidate, WT_KEY(cost)), WT_KEY(warnings)));
    json_object_set(result, WT_KEY(ignored_flags), json_object_get(estimated, WT_KEY(ignored_flags)));
    static const char *const FEATURES[] = {"speculation", "lora"};
    for (size_t i = 0; i < WT_COUNT(FEATURES); i++)
        if (json_object_get(estimated, FEATURES[i])) {
            json_object_set(result, FEATURES[i], json_object_get(estimated, FEATURES[i]));
            wt_result_warn(
                result, "the figures assume %s, for which the launch command needs the flags of your real %s",
                i ? "LoRA" : "speculative decoding", i ? "adapters" : "drafter, and no synthetic acceptance");
        }
}

static json_t *closest_miss(const json_t *result)
{
    json_t *first = json_array_get(json_object_get(result, WT_KEY(candidates)), 0);
    if (!first)
        return json_deep_copy(json_array_get(json_object_get(result, WT_KEY(rejected)), 0));
    return json_pack("{sO sO sO ss sO}", WT_KEY(gpu), json_object_get(first, WT_KEY(gpu)), WT_KEY(label),
                     json_object_get(first, WT_KEY(label)), WT_KEY(gpus),
                     json_object_get(first, WT_KEY(gpus)), WT_KEY(cause), "failed_confirmation",
                     WT_KEY(reason),
                     json_object_get(json_object_get(first, WT_KEY(confirmation)), WT_KEY(reason)));
}

static int conclude(const struct wt_plan_request *request, struct wt_findings *findings, json_t *result,
                    struct wt_error *err)
{
    json_t *candidates = json_array();
    struct wt_fleet *best = NULL;
    WT_EACH(fleet, findings->fleets) {
        json_array_append(candidates, fleet->candidate);
        if (!best && json_is_true(json_object_get(fleet->candidate, WT_KEY(meets_slo))))
            best = fleet;
    }
    json_object_update_new(result, json_pack("{so sn so sO s[] s[]}", WT_KEY(recommended),
                                             best ? json_integer(best - findings->fleets.items) : json_null(),
                                             WT_KEY(closest), WT_KEY(candidates), candidates, WT_KEY(tried),
                                             findings->tried, WT_KEY(warnings), WT_KEY(ignored_flags)));
    list_rejections(findings, result);
    /* Those before it may have failed on the engine. */
    if (best && best->schedule && !best->schedule->checked) {
        wt_schedule_make(best, true);
        wt_schedule_describe(best);
    }
    wt_schedule_conclude(request, best, result);
    if (best) {
        pass_warnings_on(best, result);
        return 0;
    }
    json_t *closest = closest_miss(result);
    if (!closest)
        return wt_infeasible(err, "no design is left to try with these options");
    json_object_set_new(result, WT_KEY(closest), closest);
    return wt_infeasible(err, "no fleet will do. The closest is %s: %s", wt_text_at(closest, WT_KEY(label)),
                         wt_text_at(closest, WT_KEY(reason)));
}

int wt_plan(const struct wt_plan_request *request, json_t *result, struct wt_error *err)
{
    if (wt_confirm_check(request, err))
        return -1;
    struct wt_traffic *traffic = wt_traffic_draw(request, err);
    if (!traffic)
        return -1;
    struct wt_findings findings = {.tried = json_array()};
    wt_plan_progress_enter("searching");
    int status = wt_search(request, traffic, true, &findings, err);
    if (status == 0 && !findings.fleets.count && findings.some_refuse) {
        wt_findings_release(&findings);
        findings = (struct wt_findings){.tried = json_array()};
        status = wt_search(request, traffic, false, &findings, err);
    }
    if (status == 0 && request->mix)
        status = wt_search_mix(request, traffic, &findings, err);
    apply_power_cap(request, &findings);
    wt_plan_progress_enter("finding the fleets' margins");
    status = status ? status : describe_all(&findings, err);
    wt_plan_progress_enter(NULL);
    if (status == 0) {
        status = wt_confirm(request, findings.fleets.items, findings.fleets.count, err);
        describe_request(request, traffic, result);
        status |= conclude(request, &findings, result, status ? NULL : err);
    }
    wt_findings_release(&findings);
    wt_traffic_free(traffic);
    return status;
}
