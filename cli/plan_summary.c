#include "cli/plan_summary.h"

#include "cli/blend_summary.h"
#include "cli/load_result.h"
#include "cli/result.h"
#include "cli/schedule_summary.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <string.h>

enum { MOST_ROWS = 10, MOST_REJECTIONS = 5 };

static json_t *member(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

static void print_figure(FILE *out, int width, int decimals, double figure)
{
    if (isnan(figure))
        fprintf(out, "%*s", width, "-");
    else
        fprintf(out, "%*.*f", width, decimals, figure);
}

static void print_launch(FILE *out, const json_t *pool, bool names_gpu)
{
    const char *role = wt_text_at(pool, WT_KEY(role));
    fprintf(out, "%-12s%.0f x  %s\n", *role && strcmp(role, "serve") != 0 ? role : "Launch",
            wt_number_at(pool, WT_KEY(replicas)), wt_text_at(pool, WT_KEY(launch)));
    if (names_gpu)
        fprintf(out, "%-12son %s\n", "", wt_text_at(pool, WT_KEY(gpu)));
    size_t index;
    json_t *bucket;
    json_array_foreach(member(pool, WT_KEY(requests)), index, bucket) {
        const json_t *tokens = member(bucket, WT_KEY(prompt_tokens));
        fprintf(out, "%-12son %s, for %.0f%% of prompts of %lld to %lld tokens\n", "",
                wt_text_at(pool, WT_KEY(gpu)), 100 * wt_number_at(bucket, WT_KEY(share)),
                json_integer_value(json_array_get(tokens, 0)), json_integer_value(json_array_get(tokens, 1)));
    }
}

static void print_costs(FILE *out, const json_t *cost)
{
    static const char *const WAYS[] = {"rent", "reserve", "buy", "blend", "api"};
    const char *before = "Cost        ";
    int width = member(member(cost, WT_KEY(blend)), WT_KEY(pools)) ||
                        wt_number_at(member(cost, WT_KEY(reserve)), WT_KEY(usd_per_hour)) >= 0
                    ? 7
                    : 4;
    for (size_t i = 0; i < WT_COUNT(WAYS); i++) {
        const json_t *way = member(cost, WAYS[i]);
        if (isnan(wt_number_at(way, WT_KEY(usd_per_hour))))
            continue;
        fprintf(out, "%s%-*s $%.2f an hour, $%.3f a million output tokens", before, width, WAYS[i],
                wt_number_at(way, WT_KEY(usd_per_hour)),
                wt_number_at(way, WT_KEY(usd_per_million_output_tokens)));
        if (wt_number_at(way, WT_KEY(fixed_usd_per_hour)) > 0)
            fprintf(out, "; $%.2f with no schedule", wt_number_at(way, WT_KEY(fixed_usd_per_hour)));
        fputc('\n', out);
        before = "            ";
    }
    if (*before != ' ')
        fprintf(out, "%sno price is known; give one with --prices\n", before);
    wt_print_blend(out, member(cost, WT_KEY(blend)));
}

static void print_confidence(FILE *out, const json_t *result, const json_t *best)
{
    const json_t *margin = member(best, WT_KEY(margin)), *guess = member(best, WT_KEY(best_guess)), *way;
    double percent = 100 * (wt_number_at(margin, WT_KEY(slowdown)) - 1),
           gpus = wt_number_at(guess, WT_KEY(gpus));
    fprintf(out, "%-12s%g%%: it holds if it is %.0f%% %s than predicted, from %.0f measured runs of %s\n",
            "Confidence", 100 * wt_number_at(result, WT_KEY(confidence)), fabs(percent),
            percent < 0 ? "faster" : "slower", wt_number_at(margin, WT_KEY(measured_runs)),
            wt_text_at(margin, WT_KEY(of)));
    if (wt_number_at(best, WT_KEY(gpus_needed)) < wt_number_at(best, WT_KEY(gpus)))
        fprintf(out, "%-12s%.0f would do, and whole servers bring the rest\n", "",
                wt_number_at(best, WT_KEY(gpus_needed)));
    fprintf(out, "%-12s%.0f GPU%s", "Best guess", gpus, gpus == 1 ? "" : "s");
    if (!isnan(wt_number_at(guess, WT_KEY(usd_per_hour))))
        fprintf(out, ", $%.2f an hour", wt_number_at(guess, WT_KEY(usd_per_hour)));
    fputs(member(best, WT_KEY(schedule_checked)) ? ", at the peak\n" : "\n", out);
    size_t index;
    json_array_foreach(member(guess, WT_KEY(ways_to_narrow)), index, way)
        fprintf(out, "%-12s%s\n", index ? "" : "To narrow", json_string_value(way));
}

static void print_objectives(FILE *out, const json_t *best)
{
    size_t index;
    json_t *slo;
    json_array_foreach(member(best, WT_KEY(slos)), index, slo) {
        const json_t *window = member(slo, WT_KEY(worst_window));
        fprintf(out, "%-12s%s %s ", index ? "" : "SLO", wt_text_at(slo, WT_KEY(statistic)),
                wt_text_at(slo, WT_KEY(metric)));
        print_figure(out, 0, 1, wt_number_at(slo, WT_KEY(value_ms)));
        fprintf(out, " ms as predicted, ");
        if (wt_number_at(window, WT_KEY(requests)) < wt_number_at(best, WT_KEY(completed)))
            fprintf(out, "%.1f in the worst window, ", wt_number_at(window, WT_KEY(value_ms)));
        print_figure(out, 0, 1, wt_number_at(slo, WT_KEY(bound_ms)));
        fprintf(out, " at that confidence; the limit is %g\n", wt_number_at(slo, WT_KEY(limit_ms)));
    }
}

static void print_load(FILE *out, const json_t *workload, const json_t *best)
{
    const json_t *peak = member(workload, WT_KEY(peak));
    double rate = wt_number_at(workload, WT_KEY(planned_request_rate));
    wt_print_trace(out, workload);
    if (json_is_object(peak))
        fprintf(out, "%-12s%s requests/s, from second %.0f to %.0f\n", "Peak",
                wt_figure(wt_number_at(peak, WT_KEY(request_rate))).text, wt_number_at(peak, WT_KEY(start_s)),
                wt_number_at(peak, WT_KEY(end_s)));
    if (isnan(rate))
        return;
    fprintf(out, "%-12s%s requests/s as predicted", "Headroom",
            wt_figure(wt_number_at(best, WT_KEY(headroom_requests_per_s))).text);
    if (!isnan(wt_number_at(best, WT_KEY(confident_request_rate))))
        fprintf(out, ", %s at that confidence",
                wt_figure(wt_number_at(best, WT_KEY(confident_request_rate)) - rate).text);
    fputc('\n', out);
}

static void print_answer(FILE *out, const json_t *result, const json_t *best)
{
    double rate = wt_number_at(member(result, WT_KEY(workload)), WT_KEY(planned_request_rate));
    fprintf(out, "\n%s serve%s %s", wt_text_at(best, WT_KEY(label)),
            wt_number_at(best, WT_KEY(gpus)) == 1 ? "s" : "", wt_text_at(result, WT_KEY(model)));
    if (!isnan(rate))
        fprintf(out, " at %s%s requests/s",
                wt_text_at(member(result, WT_KEY(scaling)), WT_KEY(load_curve))[0] ? "the peak of " : "",
                wt_figure(rate).text);
    fprintf(out, "\n\n");
    print_confidence(out, result, best);
    print_objectives(out, best);
    print_load(out, member(result, WT_KEY(workload)), best);
    size_t index;
    json_t *item;
    print_costs(out, member(best, WT_KEY(cost)));
    bool has_two_types = strcmp(wt_text_at(best, WT_KEY(kind)), "prefill_decode") == 0 &&
                         strcmp(wt_text_at(json_array_get(member(best, WT_KEY(pools)), 0), WT_KEY(gpu)),
                                wt_text_at(best, WT_KEY(gpu))) != 0;
    json_array_foreach(member(best, WT_KEY(pools)), index, item)
        print_launch(out, item, has_two_types);
    if (!member(best, WT_KEY(pools)))
        print_launch(out, best, false);
    json_array_foreach(member(best, WT_KEY(unchecked)), index, item)
        fprintf(out, "%-12s%s\n", index ? "" : "Unchecked", json_string_value(item));
    json_array_foreach(member(best, WT_KEY(caveats)), index, item)
        fprintf(out, "%-12s%s\n", index ? "" : "Mind", json_string_value(item));
    wt_print_schedule(out, result);
}

static bool has_gpu(const json_t *list, size_t count, const char *gpu)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(wt_text_at(json_array_get(list, i), WT_KEY(gpu)), gpu) == 0)
            return true;
    return false;
}

static void print_row(FILE *out, const json_t *candidate)
{
    print_figure(out, 9, 2, wt_number_at(candidate, WT_KEY(usd_per_hour)));
    print_figure(out, 9, 3, wt_number_at(candidate, WT_KEY(usd_per_million_output_tokens)));
    fprintf(out, "%12.0f%s", wt_number_at(member(candidate, WT_KEY(best_guess)), WT_KEY(gpus)),
            json_is_true(member(candidate, WT_KEY(slo_at_risk))) ? "!" : " ");
    print_figure(out, 9, 1, wt_number_at(candidate, WT_KEY(headroom_requests_per_s)));
    print_figure(out, 16, 1,
                 wt_number_at(json_array_get(member(candidate, WT_KEY(slos)), 0), WT_KEY(value_ms)));
    const char *status = wt_text_at(member(candidate, WT_KEY(confirmation)), WT_KEY(status));
    fprintf(out, "  %s%s%s%s%s%s\n", wt_text_at(candidate, WT_KEY(label)),
            json_is_false(member(candidate, WT_KEY(schedule_checked))) ? " ~" : "",
            json_array_size(member(candidate, WT_KEY(unchecked))) ? " *" : "", *status ? " [" : "", status,
            *status ? "]" : "");
}

/* A GPU's dearer fleets are shown only if there is room for all. */
static void print_candidates(FILE *out, const json_t *result)
{
    const json_t *candidates = member(result, WT_KEY(candidates)),
                 *slo = json_array_get(member(result, WT_KEY(slos)), 0), *candidate;
    char heading[48];
    snprintf(heading, sizeof heading, "%s %s ms", wt_text_at(slo, WT_KEY(statistic)),
             wt_text_at(slo, WT_KEY(metric)));
    fprintf(out, "\n%5s $/h%9s%12s%10s%16s  Fleet\n", wt_text_at(result, WT_KEY(rank_by)), "$/Mtok",
            "Best guess", "Headroom", heading);
    size_t index, shown = 0, count = json_array_size(candidates);
    bool unchecked = false, at_risk = false, forecast = false;
    json_array_foreach(candidates, index, candidate) {
        bool repeats = count > MOST_ROWS && has_gpu(candidates, index, wt_text_at(candidate, WT_KEY(gpu)));
        if ((repeats || shown >= MOST_ROWS) && !member(candidate, WT_KEY(confirmation)))
            continue;
        print_row(out, candidate);
        shown++;
        unchecked |= json_array_size(member(candidate, WT_KEY(unchecked))) > 0;
        forecast |= json_is_false(member(candidate, WT_KEY(schedule_checked)));
        at_risk |= json_is_true(member(candidate, WT_KEY(slo_at_risk)));
    }
    if (shown < count)
        fprintf(out, "and %zu more in --json and --csv; name types in --gpu for the smallest fleet of each\n",
                count - shown);
    if (unchecked)
        fprintf(out, "* has parts that no run of an engine confirms\n");
    if (forecast)
        fprintf(out, "~ costs at least about this: its schedule is a hopeful forecast\n");
    if (at_risk)
        fprintf(out, "! at the slow end of the errors, more of these replicas would hardly help\n");
}

static void print_confirmations(FILE *out, const json_t *result)
{
    size_t index, slo_index;
    json_t *candidate, *slo;
    json_array_foreach(member(result, WT_KEY(candidates)), index, candidate) {
        const json_t *confirmation = member(candidate, WT_KEY(confirmation));
        if (!member(confirmation, WT_KEY(window)))
            continue;
        const char *reason = wt_text_at(confirmation, WT_KEY(reason));
        fprintf(out, "\n%s on the engine: %s (%.*s)\n", wt_text_at(candidate, WT_KEY(label)),
                wt_text_at(confirmation, WT_KEY(status)), (int)strcspn(reason, "\n"), reason);
        json_array_foreach(member(confirmation, WT_KEY(slos)), slo_index, slo) {
            fprintf(out, "  %s %s of %.0f requests: ", wt_text_at(slo, WT_KEY(statistic)),
                    wt_text_at(slo, WT_KEY(metric)),
                    wt_number_at(member(confirmation, WT_KEY(window)), WT_KEY(requests)));
            print_figure(out, 0, 1, wt_number_at(slo, WT_KEY(estimated_ms)));
            fprintf(out, " ms estimated, ");
            print_figure(out, 0, 1, wt_number_at(slo, WT_KEY(measured_ms)));
            fprintf(out, " ms on the engine\n");
        }
    }
}

/* The nearest miss of each GPU type that has no candidate. */
static void print_rejections(FILE *out, const json_t *result)
{
    const json_t *rejected = member(result, WT_KEY(rejected)),
                 *candidates = member(result, WT_KEY(candidates)), *rejection;
    size_t index, shown = 0, unpriced = 0;
    json_array_foreach(rejected, index, rejection) {
        const char *gpu = wt_text_at(rejection, WT_KEY(gpu));
        if (strcmp(wt_text_at(rejection, WT_KEY(cause)), "no_price") == 0)
            unpriced++;
        else if (!*gpu || (!has_gpu(rejected, index, gpu) &&
                           !has_gpu(candidates, json_array_size(candidates), gpu) && shown < MOST_REJECTIONS))
            fprintf(out, "%s  %s: %s\n", shown++ ? "" : "\nRejected\n", wt_text_at(rejection, WT_KEY(label)),
                    wt_text_at(rejection, WT_KEY(reason)));
    }
    if (unpriced)
        fprintf(out, "%s  %zu GPU types with no price\n", shown ? "" : "\nRejected\n", unpriced);
    if (json_array_size(rejected) > shown + unpriced)
        fprintf(out, "%s%zu other designs were ruled out; --json has the reasons\n",
                shown + unpriced ? "  " : "", json_array_size(rejected) - shown - unpriced);
}

void wt_print_plan(FILE *out, const json_t *result)
{
    const json_t *candidates = member(result, WT_KEY(candidates)),
                 *recommended = member(result, WT_KEY(recommended));
    if (json_is_integer(recommended))
        print_answer(out, result, json_array_get(candidates, (size_t)json_integer_value(recommended)));
    if (json_array_size(candidates))
        print_candidates(out, result);
    print_confirmations(out, result);
    print_rejections(out, result);
}
