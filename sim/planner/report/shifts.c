#include "sim/planner/report/shifts.h"

#include "base/string.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct wt_figure replicas_of(const json_t *row)
{
    const json_t *pools = json_object_get(row, WT_KEY(pool_replicas)), *pool;
    char *counts = NULL;
    size_t index;
    if (json_object_get(row, WT_KEY(prefill_replicas)))
        wt_append(&counts, "", "%.0f", wt_number_at(row, WT_KEY(prefill_replicas)));
    json_array_foreach(pools, index, pool)
        wt_append(&counts, " + ", "%.0f", json_number_value(pool));
    if (!pools)
        wt_append(&counts, " + ", "%.0f", wt_number_at(row, WT_KEY(replicas)));
    struct wt_figure figure;
    snprintf(figure.text, sizeof figure.text, "%s", counts);
    free(counts);
    return figure;
}

static struct wt_figure time_of(const json_t *row)
{
    struct wt_figure figure;
    if (*wt_text_at(row, WT_KEY(time)))
        snprintf(figure.text, sizeof figure.text, "%s", wt_text_at(row, WT_KEY(time)));
    else
        snprintf(figure.text, sizeof figure.text, "%.15g", wt_number_at(row, WT_KEY(time)));
    return figure;
}

struct wt_shifts wt_list_shifts(const json_t *plan)
{
    struct wt_shifts shifts = {0};
    struct wt_figure before = {""};
    const json_t *row;
    size_t index;
    json_array_foreach(json_object_get(plan, WT_KEY(schedule)), index, row) {
        struct wt_figure replicas = replicas_of(row);
        bool changes = !index || strcmp(replicas.text, before.text) != 0;
        before = replicas;
        if (changes && shifts.count < WT_MOST_SHIFTS)
            shifts.items[shifts.count++] = (struct wt_shift){row, time_of(row), replicas, 0};
        else
            shifts.left_out += changes;
        double *rate = &shifts.items[shifts.count - 1].request_rate;
        if (!shifts.left_out)
            *rate = fmax(*rate, wt_number_at(row, WT_KEY(request_rate)));
    }
    return shifts;
}

char *wt_schedule_in_words(const json_t *plan)
{
    const json_t *scaling = json_object_get(plan, WT_KEY(scaling)),
                 *first = json_array_get(json_object_get(plan, WT_KEY(schedule)), 0);
    const char *path = wt_text_at(scaling, WT_KEY(load_curve));
    double rows = wt_number_at(scaling, WT_KEY(rows));
    char *words =
        *path
            ? wt_format("The schedule follows %s: %.0f rows of %s, with times read as %s", path, rows,
                        wt_duration(wt_number_at(scaling, WT_KEY(step_s))).text,
                        wt_text_at(scaling, WT_KEY(read_as)))
            : wt_format("The schedule follows the trace's %.0f hours, counted from its first request", rows);
    wt_append(&words, ".\n", "The mean is %s requests/s. Start each replica %s before it is needed.%s",
              wt_figure(wt_number_at(scaling, WT_KEY(mean_request_rate))).text,
              wt_duration(wt_number_at(scaling, WT_KEY(startup_s))).text,
              json_object_get(first, WT_KEY(prefill_replicas)) ? " Replicas are prefill + decode." : "");
    return words;
}
