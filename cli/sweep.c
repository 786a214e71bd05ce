#include "cli/sweep.h"

#include "cli/runs.h"

#include <stdlib.h>
#include <string.h>

static bool has_status(const json_t *run, const char *status)
{
    return strcmp(wt_text_at(run, "status"), status) == 0;
}

/* Most hold for every point, so each is said once. */
static void say_once(json_t *said, const char *kind, const json_t *sentences)
{
    size_t index;
    json_t *sentence;
    json_array_foreach(sentences, index, sentence) {
        const char *text = json_string_value(sentence);
        if (text && !json_object_get(said, text))
            wt_say("%s: %s", kind, text);
        json_object_set(said, text, json_true());
    }
}

static void print_remarks(const json_t *runs)
{
    size_t index;
    json_t *said = json_object(), *run;
    fflush(stdout);
    json_array_foreach(runs, index, run) {
        say_once(said, "assumed", json_object_get(run, "assumptions"));
        say_once(said, "not confirmed on a real engine", json_object_get(run, "unchecked"));
        say_once(said, "warning", json_object_get(run, "warnings"));
        json_t *error = json_pack("[O*]", json_object_get(run, "error"));
        say_once(said, wt_text_at(run, "status"), error);
        json_decref(error);
    }
    json_decref(said);
}

/* A point that does not fit is an answer, unless all are like that. */
static int judge(const json_t *runs, struct wt_error *err)
{
    size_t index, ran = 0, failed = 0, refused = 0;
    json_t *run;
    json_array_foreach(runs, index, run) {
        ran += wt_number_at(run, "completed") > 0;
        failed += has_status(run, "failed");
        refused += has_status(run, "refused");
    }
    if (failed)
        return wt_fail(err, "%zu of %zu points failed. The same command tries those again", failed, index);
    if (refused == index)
        return wt_bad_input(err, "%s", wt_text_at(json_array_get(runs, 0), "error"));
    return ran ? 0 : wt_infeasible(err, "no point of the sweep fits");
}

int wt_sweep_report(const struct wt_grid *grid, const struct wt_options *options, int status,
                    struct wt_error *err)
{
    json_t *runs = json_array();
    WT_EACH(point, grid->points) {
        if (!point->outcome)
            continue;
        json_t *run = wt_result_new();
        json_object_set(run, "varied", point->varied);
        json_object_update(run, point->outcome);
        json_array_append_new(runs, run);
    }
    if (status == 0)
        status = judge(runs, err);
    if (json_array_size(runs) && (status == 0 || err->status != WT_BAD_INPUT)) {
        status = wt_runs_write(runs, true, options, err) ? -1 : status;
        wt_runs_print(wt_table_stream(options), runs);
        print_remarks(runs);
    }
    json_decref(runs);
    return status;
}
