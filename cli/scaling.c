#include "cli/scaling.h"

#include <string.h>

/* Assumed, for a server to be handed over, its image and weights to be fetched, and the engine to start. */
enum { USUAL_STARTUP_S = 600 };

int wt_read_load_curve(struct wt_load_curve *curve, struct wt_options *options, struct wt_error *err)
{
    if (!options->plan.load_curve)
        return 0;
    if (options->workload.request_rate > 0)
        return wt_bad_input(
            err, "--load-curve has the rates, so leave out --request-rate; --growth multiplies them");
    if (options->max_concurrency || options->workload.users)
        return wt_bad_input(err, "--load-curve has rates of arrival, and goes with no limit on users");
    if (wt_load_curve_read(curve, options->plan.load_curve, err))
        return -1;
    options->workload.request_rate = curve->peak_request_rate;
    return 0;
}

/* A trace at another rate has other hours, and the pools of a mix do not keep its times. */
static bool may_follow_trace(const struct wt_plan_request *request, const struct wt_options *options)
{
    return options->workload.request_rate == 0 && !request->max_concurrency && !request->mix;
}

int wt_settle_scaling(struct wt_plan_request *request, struct wt_load_curve *curve,
                      const struct wt_options *options, struct wt_error *err)
{
    const struct wt_plan_options *plan = &options->plan;
    if (!curve->path && may_follow_trace(request, options))
        wt_load_curve_of_trace(curve, request->workload);
    bool asks_for_blend = plan->rank_by && strcmp(plan->rank_by, "blend") == 0;
    if (curve->rows.count && !plan->fixed_fleet) {
        request->scaling =
            (struct wt_scaling){curve, plan->startup_s.given ? plan->startup_s.value : USUAL_STARTUP_S,
                                plan->min_replicas.given ? (int32_t)plan->min_replicas.value : 1,
                                asks_for_blend || !plan->rank_by};
        return request->scaling.min_replicas < plan->min_replicas.value
                   ? wt_bad_input(err, "--min-replicas %g: expected a whole number", plan->min_replicas.value)
                   : 0;
    }
    if (curve->path)
        return wt_bad_input(
            err, "--fixed-fleet is for a long trace; for the curve's peak, give --request-rate %g instead",
            curve->peak_request_rate);
    const char *idle = plan->startup_s.given      ? "--startup-s"
                       : plan->min_replicas.given ? "--min-replicas"
                       : plan->schedule_csv       ? "--schedule-csv"
                       : asks_for_blend           ? "--rank-by blend"
                                                  : NULL;
    return idle ? wt_bad_input(
                      err,
                      "%s needs a schedule: give --load-curve, or a trace of several hours with none of "
                      "--request-rate, --max-concurrency, --mix and --fixed-fleet",
                      idle)
                : 0;
}
