#include "sim/planner/plan/job.h"

#include "base/file.h"
#include "base/json.h"
#include "model/gpu/spec.h"
#include "sim/engines/list.h"
#include "sim/planner/plan/store.h"
#include "sim/serving/secrets.h"
#include "traces/packed.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

json_t *wt_job_run(const struct wt_job *job, struct wt_error *err)
{
    json_t *results = json_pack("[{}]"), *outcome = NULL;
    if (wt_bench_engine(&job->bench, &job->hardware, &job->fleet, results, err) == 0)
        outcome = json_pack("{sO}", "bench", json_array_get(results, 0));
    else if (err->status == WT_INFEASIBLE)
        outcome = json_pack("{so}", "out_of_memory", wt_json_text(err->message));
    json_decref(results);
    return outcome;
}

/* The file is an array, packed and unpacked by the same forms. */
#define PLACE_FORM "[ssss]"
#define LAYOUT_FORM "[iiiii f f ii iiii]"
#define FEATURES_FORM "[i bf s ii]"
#define LOAD_FORM "[I I i i i]"

int wt_job_write(json_t *value, const char *stem, const char *ending, struct wt_error *err)
{
    char *path = wt_format("%s%s", stem, ending), *text = json_dumps(value, JSON_COMPACT);
    int status = text ? wt_file_write(path, text, strlen(text), err)
                      : wt_bad_input(err, "cannot write %s: a job's paths must be UTF-8", path);
    free(text);
    free(path);
    json_decref(value);
    return status;
}

int wt_job_save(const void *saved, const char *stem, const char *store_folder, struct wt_error *err)
{
    const struct wt_job *job = saved;
    const struct wt_layout *layout = &job->fleet.layout;
    const struct wt_feature_options *features = &job->fleet.features;
    const struct wt_workload *workload = job->bench.workload;
    const char *cost_model = job->hardware.cost_model_path;
    json_t *slos = json_array();
    for (const struct wt_slo *slo = job->bench.slos; slo < job->bench.slos + job->bench.slo_count; slo++)
        json_array_append_new(
            slos, json_sprintf("%s:%s:%.17g", wt_latency_name(slo->metric), slo->statistic, slo->limit_ms));
    char **flags = wt_with_throwaway_secrets(job->fleet.engine, job->fleet.engine_flags);
    json_t *file = json_pack(
        "[" PLACE_FORM LAYOUT_FORM FEATURES_FORM LOAD_FORM "Oooo]", store_folder, job->fleet.engine->name,
        job->bench.model, cost_model ? cost_model : "", layout->tp, layout->pp, layout->dp, layout->ep,
        layout->gpus_per_node, layout->routing_skew,
        isinf(job->hardware.host_speed) ? 0 : job->hardware.host_speed, job->fleet.replicas,
        job->fleet.prefill_replicas, job->fleet.prefill.tp, job->fleet.prefill.dp, job->fleet.prefill.ep,
        job->fleet.prefill.gpus_per_node, features->speculative_tokens, features->acceptance_rate.given,
        features->acceptance_rate.value, features->draft_model ? features->draft_model : "",
        features->lora_adapters, features->lora_rank, (json_int_t)job->bench.max_concurrency,
        (json_int_t)workload->seed, workload->prefix_tokens, workload->adapters, workload->block_tokens,
        job->key, wt_json_texts(flags), slos, wt_workload_pack(workload));
    wt_words_free(flags);
    const struct wt_gpu *other = job->fleet.prefill.gpu;
    return wt_job_write(file, stem, WT_JOB_FILE, err) ||
                   (other && wt_job_write(wt_gpu_to_json(other), stem, WT_JOB_PREFILL_GPU, err))
               ? -1
               : wt_job_write(wt_gpu_to_json(&job->hardware.gpu), stem, WT_JOB_GPU, err);
}

/* A job, and what it points to besides its file. */
struct saved {
    struct wt_job job;
    const char *store_folder;
    struct wt_workload workload;
    WT_ARRAY(char *) flags;
    struct wt_slo *slos;
    struct wt_gpu prefill_gpu;
};

static int unpack(json_t *file, struct saved *saved, struct wt_error *err)
{
    struct wt_job *job = &saved->job;
    struct wt_layout *layout = &job->fleet.layout;
    struct wt_feature_options *features = &job->fleet.features;
    const char *engine, *cost_model, *draft;
    json_t *flags, *slos, *rows, *item;
    json_int_t concurrency, seed;
    double host_speed;
    int has_rate;
    if (json_unpack(file, "[" PLACE_FORM LAYOUT_FORM FEATURES_FORM LOAD_FORM "oooo!]", &saved->store_folder,
                    &engine, &job->bench.model, &cost_model, &layout->tp, &layout->pp, &layout->dp,
                    &layout->ep, &layout->gpus_per_node, &layout->routing_skew, &host_speed,
                    &job->fleet.replicas, &job->fleet.prefill_replicas, &job->fleet.prefill.tp,
                    &job->fleet.prefill.dp, &job->fleet.prefill.ep, &job->fleet.prefill.gpus_per_node,
                    &features->speculative_tokens, &has_rate, &features->acceptance_rate.value, &draft,
                    &features->lora_adapters, &features->lora_rank, &concurrency, &seed,
                    &saved->workload.prefix_tokens, &saved->workload.adapters, &saved->workload.block_tokens,
                    &job->key, &flags, &slos, &rows))
        return wt_fail(err, "the job's file is missing or damaged. The cache must be shared with every node");
    size_t index;
    json_array_foreach(flags, index, item)
        WT_PUSH(saved->flags, (char *)json_string_value(item));
    WT_PUSH(saved->flags, NULL);
    saved->slos = wt_alloc(json_array_size(slos), sizeof *saved->slos);
    json_array_foreach(slos, index, item)
        if (!json_is_string(item) || wt_slo_parse(&saved->slos[index], json_string_value(item), err))
            return wt_fail(err, "the job's objectives are damaged");
    wt_workload_unpack(rows, &saved->workload);
    features->acceptance_rate.given = has_rate;
    features->draft_model = *draft ? draft : NULL;
    job->bench = (struct wt_bench){job->bench.model, &saved->workload, concurrency, saved->slos,
                                   json_array_size(slos)};
    job->hardware = (struct wt_session_setup){.pace = WT_PACE_REAL,
                                              .host_speed = host_speed > 0 ? host_speed : INFINITY,
                                              .seed = saved->workload.seed = (uint64_t)seed,
                                              .cost_model_path = *cost_model ? cost_model : NULL};
    job->fleet.engine_flags = saved->flags.items;
    return (job->fleet.engine = wt_engine_find(engine, err)) ? 0 : -1;
}

/* Slurm signals all of a task's processes, and the engine's end may be noticed first. */
void wt_job_note_error(const char *stem, const struct wt_error *err)
{
    char *path = wt_format("%s" WT_JOB_ERROR, stem),
         *terminated = wt_format("by a signal: %s", strsignal(SIGTERM));
    if (err->status <= WT_INFEASIBLE && !strstr(err->message, terminated))
        wt_file_write(path, err->message, strlen(err->message), NULL);
    free(terminated);
    free(path);
}

static int read_gpu(const char *stem, const char *ending, struct wt_gpu *gpu, struct wt_error *err)
{
    char *path = wt_format("%s%s", stem, ending);
    int status = wt_gpu_resolve(path, gpu, err);
    free(path);
    return status;
}

/* Only a prefill pool of another type has a size of node of its own. */
static int read_gpus(struct saved *saved, const char *stem, struct wt_error *err)
{
    if (saved->job.fleet.prefill.gpus_per_node) {
        saved->job.fleet.prefill.gpu = &saved->prefill_gpu;
        if (read_gpu(stem, WT_JOB_PREFILL_GPU, &saved->prefill_gpu, err))
            return -1;
    }
    return read_gpu(stem, WT_JOB_GPU, &saved->job.hardware.gpu, err);
}

int wt_job_run_saved(const char *stem, struct wt_error *err)
{
    char *job_path = wt_format("%s" WT_JOB_FILE, stem);
    json_t *file = json_load_file(job_path, 0, NULL), *outcome = NULL;
    struct saved saved = {0};
    if (unpack(file, &saved, err) == 0 && read_gpus(&saved, stem, err) == 0)
        outcome = wt_job_run(&saved.job, err);
    int status = outcome ? wt_store_keep(saved.store_folder, saved.job.key, outcome, err) : -1;
    if (status)
        wt_job_note_error(stem, err);
    wt_workload_free(&saved.workload);
    free(saved.flags.items);
    free(saved.slos);
    json_decref(outcome);
    json_decref(file);
    free(job_path);
    return status;
}
