#include "sim/estimate/spec.h"

#include "base/memory.h"
#include "model/gpu/links.h"
#include "model/step/formats.h"
#include "sim/emulator/run/span.h"
#include "sim/estimate/features.h"
#include "sim/estimate/learned.h"
#include "sim/estimate/release.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double GIB = 1 << 30;

/* For a config that does not say. The engines take the same. */
enum { FALLBACK_CONTEXT_TOKENS = 2048, MOST_CONTEXT_TOKENS = 1 << 28 };

/* A rack that NVLink joins counts as one node here, and as many to an engine. */
static int check_nodes(const struct wt_replica_spec *spec, struct wt_error *err)
{
    enum { LARGEST_SERVER = 8 };
    const struct wt_layout *layout = &spec->layout;
    long long gpus = (long long)layout->tp * layout->pp * layout->dp, nodes = spec->settings.nodes;
    int32_t node = wt_gpus_per_node(spec->gpu, layout->gpus_per_node);
    if (node > LARGEST_SERVER || nodes <= (gpus + node - 1) / node)
        return 0;
    return wt_bad_input(
        err,
        "the engine flags spread %lld GPUs over %lld nodes, and a node is taken to have %d. Give "
        "--gpus-per-node %lld",
        gpus, nodes, node, WT_MAX(gpus / nodes, 1));
}

static int read_flags(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                      struct wt_error *err)
{
    struct wt_settings *settings = &spec->settings;
    struct wt_reading reading = {settings,
                                 &spec->flags,
                                 deployment->features ? &spec->features : NULL,
                                 deployment->waived_flags,
                                 spec->ignored_flags,
                                 spec->kernel_flags};
    if (wt_flags_read(&spec->flags, spec->engine, deployment->engine_flags, err) ||
        (deployment->features &&
         wt_features_read(&spec->features, deployment->features, deployment->llm, &spec->flags, err)) ||
        wt_degrees_read(settings, &spec->flags, &spec->layout, err) || wt_settings_read(&reading, err) ||
        wt_settings_lay_out(settings, &spec->layout, err) || check_nodes(spec, err))
        return -1;
    if (settings->needs_pools && !deployment->prefill_replicas)
        return wt_bad_input(
            err,
            "with the engine flag %s a server does a part of each request. `estimate` then needs "
            "--prefill-replicas N, and `plan` writes that flag itself",
            spec->engine->role_flag);
    settings->transfers_kv |= deployment->prefill_replicas > 0;
    settings->no_decode_graphs |= settings->no_graphs;
    settings->no_prefill_graphs |= settings->no_graphs;
    return 0;
}

static int settle_context(struct wt_replica_spec *spec, const struct wt_llm *llm, struct wt_error *err)
{
    int64_t asked = spec->settings.context_tokens;
    int32_t own =
        llm->context_tokens > 0 ? WT_MIN(llm->context_tokens, MOST_CONTEXT_TOKENS) : FALLBACK_CONTEXT_TOKENS;
    if (llm->context_tokens > 0 && asked > own)
        return wt_bad_input(err, "the engine flag %s %lld is above the model's context of %d tokens",
                            spec->scheduler->context_flag, (long long)asked, own);
    spec->limits.context_tokens = asked > 0 ? (int32_t)asked : own;
    spec->short_context_tokens = llm->short_context_tokens;
    return 0;
}

/* Sliding windows keep what the steps in flight may still read, and a prefill may save a state on its way. */
int64_t wt_request_bytes(const struct wt_replica_spec *spec, int32_t tokens)
{
    int64_t checkpoints = tokens > spec->settings.block_tokens ? 1 : 2;
    return checkpoints * spec->checkpoint_bytes +
           wt_kv_bytes(spec, tokens,
                       (int32_t)WT_MIN(tokens, spec->steps_in_flight * spec->settings.step_tokens));
}

static int32_t longest_request(const struct wt_replica_spec *spec)
{
    int32_t fits = 0;
    for (int32_t too_long = spec->limits.context_tokens + 1; too_long - fits > 1;) {
        int32_t middle = fits + (too_long - fits) / 2;
        *(wt_request_bytes(spec, middle) <= spec->kv_bytes ? &fits : &too_long) = middle;
    }
    return fits;
}

static int size_cache(struct wt_replica_spec *spec, const char *model, struct wt_error *err)
{
    const struct wt_settings *settings = &spec->settings;
    double block_bytes = (double)(settings->block_tokens * (spec->token_bytes + spec->window_token_bytes));
    double weight_bytes = (double)spec->limits.weight_bytes_per_gpu,
           total = (double)spec->gpu->cuda_memory_bytes;
    double room = spec->scheduler->kv_room_bytes(spec) + spec->unexplained_bytes;
    double fixed =
        settings->kv_blocks ? (double)settings->kv_blocks * block_bytes : (double)settings->kv_bytes;
    if (fixed > total - weight_bytes || (fixed == 0 && room < block_bytes))
        return wt_infeasible(
            err,
            "%s does not fit %s with --tp %d --pp %d. A GPU has %.1f GiB; the weights take %.1f GiB, "
            "and %s %.1f GiB",
            model, spec->gpu->id, spec->layout.tp, spec->layout.pp, total / GIB, weight_bytes / GIB,
            fixed > 0 ? "the KV cache is set to" : "the engine keeps back",
            (fixed > 0 ? fixed : total - weight_bytes - room) / GIB);
    double blocks = floor((fixed > 0 ? fixed : room) / block_bytes);
    if (settings->kv_tokens)
        blocks = WT_MIN(blocks, floor((double)settings->kv_tokens / (double)settings->block_tokens));
    spec->kv_bytes = (int64_t)(blocks * block_bytes);
    return 0;
}

/* As the engines count it: how many requests of the full context fit, times that context. */
static int settle_limits(struct wt_replica_spec *spec, struct wt_error *err)
{
    struct wt_engine_limits *limits = &spec->limits;
    struct wt_settings *settings = &spec->settings;
    int32_t longest = longest_request(spec);
    limits->allowed_tokens = limits->context_tokens;
    spec->context_was_cut = longest < limits->context_tokens;
    if (longest < 2)
        return wt_infeasible(err, "the KV cache of %lld bytes has no room for a request",
                             (long long)spec->kv_bytes);
    if (spec->context_was_cut && settings->context_tokens > 0 && spec->scheduler->checks_context_fits)
        return wt_infeasible(
            err,
            "the KV cache cannot hold one request of %s %d, so the engine would not start. The most is %d",
            spec->scheduler->context_flag, limits->context_tokens, longest);
    limits->context_tokens = longest;
    limits->kv_cache_tokens =
        spec->window_token_bytes || spec->state_bytes
            ? (int64_t)((double)spec->kv_bytes / (double)wt_request_bytes(spec, longest) * longest)
            : spec->kv_bytes / spec->token_bytes;
    limits->state_tokens =
        (spec->state_bytes + spec->checkpoint_bytes) / (spec->token_bytes + spec->window_token_bytes);
    if (!settings->running_requests)
        settings->running_requests = spec->scheduler->usual_running_requests(limits);
    limits->running_requests = (int32_t)settings->running_requests;
    limits->startable_requests = spec->running_page_bytes ? spec->kv_bytes / spec->running_page_bytes : 0;
    limits->step_tokens = (int32_t)settings->step_tokens;
    return 0;
}

/* Those that would share a model's experts. */
static int32_t joined_ranks(const struct wt_replica_spec *spec)
{
    return spec->settings.separate_ranks ? 1 : spec->layout.dp;
}

static void take_footprint(struct wt_replica_spec *spec)
{
    spec->footprint = wt_stepper_footprint(spec->stepper);
    spec->token_bytes = llround(spec->footprint.kv_bytes_per_token);
    spec->window_token_bytes = llround(spec->footprint.window_bytes_per_token);
    spec->limits.weight_bytes_per_gpu = spec->footprint.weight_bytes + spec->footprint.table_bytes;
    const struct wt_llm_formats *formats = wt_stepper_formats(spec->stepper);
    spec->limits.needed_checkpoint = formats->needs_checkpoint ? formats->method : NULL;
    spec->ranks = wt_stepper_shape(spec->stepper)->experts ? joined_ranks(spec) : 1;
}

static int make_stepper(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                        struct wt_error *err)
{
    struct wt_llm_shape shape;
    struct wt_llm_formats formats;
    if (!deployment->llm->profiles && wt_llm_shape_read(&shape, deployment->llm, NULL) == 0 &&
        wt_llm_formats_choose(&formats, deployment->llm, &shape, &spec->layout, spec->gpu, NULL) == 0) {
        spec->experts = formats.parts[WT_PART_EXPERTS];
        spec->scheduler->choose_kernels(spec, &shape);
    }
    struct wt_layout layout = spec->layout;
    layout.dp = joined_ranks(spec);
    if (!(spec->stepper = wt_stepper_new(deployment->llm, &layout, spec->gpu, spec->cost_model, err)))
        return -1;
    take_footprint(spec);
    if (spec->settings.attention_dp > 1 && spec->ranks == 1)
        return wt_bad_input(
            err, "data-parallel attention is modelled only for models with experts, and %s has none",
            deployment->llm->name);
    return 0;
}

int wt_replica_spec_begin(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                          const struct wt_prefill_choices *prefill, struct wt_error *err)
{
    *spec =
        (struct wt_replica_spec){.engine = deployment->engine,
                                 .scheduler = deployment->engine->scheduler,
                                 .gpu = deployment->gpu,
                                 .ignored_flags = json_array(),
                                 .kernel_flags = json_array(),
                                 .layout = deployment->layout,
                                 .host = deployment->host_costs ? deployment->host_costs : &wt_reference_host,
                                 .host_slowness = 1 / deployment->host_speed};
    if (wt_spec_choose_release(spec, deployment, err) || read_flags(spec, deployment, err) ||
        settle_context(spec, deployment->llm, err))
        return -1;
    if (prefill) {
        spec->layout = wt_prefill_layout(spec->layout, prefill, spec->settings.separate_ranks);
        spec->settings.attention_dp = WT_MIN(spec->settings.attention_dp, spec->layout.dp);
    }
    return make_stepper(spec, deployment, err) || wt_spec_add_features(spec, spec->cost_model, err)
               ? -1
               : spec->scheduler->settle(spec, err);
}

static int init(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                const struct wt_prefill_choices *prefill, struct wt_error *err)
{
    return wt_replica_spec_begin(spec, deployment, prefill, err) ||
                   wt_spec_follow_profile(spec, deployment, err) ||
                   size_cache(spec, deployment->llm->name, err) || settle_limits(spec, err)
               ? -1
               : 0;
}

int wt_replica_spec_init(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                         const struct wt_prefill_choices *prefill, struct wt_error *err)
{
    if (!prefill)
        return init(spec, deployment, NULL, err);
    struct wt_deployment own = *deployment;
    struct wt_words words = {0};
    wt_words_add_all(&words, deployment->engine_flags);
    wt_words_add_all(&words, prefill->flags);
    char **flags = wt_words_end(&words);
    own.engine_flags = flags;
    own.gpu = prefill->gpu ? prefill->gpu : own.gpu;
    int status = init(spec, &own, prefill, err);
    wt_words_free(flags);
    if (status)
        wt_error_set(err, err->status, "in the prefill pool, %s", err->message);
    return status;
}

static void warn_of_deepep(const struct wt_replica_spec *spec, json_t *result)
{
    const struct wt_layout *layout = &spec->layout;
    int32_t experts = wt_stepper_shape(spec->stepper)->experts;
    if (!layout->kernels.exchanges || layout->kernels.few_exchange > WT_EXCHANGE_NORMAL || layout->ep <= 1)
        return;
    if (!wt_suits_deepep(spec->gpu))
        wt_result_warn(
            result,
            "DeepEP is made for Hopper and Blackwell GPUs with NVLink switches, and may not run on %s",
            spec->gpu->id);
    if (experts % layout->ep)
        wt_result_warn(result,
                       "DeepEP needs as many experts on each GPU, so %d on %d GPUs need redundant ones, "
                       "whose memory is not counted",
                       experts, layout->ep);
}

void wt_replica_spec_warn(const struct wt_replica_spec *spec, json_t *result)
{
    warn_of_deepep(spec, result);
    if (wt_has_too_few_pages(&spec->limits))
        wt_result_warn(result,
                       "%s would not start: it lets %d requests run at once, and its cache has pages for the "
                       "recurrent states of about %lld. Lower that limit with its flag",
                       spec->engine->name, spec->limits.running_requests,
                       (long long)spec->limits.startable_requests);
    if (spec->limits.needed_checkpoint)
        wt_result_warn(result,
                       "%s would not start with this model's own weights. Serve a checkpoint of it that is "
                       "quantised with %s, which these figures are for",
                       spec->engine->name, spec->limits.needed_checkpoint);
}

void wt_replica_spec_release(struct wt_replica_spec *spec)
{
    wt_stepper_free(spec->stepper);
    wt_stepper_free(spec->drafter);
    free(spec->cost_model);
    wt_features_release(&spec->features);
    wt_flags_release(&spec->flags);
    json_decref(spec->ignored_flags);
    json_decref(spec->kernel_flags);
}

static int32_t pad(const struct wt_graph_sizes *sizes, int32_t tokens, int64_t largest)
{
    while (tokens > sizes->most)
        sizes++;
    return (int32_t)WT_MIN((tokens + sizes->stride - 1) / sizes->stride * sizes->stride, largest);
}

enum wt_launch wt_launch_of(const struct wt_replica_spec *spec, bool prefills, int32_t tokens,
                            int32_t *padded_tokens)
{
    const struct wt_settings *settings = &spec->settings;
    int64_t largest = prefills ? settings->prefill_graph_tokens : settings->decode_graph_tokens;
    *padded_tokens = tokens;
    if (tokens > largest || (prefills ? settings->no_prefill_graphs : settings->no_decode_graphs))
        return spec->launch_without_graph;
    *padded_tokens = pad(prefills ? spec->prefill_graphs : spec->decode_graphs, tokens, largest);
    return prefills || settings->no_whole_graphs ? WT_LAUNCH_PIECES : WT_LAUNCH_GRAPH;
}
