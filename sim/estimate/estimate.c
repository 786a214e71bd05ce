#include "sim/estimate/estimate.h"

#include "base/json.h"
#include "model/price/power.h"
#include "sim/emulator/run/environment.h"
#include "sim/emulator/run/span.h"
#include "sim/estimate/bounds.h"
#include "sim/estimate/fleet.h"
#include "sim/estimate/offload.h"
#include "sim/estimate/release.h"
#include "sim/serving/secrets.h"
#include "sim/serving/sustained.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LEAST_HOST_SPEED = 0.001;
enum { MOST_SCHEDULERS = 1 << 20 };

struct wt_estimator {
    struct wt_deployment deployment;
    enum wt_routing routing;
    struct wt_replica_spec spec, own_prefill_spec;
    const struct wt_replica_spec *prefill_spec;
};

static int set_up(struct wt_estimator *estimator, struct wt_error *err)
{
    const struct wt_deployment *deployment = &estimator->deployment;
    if (!(deployment->host_speed >= LEAST_HOST_SPEED))
        return wt_bad_input(err, "--host-speed must be at least %g", LEAST_HOST_SPEED);
    if (wt_routing_find(deployment->router, &estimator->routing, err) ||
        wt_replica_spec_init(&estimator->spec, deployment, NULL, err))
        return -1;
    estimator->prefill_spec = &estimator->spec;
    const struct wt_prefill_choices *own = &deployment->prefill;
    const struct wt_layout *layout = &estimator->spec.layout;
    struct wt_layout other = wt_prefill_layout(*layout, own, estimator->spec.settings.separate_ranks);
    if (!own->gpu && !own->flags && other.tp == layout->tp && other.dp == layout->dp &&
        other.ep == layout->ep)
        return 0;
    estimator->prefill_spec = &estimator->own_prefill_spec;
    return wt_replica_spec_init(&estimator->own_prefill_spec, deployment, own, err)
               ? -1
               : wt_check_cache_types(&estimator->spec, estimator->prefill_spec, err);
}

struct wt_estimator *wt_estimator_new(const struct wt_deployment *deployment, struct wt_error *err)
{
    struct wt_estimator *estimator = wt_alloc(1, sizeof *estimator);
    estimator->deployment = *deployment;

    if (set_up(estimator, err) == 0)
        return estimator;
    wt_estimator_free(estimator);
    return NULL;
}

void wt_estimator_free(struct wt_estimator *estimator)
{
    if (!estimator)
        return;
    wt_replica_spec_release(&estimator->spec);
    wt_replica_spec_release(&estimator->own_prefill_spec);

    free(estimator);
}

struct wt_engine_limits wt_estimator_limits(const struct wt_estimator *estimator)
{
    return estimator->spec.limits;
}

struct wt_engine_limits wt_estimator_prefill_limits(const struct wt_estimator *estimator)
{
    return estimator->prefill_spec->limits;
}

const struct wt_features *wt_estimator_features(const struct wt_estimator *estimator)
{
    return &estimator->spec.features;
}

bool wt_estimator_refuses(const struct wt_estimator *estimator, const struct wt_request *request)
{
    return request->prompt_tokens + request->output_tokens > estimator->spec.limits.context_tokens ||
           request->prompt_tokens + 1 > estimator->prefill_spec->limits.context_tokens;
}

int32_t wt_estimator_ranks(const struct wt_estimator *estimator)
{
    return estimator->spec.layout.dp;
}

static struct wt_pool_hardware decode_pool(const struct wt_estimator *estimator, const struct wt_trial *trial)
{
    return (struct wt_pool_hardware){estimator->spec.gpu, &estimator->spec.layout, trial->replicas};
}

static struct wt_pool_hardware prefill_pool(const struct wt_estimator *estimator,
                                            const struct wt_trial *trial)
{
    const struct wt_replica_spec *spec = estimator->prefill_spec;
    return (struct wt_pool_hardware){spec->gpu, &spec->layout, trial->prefill_replicas};
}

static enum wt_routing routing_of(const struct wt_estimator *estimator, const struct wt_trial *trial)
{
    return estimator->deployment.router ? estimator->routing : wt_usual_routing(trial->workload);
}

static void report_deployment(const struct wt_estimator *estimator, const struct wt_trial *trial,
                              json_t *result)
{
    const struct wt_deployment *deployment = &estimator->deployment;
    const struct wt_replica_spec *spec = &estimator->spec;
    const struct wt_layout *layout = &spec->layout;
    json_object_update_new(
        result,
        json_pack("{so so ss ss so so so}", "model", wt_json_text(deployment->llm->name), "gpu",
                  wt_json_text(spec->gpu->id), "engine", spec->engine->name, "engine_version", spec->version,
                  "engine_flags", wt_masked_json(spec->engine, deployment->engine_flags), "ignored_flags",
                  json_deep_copy(spec->ignored_flags), "host_speed", wt_json_number(deployment->host_speed)));
    json_object_update_new(result, json_pack("{si si si si si ss}", "tp", layout->tp, "pp", layout->pp, "dp",
                                             layout->dp, "ep", layout->ep, "replicas", trial->replicas,
                                             "router", wt_routing_name(routing_of(estimator, trial))));
    wt_pools_report(prefill_pool(estimator, trial), decode_pool(estimator, trial), result);
    json_object_update_new(result, json_pack("{ss ss? ss}", "dtype", spec->footprint.dtype, "quantization",
                                             spec->footprint.quantization, "kv_cache_dtype",
                                             spec->footprint.kv_cache_dtype));
    json_object_update_new(result, json_pack("{sI sI si si si s[] s[]}", "kv_cache_tokens",
                                             (json_int_t)spec->limits.kv_cache_tokens, "weight_bytes_per_gpu",
                                             (json_int_t)spec->limits.weight_bytes_per_gpu, "context_tokens",
                                             spec->limits.context_tokens, "max_step_tokens",
                                             spec->limits.step_tokens, "max_running_requests",
                                             spec->limits.running_requests, "engine_settings", "warnings"));
    wt_replica_spec_warn(spec, result);
}

static void report_work(const struct wt_journal *journal, struct wt_pool_hardware decode,
                        struct wt_pool_hardware prefill, json_t *result)
{
    const struct wt_gpu *gpu = decode.gpu;
    int64_t gpus = wt_pool_gpus(decode) + wt_pool_gpus(prefill);
    const struct wt_block *first = journal->blocks.items, *end = first + wt_journal_blocks(journal);
    double span_s = (double)(end->start_ns - first->start_ns) / 1e9, gpu_s = 0;
    json_t *shares = json_object();
    for (int i = 0; i < WT_PROVENANCE_COUNT; i++)
        gpu_s += (end->gpu_time.provenance_ns[i] - first->gpu_time.provenance_ns[i]) / 1e9;
    for (int i = 0; i < WT_PROVENANCE_COUNT; i++)
        json_object_set_new(
            shares, wt_provenance_name(i),
            json_real(gpu_s > 0
                          ? (end->gpu_time.provenance_ns[i] - first->gpu_time.provenance_ns[i]) / 1e9 / gpu_s
                          : 0));
    json_t *kinds = json_object();
    for (int i = 0; i < WT_OP_KIND_COUNT; i++)
        json_object_set_new(kinds, wt_op_kind_name(i),
                            json_real((end->gpu_time.kind_ns[i] - first->gpu_time.kind_ns[i]) / 1e9));
    json_object_update_new(result, json_pack("{so sf}", "gpu_time_by_kind_s", kinds, "host_wait_s",
                                             fmax((end->loaded_ns - first->loaded_ns) / 1e9 - gpu_s, 0)));
    double busy_s = gpu_s / (double)gpus, busy_j = (end->gpu_j - first->gpu_j) / (double)gpus;
    /* Two types of GPU are taken to be idle for as long as each other. */
    double power_w = wt_mean_power_w(gpu, span_s, busy_s, busy_j);
    power_w += (wt_mean_power_w(prefill.gpu, span_s, busy_s, busy_j) - power_w) *
               (double)wt_pool_gpus(prefill) / (double)gpus;
    double energy_j = power_w * (double)gpus * span_s;
    double tokens = json_number_value(json_object_get(result, "total_output_tokens"));
    double queried = (double)journal->prefix_queried_tokens;
    json_object_update_new(
        result, json_pack("{sI sf sf so sf sf ss so}", "gpus", (json_int_t)gpus, "gpu_time_s", gpu_s,
                          "gpu_utilization", span_s > 0 ? gpu_s / span_s / (double)gpus : 0, "gpu_time_share",
                          shares, "power_per_gpu_w", power_w, "energy_j", energy_j, "power_provenance",
                          wt_power_provenance(gpu), "joules_per_output_token",
                          wt_json_number(tokens > 0 ? energy_j / tokens : NAN)));
    json_object_update_new(
        result, json_pack("{sI sI sI so}", "steps", (json_int_t)journal->steps, "preemptions",
                          (json_int_t)journal->preemptions, "prefix_cache_hit_tokens",
                          (json_int_t)journal->prefix_hit_tokens, "prefix_cache_hit_rate",
                          wt_json_number(queried > 0 ? (double)journal->prefix_hit_tokens / queried : NAN)));
}

static bool format_was_compared(const struct wt_replica_spec *spec, const char *format)
{
    return spec->scheduler->format_was_compared && spec->scheduler->format_was_compared(spec->gpu, format);
}

static void report_unchecked(const struct wt_estimator *estimator, const struct wt_trial *trial,
                             json_t *result)
{
    const struct wt_replica_spec *spec = &estimator->spec;
    const struct wt_layout *layout = &spec->layout;
    const char *format = spec->footprint.quantization, *cache = spec->footprint.kv_cache_dtype;
    bool waits_for_host = wt_number_at(result, "host_wait_s") > 0.05 * wt_number_at(result, "gpu_time_s");
    const struct {
        bool applies;
        const char *phrase;
    } parts[] = {
        {spec->scheduler->unchecked, spec->scheduler->unchecked},
        {spec->ranks > 1 && (layout->tp * layout->pp > 1 ||
                             spec->ranks > WT_MIN(layout->gpus_per_node, spec->gpu->gpus_per_host)),
         "experts with data parallelism beyond one server or one GPU a rank"},
        {spec->footprint.sparse_layers > 0 && (layout->tp > 1 || (spec->ranks > 1 && waits_for_host)),
         "the host time of experts on several GPUs"},
        {trial->replicas > 1 && estimator->routing == WT_ROUTING_PREFIX_AWARE, "routing by prefix"},
        {trial->workload->turns_wait && layout->dp > 1, "sessions on data-parallel ranks"},
        {spec->settings.api_servers > layout->dp, "several API servers"},
        {trial->prefill_replicas > 0 &&
             (spec->scheduler->unchecked ||
              wt_pool_gpus(decode_pool(estimator, trial)) + wt_pool_gpus(prefill_pool(estimator, trial)) >
                  (int64_t)trial->replicas + trial->prefill_replicas),
         spec->scheduler->unchecked ? "separate prefill and decode pools"
                                    : "separate pools with several GPUs to a replica"},
        {wt_stepper_shape(spec->stepper)->kv_rank > 0, "the host time of latent attention"},
        {format && !format_was_compared(spec, format), "this format of weights"},
        {!strstr(cache, "16") && !(spec->gpu->compute_major == 9 && format_was_compared(spec, cache)),
         "a quantised KV cache"},
        {spec->drafter && spec->features.speculation.method != WT_DRAFT_EAGLE,
         "drafters other than EAGLE heads"},
        {spec->footprint.recurrent_layers > 0, "the host time of recurrent layers"},
        {wt_stepper_shape(spec->stepper)->recurrent.recurrence == WT_RECURRENCE_KDA, "KDA"},
        {wt_stepper_shape(spec->stepper)->index_top_k > 0, "the host time of sparse attention"},
        {wt_stepper_shape(spec->stepper)->out_groups > 0, "a compressed KV cache"},
        {layout->kernels.exchanges && layout->ep > 1,
         "the experts' all-to-all, whose buffers are not counted"},
        {spec->window_token_bytes > 0, "sliding windows"},
        {spec->gpu->compute_major != 8 && spec->gpu->compute_major != 9, "this generation of GPU"}};
    json_t *unchecked = json_array(), *assumptions = json_array();
    for (size_t i = 0; i < WT_COUNT(parts); i++)
        if (parts[i].applies)
            json_array_append_new(unchecked, json_string(parts[i].phrase));
    for (size_t i = 0; i < json_array_size(spec->kernel_flags); i++)
        json_array_append_new(unchecked,
                              wt_sentence("the kernels that %s chooses",
                                          json_string_value(json_array_get(spec->kernel_flags, i))));
    for (size_t i = 0; wt_stepper_assumption(spec->stepper, i); i++)
        json_array_append_new(assumptions, wt_json_text(wt_stepper_assumption(spec->stepper, i)));
    wt_spec_assume_release(spec, assumptions);
    if (trial->prefill_replicas)
        wt_assume_prefill_pool(
            estimator->prefill_spec,
            wt_cache_link_between(prefill_pool(estimator, trial), decode_pool(estimator, trial)),
            assumptions);
    json_object_set_new(result, "unchecked", unchecked);
    json_object_set_new(result, "assumptions", assumptions);
}

static void warn(const struct wt_replica_spec *spec, const struct wt_measures *measures, json_t *result)
{
    if (spec->context_was_cut && spec->scheduler->checks_context_fits && spec->settings.context_tokens == 0) {
        char *tokens = wt_format("%d", spec->limits.context_tokens);
        wt_list_setting(
            json_object_get(result, "engine_settings"), spec->scheduler->context_flag, tokens,
            "the engine does not start unless its KV cache holds one request of the full context");
        wt_result_warn(
            result,
            "the KV cache cannot hold the model's full context, so the engine starts only with %s %s or less",
            spec->scheduler->context_flag, tokens);
        free(tokens);
    }
    size_t failed = 0, first = 0;
    for (size_t i = 0; i < measures->count; i++)
        if (measures->timings[i].error && failed++ == 0)
            first = i;
    if (failed)
        wt_result_warn(
            result,
            "%zu of %zu requests failed. Latencies and rates are of the others alone. The first is request "
            "%zu, with %d prompt and %d output tokens: %s",
            failed, measures->count, first + 1, measures->timings[first].prompt_tokens,
            measures->timings[first].output_tokens, measures->timings[first].error);
}

static void report(const struct wt_estimator *estimator, const struct wt_trial *trial,
                   struct wt_journal *journal, json_t *result)
{
    const struct wt_replica_spec *spec = &estimator->spec;
    struct wt_measures measures = wt_journal_measures(journal);
    report_deployment(estimator, trial, result);
    wt_measures_report(&measures, trial->slos, trial->slo_count, result);
    json_object_set_new(result, "keeps_up",
                        measures.count == trial->workload->count
                            ? wt_seen_to_keep_up(measures.timings, trial->workload, trial->rate_scale)
                            : json_null());
    if (trial->bounds)
        wt_report_bounds(journal, trial, result);
    if (journal->end < trial->workload->count - trial->cool_down)
        json_object_set_new(result, "gave_up", json_true());
    if (trial->list_requests)
        wt_measures_report_requests(&measures, result);
    report_work(journal, decode_pool(estimator, trial), prefill_pool(estimator, trial), result);
    report_unchecked(estimator, trial, result);
    wt_offload_report(spec, journal, result);
    wt_features_report(&spec->features, (double)journal->drafts, (double)journal->accepted_tokens, result);
    warn(spec, &measures, result);
    wt_samples_release(&measures.gaps);
}

int wt_estimator_run(struct wt_estimator *estimator, const struct wt_trial *trial, json_t *result,
                     struct wt_error *err)
{
    const struct wt_replica_spec *spec = &estimator->spec;
    if (trial->replicas < 1 || !(trial->rate_scale > 0))
        return wt_bad_input(err, "an estimate needs a replica and a rate above 0");
    if (((int64_t)trial->replicas * spec->layout.dp +
         (int64_t)trial->prefill_replicas * estimator->prefill_spec->layout.dp) *
            spec->layout.pp >
        MOST_SCHEDULERS)
        return wt_bad_input(err, "the replicas times --dp times --pp must be at most %d", MOST_SCHEDULERS);
    const struct wt_replica_spec *prefill = estimator->prefill_spec;
    struct wt_pools pools = {
        routing_of(estimator, trial),
        spec,
        prefill,
        trial->replicas * (spec->layout.dp / spec->ranks),
        trial->prefill_replicas * (prefill->layout.dp / prefill->ranks),
        wt_cache_link_between(prefill_pool(estimator, trial), decode_pool(estimator, trial))};
    struct wt_clients clients;
    wt_clients_init(&clients, trial);
    struct wt_trial played = *trial;
    played.workload = &clients.sent;
    struct wt_journal journal;
    wt_journal_init(&journal, played.workload, played.warm_up, played.workload->count - played.cool_down,
                    wt_bounds_block_requests(&played));
    int status = wt_fleet_serve(&pools, &played, &clients, &journal, err);
    if (status == 0) {
        wt_clients_restore_order(&clients, trial, &journal);
        report(estimator, &played, &journal, result);
    }
    wt_journal_release(&journal);
    wt_clients_release(&clients);
    return status;
}
