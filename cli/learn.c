/* warptime learn: a model's steps and memory, from one start of the real engine. */
#include "sim/learn/learn.h"
#include "base/file.h"
#include "base/string.h"
#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/load_result.h"

#include <stdlib.h>

static void print_summary(FILE *out, const json_t *result)
{
    fprintf(out, "\n%s on %.0f x virtual %s, learned into %s\n\n", wt_text_at(result, "model"),
            wt_number_at(result, "gpus"), wt_text_at(result, "gpu"), wt_text_at(result, "out"));
    fprintf(out, "%-12s%.0f kinds, from %.0f steps of up to %.0f tokens and %.0f sequences\n", "Ops",
            wt_number_at(result, "ops"), wt_number_at(result, "steps"), wt_number_at(result, "most_tokens"),
            wt_number_at(result, "most_sequences"));
    const char *kind;
    json_t *errors;
    char *list = NULL;
    json_object_foreach(json_object_get(result, "step_errors"), kind, errors)
        wt_append(&list, ", ", "%s %.1f%% (%.1f%%)", kind, 100 * wt_number_at(errors, "mean"),
                  100 * wt_number_at(errors, "worst"));
    fprintf(out, "%-12son those steps, mean (worst): %s\n", "Errors", list);
    free(list);
    wt_print_engine(out, result);
    fprintf(out, "%-12s%.1f%% of the GPU's time is in kernels that are priced by a guess\n", "Prices",
            100 * wt_number_at(json_object_get(result, "gpu_time_share"), "unknown"));
    wt_print_assumptions(out, result);
}

static int learn(const struct wt_options *options, const struct wt_lesson *lesson, struct wt_error *err)
{
    struct wt_profile profile;
    json_t *result = wt_result_new();
    int status = wt_learn(lesson, &profile, result, err) ? -1 : wt_profile_save(&profile, options->out, err);
    if (status == 0) {
        json_object_set_new(result, "out", wt_json_text(options->out));
        status = wt_result_write(result, options, err);
        print_summary(wt_table_stream(options), result);
    }
    wt_print_warnings(result);
    wt_profile_release(&profile);
    json_decref(result);
    return status;
}

static int learn_deployment(const struct wt_options *options, const struct wt_loaded_deployment *loaded,
                            struct wt_error *err)
{
    const struct wt_engine_line *line = &loaded->line;
    struct wt_bench_fleet fleet = {.replicas = 1,
                                   .engine_flags = line->words,
                                   .log_path = options->engine_log,
                                   .engine = line->flags.engine,
                                   .every_rank = options->every_rank};
    if (wt_refuse_features(line, err) ||
        wt_layout_for_engine(&fleet.layout, fleet.engine, options, &loaded->gpu, err))
        return -1;
    struct wt_lesson lesson = {options->model, &loaded->llm,    &loaded->gpu,
                               &fleet,         &line->settings, wt_flags_to_store(&line->flags)};
    int status = learn(options, &lesson, err);
    wt_words_free(lesson.stored_flags);
    return status;
}

int wt_command_learn(const struct wt_options *options, struct wt_error *err)
{
    if (!options->out)
        return wt_bad_input(err,
                            "learn needs --out FILE, for what `estimate` and `plan` then take as --learned");
    char *config = wt_format("%s/config.json", options->model ? options->model : "");
    bool overwrites = wt_same_file(options->out, config);
    free(config);
    if (overwrites)
        return wt_bad_input(err, "--out names the model's own config, %s", options->out);
    struct wt_loaded_deployment loaded;
    int status =
        wt_deployment_load(&loaded, "learn", options, err) ? -1 : learn_deployment(options, &loaded, err);
    wt_deployment_release(&loaded);
    return status;
}
