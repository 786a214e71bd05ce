#include "sim/estimate/learned.h"

#include "model/step/profiled.h"

#include <math.h>
#include <string.h>

/* For a step that was not seen, one without a graph stands in, or else another kind. But a recurrent layer
 * launches much more for a prefill than for a decode, which then takes the usual time. */
double wt_learned_layers_ns(const struct wt_replica_spec *spec, const struct wt_planned_step *step,
                            bool decodes)
{
    enum wt_step_kind kind = step->tokens <= step->sequences ? WT_STEP_DECODE
                             : decodes                       ? WT_STEP_MIXED
                                                             : WT_STEP_PREFILL;
    const enum wt_step_kind order[] = {kind, WT_STEP_MIXED, WT_STEP_PREFILL};
    size_t choices = kind == WT_STEP_DECODE && spec->footprint.recurrent_layers ? 1 : WT_COUNT(order);
    const struct wt_profiled_host *seen = &wt_stepper_profile(spec->stepper)->host;
    int bracket = wt_bracket_of(step->padded_tokens);
    for (size_t i = 0; i < choices; i++)
        for (int graph = step->launch != spec->launch_without_graph; graph >= 0; graph--) {
            double ns = seen->layers_ns[order[i]][graph][bracket];
            if (ns > 0)
                return ns;
        }
    return wt_reference_host.layer_ns[step->launch] * spec->footprint.layers;
}

static void leave_layers_out(struct wt_host_costs *host)
{
    memset(host->layer_ns, 0, sizeof host->layer_ns);
    host->experts_ns = host->all_reduce_ns = host->latent_ns = host->recurrent_ns = 0;
}

/* The thread that was watched does only a part of the rest, so it can only show that a model needs more. */
static void take_rest(struct wt_host_costs *host, const struct wt_profiled_host *seen)
{
    double of_step = fmax(seen->step_ns / (host->prepare_ns + host->sample_ns), 1);
    double of_sequence = fmax(seen->sequence_ns / (host->sequence_ns + host->sampled_ns), 1);
    host->prepare_ns *= of_step;
    host->sample_ns *= of_step;
    host->sequence_ns *= of_sequence;
    host->sampled_ns *= of_sequence;
    host->update_ns *= of_sequence;
}

/* The reverse of how an engine counts its cache's tokens. */
static double cache_bytes(const struct wt_replica_spec *spec, int64_t tokens)
{
    int32_t longest = (int32_t)WT_MIN(spec->limits.context_tokens, tokens);
    return (double)tokens * (spec->window_token_bytes || spec->state_bytes
                                 ? (double)wt_request_bytes(spec, longest) / longest
                                 : (double)spec->token_bytes);
}

/* The engine's rules are applied to the deployment that was learned, with the sizes that its ops show. What
 * they miss there, they are taken to miss with other limits and on other GPUs. */
static int explain_cache(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                         const struct wt_profile *profile, struct wt_error *err)
{
    struct wt_gpu gpu;
    if (wt_gpu_find(profile->gpu, &gpu, NULL))
        gpu = *spec->gpu;
    gpu.nvidia_smi_memory_mib += (profile->gpu_memory_bytes - gpu.cuda_memory_bytes) / (1 << 20);
    gpu.cuda_memory_bytes = profile->gpu_memory_bytes;
    struct wt_llm llm = *deployment->llm;
    llm.profiles = &(struct wt_profiles){{(struct wt_profile *)profile, 1, 1}};
    struct wt_deployment learned = {
        .llm = &llm,
        .gpu = &gpu,
        .engine = deployment->engine,
        .layout = {profile->tp, 1, 1, profile->ep, .gpus_per_node = profile->gpus_per_node},
        .host_speed = 1,
        .engine_flags = profile->engine_flags,
        .engine_version = deployment->engine_version,
        .waived_flags = deployment->waived_flags};
    struct wt_replica_spec then;
    int status = wt_replica_spec_begin(&then, &learned, NULL, err);
    if (status == 0)
        spec->unexplained_bytes =
            cache_bytes(&then, profile->kv_cache_tokens) - then.scheduler->kv_room_bytes(&then);
    else
        wt_error_set(err, WT_BAD_INPUT, "%s: as it was learned, %s", profile->path, err->message);
    wt_replica_spec_release(&then);
    return status;
}

int wt_spec_follow_profile(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                           struct wt_error *err)
{
    const struct wt_profile *profile = wt_stepper_profile(spec->stepper);
    if (!profile)
        return 0;
    spec->learned_host = *spec->host;
    spec->host = &spec->learned_host;
    spec->indexer_host_ns = 0;
    leave_layers_out(&spec->learned_host);
    take_rest(&spec->learned_host, &profile->host);
    return explain_cache(spec, deployment, profile, err);
}
