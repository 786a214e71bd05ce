#include "sim/planner/plan/margin.h"

#include "base/json.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/replay.h"
#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdlib.h>

static const double PRECISION = 1.03;

static const struct wt_plan_request *request_of(const struct wt_fleet *fleet)
{
    return fleet->parts[0].rig->request;
}

/* The same designs, sized for another confidence than that they are `from`. Where no size will do, it only
 * grows with the slowdown. */
static struct wt_fleet resized(const struct wt_fleet *fleet, double from, double confidence, wt_test *passes,
                               bool *at_risk)
{
    struct wt_fleet other = *fleet;
    for (struct wt_fleet_part *part = other.parts; part < other.parts + other.part_count; part++) {
        part->size = wt_size_for_confidence(part->rig, part->needed, from, confidence, passes);
        double slowdown = wt_slowdown(part->rig->comparable, confidence);
        *at_risk |= !part->size.replicas;
        if (!part->size.replicas)
            part->size = (struct wt_size){(int32_t)ceil(part->needed.replicas * slowdown),
                                          (int32_t)ceil(part->needed.prefill_replicas * slowdown)};
        part->needed = part->size;
    }
    return other;
}

static double most_load(const struct wt_fleet *fleet, bool confident)
{
    const struct wt_plan_request *request = request_of(fleet);
    double most = NAN;
    for (size_t i = 0; isfinite(request->request_rate) && i < fleet->part_count; i++) {
        const struct wt_fleet_part *part = &fleet->parts[i];
        struct wt_point point = wt_planned(part->rig, part->size);
        /* To pass when it is slower is to pass as predicted under that much more load. */
        if (!confident)
            point = wt_predicted(part->rig, part->size, point.load * point.slowdown);
        most = fmin(most, wt_most_load(part->rig, point, PRECISION, fleet->leads));
    }
    return most;
}

/* The limits under which the best guess would hold at the plan's confidence, if it keeps up then. */
static void suggest_limits(json_t *ways, const struct wt_fleet_part *part)
{
    struct wt_point point = wt_planned(part->rig, part->size);
    if (wt_rig_passes(part->rig, point) || part->rig->miss.cause != WT_CAUSE_LATE)
        return;
    char *limits = NULL;
    size_t index;
    json_t *slo;
    json_array_foreach(json_object_get(wt_rig_run(part->rig, point), WT_KEY(slos)), index, slo) {
        double bound_ms = wt_figure_at(slo, WT_KEY(bound_ms)), unit = pow(10, floor(log10(bound_ms)) - 1);
        if (bound_ms > wt_figure_at(slo, WT_KEY(limit_ms)))
            wt_append(&limits, " and ", "%s %s up to %s ms", wt_text_at(slo, WT_KEY(statistic)),
                      wt_text_at(slo, WT_KEY(metric)), wt_figure(ceil(bound_ms / unit) * unit).text);
    }
    if (limits)
        json_array_append_new(ways, json_sprintf("the best guess holds too if you allow %s", limits));
    free(limits);
}

static json_t *list_ways_to_narrow(const struct wt_fleet *fleet, const struct wt_fleet *guess)
{
    const struct wt_plan_request *request = request_of(fleet);
    const struct wt_measured_runs *surest = wt_surest_runs();
    json_t *ways = json_array();
    if (wt_fleet_gpus(guess) >= wt_fleet_needed_gpus(fleet))
        return ways;
    if (fleet->leads && fleet->part_count == 1)
        suggest_limits(ways, &guess->parts[0]);
    if (wt_is_calibrated(fleet->parts[0].rig->comparable))
        return ways;
    json_array_append_new(ways,
                          json_string("measure three loads on one rented replica with bench --url, and "
                                      "plan with the --calibration that `warptime calibrate` makes of them"));
    if (fleet->parts[0].rig->comparable != surest)
        json_array_append_new(ways, json_sprintf("the margin is only %.0f%% for %s",
                                                 100 * (wt_slowdown(surest, request->confidence) - 1),
                                                 surest->name));
    return ways;
}

/* Of the part that is least sure. */
static json_t *describe_slowdown(const struct wt_fleet *fleet)
{
    double confidence = request_of(fleet)->confidence;
    const struct wt_measured_runs *runs = fleet->parts[0].rig->comparable;
    for (size_t i = 1; i < fleet->part_count; i++)
        if (wt_slowdown(fleet->parts[i].rig->comparable, confidence) > wt_slowdown(runs, confidence))
            runs = fleet->parts[i].rig->comparable;
    return json_pack("{sf si ss}", WT_KEY(slowdown), wt_slowdown(runs, confidence), WT_KEY(measured_runs),
                     runs->count, WT_KEY(of), runs->name);
}

void wt_describe_margin(json_t *candidate, const struct wt_fleet *fleet)
{
    bool at_risk = false;
    double own = request_of(fleet)->confidence;
    struct wt_fleet guess =
        resized(fleet, own, WT_BEST_GUESS, fleet->leads ? wt_rig_passes : wt_rig_seems_to_pass, &at_risk);
    struct wt_fleet low = resized(&guess, WT_BEST_GUESS, WT_LEAST_CONFIDENCE, wt_rig_seems_to_pass, &at_risk);
    struct wt_fleet high = resized(fleet, own, WT_USUAL_CONFIDENCE, wt_rig_seems_to_pass, &at_risk);
    json_int_t gpus = wt_fleet_gpus(fleet), guessed = wt_fleet_gpus(&guess);
    json_object_update_new(
        candidate, json_pack("{s[II] sb so s{sI so so}}", WT_KEY(gpus_range),
                             (json_int_t)WT_MIN(wt_fleet_gpus(&low), gpus),
                             (json_int_t)WT_MAX(wt_fleet_gpus(&high), gpus), WT_KEY(slo_at_risk), at_risk,
                             WT_KEY(margin), describe_slowdown(fleet), WT_KEY(best_guess), WT_KEY(gpus),
                             guessed, WT_KEY(usd_per_hour), wt_json_number(wt_fleet_price(&guess)),
                             WT_KEY(ways_to_narrow), list_ways_to_narrow(fleet, &guess)));
    if (at_risk)
        json_array_append_new(
            json_object_get(candidate, WT_KEY(caveats)),
            json_sprintf("if the hardware is %.0f%% slower than predicted, more of these replicas will "
                         "hardly meet the objectives, and the range's upper end only keeps up with the load",
                         100 * (wt_slowdown(fleet->parts[0].rig->comparable, WT_USUAL_CONFIDENCE) - 1)));
}

double wt_describe_headroom(json_t *candidate, const struct wt_fleet *fleet)
{
    const struct wt_plan_request *request = request_of(fleet);
    double most = most_load(fleet, false), rate = request->request_rate;
    json_object_update_new(
        candidate, json_pack("{so so so}", WT_KEY(max_request_rate), wt_json_number(most * rate),
                             WT_KEY(headroom_requests_per_s), wt_json_number((most - request->growth) * rate),
                             WT_KEY(confident_request_rate),
                             wt_json_number(fleet->leads ? fmin(most, most_load(fleet, true)) * rate : NAN)));
    return most;
}
