#include "sim/estimate/observed.h"

#include "base/json.h"
#include "traces/json_stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define X(id, key) key,
const char *const wt_observed_keys[] = {WT_OBSERVED_FIGURES(X)};
#undef X

/* A fit serves each load some dozens of times. */
enum { MOST_REQUESTS = 200000, MOST_RUNS = 200 };

/* NAN where it is missing, null or "inf". */
static int read_number(double *number, const json_t *result, const char *key, double most,
                       struct wt_error *err)
{
    const json_t *value = json_object_get(result, key);
    *number = json_is_number(value) ? json_number_value(value) : NAN;
    if (!value || json_is_null(value) || !strcmp(wt_text_at(result, key), "inf"))
        return 0;
    return *number >= 0 && *number <= most
               ? 0
               : wt_bad_input(err, "\"%s\" must be a number from 0 to %g", key, most);
}

static int read_figures(struct wt_observed_run *run, struct wt_error *err)
{
    bool any = false;
    for (int i = 0; i < WT_OBSERVED_COUNT; i++) {
        if (read_number(&run->figures[i], run->result, wt_observed_keys[i], 1e12, err))
            return -1;
        run->figures[i] = run->figures[i] > 0 ? run->figures[i] : NAN;
        any |= run->figures[i] > 0 && i != WT_OBSERVED_THROUGHPUT;
    }
    return any ? 0
               : wt_bad_input(err, "this has no mean or median TPOT or TTFT, so it is no result of an "
                                   "engine's serving benchmark or of `warptime bench`");
}

/* Failed requests did some of their work, or none, and no file says which. */
static int count_requests(const json_t *result, int64_t *count, struct wt_error *err)
{
    double completed, sent, failed;
    if (read_number(&completed, result, "completed", MOST_REQUESTS, err) ||
        read_number(&sent, result, "num_prompts", 1e15, err) ||
        read_number(&failed, result, "failed", 1e15, err))
        return -1;
    completed = isnan(completed) ? sent : completed;
    if (!(completed >= 1 && completed <= MOST_REQUESTS))
        return wt_bad_input(err, "\"completed\" must give from 1 to %d requests", MOST_REQUESTS);
    failed = isnan(failed) ? sent - completed : failed;
    if (failed > 0.02 * completed)
        return wt_bad_input(err, "%.0f of its %.0f requests failed, so its load is not known", failed,
                            failed + completed);
    *count = (int64_t)completed;
    return 0;
}

/* Half the width of a uniform spread of lengths, over their mean. What the requests' whole times vary by,
 * beyond their first tokens', is taken to come from it. Without those it is that of 0.8 to 1. */
static double guess_spread(const json_t *result)
{
    double mean = fmax(wt_number_at(result, "mean_e2el_ms"), wt_number_at(result, "mean_e2e_latency_ms"));
    double whole = fmax(wt_number_at(result, "std_e2el_ms"), wt_number_at(result, "std_e2e_latency_ms"));
    double first = fmax(wt_number_at(result, "std_ttft_ms"), 0),
           ratio = wt_number_at(result, "random_range_ratio");
    if (!strncmp(wt_text_at(result, "dataset_name"), "random", strlen("random")) && ratio >= 0 && ratio <= 1)
        return (1 - ratio) / (1 + ratio);
    return mean > 0 && whole > 0 ? fmin(sqrt(3 * fmax(whole * whole - first * first, 0)) / mean, 0.95)
                                 : 1.0 / 9;
}

static struct wt_length_range range_around(double mean, double spread)
{
    return (struct wt_length_range){(int32_t)fmax(round(mean * (1 - spread)), 1),
                                    (int32_t)fmin(round(mean * (1 + spread)), WT_MAX_REQUEST_TOKENS)};
}

static int32_t *length_of(struct wt_request *request, bool output)
{
    return output ? &request->output_tokens : &request->prompt_tokens;
}

static void scale_lengths(struct wt_workload *workload, bool output, double mean)
{
    double sum = 0;
    for (size_t i = 0; i < workload->count; i++)
        sum += *length_of(&workload->requests[i], output);
    for (size_t i = 0; i < workload->count; i++) {
        int32_t *length = length_of(&workload->requests[i], output);
        *length = (int32_t)fmin(fmax(round(*length * mean * (double)workload->count / sum), 1),
                                WT_MAX_REQUEST_TOKENS);
    }
}

static int by_arrival(const void *a, const void *b)
{
    const struct wt_request *first = a, *second = b;
    if (first->arrival_ns != second->arrival_ns)
        return first->arrival_ns > second->arrival_ns ? 1 : -1;
    return (first->first_block > second->first_block) - (first->first_block < second->first_block);
}

/* Under a limit on concurrency, a request's start is when it got its turn, and not when it came. */
static int take_lists(struct wt_observed_run *run, struct wt_error *err)
{
    const json_t *inputs = json_object_get(run->result, "input_lens"),
                 *outputs = json_object_get(run->result, "output_lens"),
                 *starts = json_object_get(run->result, "start_times");
    struct wt_workload *workload = &run->workload;
    size_t listed = json_array_size(inputs), kept = 0;
    bool timed = json_array_size(starts) == listed && !run->max_concurrency;
    double first_s = INFINITY;
    if (json_array_size(outputs) != listed)
        return wt_bad_input(err, "\"output_lens\" has %zu entries, but \"input_lens\" has %zu",
                            json_array_size(outputs), listed);
    for (size_t i = 0; timed && i < listed; i++)
        first_s = fmin(first_s, json_number_value(json_array_get(starts, i)));
    for (size_t i = 0; i < listed; i++) {
        double input = json_number_value(json_array_get(inputs, i)),
               output = json_number_value(json_array_get(outputs, i));
        double start_s = json_number_value(json_array_get(starts, i)) - first_s;
        if ((output == 0 && listed > workload->count) ||
            json_string_length(json_array_get(json_object_get(run->result, "errors"), i)))
            continue;
        if (!(input >= 1 && input <= WT_MAX_REQUEST_TOKENS && output >= 0 &&
              output <= WT_MAX_REQUEST_TOKENS) ||
            (timed && start_s > 1e7))
            return wt_bad_input(err, "request %zu has impossible lengths or times", i + 1);
        if (kept++ >= workload->count)
            continue;
        struct wt_request *request = &workload->requests[kept - 1];
        request->prompt_tokens = (int32_t)input;
        request->output_tokens = (int32_t)fmax(output, 1);
        request->arrival_ns = timed ? (int64_t)(1e9 * start_s) : request->arrival_ns;
        request->first_block = kept; /* With no blocks, it only keeps the order. */
    }
    if (kept != workload->count)
        return wt_bad_input(
            err, "\"input_lens\" and \"output_lens\" list %zu requests that completed, and not %zu", kept,
            workload->count);
    qsort(workload->requests, kept, sizeof *workload->requests, by_arrival);
    for (size_t i = 0; i < kept; i++)
        workload->requests[i].first_block = 0;
    return 0;
}

static int read_mean_length(double *mean, const json_t *result, const char *sum_key, const char *list_key,
                            int64_t count, struct wt_error *err)
{
    double sum, listed = 0;
    size_t index;
    const json_t *length;
    if (read_number(&sum, result, sum_key, 1e18, err))
        return -1;
    json_array_foreach(json_object_get(result, list_key), index, length)
        listed += json_number_value(length);
    *mean = (isnan(sum) ? listed : sum) / (double)count;
    return *mean >= 1 && *mean <= WT_MAX_REQUEST_TOKENS
               ? 0
               : wt_bad_input(err, "\"%s\" must give from 1 to %d tokens for each request", sum_key,
                              WT_MAX_REQUEST_TOKENS);
}

static int read_load(struct wt_observed_run *run, struct wt_error *err)
{
    const json_t *result = run->result;
    struct wt_workload_options options = {0};
    double concurrency, rate, burstiness;
    if (*wt_text_at(result, "ramp_up_strategy") || !strcmp(wt_text_at(result, "request_rate"), "trace"))
        return wt_bad_input(err, "its rate follows a ramp or a trace, which the file does not hold");
    if (count_requests(result, &options.num_prompts, err) ||
        read_number(&concurrency, result, "max_concurrency", 1e9, err) ||
        read_number(&rate, result, "request_rate", 1e12, err) ||
        read_number(&burstiness, result, "burstiness", 1e9, err) ||
        read_mean_length(&run->mean_input, result, "total_input_tokens", "input_lens", options.num_prompts,
                         err) ||
        read_mean_length(&run->mean_output, result, "total_output_tokens", "output_lens", options.num_prompts,
                         err))
        return -1;
    if (!json_object_get(result, "request_rate") && !json_object_get(result, "max_concurrency"))
        return wt_bad_input(
            err, "it has neither \"request_rate\" nor \"max_concurrency\", so its load is not known");
    run->max_concurrency = concurrency >= 1 ? (int64_t)concurrency : 0;
    options.request_rate = run->request_rate = rate > 0 ? rate : INFINITY;
    if (isfinite(run->request_rate))
        options.burstiness = burstiness > 0                          ? burstiness
                             : json_object_get(result, "burstiness") ? INFINITY
                                                                     : 0;
    bool listed = json_array_size(json_object_get(result, "input_lens")) > 0;
    double spread = listed || run->mean_output == round(run->mean_output) ? 0 : guess_spread(result);
    run->lengths_guessed = spread > 0;
    options.input_len = range_around(run->mean_input, spread);
    options.output_len = range_around(run->mean_output, spread);
    if (wt_workload_make(&run->workload, &options, err))
        return -1;
    scale_lengths(&run->workload, false, run->mean_input);
    scale_lengths(&run->workload, true, run->mean_output);
    return listed ? take_lists(run, err) : 0;
}

static int add_run(struct wt_observed_runs *all, json_t *result, char *place, struct wt_error *err)
{
    WT_PUSH(all->runs, (struct wt_observed_run){.place = place, .result = json_incref(result)});
    struct wt_observed_run *run = &all->runs.items[all->runs.count - 1];
    if (all->runs.count > MOST_RUNS)
        return wt_bad_input(err, "%s: a calibration takes at most %d runs", place, MOST_RUNS);
    return read_figures(run, err) || read_load(run, err) ? wt_bad_input(err, "%s: %s", place, err->message)
                                                         : 0;
}

static int add_object(struct wt_observed_runs *all, json_t *object, const char *path, size_t line,
                      struct wt_error *err)
{
    json_t *runs = json_object_get(object, "runs"), *run;
    size_t index;
    if (!json_array_size(runs))
        return add_run(all, object, line > 1 ? wt_format("%s:%zu", path, line) : wt_format("%s", path), err);
    json_array_foreach(runs, index, run)
        if (add_run(all, run, wt_format("%s, run %zu", path, index + 1), err))
            return -1;
    return 0;
}

int wt_observed_read(struct wt_observed_runs *all, const char *path, struct wt_error *err)
{
    struct wt_json_stream stream = {.text = wt_text_open(path, err)};
    size_t before = all->runs.count;
    json_t *object;
    int status = stream.text ? 0 : -1;
    if (stream.text)
        wt_text_limit_lines(stream.text, WT_MAX_JSON_BYTES);
    while (status == 0 && (status = wt_json_stream_next(&stream, &object, err)) > 0) {
        status = add_object(all, object, path, stream.line, err);
        json_decref(object);
    }
    free(stream.bytes.items);
    if (stream.text)
        wt_text_close(stream.text);
    return status == 0 && all->runs.count == before ? wt_bad_input(err, "%s holds no result", path) : status;
}

void wt_observed_release(struct wt_observed_runs *all)
{
    WT_EACH(run, all->runs) {
        free(run->place);
        json_decref(run->result);
        wt_workload_free(&run->workload);
    }
    free(all->runs.items);
}

static bool is_near(double a, double b)
{
    return a == b || fabs(log(a / b)) < 0.05;
}

bool wt_observed_same_load(const struct wt_observed_run *a, const struct wt_observed_run *b)
{
    return a->max_concurrency == b->max_concurrency && is_near(a->request_rate, b->request_rate) &&
           is_near(a->mean_input, b->mean_input) && is_near(a->mean_output, b->mean_output) &&
           (a->max_concurrency || isfinite(a->request_rate) ||
            is_near((double)a->workload.count, (double)b->workload.count));
}
