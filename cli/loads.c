#include "cli/loads.h"

#include "base/json.h"
#include "cli/runs.h"

#include <math.h>
#include <stdlib.h>

static json_t *describe(const struct wt_workload_options *given, const struct wt_workload *workload,
                        int64_t max_concurrency)
{
    bool has_own_pace = given->trace || wt_workload_is_closed(workload);
    double usual_rate = has_own_pace ? NAN : INFINITY, usual_burstiness = has_own_pace ? NAN : 1;
    json_t *result = wt_result_new();
    json_object_update_new(
        result,
        json_pack("{ss so sI so so so sI}", "workload", workload->source, "trace", wt_json_text(given->trace),
                  "num_prompts", (json_int_t)workload->count, "request_rate",
                  wt_json_number(given->request_rate > 0 ? given->request_rate : usual_rate), "burstiness",
                  wt_json_number(given->burstiness > 0 ? given->burstiness : usual_burstiness),
                  "max_concurrency", max_concurrency ? json_integer(max_concurrency) : json_null(), "seed",
                  (json_int_t)given->seed));
    json_object_set_new(result, "trace_read_as", wt_workload_reading(workload));
    wt_workload_report_sessions(workload, result);
    return result;
}

int wt_loads_add(struct wt_loads *loads, const struct wt_options *options, struct wt_error *err)
{
    struct wt_workload_options given = options->workload;
    loads->results = loads->results ? loads->results : json_array();
    for (size_t i = 0; i < WT_MAX(options->rates.count, 1); i++) {
        given.request_rate = options->rates.count ? options->rates.items[i] : 0;
        size_t index = loads->asked.count;
        WT_PUSH(loads->asked, (struct wt_asked_load){options, .rate = given.request_rate});
        struct wt_workload *workload = &loads->asked.items[index].workload;
        if (wt_workload_make(workload, &given, err))
            return -1;
        /* Otherwise a server would find the earlier load's prompts in its cache. */
        workload->seed += (uint64_t)index << 40;
        json_t *result = describe(&given, workload, options->max_concurrency);
        if (options->rates.count > 1)
            json_object_set_new(result, "varied",
                                json_pack("{so}", "request-rate", wt_json_number(given.request_rate)));
        json_array_append_new(loads->results, result);
    }
    return 0;
}

void wt_loads_release(struct wt_loads *loads)
{
    WT_EACH(load, loads->asked)
        wt_workload_free(&load->workload);
    free(loads->asked.items);
    json_decref(loads->results);
}

static json_t *measured_results(const struct wt_loads *loads)
{
    json_t *measured = json_array(), *result;
    size_t index;
    json_array_foreach(loads->results, index, result)
        if (json_object_get(result, "completed"))
            json_array_append(measured, result);
    return measured;
}

int wt_loads_write(const struct wt_loads *loads, const struct wt_options *options, struct wt_error *err)
{
    json_t *runs = measured_results(loads);
    int status = json_array_size(runs) ? wt_runs_write(runs, loads->asked.count > 1, options, err) : 0;
    json_decref(runs);
    return status;
}

void wt_loads_print(FILE *out, const struct wt_loads *loads)
{
    json_t *runs = measured_results(loads);
    if (json_array_size(runs) > 1)
        wt_runs_print(out, runs);
    json_decref(runs);
}
