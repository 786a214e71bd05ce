/* warptime compare: two results side by side, and a guard against the second being worse. */
#include "cli/commands.h"
#include "cli/runs.h"
#include "sim/serving/comparison.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A figure that is text would be left out, and the guard would pass. */
static int check_run(json_t *run, const char *path, struct wt_error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(run, key, value)
        if (json_is_string(value) &&
            (g_str_has_suffix(key, "_ms") || g_str_has_suffix(key, "put") || strcmp(key, "failed") == 0))
            return wt_bad_input(err, "%s: %s is text, and not a number", path, key);
    if (json_is_number(json_object_get(run, "output_throughput")) ||
        json_is_number(json_object_get(run, "virtual_s")) ||
        json_is_integer(json_object_get(run, "completed")) ||
        (json_object_get(run, "varied") && json_object_get(run, "error")))
        return 0;
    return wt_bad_input(err, "%s is not a result of bench, estimate or run: it has no output_throughput",
                        path);
}

/* An array, also of a file with one. */
static json_t *read_runs(const char *path, struct wt_error *err)
{
    json_t *file = wt_result_read(path, "compare reads the --json of bench, estimate or run", err), *run;
    if (!file)
        return NULL;
    json_t *runs = json_object_get(file, "runs");
    runs = json_array_size(runs) ? json_incref(runs) : json_pack("[O]", file);
    json_decref(file);
    size_t index;
    json_array_foreach(runs, index, run)
        if (check_run(run, path, err)) {
            json_decref(runs);
            return NULL;
        }
    return runs;
}

static int check_pairs(const json_t *a, const json_t *b, char *const *paths, struct wt_error *err)
{
    if (json_array_size(a) != json_array_size(b))
        return wt_bad_input(err, "%s has %zu run(s) and %s has %zu, so they cannot be paired", paths[0],
                            json_array_size(a), paths[1], json_array_size(b));
    for (size_t i = 0; i < json_array_size(a); i++) {
        const json_t *left = json_array_get(a, i), *right = json_array_get(b, i);
        const json_t *varied = json_object_get(left, "varied"), *other = json_object_get(right, "varied");
        if (varied && other && !json_equal(varied, other))
            return wt_bad_input(
                err, "run %zu of %s is another point than that of %s. Give both sweeps the same --vary",
                i + 1, paths[1], paths[0]);
        if (!json_object_get(left, "command") != !json_object_get(right, "command"))
            return wt_bad_input(err, "a result of run can only be compared with another such");
    }
    return 0;
}

/* Latencies leave out the requests that failed, so a server that drops its slow ones would look faster. */
static const char *what_is_lost(const json_t *a, const json_t *b)
{
    return json_object_get(b, "error") && !json_object_get(a, "error") ? "B has no result where A has one"
           : wt_number_at(b, "failed") > fmax(wt_number_at(a, "failed"), 0) ? "more requests failed in B"
           : wt_number_at(b, "exit_status") > 0 && wt_number_at(a, "exit_status") == 0 ? "B's command failed"
                                                                                       : NULL;
}

/* Sentences, the worst figure first. */
static json_t *regressions_of(const json_t *a, const json_t *b, const json_t *figures, double limit_percent)
{
    json_t *regressions = json_array(), *figure;
    size_t index;
    double worst = 0;
    json_array_foreach(figures, index, figure) {
        double percent = wt_figure_at(figure, "worse_percent");
        if (percent > limit_percent)
            json_array_insert_new(regressions, percent > worst ? 0 : json_array_size(regressions),
                                  wt_sentence("%s is %.2f%% worse", wt_text_at(figure, "name"), percent));
        worst = fmax(worst, percent);
    }
    if (what_is_lost(a, b))
        json_array_insert_new(regressions, 0, json_string(what_is_lost(a, b)));
    return regressions;
}

static void print_parts(FILE *out, const char *heading, const json_t *parts, size_t most)
{
    size_t index;
    json_t *part;
    json_array_foreach(parts, index, part) {
        if (index == 0)
            fprintf(out, "\n%-44s%12s%12s%10s\n", heading, "A", "B", "Change");
        if (index < most)
            fprintf(out, "  %-42.42s%12.3f%12.3f%+10.3f\n", wt_text_at(part, "name"), wt_number_at(part, "a"),
                    wt_number_at(part, "b"), wt_number_at(part, "change"));
    }
}

static void print_comparison(FILE *out, const json_t *comparison)
{
    enum { MOST_OPS = 5 };
    size_t index;
    json_t *row;
    char *point = wt_varied_text(json_object_get(comparison, "varied"));
    fprintf(out, "\n%s%s", point, *point ? "\n" : "");
    free(point);
    json_array_foreach(json_object_get(comparison, "differences"), index, row) {
        char *a = wt_value_text(json_object_get(row, "a")), *b = wt_value_text(json_object_get(row, "b"));
        fprintf(out, "%-20s%s -> %s\n", wt_text_at(row, "name"), a, b);
        free(a);
        free(b);
    }
    fprintf(out, "%s%-44s%12s%12s%10s\n", index ? "\n" : "", "", "A", "B", "Change");
    json_array_foreach(json_object_get(comparison, "figures"), index, row) {
        double percent = wt_number_at(row, "change_percent"), worse = wt_figure_at(row, "worse_percent");
        fprintf(out, "%-44s%12s%12s", wt_text_at(row, "name"), wt_precise_figure(wt_number_at(row, "a")).text,
                wt_precise_figure(wt_number_at(row, "b")).text);
        if (!isnan(percent))
            fprintf(out, "%+9.1f%%", percent);
        fprintf(out, "%s\n", worse >= 1 ? "  worse" : worse <= -1 ? "  better" : "");
    }
    char *heading = wt_format("Where %s goes", wt_text_at(comparison, "explained"));
    print_parts(out, heading, json_object_get(comparison, "causes"), SIZE_MAX);
    print_parts(out, "The ops that changed most", json_object_get(comparison, "ops"), MOST_OPS);
    free(heading);
}

static int compare(const json_t *a, const json_t *b, const struct wt_options *options, struct wt_error *err)
{
    json_t *all = wt_result_new(), *runs = json_array(), *run;
    size_t index;
    int status = 0;
    json_object_set_new(all, "runs", runs);
    for (size_t i = 0; i < json_array_size(a); i++) {
        const json_t *left = json_array_get(a, i), *right = json_array_get(b, i);
        json_array_append_new(runs, run = wt_result_new());
        json_object_update_new(run, json_pack("{sO*}", "varied", json_object_get(right, "varied")));
        wt_compare_results(left, right, run);
        json_t *regressions =
            options->fail_over.given
                ? regressions_of(left, right, json_object_get(run, "figures"), options->fail_over.value)
                : json_null();
        json_object_set_new(run, "regressions", regressions);
        char *point = wt_varied_text(json_object_get(run, "varied"));
        if (status == 0 && json_array_size(regressions))
            status = wt_infeasible(err, "%s is worse than --fail-over %g allows%s%s: %s", options->rest[1],
                                   options->fail_over.value, *point ? " at " : "", point,
                                   json_string_value(json_array_get(regressions, 0)));
        free(point);
    }
    bool is_list = json_array_size(a) > 1 || json_object_get(json_array_get(a, 0), "varied");
    status = wt_result_write(is_list ? all : json_array_get(runs, 0), options, err) ? -1 : status;
    fprintf(wt_table_stream(options), "A is %s, and B is %s\n", options->rest[0], options->rest[1]);
    json_array_foreach(runs, index, run) {
        print_comparison(wt_table_stream(options), run);
        wt_print_warnings(run);
    }
    json_decref(all);
    return status;
}

int wt_command_compare(const struct wt_options *options, struct wt_error *err)
{
    char *const *paths = options->rest;
    if (!paths[0] || !paths[1] || paths[2])
        return wt_bad_input(err, "compare needs two results: warptime compare A.json B.json");
    json_t *a = read_runs(paths[0], err), *b = a ? read_runs(paths[1], err) : NULL;
    int status = !b || check_pairs(a, b, paths, err) ? -1 : compare(a, b, options, err);
    json_decref(a);
    json_decref(b);
    return status;
}
