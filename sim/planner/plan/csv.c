#include "sim/planner/plan/plan.h"

#include "base/file.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/cells.h"

#include <stdlib.h>
#include <string.h>

/* A column is a key of its row's object, unless it has a path of keys. That may end at an array. */
static const struct column {
    const char *heading, *path[4];
    size_t element;
} CANDIDATE_COLUMNS[] = {
    {.heading = WT_KEY(label)},
    {.heading = WT_KEY(kind)},
    {.heading = WT_KEY(gpu)},
    {.heading = WT_KEY(gpus)},
    {"gpus_low", {WT_KEY(gpus_range)}, .element = 0},
    {"gpus_high", {WT_KEY(gpus_range)}, .element = 1},
    {.heading = WT_KEY(replicas)},
    {.heading = WT_KEY(spare_replicas)},
    {.heading = WT_KEY(tp)},
    {.heading = WT_KEY(pp)},
    {.heading = WT_KEY(dp)},
    {.heading = WT_KEY(ep)},
    {.heading = WT_KEY(quantization)},
    {.heading = WT_KEY(meets_slo)},
    {.heading = WT_KEY(usd_per_hour)},
    {.heading = WT_KEY(usd_per_million_output_tokens)},
    {.heading = WT_KEY(headroom_requests_per_s)},
    {.heading = WT_KEY(peak_kw)},
    {.heading = WT_KEY(failed)},
    {.heading = WT_KEY(median_ttft_ms)},
    {.heading = WT_KEY(p99_ttft_ms)},
    {.heading = WT_KEY(median_tpot_ms)},
    {.heading = WT_KEY(p99_tpot_ms)},
    {.heading = WT_KEY(p99_itl_ms)},
    {.heading = WT_KEY(p99_e2el_ms)},
    {"confirmation", .path = {WT_KEY(confirmation), WT_KEY(status)}},
    {.heading = WT_KEY(launch)},
    {.heading = WT_KEY(gpus_needed)},
    {"best_guess_gpus", .path = {WT_KEY(best_guess), WT_KEY(gpus)}},
    {"best_guess_usd_per_hour", .path = {WT_KEY(best_guess), WT_KEY(usd_per_hour)}},
    {"blend_usd_per_hour", .path = {WT_KEY(cost), WT_KEY(blend), WT_KEY(usd_per_hour)}},
    {"owned_gpus", .path = {WT_KEY(cost), WT_KEY(blend), WT_KEY(owned), WT_KEY(gpus)}},
    {"reserved_gpus", .path = {WT_KEY(cost), WT_KEY(blend), WT_KEY(reserved), WT_KEY(gpus)}},
    {"on_demand_gpus", .path = {WT_KEY(cost), WT_KEY(blend), WT_KEY(on_demand), WT_KEY(gpus)}},
    {.heading = WT_KEY(schedule_checked)},
};

static const struct column SCHEDULE_COLUMNS[] = {
    {.heading = WT_KEY(time)},           {.heading = WT_KEY(request_rate)},
    {.heading = WT_KEY(replicas)},       {.heading = WT_KEY(prefill_replicas)},
    {.heading = WT_KEY(new_replicas)},   {.heading = WT_KEY(gpus)},
    {.heading = WT_KEY(on_demand_gpus)}, {.heading = WT_KEY(start_s)},
};

static void write_cell(FILE *out, const json_t *row, const struct column *column)
{
    const json_t *value = column->path[0] ? row : json_object_get(row, column->heading);
    for (size_t i = 0; i < WT_COUNT(column->path) && column->path[i]; i++)
        value = json_object_get(value, column->path[i]);
    if (json_is_array(value))
        value = json_array_get(value, column->element);
    wt_csv_write_value(out, value);
}

static int write_table(const json_t *rows, const struct column *columns, size_t count, const char *path,
                       struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    for (size_t i = 0; i < count; i++)
        fprintf(output.stream, "%s%c", columns[i].heading, i + 1 < count ? ',' : '\n');
    size_t index;
    json_t *row;
    json_array_foreach(rows, index, row)
        for (size_t i = 0; i < count; i++) {
            write_cell(output.stream, row, &columns[i]);
            fputc(i + 1 < count ? ',' : '\n', output.stream);
        }
    return wt_output_commit(&output, err);
}

int wt_plan_write_csv(const json_t *result, const char *path, struct wt_error *err)
{
    return write_table(json_object_get(result, WT_KEY(candidates)), CANDIDATE_COLUMNS,
                       WT_COUNT(CANDIDATE_COLUMNS), path, err);
}

int wt_plan_write_schedule_csv(const json_t *result, const char *path, struct wt_error *err)
{
    return write_table(json_object_get(result, WT_KEY(schedule)), SCHEDULE_COLUMNS,
                       WT_COUNT(SCHEDULE_COLUMNS), path, err);
}
