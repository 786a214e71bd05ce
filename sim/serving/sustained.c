#include "sim/serving/sustained.h"

#include "base/json.h"
#include "base/memory.h"

#include <math.h>

enum { QUARTERS = 4, FEWEST_IN_A_QUARTER = 2 };

double wt_offered_rate(const struct wt_workload *workload, double asked)
{
    if (workload->users)
        return INFINITY;
    double span_s = (double)workload->requests[workload->count - 1].arrival_ns / 1e9;
    return asked > 0 ? asked : span_s > 0 ? (double)(workload->count - 1) / span_s : INFINITY;
}

/* Means over the requests that succeeded. Waits run from when a request was due, so they include its wait
 * for a place under --max-concurrency. */
struct quarter {
    double requests, due_s, wait_s, decode_s, gaps;
    double life_s; /* Of a request with the whole load's mean output. */
    double longest_life_s;
};

static bool summarise(struct quarter quarters[QUARTERS], const struct wt_request_timing *timings,
                      const struct wt_workload *workload, double rate_scale)
{
    double gaps = 0, requests = 0;
    for (size_t i = 0; i < workload->count; i++) {
        if (timings[i].error)
            continue;
        struct quarter *quarter = &quarters[QUARTERS * i / workload->count];
        double due_s = (double)workload->requests[i].arrival_ns / rate_scale / 1e9;
        quarter->requests++, requests++;
        quarter->due_s += due_s;
        quarter->wait_s += (double)timings[i].first_ns / 1e9 - due_s;
        quarter->decode_s += (double)(timings[i].last_ns - timings[i].first_ns) / 1e9;
        quarter->longest_life_s = fmax(quarter->longest_life_s, (double)timings[i].last_ns / 1e9 - due_s);
        quarter->gaps += timings[i].output_tokens - 1, gaps += timings[i].output_tokens - 1;
    }
    for (struct quarter *quarter = quarters; quarter < quarters + QUARTERS; quarter++) {
        if (quarter->requests < FEWEST_IN_A_QUARTER)
            return false;
        quarter->due_s /= quarter->requests;
        quarter->wait_s /= quarter->requests;
        quarter->life_s = quarter->wait_s + quarter->decode_s / fmax(quarter->gaps, 1) * gaps / requests;
    }
    return true;
}

/* The gaps' variance over that of a Poisson process, and at least 1. */
static double burst_factor(const struct wt_workload *workload)
{
    const struct wt_request *requests = workload->requests;
    double gaps = (double)workload->count - 1, squares = 0;
    for (size_t i = 1; i < workload->count; i++)
        squares += pow((double)(requests[i].arrival_ns - requests[i - 1].arrival_ns), 2);
    double span_ns = (double)(requests[workload->count - 1].arrival_ns - requests[0].arrival_ns);
    return fmax(1, squares * gaps / (span_ns * span_ns) - 1);
}

/* The first quarter has the ramp, so growth counts from the second. A queue at its limit wanders by about the
 * square root of the requests that pass through it, and only growth well beyond that shows an overload,
 * as only waits well below it show room. */
json_t *wt_seen_to_keep_up(const struct wt_request_timing *timings, const struct wt_workload *workload,
                           double rate_scale)
{
    static const double SETTLING_LIVES = 2.5, LEAST_GROWTH = 0.01, LEVEL = 1.1, DEVIATIONS = 2,
                        SHORT_WAIT = 0.15;
    struct quarter q[QUARTERS] = {0};
    if (wt_workload_is_closed(workload) || !summarise(q, timings, workload, rate_scale) ||
        !(q[3].due_s > q[1].due_s))
        return json_null();
    double half_s = q[3].due_s - q[1].due_s;
    double chance_s = DEVIATIONS * half_s * sqrt(burst_factor(workload) / (q[1].requests + q[2].requests));
    double later_life_s = fmax(q[2].life_s, q[3].life_s), growth_s = later_life_s - q[1].life_s;
    bool queues = q[0].wait_s < q[1].wait_s && q[1].wait_s < q[2].wait_s && q[2].wait_s < q[3].wait_s &&
                  q[3].wait_s - q[1].wait_s > fmax(chance_s, q[0].wait_s);
    bool slows = half_s > SETTLING_LIVES * q[0].life_s && q[0].life_s < q[1].life_s &&
                 q[1].life_s < q[2].life_s && growth_s > 2 * chance_s;
    if (queues || slows)
        return json_false();
    bool level = later_life_s < LEVEL * q[1].life_s || growth_s < LEAST_GROWTH * half_s;
    bool settled =
        half_s > fmax(SETTLING_LIVES * later_life_s, fmax(q[0].longest_life_s, q[1].longest_life_s));
    bool has_room = fmax(q[2].wait_s, q[3].wait_s) < SHORT_WAIT * chance_s;
    return level && settled && has_room ? json_true() : json_null();
}

void wt_report_sustained(struct wt_sustained sustained, json_t *result)
{
    double rate = sustained.requests_per_s;
    json_object_update_new(
        result, json_pack("{so so so so}", "sustained_request_throughput", wt_json_number(rate),
                          "sustained_input_throughput", wt_json_number(rate * sustained.input_tokens),
                          "sustained_output_throughput", wt_json_number(rate * sustained.output_tokens),
                          "sustained_power_per_gpu_w", wt_json_number(sustained.power_per_gpu_w)));
}

void wt_judge_lasting_load(const struct wt_workload *workload, json_t *result)
{
    if (workload->reading.timed || !json_is_false(json_object_get(result, "keeps_up")))
        return;
    size_t index;
    json_t *slo;
    json_array_foreach(json_object_get(result, "slos"), index, slo) {
        json_object_set_new(slo, "met", json_false());
        json_object_set_new(result, "meets_slo", json_false());
    }
}
