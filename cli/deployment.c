#include "cli/deployment.h"

#include "cli/load_result.h"
#include "model/gpu/links.h"
#include "sim/emulator/run/span.h"
#include "sim/engines/list.h"
#include "sim/serving/overrides.h"

#include <stdlib.h>
#include <string.h>

static struct wt_layout given_layout(const struct wt_options *options, const struct wt_gpu *gpu)
{
    return (struct wt_layout){options->tp,
                              options->pp,
                              options->dp,
                              options->ep,
                              wt_gpus_per_node(gpu, options->gpus_per_node),
                              .routing_skew = options->routing_skew.given ? options->routing_skew.value : -1};
}

/* The other flags are the real engine's business, and it takes values that `estimate` does not. */
int wt_layout_for_engine(struct wt_layout *layout, const struct wt_engine *engine,
                         const struct wt_options *options, const struct wt_gpu *gpu, struct wt_error *err)
{
    struct wt_flags flags;
    struct wt_settings settings = {0};
    *layout = given_layout(options, gpu);
    bool failed = wt_flags_read(&flags, engine, options->rest, err) ||
                  wt_degrees_read(&settings, &flags, layout, err) ||
                  wt_settings_lay_out(&settings, layout, err);
    wt_flags_release(&flags);
    return failed ? -1 : 0;
}

/* The features take their own flags out of `line->rest`. */
static int read_settings(struct wt_engine_line *line, const struct wt_options *options,
                         const struct wt_llm *llm, struct wt_error *err)
{
    struct wt_features features = {0};
    json_t *unmodelled = json_array();
    struct wt_reading reading = {&line->settings, &line->rest, &features, options->waived_flags.items,
                                 unmodelled,      unmodelled};
    bool failed =
        wt_flags_read(&line->rest, line->flags.engine, options->rest, err) ||
        wt_features_read(&features, &options->features, llm, &line->rest, err) ||
        wt_degrees_read(&line->settings, &line->rest, &(struct wt_layout){.dp = options->dp}, err) ||
        wt_settings_read(&reading, err);
    line->has_features = features.speculation.tokens || features.lora.adapters;
    json_decref(unmodelled);
    wt_features_release(&features);
    return failed ? -1 : 0;
}

static int refuse_features(struct wt_error *err)
{
    return wt_bad_input(
        err, "a learned file holds no speculative decoding and no LoRA. `warptime bench` runs them");
}

int wt_refuse_features(const struct wt_engine_line *line, struct wt_error *err)
{
    return line->has_features ? refuse_features(err) : 0;
}

static int follow_learned(struct wt_engine_line *line, const struct wt_options *options, struct wt_llm *llm,
                          struct wt_error *err)
{
    return options->learned.count && (wt_refuse_features(line, err) ||
                                      wt_learned_files_load(&line->learned, options, &line->flags, llm, err))
               ? -1
               : 0;
}

int wt_engine_line_read(struct wt_engine_line *line, const struct wt_options *options, struct wt_llm *llm,
                        struct wt_error *err)
{
    *line = (struct wt_engine_line){0};
    /* Before they are read, which needs the config's layers. */
    if (options->learned.count && (options->features.speculative_tokens || options->features.lora_adapters))
        return refuse_features(err);
    const struct wt_engine *engine = wt_engine_find_modelled(options->engine, err);
    if (!engine || wt_flags_read(&line->flags, engine, options->rest, err) ||
        read_settings(line, options, llm, err) ||
        wt_override_config(llm, &line->flags, &line->settings, &line->completed, err) ||
        follow_learned(line, options, llm, err))
        return -1;
    struct wt_words words = {0};
    wt_flags_spell(&line->flags, &words);
    line->words = wt_words_end(&words);
    return 0;
}

void wt_engine_line_release(struct wt_engine_line *line)
{
    wt_flags_release(&line->flags);
    wt_flags_release(&line->rest);
    wt_words_free(line->words);
    wt_learned_files_release(&line->learned);
}

void wt_engine_line_warn(const struct wt_engine_line *line, json_t *result)
{
    const struct wt_engine *engine = line->flags.engine;
    char *ignored = wt_join_texts(json_object_get(result, "ignored_flags"));
    if (*ignored)
        wt_result_warn(result, "these engine flags are not modelled, and change nothing here: %s", ignored);
    free(ignored);
    if (line->completed)
        wt_result_warn(
            result,
            "%s %s takes so long a context only if its length is in the config, as it is here: %s '%s'",
            engine->title, engine->version, engine->overrides_flag,
            wt_flag_value(&line->flags, engine->overrides_flag));
}

int wt_deployment_load(struct wt_loaded_deployment *loaded, const char *command,
                       const struct wt_options *options, struct wt_error *err)
{
    *loaded = (struct wt_loaded_deployment){0};
    if (!options->model)
        return wt_bad_input(
            err, "%s needs --model M, such as --model llama-3.1-8b. `warptime models` lists the presets",
            command);
    if (!options->gpu)
        return wt_bad_input(err, "%s needs --gpu ID, such as --gpu h100-sxm. `warptime gpus` lists the ids",
                            command);
    if (wt_networked_gpu(options, options->gpu, &loaded->gpu, err) ||
        wt_prefill_load(&loaded->prefill, options, err) || wt_llm_load(&loaded->llm, options->model, err) ||
        wt_engine_line_read(&loaded->line, options, &loaded->llm, err) ||
        wt_learned_files_check_more(&loaded->line.learned, &loaded->line.flags, loaded->prefill.choices.flags,
                                    err))
        return -1;
    if (options->cost_model && !(loaded->own_cost_model = wt_model_load(options->cost_model, err)))
        return -1;
    loaded->deployment = (struct wt_deployment){.llm = &loaded->llm,
                                                .gpu = &loaded->gpu,
                                                .cost_model = loaded->own_cost_model ? loaded->own_cost_model
                                                                                     : wt_model_shipped(),
                                                .engine = loaded->line.flags.engine,
                                                .engine_version = options->engine_version,
                                                .router = options->router,
                                                .layout = given_layout(options, &loaded->gpu),
                                                .replicas = options->replicas,
                                                .prefill_replicas = options->prefill_replicas,
                                                .prefill = loaded->prefill.choices,
                                                .host_speed = options->host_speed,
                                                .engine_flags = loaded->line.words,
                                                .waived_flags = options->waived_flags.items};
    return 0;
}

void wt_deployment_release(struct wt_loaded_deployment *loaded)
{
    wt_engine_line_release(&loaded->line);
    wt_prefill_release(&loaded->prefill);
    wt_model_free(loaded->own_cost_model);
    wt_llm_free(&loaded->llm);
}

int wt_host_time_of(const struct wt_options *options, enum wt_host_time *host_time, struct wt_error *err)
{
    const char *how = options->host_time;
    *host_time = !how                          ? WT_HOST_TIME_USUAL
                 : strcmp(how, "counted") == 0 ? WT_HOST_TIME_COUNTED
                                               : WT_HOST_TIME_MEASURED;
    if (*host_time == WT_HOST_TIME_MEASURED && strcmp(how, "measured") != 0)
        return wt_bad_input(err, "--host-time '%s': expected counted or measured", how);
    if (*host_time == WT_HOST_TIME_COUNTED && options->realtime)
        return wt_bad_input(
            err, "--host-time counted cannot go with --realtime, where host time is this machine's own");
    return 0;
}
