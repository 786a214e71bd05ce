#include "sim/serving/measures.h"

#include "base/memory.h"
#include "sim/run/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t SECOND_NS = 1000000000;

struct distribution {
    struct wt_samples samples;
    int64_t seen; /* The samples with their repeats. */
    int64_t lost; /* How many more there would be, had no request failed. */
};

/* Such numbers are in the same order as their bits. */
static unsigned byte_of(double value, size_t place)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> (8 * place) & UINT8_MAX;
}

void wt_sort_samples(double *values, size_t count)
{
    size_t starts[sizeof(double)][UINT8_MAX + 1] = {0};
    if (count < 2)
        return;
    for (size_t i = 0; i < count; i++)
        for (size_t place = 0; place < sizeof(double); place++)
            starts[place][byte_of(values[i], place)]++;
    double *spare = wt_alloc(count, sizeof *spare), *from = values, *to = spare;
    for (size_t place = 0; place < sizeof(double); place++) {
        if (starts[place][byte_of(from[0], place)] == count)
            continue;
        for (size_t byte = 0, total = 0; byte <= UINT8_MAX; byte++) {
            size_t equal = starts[place][byte];
            starts[place][byte] = total;
            total += equal;
        }
        for (size_t i = 0; i < count; i++)
            to[starts[place][byte_of(from[i], place)]++] = from[i];
        double *sorted = to;
        to = from;
        from = sorted;
    }
    memmove(values, from, count * sizeof *values);
    free(spare);
}

double wt_latency_ms(const struct wt_timing *timing, enum wt_latency metric)
{
    if (metric != WT_LATENCY_TPOT)
        return (double)((metric == WT_LATENCY_TTFT ? timing->first_ns : timing->last_ns) - timing->sent_ns) /
               1e6;
    int32_t gaps = timing->output_tokens - 1;
    return gaps > 0 ? (double)(timing->last_ns - timing->first_ns) / 1e6 / gaps : 0;
}

static int64_t repeats_of(const struct wt_samples *samples, size_t index)
{
    return samples->repeats ? samples->repeats[index] : 1;
}

/* `scratch` has room for a value of each request. One-token requests are left out of TPOT's statistics. */
static struct distribution gather(const struct wt_measures *measures, enum wt_latency metric, double *scratch)
{
    bool of_gaps = metric == WT_LATENCY_ITL;
    struct distribution all = {.samples = of_gaps ? measures->gaps : (struct wt_samples){.ms = scratch}};
    for (size_t i = 0; i < measures->count; i++) {
        const struct wt_timing *timing = &measures->timings[i];
        if (timing->error)
            all.lost += of_gaps ? WT_MAX(1, timing->output_tokens - 1) : 1;
        else if (!of_gaps && (metric != WT_LATENCY_TPOT || timing->output_tokens > 1))
            scratch[all.samples.count++] = wt_latency_ms(timing, metric);
    }
    if (!of_gaps)
        wt_sort_samples(scratch, all.samples.count);
    for (size_t i = 0; i < all.samples.count; i++)
        all.seen += repeats_of(&all.samples, i);
    return all;
}

static double value_of_rank(const struct wt_samples *samples, int64_t rank)
{
    size_t index = samples->repeats ? 0 : (size_t)rank;
    for (; samples->repeats && rank >= samples->repeats[index]; index++)
        rank -= samples->repeats[index];
    return samples->ms[index];
}

/* Of the samples followed by `lost` infinite ones. Interpolates linearly between ranks, as NumPy does. */
static double percentile_of(const struct distribution *all, int64_t lost, double percentile)
{
    if (all->seen + lost == 0)
        return NAN;
    double rank = percentile * (double)(all->seen + lost - 1) / 100;
    int64_t below = (int64_t)floor(rank), above = (int64_t)ceil(rank);
    if (above >= all->seen)
        return INFINITY;
    double low = value_of_rank(&all->samples, below), high = value_of_rank(&all->samples, above);
    return low + (rank - (double)below) * (high - low);
}

static double mean(const struct distribution *all)
{
    double sum = 0;
    for (size_t i = 0; i < all->samples.count; i++)
        sum += all->samples.ms[i] * (double)repeats_of(&all->samples, i);
    return all->seen ? sum / (double)all->seen : NAN;
}

static double population_deviation(const struct distribution *all)
{
    double centre = mean(all), sum = 0;
    for (size_t i = 0; i < all->samples.count; i++)
        sum += pow(all->samples.ms[i] - centre, 2) * (double)repeats_of(&all->samples, i);
    return all->seen ? sqrt(sum / (double)all->seen) : NAN;
}

static void report_statistics(const struct distribution *all, enum wt_latency metric, json_t *result)
{
    const struct {
        const char *name;
        double ms;
    } statistics[] = {{"mean", mean(all)},
                      {"median", percentile_of(all, 0, 50)},
                      {"std", population_deviation(all)},
                      {"p90", percentile_of(all, 0, 90)},
                      {"p99", percentile_of(all, 0, 99)}};
    for (size_t i = 0; i < WT_COUNT(statistics); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s_%s_ms", statistics[i].name, wt_latency_name(metric));
        json_object_set_new(result, key, wt_json_number(statistics[i].ms));
    }
}

static double objective_value_ms(const struct distribution *all, const struct wt_slo *slo)
{
    if (slo->mean)
        return all->lost ? INFINITY : mean(all);
    return percentile_of(all, all->lost, slo->percentile);
}

static void report_objectives(const double *values_ms, const struct wt_slo *slos, size_t slo_count,
                              json_t *result)
{
    json_t *verdicts = json_array();
    bool all_met = true;
    for (size_t i = 0; i < slo_count; i++) {
        const struct wt_slo *slo = &slos[i];
        bool met = isnan(values_ms[i]) || values_ms[i] <= slo->limit_ms;
        all_met &= met;
        json_array_append_new(verdicts, json_pack("{ss ss sf so sb}", "metric", wt_latency_name(slo->metric),
                                                  "statistic", slo->statistic, "limit_ms", slo->limit_ms,
                                                  "value_ms", wt_json_number(values_ms[i]), "met", met));
    }
    json_object_set_new(result, "slos", verdicts);
    json_object_set_new(result, "meets_slo", slo_count ? json_boolean(all_met) : json_null());
}

/* NAN if no objective bounds a single request. */
static double count_good(const struct wt_measures *measures, const struct wt_slo *slos, size_t slo_count)
{
    size_t good = 0;
    bool bounded = false;
    for (size_t i = 0; i < measures->count; i++) {
        const struct wt_timing *timing = &measures->timings[i];
        bool is_good = !timing->error;
        for (size_t s = 0; s < slo_count; s++)
            if (slos[s].metric != WT_LATENCY_ITL) {
                bounded = true;
                is_good &= wt_latency_ms(timing, slos[s].metric) <= slos[s].limit_ms;
            }
        good += is_good;
    }
    return bounded ? (double)good : NAN;
}

static void report_rates(const struct wt_measures *measures, double good, json_t *result)
{
    json_int_t completed = 0, input = 0, output = 0;
    for (size_t i = 0; i < measures->count; i++)
        if (!measures->timings[i].error) {
            completed++;
            input += measures->timings[i].prompt_tokens;
            output += measures->timings[i].output_tokens;
        }
    double duration_s = (double)WT_MAX(measures->duration_ns, 1) / 1e9;
    json_object_update_new(
        result, json_pack("{sf sI sI sI sI sf so sf sf}", "duration", duration_s, "completed", completed,
                          "failed", (json_int_t)measures->count - completed, "total_input_tokens", input,
                          "total_output_tokens", output, "request_throughput", completed / duration_s,
                          "request_goodput", wt_json_number(good / duration_s), "output_throughput",
                          output / duration_s, "total_token_throughput", (input + output) / duration_s));
}

/* In any whole second from the first successful request. */
static json_int_t most_active(const struct wt_measures *measures, double *starts_s)
{
    const struct wt_timing *end = measures->timings + measures->count;
    int64_t origin_ns = INT64_MAX;
    for (const struct wt_timing *timing = measures->timings; timing < end; timing++)
        if (!timing->error)
            origin_ns = WT_MIN(origin_ns, timing->sent_ns);
    double *ends_s = wt_alloc(measures->count, sizeof *ends_s);
    size_t count = 0, most = 0;
    for (const struct wt_timing *timing = measures->timings; timing < end; timing++)
        if (!timing->error) {
            int64_t start_s = (timing->sent_ns - origin_ns) / SECOND_NS;
            int64_t end_s = (timing->last_ns - origin_ns) / SECOND_NS;
            starts_s[count] = (double)start_s;
            ends_s[count++] = (double)end_s;
        }
    wt_sort_samples(starts_s, count);
    wt_sort_samples(ends_s, count);
    for (size_t started = 0, ended = 0; started < count; started++) {
        while (ended < started && ends_s[ended] < starts_s[started])
            ended++;
        most = WT_MAX(most, started + 1 - ended);
    }
    free(ends_s);
    return (json_int_t)most;
}

void wt_measures_report(const struct wt_measures *measures, const struct wt_slo *slos, size_t slo_count,
                        json_t *result)
{
    double *scratch = wt_alloc(measures->count, sizeof *scratch);
    double *values_ms = wt_alloc(slo_count, sizeof *values_ms);
    report_rates(measures, count_good(measures, slos, slo_count), result);
    json_object_set_new(result, "max_output_tokens_per_s", json_real((double)measures->most_chunks_per_s));
    json_object_set_new(result, "max_concurrent_requests", json_integer(most_active(measures, scratch)));
    for (enum wt_latency metric = 0; metric < WT_LATENCY_COUNT; metric++) {
        struct distribution all = gather(measures, metric, scratch);
        report_statistics(&all, metric, result);
        for (size_t i = 0; i < slo_count; i++)
            if (slos[i].metric == metric)
                values_ms[i] = objective_value_ms(&all, &slos[i]);
    }
    report_objectives(values_ms, slos, slo_count, result);
    free(values_ms);
    free(scratch);
}

static json_t *seconds_until(const struct wt_timing *timing, int64_t at_ns)
{
    return timing->error ? json_null() : json_real((double)(at_ns - timing->sent_ns) / 1e9);
}

void wt_measures_report_requests(const struct wt_measures *measures, json_t *result)
{
    static const char *const KEYS[] = {"input_lens", "output_lens", "start_times",
                                       "ttfts",      "e2els",       "errors"};
    json_t *arrays[WT_COUNT(KEYS)];
    for (size_t k = 0; k < WT_COUNT(KEYS); k++)
        json_object_set_new(result, KEYS[k], arrays[k] = json_array());
    for (size_t i = 0; i < measures->count; i++) {
        const struct wt_timing *timing = &measures->timings[i];
        json_t *values[WT_COUNT(KEYS)] = {
            json_integer(timing->prompt_tokens),      json_integer(timing->error ? 0 : timing->output_tokens),
            json_real((double)timing->sent_ns / 1e9), seconds_until(timing, timing->first_ns),
            seconds_until(timing, timing->last_ns),   wt_json_text(timing->error ? timing->error : "")};
        for (size_t k = 0; k < WT_COUNT(KEYS); k++)
            json_array_append_new(arrays[k], values[k]);
    }
}
