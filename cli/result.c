#include "cli/result.h"

#include "base/file.h"
#include "cli/hardware.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Rises when a key changes its meaning or goes; adding one does not count. */
enum { SCHEMA_VERSION = 1 };

bool wt_json_takes_stdout(const struct wt_options *options)
{
    return options->json && (strcmp(options->json, "-") == 0 || strcmp(options->json, "/dev/stdout") == 0);
}

FILE *wt_table_stream(const struct wt_options *options)
{
    return wt_json_takes_stdout(options) ? stderr : stdout;
}

static int check_output(const char *option, const char *path, struct wt_error *err)
{
    struct stat info;
    if (strcmp(path, "-") == 0)
        return wt_bad_input(err, "%s needs a file: only --json can go to standard output", option);
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        /* Opening a pipe just to try it would end its reader. */
        if (S_ISDIR(info.st_mode) || access(path, W_OK) != 0)
            return wt_bad_input(err, "%s %s: %s", option, path,
                                strerror(S_ISDIR(info.st_mode) ? EISDIR : errno));
        return 0;
    }
    struct wt_output trial;
    if (wt_output_begin(&trial, path, err))
        return wt_bad_input(err, "%s: %s", option, err->message);
    wt_output_discard(&trial);
    return 0;
}

int wt_check_outputs(const struct wt_options *options, struct wt_error *err)
{
    enum { OUTPUTS = 7 };
    const struct {
        const char *option, *path;
    } files[] = {{"--json", wt_json_takes_stdout(options) ? NULL : options->json},
                 {"--timeline", options->timeline},
                 {"--engine-log", options->engine_log},
                 {"--csv", options->plan.csv},
                 {"--schedule-csv", options->plan.schedule_csv},
                 {"--report", options->plan.report},
                 {"--out", options->model ? options->out : NULL}, /* Of learn. */
                 {"--trace", options->workload.trace},
                 {"--load-curve", options->plan.load_curve},
                 {"--model", options->url ? NULL : options->model},
                 {"--gpu", options->gpu},
                 {"--cost-model", options->cost_model},
                 {"--prices", options->price.prices},
                 {"the input", options->operands.count ? options->operands.items[0] : NULL},
                 {"the input", options->operands.count > 1 ? options->operands.items[1] : NULL}};
    for (size_t i = 0; i < OUTPUTS; i++) {
        if (!files[i].path)
            continue;
        if (check_output(files[i].option, files[i].path, err))
            return -1;
        WT_EACH(learned, options->learned)
            if (wt_same_file(files[i].path, *learned))
                return wt_bad_input(err, "%s and --learned name the same file, %s", files[i].option,
                                    *learned);
        for (size_t other = i + 1; other < WT_COUNT(files); other++) {
            bool is_file = files[other].path && (other < OUTPUTS || access(files[other].path, F_OK) == 0);
            if (is_file && wt_same_file(files[i].path, files[other].path))
                return wt_bad_input(err, "%s and %s name the same file, %s", files[i].option,
                                    files[other].option, files[i].path);
        }
    }
    return 0;
}

json_t *wt_result_new(void)
{
    return json_pack("{si ss}", "schema_version", SCHEMA_VERSION, "warptime_version", WT_VERSION);
}

json_t *wt_result_read(const char *path, const char *expected, struct wt_error *err)
{
    char *text = wt_file_read(path, NULL, err);
    if (!text)
        return NULL;
    json_error_t syntax;
    json_t *result = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    free(text);
    double version = wt_number_at(result, "schema_version");
    if (result && !(version > SCHEMA_VERSION))
        return result;
    if (result)
        wt_error_set(err, WT_BAD_INPUT, "%s is from a later warptime, with schema_version %g", path, version);
    else
        wt_error_set(err, WT_BAD_INPUT, "%s:%d: %s; %s", path, syntax.line, syntax.text, expected);
    json_decref(result);
    return NULL;
}

int wt_result_write(const json_t *result, const struct wt_options *options, struct wt_error *err)
{
    enum { FORMAT = JSON_INDENT(2) | JSON_REAL_PRECISION(15) };
    if (!options->json)
        return 0;
    struct wt_output output = {.stream = stdout};
    bool to_file = !wt_json_takes_stdout(options);
    if (to_file && wt_output_begin(&output, options->json, err))
        return -1;
    json_dumpf(result, output.stream, FORMAT);
    fputc('\n', output.stream);
    return to_file ? wt_output_commit(&output, err) : 0;
}

static void print_shares(FILE *out, const char *label, json_t *parts, double whole)
{
    const char *name, *separator = "";
    json_t *part;
    fprintf(out, "%-12s", label);
    json_object_foreach(parts, name, part)
        if (json_number_value(part) > 0) {
            fprintf(out, "%s%.1f%% %s", separator, 100 * json_number_value(part) / whole, name);
            separator = ", ";
        }
    fputc('\n', out);
}

void wt_print_prices_and_power(FILE *out, const json_t *result)
{
    if (wt_number_at(result, "gpu_time_s") > 0)
        print_shares(out, "Prices", json_object_get(result, "gpu_time_share"), 1);
    fprintf(out, "%-12s%.0f W per GPU (%s), %.1f J in all", "Power", wt_number_at(result, "power_per_gpu_w"),
            wt_text_at(result, "power_provenance"), wt_number_at(result, "energy_j"));
    if (!isnan(wt_number_at(result, "joules_per_output_token")))
        fprintf(out, ", %.3f J per output token", wt_number_at(result, "joules_per_output_token"));
    fputc('\n', out);
}

static void print_breakdown(FILE *out, const json_t *result)
{
    enum { MOST_UNKNOWN = 5, NAME_BYTES = 80 };
    size_t index;
    json_t *kernel;
    double all_s = wt_number_at(result, "gpus") * wt_number_at(result, "virtual_s");
    print_shares(out, "Waits for", json_object_get(result, "time_by_limit_s"), all_s);
    fprintf(out, "%-12s%s; GPUs idle %.1f%%; %.0f us from a launch to its start\n", "Bound by",
            wt_text_at(result, "bound_by"), 100 * wt_number_at(result, "gpu_idle_s") / all_s,
            1e6 * wt_number_at(result, "launch_and_queue_s") / wt_number_at(result, "launches"));
    json_array_foreach(json_object_get(result, "unknown_kernels"), index, kernel)
        if (index < MOST_UNKNOWN)
            fprintf(out, "%-12s%.1f%% %.*s\n", index ? "" : "Unknown", 100 * wt_number_at(kernel, "share"),
                    NAME_BYTES, wt_text_at(kernel, "name"));
}

void wt_print_span(FILE *out, const json_t *result)
{
    fprintf(out, "%-12s%.3f s virtual in %.3f s (%.1fx)", "Time", wt_number_at(result, "virtual_s"),
            wt_number_at(result, "wall_s"), wt_number_at(result, "speedup"));
    if (!isnan(wt_number_at(result, "host_cpu_s")))
        fprintf(out, "; host CPU %.3f s (%.0f%%)", wt_number_at(result, "host_cpu_s"),
                100 * wt_number_at(result, "host_time_share"));
    char *gpus = wt_gpus_text(result, "");
    fprintf(out, "\n%-12s%s: ", "GPU", gpus);
    free(gpus);
    double gpu_time_s = wt_number_at(result, "gpu_time_s");
    fprintf(out, "%.0f launches, %.3f s of work (%.0f%%), peak memory %.2f GiB\n",
            wt_number_at(result, "launches"), gpu_time_s, 100 * wt_number_at(result, "gpu_utilization"),
            wt_number_at(result, "peak_memory_bytes") / (1 << 30));
    if (gpu_time_s > 0) {
        print_shares(out, "GPU work", json_object_get(result, "gpu_time_by_kind_s"), gpu_time_s);
        print_breakdown(out, result);
    }
    wt_print_prices_and_power(out, result);
}

static void warn_of_names(const json_t *result, const char *key, const char *meaning)
{
    enum { MOST_NAMES = 12 };
    json_t *counts = json_object_get(result, key), *count;
    const char *name;
    size_t shown = 0;
    if (json_object_size(counts))
        wt_say("warning: %s:", meaning);
    json_object_foreach(counts, name, count)
        if (shown++ < MOST_NAMES)
            fprintf(stderr, "  %s (%" JSON_INTEGER_FORMAT "x)\n", name, json_integer_value(count));
    if (shown > MOST_NAMES)
        fprintf(stderr, "  and %zu more, under `%s` in --json\n", shown - MOST_NAMES, key);
}

void wt_print_warnings(const json_t *result)
{
    size_t index;
    json_t *warning;
    fflush(stdout);
    warn_of_names(result, "startup_unsupported_calls",
                  "these calls at start-up are not supported, and returned an error");
    warn_of_names(result, "unsupported_calls", "these calls are not supported, and returned an error");
    warn_of_names(result, "uncomputed", "the integer outputs of these were not computed");
    json_array_foreach(json_object_get(result, "warnings"), index, warning)
        wt_say("warning: %s", json_string_value(warning));
}
