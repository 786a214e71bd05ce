#include "traces/workload.h"

#include "base/random.h"
#include "traces/draw.h"
#include "traces/sessions.h"
#include "traces/trace.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DAY_S = 86400, MAX_DAYS = 400 };
enum { DRAWN_TURNS = 65536 }; /* Of the sessions that users go round. */

/* Each use of the seed has its own stream, so that another rate, say, leaves lengths and prompts as they
 * were. */
enum purpose { LENGTHS, GAPS, SHARED_PREFIX, BLOCK, REQUEST, PASSAGE };

static struct wt_random stream_for(uint64_t seed, enum purpose purpose, uint64_t key)
{
    struct wt_random random = {seed};
    random.state = wt_random_next(&random) ^ purpose;
    random.state = wt_random_next(&random) ^ key;
    random.state = wt_random_next(&random);
    return random;
}

static bool is_valid_range(struct wt_length_range range)
{
    return range.low >= 1 && range.low <= range.high && range.high <= WT_MAX_REQUEST_TOKENS;
}

/* Returns 0, which no range allows, for anything but digits. */
static int32_t take_length(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return 0;
    long long tokens = strtoll(*text, (char **)text, 10);
    return (int32_t)WT_MIN(tokens, INT32_MAX);
}

int wt_length_range_parse(struct wt_length_range *range, const char *option, const char *text,
                          struct wt_error *err)
{
    const char *rest = text;
    range->low = range->high = take_length(&rest);
    if (*rest == ':') {
        rest++;
        range->high = take_length(&rest);
    }
    if (*rest || !is_valid_range(*range))
        return wt_bad_input(err, "%s is '%s', but must be N or LO:HI, with 1 <= LO <= HI <= %d", option, text,
                            WT_MAX_REQUEST_TOKENS);
    return 0;
}

static int check_options(const struct wt_workload_options *options, struct wt_error *err)
{
    bool by_lengths = options->input_len.high || options->output_len.high;
    if ((options->trace != NULL) + (options->preset != NULL) + by_lengths != 1)
        return wt_bad_input(err, "give one workload: --trace FILE, --workload PRESET, or --input-len N with "
                                 "--output-len N");
    if (by_lengths && !(is_valid_range(options->input_len) && is_valid_range(options->output_len)))
        return wt_bad_input(err, "--input-len and --output-len are both needed, each from 1 to %d",
                            WT_MAX_REQUEST_TOKENS);
    if (options->prefix_len < 0 || options->prefix_len > WT_MAX_REQUEST_TOKENS)
        return wt_bad_input(err, "the shared prefix must be from 0 to %d tokens", WT_MAX_REQUEST_TOKENS);
    if (options->num_prompts < 0 || options->num_prompts > WT_MAX_REQUESTS)
        return wt_bad_input(err, "--num-prompts must be from 1 to %d", WT_MAX_REQUESTS);
    if (!(options->request_rate >= 0))
        return wt_bad_input(err, "--request-rate must be above 0, or inf");
    if (!(options->burstiness >= 0))
        return wt_bad_input(err, "--burstiness must be above 0, or inf");
    if (!options->trace &&
        (options->time_unit || options->trace_columns || options->block_tokens || options->chars_per_token))
        return wt_bad_input(
            err, "--time-unit, --trace-columns, --block-tokens and --chars-per-token need --trace");
    if (options->users < 0 || options->users > WT_MAX_USERS)
        return wt_bad_input(err, "--users must be from 1 to %d", WT_MAX_USERS);
    if (options->users && (options->burstiness || (options->request_rate && isfinite(options->request_rate))))
        return wt_bad_input(err,
                            "--users send their next requests when they have their answers, so they go with "
                            "neither --request-rate nor --burstiness");
    return 0;
}

static int find_preset(const char *name, size_t *index, struct wt_error *err)
{
    char known[128] = "";
    for (*index = 0; wt_workload_preset_name(*index); ++*index) {
        if (strcasecmp(name, wt_workload_preset_name(*index)) == 0)
            return 0;
        size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, ", %s", wt_workload_preset_name(*index));
    }
    return wt_bad_input(err, "unknown workload '%s'; the presets are %s", name, known + 2);
}

static int32_t draw_uniform(struct wt_random *random, struct wt_length_range range)
{
    return range.low + (int32_t)wt_random_below(random, range.high - range.low + 1);
}

/* Users get about a session each. */
static int64_t usual_count(const struct wt_workload_options *options)
{
    enum { TURNS_EACH = 64, MOST = 1000000 };
    return WT_MAX(WT_DEFAULT_NUM_PROMPTS, WT_MIN(TURNS_EACH * options->users, MOST));
}

static int draw_lengths(struct wt_workload *workload, const struct wt_workload_options *options,
                        struct wt_error *err)
{
    size_t preset = 0;
    if (options->preset && find_preset(options->preset, &preset, err))
        return -1;
    workload->source = options->preset ? wt_workload_preset_name(preset) : "synthetic";
    workload->count = (size_t)options->num_prompts;
    struct wt_random random = stream_for(options->seed, LENGTHS, 0);
    if (options->preset && wt_preset_has_sessions(preset)) {
        wt_draw_sessions(&random, options->users ? DRAWN_TURNS : workload->count, workload);
        return 0;
    }
    workload->requests = wt_alloc(workload->count, sizeof *workload->requests);
    for (size_t i = 0; i < workload->count; i++) {
        struct wt_request *request = &workload->requests[i];
        if (options->preset) {
            wt_draw_preset(&random, preset, request);
        } else {
            request->prompt_tokens = draw_uniform(&random, options->input_len);
            request->output_tokens = draw_uniform(&random, options->output_len);
        }
    }
    return 0;
}

/* A benchmark's result without times gives the options the rate and the burstiness that it was run with. */
static int take_trace(struct wt_workload *workload, struct wt_workload_options *options, struct wt_error *err)
{
    struct wt_trace trace;
    struct wt_error why;
    struct wt_workload_options whole = *options;
    whole.num_prompts = options->users ? 0 : options->num_prompts;
    if (wt_trace_read(&trace, &whole, &why))
        return wt_bad_input(err, "%s", why.message);
    wt_trace_give(&trace, workload);
    options->request_rate = options->request_rate ? options->request_rate : trace.request_rate;
    options->burstiness = options->burstiness ? options->burstiness : trace.burstiness;
    wt_trace_free(&trace);
    return 0;
}

static int check_duration(double duration_s, const char *cause, struct wt_error *err)
{
    if (duration_s > (double)MAX_DAYS * DAY_S)
        return wt_bad_input(err, "the requests would arrive over %.3g days, and the limit is %d; check %s",
                            duration_s / DAY_S, MAX_DAYS, cause);
    return 0;
}

/* As `vllm bench serve` does: a gap before every request, all scaled so that the last leaves at count / rate.
 * A session's later turns have none, so it is the sessions that come at the rate which gives those requests.
 */
static int draw_arrivals(struct wt_workload *workload, const struct wt_workload_options *options,
                         struct wt_error *err)
{
    if (options->request_rate == 0 && workload->turns_wait && workload->sessions > 1)
        wt_say("warning: there is no --users and no --request-rate, so all %d sessions start at once",
               workload->sessions);
    else if (options->request_rate == 0 && options->trace && !workload->turns_wait)
        wt_say("warning: %s has no arrival times and there is no --request-rate, so all requests are sent at "
               "once",
               options->trace);
    if (options->request_rate == 0 || isinf(options->request_rate))
        return 0;
    double duration_s = workload->count / options->request_rate;
    if (check_duration(duration_s, "--request-rate", err))
        return -1;
    /* Beyond a shape of 10^12 the gaps are equal to six digits. */
    double shape = workload->burstiness = options->burstiness ? options->burstiness : 1;
    struct wt_random random = stream_for(options->seed, GAPS, 0);
    double *sums = wt_alloc(workload->count, sizeof *sums);
    double total = 0;
    for (size_t i = 0; i < workload->count; i++) {
        if (!workload->requests[i].after)
            total += shape > 1e12 ? 1 : wt_draw_gamma(&random, shape);
        sums[i] = total;
    }
    /* A tiny shape can round every gap to zero. */
    for (size_t i = 0; i < workload->count; i++)
        workload->requests[i].arrival_ns = llround((total > 0 ? sums[i] / total : 1) * duration_s * 1e9);
    free(sums);
    return 0;
}

/* Keeps the trace's pattern, and makes its mean gap 1 / rate. */
static int rescale_arrivals(struct wt_workload *workload, const struct wt_workload_options *options,
                            struct wt_error *err)
{
    if (options->burstiness)
        return wt_bad_input(err, "--burstiness does not apply to %s, which has its own arrival times",
                            options->trace);
    double span_s = workload->requests[workload->count - 1].arrival_ns / 1e9;
    if (options->request_rate == 0)
        return check_duration(span_s, "the unit of the trace's times, which --time-unit sets", err);
    double duration_s = (workload->count - 1) / options->request_rate;
    if (span_s == 0 && duration_s > 0)
        return wt_bad_input(err,
                            "--request-rate cannot rescale %s: these %zu requests all arrive at one time",
                            options->trace, workload->count);
    if (check_duration(duration_s, "--request-rate", err))
        return -1;
    for (size_t i = 1; i < workload->count; i++) {
        int64_t *arrival_ns = &workload->requests[i].arrival_ns;
        *arrival_ns = duration_s > 0 ? llround(*arrival_ns * (duration_s / span_s)) : 0;
    }
    return 0;
}

/* A user also pauses between sessions. */
static int set_think_time(struct wt_workload *workload, const struct wt_workload_options *options,
                          struct wt_error *err)
{
    if (!options->think_s.given)
        return 0;
    if (!options->users && !workload->turns_wait)
        return wt_bad_input(err, "--think-time needs --users, or sessions whose turns wait for each other");
    for (struct wt_request *one = workload->requests; one < workload->requests + workload->count; one++) {
        one->think_ns = one->after || options->users ? llround(options->think_s.value * 1e9) : 0;
        one->arrival_ns = options->users ? 0 : one->arrival_ns;
    }
    return 0;
}

static int set_pace(struct wt_workload *workload, const struct wt_workload_options *given,
                    const struct wt_workload_options *settled, struct wt_error *err)
{
    if (set_think_time(workload, given, err))
        return -1;
    if (given->users)
        return wt_sessions_give_to_users(workload, given->users, (size_t)settled->num_prompts, err);
    return workload->reading.timed ? rescale_arrivals(workload, given, err)
                                   : draw_arrivals(workload, settled, err);
}

int wt_workload_make(struct wt_workload *workload, const struct wt_workload_options *options,
                     struct wt_error *err)
{
    *workload = (struct wt_workload){
        .prefix_tokens = options->prefix_len, .seed = options->seed, .adapters = options->adapters};
    struct wt_workload_options settled = *options;
    if (check_options(options, err))
        return -1;
    if (!options->trace && !options->num_prompts)
        settled.num_prompts = usual_count(options);
    if ((options->trace ? take_trace(workload, &settled, err) : draw_lengths(workload, &settled, err)) ||
        set_pace(workload, options, &settled, err)) {
        wt_workload_free(workload);
        return -1;
    }
    for (size_t i = 0; i < workload->count; i++)
        workload->requests[i].prompt_tokens += workload->prefix_tokens;
    return 0;
}

void wt_workload_free(struct wt_workload *workload)
{
    free(workload->requests);
    free(workload->block_ids);
    free(workload->passages.items);
    *workload = (struct wt_workload){0};
}

int32_t wt_workload_add_passage(struct wt_workload *workload, struct wt_passage passage)
{
    if (!workload->passages.count)
        WT_PUSH(workload->passages, (struct wt_passage){0});
    WT_PUSH(workload->passages, passage);
    return (int32_t)workload->passages.count - 1;
}

int32_t *wt_workload_passages(const struct wt_workload *workload, const struct wt_request *request)
{
    size_t count = 0;
    for (int32_t at = request->passage; at; at = workload->passages.items[at].parent)
        count++;
    int32_t *path = wt_alloc_bytes((count + 1) * sizeof *path);
    path[count] = 0;
    for (int32_t at = request->passage; count; at = workload->passages.items[at].parent)
        path[--count] = at;
    return path;
}

/* In equal steps from the start to the last arrival. A step has enough requests to hide chance. */
static void describe_arrivals(const struct wt_workload *workload, json_t *described)
{
    enum { MOST_STEPS = 120, REQUESTS_PER_STEP = 30 };
    size_t steps = WT_MIN(1 + workload->count / REQUESTS_PER_STEP, MOST_STEPS), counts[MOST_STEPS] = {0};
    double step_s = (double)workload->requests[workload->count - 1].arrival_ns / 1e9 / (double)steps;
    bool has_rates = workload->reading.timed && !wt_workload_is_closed(workload) && step_s > 0;
    json_t *rates = has_rates ? json_array() : json_null();
    for (size_t i = 0; has_rates && i < workload->count; i++)
        counts[WT_MIN((size_t)((double)workload->requests[i].arrival_ns / 1e9 / step_s), steps - 1)]++;
    for (size_t i = 0; has_rates && i < steps; i++)
        json_array_append_new(rates, json_real((double)counts[i] / step_s));
    json_object_set_new(described, "step_s", has_rates ? json_real(step_s) : json_null());
    json_object_set_new(described, "request_rates", rates);
}

json_t *wt_workload_reading(const struct wt_workload *workload)
{
    const struct wt_trace_reading *reading = &workload->reading;
    if (!*reading->columns)
        return json_null();
    /* A heading that is not UTF-8 gives no string. */
    json_t *described = json_pack(
        "{ss so? ss? ss? so so sI}", "format", workload->source, "columns", json_string(reading->columns),
        "time_unit", reading->time_unit, "delay_unit", reading->delay_unit, "chars_per_token",
        reading->chars_per_token > 0 ? json_real(reading->chars_per_token) : json_null(), "block_tokens",
        reading->has_blocks ? json_integer(wt_workload_block_tokens(workload)) : json_null(), "left_out",
        (json_int_t)reading->left_out);
    describe_arrivals(workload, described);
    return described;
}

void wt_workload_report_sessions(const struct wt_workload *workload, json_t *result)
{
    json_object_update_new(
        result,
        json_pack("{so so sb}", "users", workload->users ? json_integer(workload->users) : json_null(),
                  "sessions", workload->sessions ? json_integer(workload->sessions) : json_null(),
                  "turns_wait", workload->turns_wait));
}

int32_t wt_workload_adapter(const struct wt_workload *workload, size_t index)
{
    if (!workload->adapters)
        return 0;
    int32_t session = workload->requests[index].session;
    struct wt_random random = {~workload->seed};
    random.state = wt_random_next(&random) ^ (session ? ~(size_t)session : index);
    return (int32_t)wt_random_below(&random, (uint64_t)workload->adapters);
}

static int32_t *fill(int32_t *ids, const int32_t *end, struct wt_random random, int32_t first_id,
                     int32_t id_count)
{
    while (ids < end)
        *ids++ = first_id + (int32_t)wt_random_below(&random, id_count);
    return ids;
}

/* Streams are independent, so two of them agree on a 16-token block with a chance of id_count^-16. */
void wt_workload_prompt(const struct wt_workload *workload, size_t index, int32_t first_id, int32_t id_count,
                        int32_t *ids)
{
    const struct wt_request *request = &workload->requests[index];
    uint64_t seed = workload->seed;
    int32_t *end = ids + request->prompt_tokens, *own = ids + WT_MIN(workload->prefix_tokens, end - ids);
    int32_t *at = fill(ids, own, stream_for(seed, SHARED_PREFIX, 0), first_id, id_count);
    for (size_t block = 0; block < request->block_count; block++)
        at = fill(at, at + WT_MIN(wt_workload_block_tokens(workload), end - at),
                  stream_for(seed, BLOCK, workload->block_ids[request->first_block + block]), first_id,
                  id_count);
    int32_t *path = wt_workload_passages(workload, request);
    for (const int32_t *passage = path; *passage; passage++)
        at = fill(at, own + WT_MIN(workload->passages.items[*passage].end_tokens, end - own),
                  stream_for(seed, PASSAGE, wt_passage_key(workload, request, *passage)), first_id, id_count);
    free(path);
    fill(at, end, stream_for(seed, REQUEST, index), first_id, id_count);
}
