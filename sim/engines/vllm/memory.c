#include "sim/engines/vllm/memory.h"

#include "model/gpu/libraries.h"
#include "sim/engines/vllm/releases.h"

#include <math.h>
#include <string.h>

static const double GIB = 1 << 30;

struct wt_vllm_batch wt_vllm_usual_batch(const struct wt_replica_spec *spec)
{
    const struct wt_gpu *gpu = spec->gpu;
    double memory_gib = (double)gpu->cuda_memory_bytes / GIB;
    bool gb10 = gpu->compute_major == 12 && gpu->compute_minor == 1 && spec->release >= WT_VLLM_SMALL_GB10;
    if (memory_gib >= 160 && spec->release >= WT_VLLM_BLACKWELL_LIMITS)
        return (struct wt_vllm_batch){1024, 16384};
    if (memory_gib >= 70 && !strcasestr(gpu->name, "a100") && !gb10)
        return (struct wt_vllm_batch){1024, 8192};
    return (struct wt_vllm_batch){256, 2048};
}

static double group_layers(double some, double others)
{
    double fewer = WT_MIN(some, others), more = WT_MAX(some, others);
    return more < 1.5 * fewer ? more : fewer;
}

/* Windowed and full layers are dealt into groups of one size, and the last group of each kind is padded. */
static void pad_layer_groups(struct wt_replica_spec *spec)
{
    double windowed = spec->footprint.window_layers;
    if (windowed == 0 || spec->token_bytes == 0)
        return;
    double layer_bytes = (double)spec->window_token_bytes / windowed;
    double full = ceil((double)spec->token_bytes / layer_bytes);
    double group = group_layers(full, windowed);
    spec->token_bytes = llround(ceil(full / group) * group * layer_bytes);
    spec->window_token_bytes = llround(ceil(windowed / group) * group * layer_bytes);
}

/* As Platform._align_hybrid_block_size and MambaManager.max_allocated_blocks_per_request: a block grows until
 * one layer's holds one layer's state, and the layers are dealt into groups as above. A sequence has a block
 * of states for itself and for each token of a draft. With a prefix cache it keeps that of the last boundary
 * too. */
static void page_states(struct wt_replica_spec *spec)
{
    enum { LATENT_BLOCK_TOKENS = 128 };
    const struct wt_footprint *footprint = &spec->footprint;
    struct wt_settings *settings = &spec->settings;
    double recurrent = footprint->recurrent_layers, drafted = spec->decode_tokens - 1;
    double full = footprint->attention_layers +
                  (spec->drafter ? wt_stepper_footprint(spec->drafter).attention_layers : 0);
    double layer_bytes = (double)spec->token_bytes / full, group = group_layers(full, recurrent);
    double state_bytes = (footprint->state_bytes + drafted * footprint->draft_state_bytes) / recurrent;
    double unit = (double)WT_MAX(settings->block_tokens,
                                 wt_stepper_shape(spec->stepper)->kv_rank ? LATENT_BLOCK_TOKENS : 1);
    settings->block_tokens = llround(fmin(ceil(state_bytes / (unit * layer_bytes)) * unit, 1 << 28));
    spec->token_bytes = llround(ceil(full / group) * group * layer_bytes);
    int64_t bytes = llround(ceil(recurrent / group) * group * layer_bytes) * settings->block_tokens;
    spec->state_bytes = bytes * spec->decode_tokens;
    if (spec->release >= WT_VLLM_COUNTS_PAGES && !settings->no_whole_graphs && !settings->eager &&
        !settings->no_graphs)
        spec->running_page_bytes = llround(group * layer_bytes) * settings->block_tokens;
    if (!settings->no_prefix_cache) {
        spec->checkpoint_bytes = bytes;
        spec->state_grid_tokens = settings->block_tokens;
        spec->cached_states = INT64_MAX;
    }
}

/* What is taken before vLLM first looks at the free memory, and so is outside its fraction: a communicator
 * for each kind of group, and the buffers of its own all-reduce. */
static double starting_bytes(const struct wt_replica_spec *spec)
{
    const struct wt_layout *layout = &spec->layout;
    const struct wt_gpu *gpu = spec->gpu;
    int32_t expert_gpus = wt_stepper_shape(spec->stepper)->experts ? layout->tp * spec->ranks : 1;
    double all_reduce = layout->tp > 1 && wt_gpu_has_multicast(gpu) ? 0.24 * GIB : 0;
    return all_reduce +
           (double)(wt_communicator_bytes(gpu, layout->tp) + wt_communicator_bytes(gpu, layout->pp) +
                    wt_communicator_bytes(gpu, spec->ranks) + wt_communicator_bytes(gpu, expert_gpus));
}

int wt_vllm_settle_cache(struct wt_replica_spec *spec, struct wt_error *err)
{
    struct wt_settings *settings = &spec->settings;
    if (!settings->block_tokens)
        settings->block_tokens = spec->release >= WT_VLLM_LARGE_BLOCKS ? 64 : 16;
    if (spec->footprint.recurrent_layers)
        page_states(spec);
    else if (wt_stepper_shape(spec->stepper)->out_groups)
        spec->state_bytes = llround(spec->footprint.state_bytes);
    else
        pad_layer_groups(spec);
    settings->no_growing_cache |= spec->release < WT_VLLM_GROWING_CACHE;
    if (settings->memory_fraction == 0)
        settings->memory_fraction = !settings->no_growing_cache              ? 1
                                    : spec->release >= WT_VLLM_COUNTS_GRAPHS ? 0.92
                                                                             : 0.9;
    double total = (double)spec->gpu->cuda_memory_bytes,
           free_bytes = wt_usable_bytes(spec) - starting_bytes(spec);
    if (settings->no_growing_cache && settings->memory_fraction * total > free_bytes)
        return wt_infeasible(
            err, "vLLM would not start: --gpu-memory-utilization %g is %.1f GiB, and only %.1f are free",
            settings->memory_fraction, settings->memory_fraction * total / GIB, free_bytes / GIB);
    return 0;
}

/* One number of 32 bits for each running request and each word of the vocabulary. */
static double logits_bytes(const struct wt_replica_spec *spec)
{
    return 4 * (double)spec->settings.running_requests * wt_stepper_shape(spec->stepper)->vocab;
}

static int32_t widest_mlp(const struct wt_llm_shape *shape)
{
    for (int32_t i = 0; i < shape->layers; i++)
        if (!(shape->layer_kinds[i] & (WT_LAYER_SPARSE | WT_LAYER_NO_MLP)))
            return WT_MAX(shape->intermediate, shape->shared_intermediate);
    return shape->shared_intermediate;
}

/* The cached tokens that latent attention expands at a time. */
static double latent_chunk_tokens(const struct wt_replica_spec *spec)
{
    const struct wt_settings *settings = &spec->settings;
    double wanted = WT_MAX(8.0 * spec->limits.context_tokens,
                           4.0 * (double)(settings->running_requests * settings->block_tokens));
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    return shape->kv_rank && !shape->out_groups ? WT_MIN(wanted, 65536) : 0;
}

/* Such a chunk's keys and values, beside a full budget of queries and their results. */
static double expansion_values(const struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    double heads = (double)shape->heads / spec->layout.tp, width = shape->head_dim + shape->value_dim;
    return latent_chunk_tokens(spec) * heads * (width - shape->rotary_dim) +
           (shape->kv_rank ? (double)spec->settings.step_tokens * (heads * width + shape->hidden) : 0);
}

/* Kept for good: a chunk of latent vectors, and two buffers with a row for each choice of an expert, by all
 * ranks and wherever that expert is. */
static double workspace_values(const struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    const struct wt_layout *layout = &spec->layout;
    double width = (double)shape->expert_intermediate * layout->ep / (layout->tp * layout->dp);
    double rows = (double)spec->settings.step_tokens * spec->ranks * shape->top_k;
    if (wt_vllm_batches_experts(spec))
        rows = (double)(spec->release >= WT_VLLM_SHORT_DEEPEP ? spec->settings.step_tokens
                                                              : WT_VLLM_BATCHED_TOKENS) *
               shape->experts;
    return rows * (WT_MAX(width, shape->expert_hidden) +
                   WT_MAX(shape->ungated_mlp ? width : 2 * width, shape->expert_hidden)) +
           latent_chunk_tokens(spec) * (shape->kv_rank + shape->rotary_dim);
}

/* A later stage receives the hidden state and the residual, and copies them to buffers that it keeps. */
static double received_values(const struct wt_replica_spec *spec)
{
    double hidden = wt_stepper_shape(spec->stepper)->hidden;
    return spec->layout.pp > 1 ? 2 * (double)spec->settings.step_tokens * hidden : 0;
}

static double hidden_state_bytes(const struct wt_replica_spec *spec)
{
    return (double)spec->settings.step_tokens * wt_stepper_shape(spec->stepper)->hidden *
           spec->footprint.activation_bytes;
}

/* Logits come in 16 bits and are widened. Those of all the tokens of drafts are widened a GiB at a time. */
static double sampling_bytes(const struct wt_replica_spec *spec)
{
    double wide_bytes = logits_bytes(spec) * spec->decode_tokens;
    return hidden_state_bytes(spec) + wide_bytes / 2 + WT_MAX(logits_bytes(spec), WT_MIN(wide_bytes, GIB));
}

/* The warm-up asks for a prompt's log-probabilities, which are worked out a chunk at a time. */
static double prompt_logits_bytes(const struct wt_replica_spec *spec)
{
    enum { CHUNK_TOKENS = 1024 };
    double tokens = (double)WT_MIN(spec->settings.step_tokens, CHUNK_TOKENS);
    return tokens * wt_stepper_shape(spec->stepper)->vocab * spec->footprint.activation_bytes;
}

/* With tensor parallelism, a GPU also has its own part of those, and all parts as they were gathered. */
static double gathered_logits_bytes(const struct wt_replica_spec *spec)
{
    return spec->layout.tp > 1 ? (1 + 1.0 / spec->layout.tp) * prompt_logits_bytes(spec) : 0;
}

static bool has_type(const struct wt_llm_shape *shape, const char *const *types)
{
    while (*types && strcmp(shape->model_type, *types) != 0)
        types++;
    return *types;
}

/* As default_breakable_cudagraph_architectures. */
bool wt_vllm_is_uncompiled(const struct wt_replica_spec *spec)
{
    static const char *const TYPES[] = {"qwen3_5_text", "qwen3_5_moe_text", "kimi_linear", "deepseek_v32",
                                        "glm_moe_dsa",  "deepseek_v4",      NULL};
    return spec->settings.eager ||
           (spec->release >= WT_VLLM_UNCOMPILED_TYPES && has_type(wt_stepper_shape(spec->stepper), TYPES));
}

/* These families run on transformers' own code, which is compiled within its first step. */
static bool compiles_in_a_step(const struct wt_llm_shape *shape)
{
    static const char *const TYPES[] = {"llama", "qwen2", "phi3", "gemma", NULL};
    return has_type(shape, TYPES);
}

/* A start that compiles the model times the fused look-up and norm on a copy of the embedding table, which
 * may count as a step's. Split tables and multimodal models look tokens up apart from the compiler.
 */
static double compiling_bytes(const struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    bool counted = spec->release < WT_VLLM_IGNORES_COMPILER || compiles_in_a_step(shape);
    if (!counted || wt_vllm_is_uncompiled(spec) || spec->layout.tp > 1 || shape->multimodal)
        return 0;
    double rows = shape->vocab + 2 * (double)spec->settings.step_tokens;
    return rows * shape->hidden * spec->footprint.activation_bytes;
}

/* What a layer holds at a time for each token. */
static double token_values(const struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    return 3.0 * widest_mlp(shape) / spec->layout.tp + 4 * shape->hidden;
}

/* The most that the layers allocate, with a full budget of tokens. */
static double forward_bytes(const struct wt_replica_spec *spec)
{
    double values = WT_MAX((double)spec->settings.step_tokens * token_values(spec), expansion_values(spec));
    return (values + received_values(spec)) * spec->footprint.activation_bytes;
}

/* In a graph, FlashAttention 3 has room for the results of its most splits. */
static double split_bytes(const struct wt_replica_spec *spec, const struct wt_stepper *stepper,
                          int64_t tokens)
{
    enum { SPLITS = 32 };
    const struct wt_llm_shape *shape = wt_stepper_shape(stepper);
    double values = (double)tokens * shape->heads * (shape->kv_rank ? shape->kv_rank : shape->value_dim);
    return spec->gpu->compute_major == 9 ? 4.0 * SPLITS * values / spec->layout.tp : 0;
}

/* Their pool holds what the layers allocate in the largest. A drafter's later passes have graphs for every
 * number of requests, with their 16-bit logits inside. */
static double graph_bytes(const struct wt_replica_spec *spec)
{
    const struct wt_settings *settings = &spec->settings;
    double tokens = (double)WT_MAX(settings->decode_graph_tokens,
                                   settings->no_prefill_graphs ? 0 : settings->prefill_graph_tokens);
    double bytes = 0.06 * GIB + tokens * token_values(spec) * spec->footprint.activation_bytes +
                   split_bytes(spec, spec->stepper, settings->decode_graph_tokens);
    if (spec->drafter)
        bytes += split_bytes(spec, spec->drafter, settings->decode_graph_tokens);
    if (spec->features.speculation.tokens > 1)
        bytes += split_bytes(spec, spec->drafter, spec->settings.running_requests) + logits_bytes(spec) / 2;
    return spec->settings.no_graphs ? 0 : bytes;
}

static double graph_sizes(const struct wt_replica_spec *spec, bool prefills, int64_t most_tokens)
{
    int32_t count = 0, size = 0;
    while (size < most_tokens && wt_launch_of(spec, prefills, size + 1, &size) != spec->launch_without_graph)
        count++;
    return count;
}

/* What the driver keeps for them: each size has a piece between every two attentions, and a decode's is also
 * there whole. */
static double driver_graph_bytes(const struct wt_replica_spec *spec)
{
    enum { PIECE_KERNELS = 10, LAYER_KERNELS = 13 };
    const struct wt_settings *settings = &spec->settings;
    int64_t layers = spec->footprint.layers;
    double pieces = graph_sizes(spec, true, INT32_MAX) * (double)(layers + 1);
    double whole = settings->no_whole_graphs
                       ? 0
                       : graph_sizes(spec, false, settings->running_requests * spec->decode_tokens);
    return pieces * (double)wt_graph_bytes(PIECE_KERNELS) +
           whole * (double)wt_graph_bytes(layers * LAYER_KERNELS);
}

/* What the first runner expects that to be, from the largest sizes alone. SGLang's source reserves 8 MiB for
 * a size, which is this for 32 layers. */
static double piece_bytes(const struct wt_replica_spec *spec)
{
    return graph_sizes(spec, true, INT32_MAX) * spec->footprint.layers * (1 << 18);
}

static double outside_pytorch_bytes(const struct wt_replica_spec *spec)
{
    const struct wt_gpu *gpu = spec->gpu;
    int64_t bytes = wt_model_code_bytes(gpu);
    if (spec->layout.tp * spec->ranks > 1)
        bytes += wt_collective_growth_bytes(gpu);
    if (spec->layout.tp > 1 && spec->release < WT_VLLM_ONE_COMMUNICATOR)
        bytes += wt_gpu_has_nvlink(gpu) ? WT_NVLINK_COMMUNICATOR_BYTES : wt_nccl_ring_bytes(false);
    if (spec->layout.pp > 1 && !spec->settings.no_growing_cache)
        bytes +=
            wt_nccl_pair_channels(wt_gpu_has_nvlink(gpu)) * (WT_NCCL_RECEIVER_BYTES + WT_NCCL_SENDER_BYTES);
    return (double)bytes;
}

static double resident_bytes(const struct wt_replica_spec *spec)
{
    return (double)spec->limits.weight_bytes_per_gpu + outside_pytorch_bytes(spec) +
           (workspace_values(spec) + received_values(spec)) * spec->footprint.activation_bytes;
}

/* What the second model runner's sampler keeps, as its log gives it on virtual GPUs. */
static double sampler_bytes(const struct wt_replica_spec *spec)
{
    return 1.2 * logits_bytes(spec);
}

/* The second runner has a trial step's memory and the sampler's, and expects its graphs' pool twice. */
static double second_runner_bytes(const struct wt_replica_spec *spec)
{
    return sampler_bytes(spec) + WT_MAX(forward_bytes(spec), sampling_bytes(spec)) + 2 * graph_bytes(spec) +
           driver_graph_bytes(spec);
}

/* The first has the logits in 16 and in 32 bits, probabilities and noise, beside the hidden states and a copy
 * of them. Where it sorts the logits, published logs show ten times their size. */
static double first_runner_bytes(const struct wt_replica_spec *spec)
{
    double copies = spec->release >= WT_VLLM_UNSORTED_TOP_K ? 3.5 : 10;
    double graphs = spec->release >= WT_VLLM_COUNTS_GRAPHS ? graph_bytes(spec) + piece_bytes(spec) : 0;
    return WT_MAX(forward_bytes(spec), copies * logits_bytes(spec) + 2 * hidden_state_bytes(spec)) + graphs;
}

/* The cache gets what one trial step leaves of the fraction. */
static double profiled_room_bytes(const struct wt_replica_spec *spec)
{
    bool dense = !wt_stepper_shape(spec->stepper)->experts;
    bool second = spec->release >= (dense ? WT_VLLM_V2_RUNNER_DENSE : WT_VLLM_V2_RUNNER);
    return spec->settings.memory_fraction * (double)spec->gpu->cuda_memory_bytes - resident_bytes(spec) -
           (second ? second_runner_bytes(spec) : first_runner_bytes(spec));
}

/* The warm-up also expands a whole chunk of cached latent vectors, unless the kernel takes short queries as
 * they are. The keys are then copied, and FlashAttention 2 pads the values to their width. */
static double expanded_context_bytes(const struct wt_replica_spec *spec)
{
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    double values =
        (3.0 * shape->head_dim - shape->rotary_dim + shape->value_dim) * shape->heads / spec->layout.tp;
    return spec->gpu->compute_major == 9
               ? 0
               : latent_chunk_tokens(spec) * values * spec->footprint.activation_bytes;
}

/* The cache gets what is free after the warm-up, but for a margin and for what a step needs. That is the more
 * of what it allocates at a time, and of what the allocator takes for it. There the logits come on top of the
 * blocks that the layers have freed, and so do their gathered parts unless those blocks are large. */
static double measured_room_bytes(const struct wt_replica_spec *spec)
{
    double forward = forward_bytes(spec), logits = prompt_logits_bytes(spec),
           gathered = gathered_logits_bytes(spec);
    double peak =
        WT_MAX(WT_MAX(forward, compiling_bytes(spec)), WT_MAX(sampling_bytes(spec), logits + gathered));
    peak = WT_MAX(peak, expanded_context_bytes(spec));
    double growth = forward + hidden_state_bytes(spec) + logits + (gathered > forward ? gathered : 0);
    double budget = WT_MIN(wt_usable_bytes(spec) - starting_bytes(spec) - WT_MAX(GIB, 0.75 * peak),
                           spec->settings.memory_fraction * (double)spec->gpu->cuda_memory_bytes);
    return budget - resident_bytes(spec) - sampler_bytes(spec) - graph_bytes(spec) -
           driver_graph_bytes(spec) - WT_MAX(peak, growth);
}

double wt_vllm_kv_room_bytes(const struct wt_replica_spec *spec)
{
    return spec->settings.no_growing_cache ? profiled_room_bytes(spec) : measured_room_bytes(spec);
}
