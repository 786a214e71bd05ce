#include "sim/estimate/learned.h"

#include "model/step/profiled.h"

#include <math.h>

/* Where the engine ran no such step in a graph, one without stands in. A recurrent layer's prefills take
 * longer to launch than its decodes. */
static void take_layers(struct wt_host_costs *host, const struct wt_profiled_host *seen,
                        const struct wt_replica_spec *spec)
{
    double layers = spec->footprint.layers, recurrent = spec->footprint.recurrent_layers;
    double graph_decode_ns = seen->graph_decode_ns > 0 ? seen->graph_decode_ns : seen->decode_ns;
    double graph_prefill_ns = seen->graph_prefill_ns > 0 ? seen->graph_prefill_ns : seen->prefill_ns;
    double scans_ns = recurrent == 0                   ? 0
                      : spec->settings.no_whole_graphs ? fmax(graph_prefill_ns - graph_decode_ns, 0)
                      : seen->decode_ns > 0            ? fmax(seen->prefill_ns - seen->decode_ns, 0)
                                            : fmin(host->recurrent_ns * recurrent, graph_prefill_ns);
    host->recurrent_ns = scans_ns / fmax(recurrent, 1);
    host->layer_ns[WT_LAUNCH_GRAPH] = graph_decode_ns / layers;
    host->layer_ns[WT_LAUNCH_PIECES] = fmax(graph_prefill_ns - scans_ns, 0) / layers;
    double plain_ns = seen->prefill_ns > 0 ? seen->prefill_ns - scans_ns : seen->decode_ns;
    if (plain_ns <= 0)
        return;
    host->layer_ns[spec->launch_without_graph] = plain_ns / layers;
    host->experts_ns = host->all_reduce_ns = host->latent_ns = 0;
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
    take_layers(&spec->learned_host, &profile->host, spec);
    take_rest(&spec->learned_host, &profile->host);
    return explain_cache(spec, deployment, profile, err);
}
