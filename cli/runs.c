#include "cli/runs.h"

#include "base/file.h"
#include "cli/cost_load.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/plan/cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For a GPU of a large fleet. A point's own few GPUs would pay for the rest of their server. */
static double rent_usd_per_hour(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet)
{
    enum { WHOLE_UNITS_GPUS = 720 };
    double usd = 0;
    for (const struct wt_cost_pool *pool = fleet->pools; pool < fleet->pools + fleet->pool_count; pool++) {
        struct wt_cost_pool many = {pool->gpu, WHOLE_UNITS_GPUS, .power_per_gpu_w = NAN};
        usd += wt_fleet_usd_per_hour(pricing, &(struct wt_cost_fleet){&many, .pool_count = 1}, WT_RENTED) /
               WHOLE_UNITS_GPUS * (double)pool->gpus;
    }
    return usd;
}

/* Throughput is what `cost` would take, which leaves out the ramp and the drain. */
static int add_figures(json_t *run, const struct wt_pricing *pricing, struct wt_error *err)
{
    struct wt_cost_load *load = wt_alloc(1, sizeof *load);
    bool has_gpus = wt_number_at(run, "gpus") > 0 && wt_number_at(run, "completed") > 0;
    int status = has_gpus ? wt_cost_load_of_run(load, run, err) : 0;
    for (size_t i = 0; status == 0 && i < load->fleet.pool_count; i++)
        status = wt_price_list_check_names(&pricing->list, load->gpus[i].id, err);
    double tokens_per_s = has_gpus ? load->fleet.output_tokens_per_s : NAN;
    if (isnan(tokens_per_s))
        tokens_per_s = wt_number_at(run, "output_throughput");
    double usd = has_gpus && status == 0 ? rent_usd_per_hour(pricing, &load->fleet) : NAN;
    json_object_update_new(
        run, json_pack("{so so so so}", "output_throughput_per_gpu",
                       wt_json_number(tokens_per_s / wt_number_at(run, "gpus")), "output_throughput_per_user",
                       wt_json_number(1000 / wt_number_at(run, "median_tpot_ms")), "rent_usd_per_hour",
                       wt_json_number(usd), "rent_usd_per_million_output_tokens",
                       wt_json_number(usd / 3600 / tokens_per_s * 1e6)));
    wt_cost_load_release(load);
    free(load);
    return status;
}

static const char *const CSV_KEYS[] = {"status",
                                       "gpus",
                                       "completed",
                                       "failed",
                                       "keeps_up",
                                       "meets_slo",
                                       "request_throughput",
                                       "output_throughput",
                                       "sustained_output_throughput",
                                       "output_throughput_per_gpu",
                                       "output_throughput_per_user",
                                       "rent_usd_per_hour",
                                       "rent_usd_per_million_output_tokens",
                                       "mean_ttft_ms",
                                       "median_ttft_ms",
                                       "p90_ttft_ms",
                                       "p99_ttft_ms",
                                       "mean_tpot_ms",
                                       "median_tpot_ms",
                                       "p90_tpot_ms",
                                       "p99_tpot_ms",
                                       "p99_itl_ms",
                                       "median_e2el_ms",
                                       "p99_e2el_ms",
                                       "kv_cache_tokens",
                                       "prefix_cache_hit_rate",
                                       "preemptions",
                                       "power_per_gpu_w",
                                       "error"};

static int write_csv(const json_t *runs, const char *path, struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    size_t index;
    const char *name;
    json_t *run, *value;
    json_object_foreach(json_object_get(json_array_get(runs, 0), "varied"), name, value) {
        wt_csv_write_text(output.stream, name);
        fputc(',', output.stream);
    }
    for (size_t i = 0; i < WT_COUNT(CSV_KEYS); i++)
        fprintf(output.stream, "%s%c", CSV_KEYS[i], i + 1 < WT_COUNT(CSV_KEYS) ? ',' : '\n');
    json_array_foreach(runs, index, run) {
        json_object_foreach(json_object_get(run, "varied"), name, value) {
            wt_csv_write_value(output.stream, value);
            fputc(',', output.stream);
        }
        for (size_t i = 0; i < WT_COUNT(CSV_KEYS); i++) {
            wt_csv_write_value(output.stream, json_object_get(run, CSV_KEYS[i]));
            fputc(i + 1 < WT_COUNT(CSV_KEYS) ? ',' : '\n', output.stream);
        }
    }
    return wt_output_commit(&output, err);
}

int wt_runs_check(const struct wt_options *options, struct wt_error *err)
{
    struct wt_pricing pricing;
    int status = wt_pricing_read(&pricing, options->price.prices, &options->price.terms, err);
    wt_pricing_release(&pricing);
    if (status == 0 && options->plan.executor && !options->varies)
        return wt_bad_input(err, "--executor needs --vary: only a sweep goes to a cluster");
    return status;
}

/* One file that cannot be written does not cost the user the others. */
int wt_runs_write(json_t *runs, bool as_list, const struct wt_options *options, struct wt_error *err)
{
    struct wt_pricing pricing;
    int status = wt_pricing_read(&pricing, options->price.prices, &options->price.terms, err);
    size_t index;
    json_t *run, *all = wt_result_new();
    json_array_foreach(runs, index, run) {
        json_object_update_missing_new(run, json_pack("{ss}", "status", "ok"));
        if (status == 0 && json_object_get(run, "completed"))
            status = add_figures(run, &pricing, err);
    }
    wt_pricing_release(&pricing);
    json_object_set(all, "runs", runs);
    status |= wt_result_write(as_list ? all : json_array_get(runs, 0), options, err);
    json_decref(all);
    if (options->plan.csv)
        status |= write_csv(runs, options->plan.csv, err);
    if (options->plan.report)
        status |= wt_runs_report_write(runs, options->plan.report, err);
    return status;
}

static int width_of(const json_t *runs, const char *name)
{
    size_t index, width = strlen(name);
    json_t *run;
    json_array_foreach(runs, index, run) {
        char *text = wt_value_text(json_object_get(json_object_get(run, "varied"), name));
        width = WT_MAX(width, strlen(text));
        free(text);
    }
    return (int)width;
}

void wt_runs_print(FILE *out, const json_t *runs)
{
    json_t *names = json_object_get(json_array_get(runs, 0), "varied"), *run, *value;
    int *widths = wt_alloc(json_object_size(names), sizeof *widths), *width = widths;
    const char *name;
    size_t index;
    fputc('\n', out);
    json_object_foreach(names, name, value)
        fprintf(out, "%-*s  ", *width++ = width_of(runs, name), name);
    for (const struct wt_run_column *column = wt_run_columns; column->key; column++)
        fprintf(out, "%11s", column->heading);
    json_array_foreach(runs, index, run) {
        fputc('\n', out);
        width = widths;
        json_object_foreach(json_object_get(run, "varied"), name, value) {
            char *text = wt_value_text(value);
            fprintf(out, "%-*s  ", *width++, text);
            free(text);
        }
        for (const struct wt_run_column *column = wt_run_columns; column->key; column++)
            fprintf(out, "%11s", wt_run_cell(run, column).text);
        fprintf(out, "%s%s", *wt_run_remark(run) ? "  " : "", wt_run_remark(run));
    }
    fprintf(out, "\n\nLatencies are in ms. Tokens are output tokens, and the dollars are the GPUs' rent.\n");
    free(widths);
}
