#include "sim/bench/parts.h"

#include "sim/emulator/run/span.h"

#include <inttypes.h>
#include <string.h>

int wt_bench_check_lengths(const struct wt_workload *workload, int64_t limit, const char *whose,
                           struct wt_error *err)
{
    size_t too_long = 0, first = 0;
    for (size_t i = 0; limit > 0 && i < workload->count; i++)
        if (workload->requests[i].prompt_tokens + workload->requests[i].output_tokens > limit &&
            too_long++ == 0)
            first = i;
    if (too_long == 0)
        return 0;
    return wt_bad_input(err,
                        "%zu of %zu requests are longer than %s of %" PRId64
                        " tokens. The first is request %zu, "
                        "with %d prompt and %d output tokens",
                        too_long, workload->count, whose, limit, first + 1,
                        workload->requests[first].prompt_tokens, workload->requests[first].output_tokens);
}

int wt_bench_check_server(const struct wt_load_setup *setup, const struct wt_workload *workload,
                          json_t *result, struct wt_error *err)
{
    json_t *answer = wt_http_get_json(setup->servers, "/v1/models"), *model;
    const char *other_name = NULL;
    int64_t limit = -1;
    size_t index;
    json_array_foreach(json_object_get(answer, "data"), index, model) {
        const char *name = json_string_value(json_object_get(model, "id"));
        if (name && strcmp(name, setup->model) == 0)
            limit = json_integer_value(json_object_get(model, "max_model_len"));
        else
            other_name = name;
    }
    if (limit < 0 && other_name)
        wt_result_warn(result, "the server does not list the model '%s'; it has '%s'", setup->model,
                       other_name);
    json_decref(answer);
    return wt_bench_check_lengths(workload, limit, "the server's max_model_len", err);
}

int wt_bench_report_load(const struct wt_bench *bench, struct wt_load *load, json_t *result,
                         struct wt_error *err)
{
    struct wt_observations seen;
    if (wt_load_observations(load, &seen, err))
        return -1;
    wt_metrics_report(&seen, bench->slos, bench->slo_count, result);
    wt_metrics_report_keeping_up(&seen, &load->workload, result);
    json_object_set_new(result, "max_send_delay_ms",
                        json_real((double)load->header->max_send_delay_ns / 1e6));
    wt_metrics_report_requests(&seen, result);
    if (load->header->failed)
        wt_result_warn(result, "%zu of %zu requests failed. Latencies and rates are of the others alone",
                       (size_t)load->header->failed, load->header->count);
    return 0;
}
