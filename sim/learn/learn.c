#include "sim/learn/learn.h"

#include "base/json.h"
#include "model/gpu/links.h"
#include "model/llm/checkpoint.h"
#include "sim/learn/fit.h"
#include "sim/learn/probes.h"
#include "sim/learn/replay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int refuse_unlearnable(const struct wt_lesson *lesson, struct wt_error *err)
{
    const struct wt_layout *layout = &lesson->fleet->layout;
    const struct wt_settings *settings = lesson->settings;
    if (layout->pp > 1 || layout->dp > 1)
        return wt_bad_input(err,
                            "`learn` records one pipeline stage and one data-parallel rank, so lay the model "
                            "out with --tp and --ep alone");
    if (wt_llm_setting(lesson->llm, "index_topk"))
        return wt_refuse_sparse_attention(err);
    if (settings->kv_bytes || settings->kv_blocks || settings->kv_tokens)
        return wt_bad_input(err,
                            "`learn` records how large the engine makes its KV cache, so give the flag that "
                            "fixes its size only to `estimate` and `plan`");
    if (settings->transfers_kv || settings->needs_pools)
        return wt_bad_input(err, "`learn` starts one server, so give the flags for separate pools only to "
                                 "`estimate` and `plan`");
    return 0;
}

static int32_t context_tokens(const struct wt_lesson *lesson)
{
    enum { UNSTATED_TOKENS = 2048 };
    const struct wt_llm *llm = lesson->llm;
    return lesson->settings->context_tokens > 0 ? (int32_t)WT_MIN(lesson->settings->context_tokens, INT32_MAX)
           : llm->short_context_tokens          ? llm->short_context_tokens
           : llm->context_tokens                ? llm->context_tokens
                                                : UNSTATED_TOKENS;
}

static int check_run(const json_t *run, struct wt_error *err)
{
    size_t index;
    json_t *error;
    json_array_foreach(json_object_get(run, "errors"), index, error)
        if (json_string_length(error))
            return wt_fail(err, "request %zu failed: %s. The engine's log is in %s", index + 1,
                           json_string_value(error), wt_text_at(run, "engine_log"));
    if (!(wt_number_at(run, "kv_cache_tokens") > 0 && wt_number_at(run, "weight_bytes_per_gpu") > 0))
        return wt_fail(err,
                       "the engine's log does not say how large its weights and its KV cache are. Leave its "
                       "logging at the default");
    return 0;
}

/* The skew is given so that the run assumes none: a profile holds for any. */
static int record(const struct wt_lesson *lesson, struct wt_recorded_steps *recording, json_t *run,
                  struct wt_error *err)
{
    enum { SPARE_TOKENS = 8 }; /* An engine may keep some of the context back. */
    struct wt_workload probes;
    wt_probes_make(&probes, context_tokens(lesson) - SPARE_TOKENS, lesson->settings->running_requests);
    struct wt_bench_fleet fleet = *lesson->fleet;
    fleet.layout.routing_skew = WT_USUAL_ROUTING_SKEW;
    struct wt_op_reader reader = {wt_steps_take_ops, recording};
    struct wt_session_setup hardware = {*lesson->gpu, .pace = WT_PACE_REAL, .host_speed = 1,
                                        .op_reader = &reader};
    json_t *runs = json_pack("[O]", run);
    int status =
        wt_bench_engine(&(struct wt_bench){lesson->model, .workload = &probes}, &hardware, &fleet, runs, err);
    json_decref(runs);
    wt_workload_free(&probes);
    return status ? -1 : check_run(run, err);
}

static void note_extent(struct wt_profile *profile, const struct wt_recorded_steps *recording)
{
    profile->longest_absorbed_tokens = recording->longest_absorbed_tokens;
    WT_EACH(step, recording->steps) {
        profile->most_tokens = (int32_t)WT_MAX(profile->most_tokens, step->sizes.of[WT_SIZE_TOKENS]);
        profile->most_sequences = (int32_t)WT_MAX(profile->most_sequences, step->sizes.of[WT_SIZE_SEQUENCES]);
    }
}

static json_t *fit(const struct wt_lesson *lesson, const struct wt_recorded_steps *recording,
                   const json_t *run)
{
    const struct wt_layout *layout = &lesson->fleet->layout;
    const char *version = wt_text_at(run, "engine_version");
    char *digest = wt_config_digest(lesson->llm), *class = wt_gpu_class(lesson->gpu, layout->tp);
    struct wt_profile draft = {.model = lesson->llm->name,
                               .model_type = wt_text_at(lesson->llm->config, "model_type"),
                               .config_digest = digest,
                               .engine = lesson->fleet->engine->name,
                               .engine_version = *version ? version : lesson->fleet->engine->version,
                               .engine_flags = lesson->stored_flags,
                               .quantization = lesson->settings->quantization,
                               .gpu = lesson->gpu->id,
                               .gpu_class = class,
                               .tp = layout->tp,
                               .ep = layout->ep,
                               .gpus_per_node = wt_gpus_per_node(lesson->gpu, layout->gpus_per_node),
                               .gpu_memory_bytes = lesson->gpu->cuda_memory_bytes,
                               .weight_bytes = llround(wt_number_at(run, "weight_bytes_per_gpu")),
                               .kv_cache_tokens = llround(wt_number_at(run, "kv_cache_tokens")),
                               .assumptions = json_object_get(run, "assumptions")};
    note_extent(&draft, recording);
    wt_fit_ops(&draft, recording, lesson->gpu);
    wt_fit_host(&draft.host, recording);
    json_t *json = wt_profile_json(&draft);
    free(draft.ops.items);
    free(digest);
    free(class);
    return json;
}

static void report_run(const json_t *run, json_t *result)
{
    static const char *const KEYS[] = {
        "model",           "gpu",           "gpus",           "tp",         "ep",
        "engine",          "engine_flags",  "engine_version", "backends",   "engine_settings",
        "kv_cache_tokens", "assumptions",   "warnings",       "real_ranks", "weight_bytes_per_gpu",
        "gpu_time_share",  "startup_wall_s"};
    for (size_t i = 0; i < WT_COUNT(KEYS); i++)
        if (json_object_get(run, KEYS[i]))
            json_object_set(result, KEYS[i], json_object_get(run, KEYS[i]));
}

/* The profile is read from what will be stored, so that the check covers the file. */
static int conclude(const struct wt_lesson *lesson, struct wt_recorded_steps *recording, const json_t *run,
                    struct wt_profile *profile, json_t *result, struct wt_error *err)
{
    if (wt_steps_cut(recording, lesson->llm->vocab_size / lesson->fleet->layout.tp, err) ||
        wt_profile_read(profile, fit(lesson, recording, run), "what was recorded cannot be stored", err))
        return -1;
    json_object_update_new(result,
                           json_pack("{sI sI si si}", "steps", (json_int_t)recording->steps.count, "ops",
                                     (json_int_t)profile->ops.count, "most_tokens", profile->most_tokens,
                                     "most_sequences", profile->most_sequences));
    return wt_replay_check(profile, recording, lesson->gpu, result, err);
}

int wt_learn(const struct wt_lesson *lesson, struct wt_profile *profile, json_t *result, struct wt_error *err)
{
    *profile = (struct wt_profile){0};
    struct wt_recorded_steps recording = {0};
    json_t *run = json_object();
    int status = refuse_unlearnable(lesson, err) ? -1 : record(lesson, &recording, run, err);
    report_run(run, result);
    if (status == 0)
        status = conclude(lesson, &recording, run, profile, result, err);
    json_decref(run);
    wt_steps_release(&recording);
    return status;
}
