#include "sim/serving/metrics.h"

#include "base/memory.h"
#include "sim/run/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const int64_t SECOND_NS = 1000000000;

/* From the sending of one request; negative before its first chunk. */
struct stream {
    int64_t ttft_ns, e2el_ns;
};

struct samples {
    WT_ARRAY(double) ms;
    size_t lost; /* How many more there would be, had no request failed. */
};

static bool succeeded(const struct wt_outcome *outcome)
{
    return !outcome->error[0];
}

/* Gaps between the chunks of successful requests go to `itl`, if that is not NULL. */
static struct stream *follow_streams(const struct wt_observations *seen, struct samples *itl)
{
    struct stream *streams = wt_alloc(seen->outcome_count, sizeof *streams);
    for (size_t i = 0; i < seen->outcome_count; i++)
        streams[i] = (struct stream){-1, -1};
    for (size_t i = 0; i < seen->chunk_count; i++) {
        const struct wt_outcome *outcome = &seen->outcomes[seen->chunks[i].request];
        struct stream *stream = &streams[seen->chunks[i].request];
        int64_t elapsed_ns = seen->chunks[i].at_ns - outcome->sent_ns;
        if (stream->ttft_ns < 0)
            stream->ttft_ns = elapsed_ns;
        else if (itl && succeeded(outcome))
            WT_PUSH(itl->ms, (double)(elapsed_ns - stream->e2el_ns) / 1e6);
        stream->e2el_ns = elapsed_ns;
    }
    return streams;
}

/* A one-token request has a TPOT of 0 for goodput, and is left out of TPOT's statistics. */
static double latency_ms(const struct wt_outcome *outcome, const struct stream *stream,
                         enum wt_latency metric)
{
    if (metric != WT_LATENCY_TPOT)
        return (double)(metric == WT_LATENCY_TTFT ? stream->ttft_ns : stream->e2el_ns) / 1e6;
    int32_t gaps = outcome->output_tokens - 1;
    return gaps > 0 ? (double)(stream->e2el_ns - stream->ttft_ns) / 1e6 / gaps : 0;
}

static int ascending(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void gather(const struct wt_observations *seen, const struct stream *streams, struct samples *samples,
                   enum wt_latency metric)
{
    for (size_t i = 0; i < seen->outcome_count; i++) {
        const struct wt_outcome *outcome = &seen->outcomes[i];
        if (!succeeded(outcome))
            samples->lost += metric == WT_LATENCY_ITL ? WT_MAX(1, outcome->output_tokens - 1) : 1;
        else if (metric != WT_LATENCY_ITL && (metric != WT_LATENCY_TPOT || outcome->output_tokens > 1))
            WT_PUSH(samples->ms, latency_ms(outcome, &streams[i], metric));
    }
    if (samples->ms.items)
        qsort(samples->ms.items, samples->ms.count, sizeof(double), ascending);
}

/* Of `count` values followed by `lost` infinite ones. */
static double percentile_with_losses(const double *sorted, size_t count, size_t lost, double percentile)
{
    if (count + lost == 0)
        return NAN;
    double rank = percentile * (double)(count + lost - 1) / 100;
    size_t below = (size_t)floor(rank), above = (size_t)ceil(rank);
    if (above >= count)
        return INFINITY;
    return sorted[below] + (rank - (double)below) * (sorted[above] - sorted[below]);
}

double wt_percentile(const double *sorted, size_t count, double percentile)
{
    return percentile_with_losses(sorted, count, 0, percentile);
}

static double mean(const struct samples *samples)
{
    double sum = 0;
    for (size_t i = 0; i < samples->ms.count; i++)
        sum += samples->ms.items[i];
    return samples->ms.count ? sum / (double)samples->ms.count : NAN;
}

static double population_deviation(const struct samples *samples)
{
    double centre = mean(samples), sum = 0;
    for (size_t i = 0; i < samples->ms.count; i++)
        sum += pow(samples->ms.items[i] - centre, 2);
    return samples->ms.count ? sqrt(sum / (double)samples->ms.count) : NAN;
}

static void report_statistics(const struct samples *samples, enum wt_latency metric, json_t *result)
{
    const struct {
        const char *name;
        double ms;
    } statistics[] = {{"mean", mean(samples)},
                      {"median", wt_percentile(samples->ms.items, samples->ms.count, 50)},
                      {"std", population_deviation(samples)},
                      {"p90", wt_percentile(samples->ms.items, samples->ms.count, 90)},
                      {"p99", wt_percentile(samples->ms.items, samples->ms.count, 99)}};
    for (size_t i = 0; i < WT_COUNT(statistics); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s_%s_ms", statistics[i].name, wt_latency_name(metric));
        json_object_set_new(result, key, wt_json_number(statistics[i].ms));
    }
}

static void report_objectives(const struct samples *all, const struct wt_slo *slos, size_t slo_count,
                              json_t *result)
{
    json_t *verdicts = json_array();
    bool all_met = true;
    for (size_t i = 0; i < slo_count; i++) {
        const struct wt_slo *slo = &slos[i];
        const struct samples *samples = &all[slo->metric];
        double value_ms = samples->lost ? INFINITY : mean(samples);
        if (!slo->mean)
            value_ms =
                percentile_with_losses(samples->ms.items, samples->ms.count, samples->lost, slo->percentile);
        bool met = isnan(value_ms) || value_ms <= slo->limit_ms;
        all_met &= met;
        json_array_append_new(verdicts, json_pack("{ss ss sf so sb}", "metric", wt_latency_name(slo->metric),
                                                  "statistic", slo->statistic, "limit_ms", slo->limit_ms,
                                                  "value_ms", wt_json_number(value_ms), "met", met));
    }
    json_object_set_new(result, "slos", verdicts);
    json_object_set_new(result, "meets_slo", slo_count ? json_boolean(all_met) : json_null());
}

/* NAN if no objective bounds a single request. */
static double count_good(const struct wt_observations *seen, const struct stream *streams,
                         const struct wt_slo *slos, size_t slo_count)
{
    size_t good = 0;
    bool bounded = false;
    for (size_t i = 0; i < seen->outcome_count; i++) {
        bool is_good = succeeded(&seen->outcomes[i]);
        for (size_t s = 0; s < slo_count; s++)
            if (slos[s].metric != WT_LATENCY_ITL) {
                bounded = true;
                is_good &= latency_ms(&seen->outcomes[i], &streams[i], slos[s].metric) <= slos[s].limit_ms;
            }
        good += is_good;
    }
    return bounded ? (double)good : NAN;
}

static void report_rates(const struct wt_observations *seen, double good, json_t *result)
{
    json_int_t completed = 0, input = 0, output = 0;
    for (size_t i = 0; i < seen->outcome_count; i++)
        if (succeeded(&seen->outcomes[i])) {
            completed++;
            input += seen->outcomes[i].prompt_tokens;
            output += seen->outcomes[i].output_tokens;
        }
    double duration_s = (double)WT_MAX(seen->duration_ns, 1) / 1e9;
    json_object_update_new(
        result, json_pack("{sf sI sI sI sI sf so sf sf}", "duration", duration_s, "completed", completed,
                          "failed", (json_int_t)seen->outcome_count - completed, "total_input_tokens", input,
                          "total_output_tokens", output, "request_throughput", completed / duration_s,
                          "request_goodput", wt_json_number(good / duration_s), "output_throughput",
                          output / duration_s, "total_token_throughput", (input + output) / duration_s));
}

/* Both peaks are over whole seconds from the first successful request, and the first counts chunks. */
static void report_peaks(const struct wt_observations *seen, const struct stream *streams, json_t *result)
{
    int64_t origin_ns = INT64_MAX, most_chunks = 0, most_active = 0;
    for (size_t i = 0; i < seen->outcome_count; i++)
        if (succeeded(&seen->outcomes[i]))
            origin_ns = WT_MIN(origin_ns, seen->outcomes[i].sent_ns);
    size_t seconds = (size_t)(seen->duration_ns / SECOND_NS) + 2;
    struct {
        int32_t chunks, change_in_active;
    } *buckets = wt_alloc(seconds, sizeof *buckets);
    for (size_t i = 0; i < seen->chunk_count; i++)
        if (succeeded(&seen->outcomes[seen->chunks[i].request]))
            buckets[(seen->chunks[i].at_ns - origin_ns) / SECOND_NS].chunks++;
    for (size_t i = 0; i < seen->outcome_count; i++)
        if (succeeded(&seen->outcomes[i])) {
            int64_t start_ns = seen->outcomes[i].sent_ns - origin_ns;
            buckets[start_ns / SECOND_NS].change_in_active++;
            buckets[(start_ns + streams[i].e2el_ns) / SECOND_NS + 1].change_in_active--;
        }
    for (int64_t second = 0, active = 0; second < (int64_t)seconds; second++) {
        active += buckets[second].change_in_active;
        most_active = WT_MAX(most_active, active);
        most_chunks = WT_MAX(most_chunks, buckets[second].chunks);
    }
    json_object_set_new(result, "max_output_tokens_per_s", json_real((double)most_chunks));
    json_object_set_new(result, "max_concurrent_requests", json_integer(most_active));
    free(buckets);
}

void wt_metrics_report(const struct wt_observations *seen, const struct wt_slo *slos, size_t slo_count,
                       json_t *result)
{
    struct samples samples[WT_LATENCY_COUNT] = {0};
    struct stream *streams = follow_streams(seen, &samples[WT_LATENCY_ITL]);
    report_rates(seen, count_good(seen, streams, slos, slo_count), result);
    report_peaks(seen, streams, result);
    for (int metric = 0; metric < WT_LATENCY_COUNT; metric++) {
        gather(seen, streams, &samples[metric], metric);
        report_statistics(&samples[metric], metric, result);
    }
    report_objectives(samples, slos, slo_count, result);
    for (int metric = 0; metric < WT_LATENCY_COUNT; metric++)
        free(samples[metric].ms.items);
    free(streams);
}

void wt_metrics_report_requests(const struct wt_observations *seen, json_t *result)
{
    static const char *const KEYS[] = {"input_lens", "output_lens", "start_times",
                                       "ttfts",      "e2els",       "errors"};
    struct stream *streams = follow_streams(seen, NULL);
    for (size_t k = 0; k < WT_COUNT(KEYS); k++)
        json_object_set_new(result, KEYS[k], json_array());
    for (size_t i = 0; i < seen->outcome_count; i++) {
        const struct wt_outcome *outcome = &seen->outcomes[i];
        bool ok = succeeded(outcome);
        json_t *values[WT_COUNT(KEYS)] = {json_integer(outcome->prompt_tokens),
                                          json_integer(ok ? outcome->output_tokens : 0),
                                          json_real((double)outcome->sent_ns / 1e9),
                                          wt_json_number(ok ? (double)streams[i].ttft_ns / 1e9 : NAN),
                                          wt_json_number(ok ? (double)streams[i].e2el_ns / 1e9 : NAN),
                                          wt_json_text(outcome->error)};
        for (size_t k = 0; k < WT_COUNT(KEYS); k++)
            json_array_append_new(json_object_get(result, KEYS[k]), values[k]);
    }
    free(streams);
}
