/* warptime calibrate: the constants of a user's own servers, from a few of their results. */
#include "sim/estimate/calibrate.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/result.h"
#include "sim/emulator/run/span.h"
#include "sim/planner/plan/confidence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_figure(FILE *out, const json_t *run, enum wt_observed_figure median)
{
    const json_t *figure = json_object_get(run, wt_observed_keys[median]);
    figure = figure ? figure : json_object_get(run, wt_observed_keys[median + 1]);
    double measured = wt_number_at(figure, "measured");
    if (figure)
        fprintf(out, "%10.2f%+7.1f%%%+7.1f%%", measured,
                100 * (wt_number_at(figure, "before") / measured - 1),
                100 * (wt_number_at(figure, "after") / measured - 1));
    else
        fprintf(out, "%10s%16s", "-", "");
}

static void print_summary(FILE *out, const json_t *result, const struct wt_calibration_file *file,
                          const char *path)
{
    const json_t *item;
    size_t index;
    fprintf(out, "\n%s on %s under %s %s, calibrated\n\n%-18s%8s%8s\n", file->model, file->own.gpu,
            file->own.engine, file->engine_version, "Constant", "Usual", "Found");
    json_array_foreach(json_object_get(result, "fitted"), index, item)
        fprintf(out, "%-18s%8.2f%8.2f  %s\n", wt_text_at(item, "name"), wt_number_at(item, "usual"),
                wt_number_at(item, "found"), wt_text_at(item, "meaning"));
    fprintf(out, "\n%10s%8s%8s%10s%8s%8s  Run\n", "TPOT, ms", "Before", "After", "TTFT, ms", "Before",
            "After");
    json_array_foreach(json_object_get(result, "runs"), index, item) {
        print_figure(out, item, WT_OBSERVED_MEDIAN_TPOT);
        print_figure(out, item, WT_OBSERVED_MEDIAN_TTFT);
        fprintf(out, "  %s\n", wt_text_at(item, "file"));
    }
    fprintf(out,
            "\n%-12s%.1f%% of TPOT is left unexplained. The constants trade against one another, so read "
            "them together\n",
            "Fit", 100 * file->own.scatter);
    if (isnan(wt_number_at(result, "margin")))
        fprintf(out, "%-12sthe usual one: `plan` narrows it for a close fit to three different loads\n",
                "Margin");
    else
        fprintf(
            out,
            "%-12s`plan` allows for %.0f%% slower than predicted, with this model, GPU, engine and --tp\n",
            "Margin", 100 * (wt_number_at(result, "margin") - 1));
    fprintf(out, "%-12s--calibration %s, on estimate, plan or bench\n", "Use", path);
}

static int write_file(const struct wt_calibration_file *file, const char *path, json_t *result,
                      struct wt_error *err)
{
    json_t *json = wt_calibration_json(file);
    char *text = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(6)), *line = wt_format("%s\n", text);
    int status = wt_file_write(path, line, strlen(line), err);
    json_object_set_new(result, "calibration", json);
    free(text);
    free(line);
    return status;
}

static int calibrate(const struct wt_options *options, const struct wt_loaded_deployment *loaded,
                     const struct wt_observed_runs *all, json_t *result, struct wt_error *err)
{
    struct wt_calibration_file file;
    if (wt_calibrate_on(&loaded->deployment, all, &file, result, err))
        return -1;
    if (options->cost_model && !realpath(options->cost_model, file.cost_model_path))
        return wt_bad_input(err, "the cost model %s must be a regular file", options->cost_model);
    const struct wt_measured_runs *runs = wt_calibrated_runs(&file.own);
    json_object_set_new(result, "margin",
                        wt_json_number(runs ? wt_slowdown(runs, WT_USUAL_CONFIDENCE) : NAN));
    bool guessed = false;
    WT_EACH(run, all->runs)
        guessed |= run->lengths_guessed;
    if (guessed)
        wt_result_warn(result,
                       "some files have only the sums of their lengths, whose spread is guessed. vLLM's "
                       "--save-detailed and SGLang's --output-details list them");
    wt_engine_line_warn(&loaded->line, result);
    if (write_file(&file, options->out, result, err) || wt_result_write(result, options, err))
        return -1;
    print_summary(wt_table_stream(options), result, &file, options->out);
    wt_print_warnings(result);
    return 0;
}

static int read_runs(struct wt_observed_runs *all, const struct wt_options *options, struct wt_error *err)
{
    WT_EACH(path, options->operands) {
        if (wt_same_file(*path, options->out) || (options->json && wt_same_file(*path, options->json)))
            return wt_bad_input(err, "%s is a result to read, and cannot be written over", *path);
        if (wt_observed_read(all, *path, err))
            return -1;
    }
    return 0;
}

int wt_command_calibrate(const struct wt_options *options, struct wt_error *err)
{
    if (!options->operands.count)
        return wt_bad_input(
            err, "calibrate needs result files of your server, as `vllm bench serve --save-result` "
                 "writes them. Three loads do: a light one, a heavy one, and one of other lengths");
    if (!options->out)
        return wt_bad_input(
            err, "calibrate needs --out FILE, for what the other commands then take as --calibration");
    struct wt_loaded_deployment loaded;
    struct wt_observed_runs all = {0};
    json_t *result = wt_result_new();
    json_object_set_new(result, "warnings", json_array());
    int status = -1;
    if (wt_deployment_load(&loaded, "calibrate", options, err) == 0 && read_runs(&all, options, err) == 0) {
        loaded.deployment.features = &options->features;
        status = calibrate(options, &loaded, &all, result, err);
    }
    json_decref(result);
    wt_observed_release(&all);
    wt_deployment_release(&loaded);
    return status;
}
