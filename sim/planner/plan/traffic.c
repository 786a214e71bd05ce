#include "sim/planner/plan/traffic.h"

#include "base/json.h"
#include "sim/estimate/bounds.h"
#include "sim/estimate/excerpt.h"
#include "sim/estimate/steady.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdlib.h>

enum { DRAWN_REQUESTS = 65536, FEWEST_MEASURED = 4000, MOST_MEASURED = 50000 };
enum { FEWEST_WINDOWS = 8, LONGEST_WINDOW_S = 300, SHORTEST_WINDOW = 100 };

static enum wt_traffic_kind kind_of(const struct wt_plan_request *request, const struct wt_workload *workload,
                                    double request_rate)
{
    if (isinf(request_rate))
        return request->max_concurrency ? WT_TRAFFIC_USERS : WT_TRAFFIC_BURST;
    return workload->reading.timed ? WT_TRAFFIC_TIMED : WT_TRAFFIC_STEADY;
}

static size_t most_needed(const struct wt_plan_request *request)
{
    size_t requests = 0;
    for (size_t i = 0; i < request->slo_count; i++)
        requests = WT_MAX(requests, wt_enough_requests(&request->slos[i]));
    return requests;
}

/* A hundred requests beyond each percentile, and at least as many as the user asked for. */
static size_t steady_requests(const struct wt_plan_request *request)
{
    size_t needed = WT_MAX(FEWEST_MEASURED, WT_MIN(10 * most_needed(request), MOST_MEASURED));
    return request->workload->users ? needed : WT_MAX(needed, request->workload->count);
}

static void find_peak(struct wt_traffic *traffic, const struct wt_plan_request *request)
{
    size_t count = traffic->whole.count;
    traffic->window_requests = (size_t)fmax(
        SHORTEST_WINDOW, fmin((double)count / FEWEST_WINDOWS, LONGEST_WINDOW_S * traffic->request_rate));
    traffic->peak_requests = WT_MIN(count, WT_MAX(traffic->window_requests, most_needed(request)));
    traffic->peak_first = wt_busiest_start(&traffic->whole, traffic->peak_requests);
}

struct wt_traffic *wt_traffic_new(const struct wt_plan_request *request, struct wt_workload whole,
                                  double request_rate)
{
    struct wt_traffic *traffic = wt_alloc(1, sizeof *traffic);
    *traffic = (struct wt_traffic){.kind = kind_of(request, &whole, request_rate),
                                   .whole = whole,
                                   .measured = whole.count,
                                   .request_rate = request_rate,
                                   .period_s = (double)whole.count / request_rate,
                                   .typical = wt_excerpt_typical(&whole, WT_TYPICAL_REQUESTS)};
    traffic->settling_lives = wt_settling_lives(&traffic->typical);
    for (size_t i = 0; i < whole.count; i++) {
        traffic->mean_input_tokens += whole.requests[i].prompt_tokens;
        traffic->mean_output_tokens += whole.requests[i].output_tokens;
    }
    traffic->mean_input_tokens /= (double)whole.count;
    traffic->mean_output_tokens /= (double)whole.count;
    if (traffic->kind == WT_TRAFFIC_TIMED)
        find_peak(traffic, request);
    else if (traffic->kind != WT_TRAFFIC_BURST)
        traffic->measured = steady_requests(request);
    return traffic;
}

/* The arrivals are drawn at one a second, since so many at a low rate would pass a workload's limit. A trace
 * has no more lengths than its own, so those repeat. */
static int draw_more(struct wt_workload *more, const struct wt_plan_request *request, struct wt_error *err)
{
    static const double LATEST_NS = 4e18;
    const struct wt_workload *given = request->workload;
    struct wt_workload_options options = *request->workload_options;
    if (options.trace)
        options =
            (struct wt_workload_options){.input_len = {1, 1}, .output_len = {1, 1}, .seed = given->seed};
    size_t wanted = wt_workload_shares(given) ? 2 * steady_requests(request) : DRAWN_REQUESTS;
    options.num_prompts = (int64_t)WT_MAX(given->count, wanted);
    options.request_rate = 1;
    options.burstiness = given->burstiness;
    struct wt_workload drawn;
    if (wt_workload_make(&drawn, &options, err))
        return -1;
    *more = wt_excerpt_cycled(request->workload_options->trace ? given : &drawn, drawn.count, 0);
    for (size_t i = 0; i < drawn.count; i++)
        more->requests[i].arrival_ns =
            llround(fmin((double)drawn.requests[i].arrival_ns / request->request_rate, LATEST_NS));
    wt_workload_free(&drawn);
    return 0;
}

/* The sessions that users go round. One user goes through whole ones. */
static int draw_sessions(struct wt_workload *sessions, const struct wt_plan_request *request,
                         struct wt_error *err)
{
    struct wt_workload_options options = *request->workload_options;
    options.users = 1;
    options.num_prompts = DRAWN_REQUESTS;
    if (options.trace)
        *sessions = wt_excerpt_cycled(request->workload, request->workload->count, 0);
    else if (wt_workload_make(sessions, &options, err))
        return -1;
    sessions->users = request->workload->users;
    return 0;
}

struct wt_traffic *wt_traffic_draw(const struct wt_plan_request *request, struct wt_error *err)
{
    enum wt_traffic_kind kind = kind_of(request, request->workload, request->request_rate);
    struct wt_workload whole;
    if (kind == WT_TRAFFIC_TIMED || kind == WT_TRAFFIC_BURST)
        whole = wt_excerpt_cycled(request->workload, request->workload->count, 0);
    else if (request->workload->users ? draw_sessions(&whole, request, err) : draw_more(&whole, request, err))
        return NULL;
    return wt_traffic_new(request, whole, request->request_rate);
}

void wt_traffic_free(struct wt_traffic *traffic)
{
    if (!traffic)
        return;
    wt_workload_free(&traffic->whole);
    wt_workload_free(&traffic->typical);
    free(traffic);
}

static double arrival_s(const struct wt_traffic *traffic, size_t index)
{
    return (double)traffic->whole.requests[index].arrival_ns / 1e9;
}

double wt_traffic_peak_rate(const struct wt_traffic *traffic)
{
    size_t first = traffic->peak_first, gaps = traffic->peak_requests ? traffic->peak_requests - 1 : 0;
    double span_s = arrival_s(traffic, first + gaps) - arrival_s(traffic, first);
    return span_s > 0 ? (double)gaps / span_s : traffic->request_rate;
}

static json_t *describe_peak(const struct wt_traffic *traffic)
{
    if (traffic->kind != WT_TRAFFIC_TIMED || traffic->peak_requests == traffic->whole.count)
        return json_null();
    return json_pack("{sf sf sI sf}", WT_KEY(start_s), arrival_s(traffic, traffic->peak_first), WT_KEY(end_s),
                     arrival_s(traffic, traffic->peak_first + traffic->peak_requests - 1), WT_KEY(requests),
                     (json_int_t)traffic->peak_requests, WT_KEY(request_rate), wt_traffic_peak_rate(traffic));
}

json_t *wt_traffic_describe(const struct wt_traffic *traffic, const struct wt_plan_request *request)
{
    json_t *described = json_pack(
        "{ss sI so so so sI sf sf so}", WT_KEY(source), traffic->whole.source, WT_KEY(num_prompts),
        (json_int_t)traffic->measured, WT_KEY(request_rate), wt_json_number(request->request_rate),
        WT_KEY(planned_request_rate), wt_json_number(request->request_rate * request->growth),
        WT_KEY(max_concurrency),
        request->max_concurrency ? json_integer(request->max_concurrency) : json_null(), WT_KEY(seed),
        (json_int_t)traffic->whole.seed, WT_KEY(mean_input_tokens), traffic->mean_input_tokens,
        WT_KEY(mean_output_tokens), traffic->mean_output_tokens, WT_KEY(peak), describe_peak(traffic));
    wt_workload_report_sessions(&traffic->whole, described);
    return described;
}
