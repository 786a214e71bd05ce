#include "sim/engines/sglang/memory.h"

#include "model/gpu/libraries.h"
#include "sim/engines/sglang/releases.h"

#include <math.h>
#include <string.h>

static const double MIB = 1 << 20;

/* The first row that fits the card and the release applies. */
static const struct size_class {
    int32_t below_gib, since;
    int64_t step_tokens, decode_graph, wide_decode_graph; /* The last is for 4 GPUs or more. */
} SIZE_CLASSES[] = {
    {20, 0, 2048, 8, 8},
    {35, WT_RELEASE(0, 5, 20), 4096, 48, 160},
    {35, WT_RELEASE(0, 5, 5), 2048, 24, 80},
    {35, 0, 2048, 16, 80},
    {60, 0, 4096, 32, 160},
    {160, 0, 8192, 256, 512},
    {INT32_MAX, 0, 16384, 512, 512},
};

static const struct size_class *size_class_of(const struct wt_replica_spec *spec)
{
    const struct size_class *class = SIZE_CLASSES;
    while (spec->gpu->nvidia_smi_memory_mib / 1024 >= class->below_gib || spec->release < class->since)
        class ++;
    return class;
}

/* Unless asked, it serves Gemma 3 and Llama 4 as text models. */
static bool takes_images(const struct wt_llm_shape *shape)
{
    return shape->multimodal && strcmp(shape->model_type, "gemma3_text") != 0 &&
           strcmp(shape->model_type, "llama4_text") != 0;
}

static void settle_graphs(struct wt_replica_spec *spec, const struct size_class *class)
{
    struct wt_settings *settings = &spec->settings;
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    if (!settings->decode_graph_tokens) {
        settings->decode_graph_tokens =
            spec->layout.tp * spec->ranks < 4 ? class->decode_graph : class->wide_decode_graph;
        if (settings->running_requests && spec->release >= WT_SGLANG_FEWER_GRAPHS)
            settings->decode_graph_tokens = WT_MIN(settings->decode_graph_tokens, settings->running_requests);
    }
    /* Of the models that take images, only Kimi's are known to work in them. */
    settings->no_prefill_graphs |= spec->layout.pp > 1 || spec->release < WT_SGLANG_PREFILL_GRAPHS ||
                                   (takes_images(shape) && !shape->kv_rank);
    if (settings->prefill_graph_tokens || settings->no_chunks)
        return;
    int64_t latent_tokens = spec->release >= WT_SGLANG_LATENT_GRAPHS ? 8192 : 2048;
    settings->prefill_graph_tokens =
        WT_MIN(settings->step_tokens, shape->kv_rank ? latent_tokens : INT32_MAX);
    if (settings->kv_tokens)
        settings->prefill_graph_tokens = WT_MIN(settings->prefill_graph_tokens, settings->kv_tokens);
}

static double graph_reserve_mib(const struct wt_replica_spec *spec)
{
    const struct wt_settings *settings = &spec->settings;
    double largest = (double)settings->decode_graph_tokens;
    double mib = settings->no_decode_graphs ? 0 : 2 * largest;
    if (spec->ranks > 1)
        mib += largest * spec->ranks * (largest > 300 ? 4.5 : 3);
    if (settings->no_prefill_graphs)
        return mib;
    if (wt_stepper_shape(spec->stepper)->kv_rank)
        return mib + 1536;
    for (int32_t size = 0; size < settings->prefill_graph_tokens; mib += 8)
        wt_launch_of(spec, true, size + 1, &size);
    return mib;
}

/* An image encoder takes a twentieth of the fraction, and more the larger it is than ViT-L. */
static double share_without_encoder(const struct wt_llm_shape *shape)
{
    double size = shape->vision_layers * pow(shape->vision_hidden / 1024.0, 2) / 24;
    return 0.95 * (size > 0 ? WT_MAX(WT_MIN(1.1 - 0.1 * size, 1.05), 0.8) : 1);
}

static double usual_memory_fraction(const struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    double total_mib = (double)spec->gpu->nvidia_smi_memory_mib;
    double reserved_mib = 512 + 1.5 * (double)WT_MAX(spec->settings.step_tokens, 2048) +
                          128.0 * spec->layout.tp * spec->ranks * spec->layout.pp + graph_reserve_mib(spec);
    reserved_mib = WT_MAX(reserved_mib, total_mib > 60 * 1024 ? 10 * 1024 : 0);
    return round(1000 * (1 - reserved_mib / total_mib)) / 1000 *
           (takes_images(shape) ? share_without_encoder(shape) : 1);
}

/* Only gpt-oss, Llama 4, Gemma 4 and DeepSeek V4 have a pool for their windowed layers, with a fixed share of
 * the tokens of the other. In other models those layers keep the whole context. */
static void settle_windows(struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    bool own_pool = spec->token_bytes > 0 && (shape->sinks || (shape->chunked && shape->multimodal) ||
                                              shape->full_head_dim != shape->head_dim);
    double share = shape->out_groups ? 0.1 : 0.8;
    spec->token_bytes += llround((own_pool ? share : 1) * (double)spec->window_token_bytes);
    spec->window_token_bytes = 0;
}

/* The fraction is of what is free once there are communicators, and before the weights are loaded. */
static double pools_bytes(const struct wt_replica_spec *spec)
{
    int32_t gpus = spec->layout.tp * spec->ranks * spec->layout.pp;
    double free_bytes = wt_usable_bytes(spec) - (double)wt_communicator_bytes(spec->gpu, gpus);
    double image_cache_bytes = takes_images(wt_stepper_shape(spec->stepper)) ? 100 * MIB : 0;
    return spec->settings.memory_fraction * free_bytes - (double)spec->limits.weight_bytes_per_gpu -
           image_cache_bytes;
}

/* As _calculate_mamba_ratio: with a prefix cache, a request has states besides its own. */
static int64_t request_slots(const struct wt_settings *settings)
{
    const char *strategy = settings->state_strategy ? settings->state_strategy : "auto";
    if (settings->no_prefix_cache)
        return 1;
    if (strcmp(strategy, "no_buffer") == 0 || (strcmp(strategy, "auto") == 0 && settings->no_overlap))
        return 3;
    return settings->no_overlap || strcmp(strategy, "extra_buffer_lazy") == 0 ? 4 : 5;
}

/* As _handle_max_mamba_cache: recurrent states have a pool of their own, which limits the running requests.
 * They are cached at the ends of a scan's chunks, in the slots that no request holds. */
static int settle_states(struct wt_replica_spec *spec, struct wt_error *err)
{
    enum { CHUNK_TOKENS = 64, MOST_REQUESTS = 2048 };
    struct wt_settings *settings = &spec->settings;
    double ratio = settings->state_ratio > 0 ? settings->state_ratio : 0.9;
    if (pools_bytes(spec) <= 0)
        return 0;
    if (settings->state_slots)
        settings->state_slots /= spec->ranks;
    else if (settings->no_prefix_cache && settings->running_requests)
        settings->state_slots = settings->running_requests;
    else
        settings->state_slots =
            (int64_t)(pools_bytes(spec) * ratio / (1 + ratio) / spec->footprint.state_bytes) - 1;
    int64_t most = settings->state_slots / request_slots(settings);
    if (most < 1)
        return wt_infeasible(
            err, "SGLang's pool of recurrent states has no room for a request, which needs %lld of %.0f MiB",
            (long long)request_slots(settings), spec->footprint.state_bytes / MIB);
    settings->running_requests =
        WT_MIN(most, settings->running_requests ? settings->running_requests : MOST_REQUESTS);
    if (!settings->no_prefix_cache) {
        spec->state_grid_tokens = WT_MAX(settings->block_tokens, CHUNK_TOKENS);
        spec->cached_states =
            settings->state_slots - settings->running_requests * (request_slots(settings) - 2);
    }
    return 0;
}

int wt_sglang_settle_memory(struct wt_replica_spec *spec, struct wt_error *err)
{
    struct wt_settings *settings = &spec->settings;
    const struct size_class *class = size_class_of(spec);
    int64_t prompt_tokens = settings->prompt_step_tokens ? settings->prompt_step_tokens : 16384;
    settings->no_chunks = settings->step_tokens < 0;
    if (settings->step_tokens <= 0)
        settings->step_tokens = settings->no_chunks ? prompt_tokens : class->step_tokens;
    settings->prompt_step_tokens = prompt_tokens;
    settle_graphs(spec, class);
    if (settings->memory_fraction == 0)
        settings->memory_fraction = WT_MAX(usual_memory_fraction(spec), 1e-3);
    /* The ranks share all that out only after the reserve is worked out. */
    if (settings->running_requests)
        settings->running_requests = WT_MAX(settings->running_requests / spec->ranks, 1);
    if (!settings->no_chunks) {
        settings->step_tokens = WT_MAX(settings->step_tokens / spec->ranks, 1);
        settings->prefill_graph_tokens = WT_MIN(settings->prefill_graph_tokens, settings->step_tokens);
    }
    settle_windows(spec);
    return spec->footprint.recurrent_layers ? settle_states(spec, err) : 0;
}

double wt_sglang_kv_room_bytes(const struct wt_replica_spec *spec)
{
    double slots = spec->footprint.recurrent_layers ? (double)spec->settings.state_slots + 1 : 0;
    return pools_bytes(spec) - slots * spec->footprint.state_bytes;
}
