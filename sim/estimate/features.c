#include "sim/estimate/features.h"

#include "base/json.h"
#include "model/step/draft.h"

#include <math.h>
#include <string.h>

/* Host time at a speed of 1. docs/internals/estimator.md says how it was measured. */
static const double DRAFTING_NS = 344e3;       /* A step's rejection sampler and drafter. */
static const double ADAPTED_MATRIX_NS = 156e3; /* Launching a matrix's LoRA kernels outside a graph. */
/* Listing the adapter of each token; converting a list that has changed; and what follows the wait. */
static const double MAPPING_NS = 78e3, CONVERTING_NS = 356e3, CONVERTING_TOKEN_NS = 438, SORTING_NS = 400e3;

/* The drafter is on the last stage. Only the model's own layer has its quantisation and its spread of
 * experts.
 */
static int add_drafter(struct wt_replica_spec *spec, const struct wt_model *cost_model, struct wt_error *err)
{
    const struct wt_speculation *speculation = &spec->features.speculation;
    if (speculation->method == WT_DRAFT_OTHER)
        return wt_bad_input(err,
                            "the speculative method '%s' is not modelled, unlike eagle, mtp and draft_model. "
                            "`warptime bench` passes it to the engine",
                            json_string_value(json_object_get(speculation->config, "method")));
    struct wt_layout layout = spec->layout;
    layout.pp = 1;
    layout.dtype = spec->footprint.dtype;
    layout.kv_cache_dtype = spec->footprint.kv_cache_dtype;
    if (speculation->method != WT_DRAFT_MTP) {
        layout.dp = layout.ep = 1;
        layout.quantization = NULL;
    }
    if (!(spec->drafter = wt_stepper_new(&speculation->draft, &layout, spec->gpu, cost_model, err)))
        return -1;
    struct wt_footprint own = wt_stepper_footprint(spec->drafter);
    bool whole = speculation->method == WT_DRAFT_MODEL;
    spec->limits.weight_bytes_per_gpu += (whole ? own.weight_bytes : wt_head_bytes(spec->drafter)) +
                                         (speculation->method == WT_DRAFT_MTP ? 0 : own.table_bytes);
    spec->token_bytes += llround(own.kv_bytes_per_token + own.window_bytes_per_token);
    int32_t context = speculation->draft.context_tokens;
    if (whole && context > 0)
        spec->limits.context_tokens = WT_MIN(spec->limits.context_tokens, context);
    return 0;
}

int wt_spec_add_features(struct wt_replica_spec *spec, const struct wt_model *cost_model,
                         struct wt_error *err)
{
    const struct wt_speculation *speculation = &spec->features.speculation;
    const struct wt_lora *lora = &spec->features.lora;
    spec->decode_tokens = 1 + speculation->tokens;
    if (lora->adapters > lora->slots.count)
        return wt_bad_input(
            err,
            "swapping %d adapters through --max-loras %d is not modelled. `warptime bench` runs "
            "it",
            lora->adapters, lora->slots.count);
    if (lora->adapters) {
        spec->adapted_step_ns = MAPPING_NS;
        spec->limits.weight_bytes_per_gpu += wt_lora_bytes(spec->stepper, &lora->slots);
        spec->adapted_layer_ns[WT_LAUNCH_COMPILED] = spec->adapted_layer_ns[WT_LAUNCH_EAGER] =
            ADAPTED_MATRIX_NS * (lora->slots.attention_only ? 2 : 4);
    }

    return speculation->tokens ? add_drafter(spec, cost_model, err) : 0;
}

/* With pipeline stages, the slowest is taken to be the one with the added work. */
static void add_draft_passes(const struct wt_replica_spec *spec, const struct wt_batch *batch, int32_t passes,
                             struct wt_step_cost *cost)
{
    wt_step_cost_add(cost, wt_step_quick(spec->drafter, batch), passes);
    if (spec->features.speculation.method != WT_DRAFT_MODEL)
        wt_step_cost_add(cost, wt_head_joining_cost(spec->drafter, batch->padded_tokens), passes);
}

/* The drafter's first pass has the target's batch, and each further one a token of every sequence. */
int32_t wt_price_with_drafts(struct wt_rank *rank, struct wt_batch *batch, int32_t decodes,
                             struct wt_planned_step *step)
{
    const struct wt_replica_spec *spec = rank->spec;
    int32_t *queries = rank->batch_queries.items, *contexts = rank->batch_contexts.items;
    int32_t drafted = spec->features.speculation.tokens, tokens = 0;
    for (int32_t i = 0; i < batch->sequences; i++) {
        contexts[i] += i < decodes ? drafted : 0;
        tokens += queries[i] += i < decodes ? drafted : 0;
    }
    batch->sampled += decodes * drafted;
    batch->drafted = drafted;
    step->launch = wt_launch_of(spec, batch->sequences > decodes, tokens, &batch->padded_tokens);
    step->own_cost = wt_step_quick(spec->stepper, batch);
    struct wt_batch drafting = *batch;
    drafting.sampled = batch->sequences;
    add_draft_passes(spec, &drafting, 1, &step->own_cost);
    for (int32_t i = 0; i < batch->sequences; i++)
        queries[i] = 1;
    wt_launch_of(spec, false, batch->sequences, &drafting.padded_tokens);
    if (drafted > 1)
        add_draft_passes(spec, &drafting, drafted - 1, &step->own_cost);
    int32_t layers = wt_stepper_shape(spec->drafter)->layers;
    step->extra_host_ns += DRAFTING_NS + spec->host->layer_ns[step->launch] * layers *
                                             (spec->settings.no_decode_graphs ? drafted : 1);
    return tokens;
}

int32_t wt_accept_drafts(struct wt_rank *rank)
{
    const struct wt_speculation *speculation = &rank->spec->features.speculation;
    struct wt_lane *lane = rank->lane;
    struct wt_journal *journal = rank->journal;
    int32_t kept = 0;
    lane->steps_to_finish = INT32_MAX;
    for (size_t i = 0; i < lane->sequences.count; i++) {
        double chance = wt_random_unit(&journal->draft_random);
        int32_t accepted = 0, left = lane->sequences.items[i].last_context - lane->contexts.items[i];
        while (accepted < speculation->tokens && chance < speculation->kept[accepted])
            accepted++;
        journal->accepted_tokens += accepted;
        accepted = WT_MIN(accepted, left);
        kept += accepted;
        lane->contexts.items[i] += accepted;
        lane->steps_to_finish = WT_MIN(lane->steps_to_finish, left - accepted + 1);
    }
    journal->drafts += (int64_t)lane->sequences.count;
    return kept;
}

/* The adapters of a step, and a digest of which of its tokens have which. */
struct mapping {
    uint64_t seen[WT_MOST_ADAPTERS / 64], digest;
    int32_t adapters;
};

static void map_sequence(struct mapping *mapping, const struct wt_rank *rank, int32_t request, int32_t tokens)
{
    int32_t adapter = wt_workload_adapter(rank->journal->workload, (size_t)request);
    uint64_t bit = UINT64_C(1) << adapter % 64;
    mapping->adapters += !(mapping->seen[adapter / 64] & bit);
    mapping->seen[adapter / 64] |= bit;
    mapping->digest = (mapping->digest + (uint64_t)tokens * WT_MOST_ADAPTERS + adapter) * 0x9e3779b97f4a7c15U;
}

/* Whenever that mapping changes, the engine sorts it on the GPU and waits for the result. */
void wt_add_adapters(struct wt_rank *rank, size_t decodes, int32_t tokens, int32_t padded_tokens,
                     struct wt_step_cost *cost, struct wt_planned_step *step)
{
    const struct wt_replica_spec *spec = rank->spec;
    const struct wt_lora_slots *slots = &spec->features.lora.slots;
    struct mapping mapping = {0};
    for (size_t i = 0; i < decodes; i++)
        map_sequence(&mapping, rank, rank->lane->sequences.items[i].request, spec->decode_tokens);
    WT_EACH(prefill, rank->prefills)
        if (prefill->chunk_tokens)
            map_sequence(&mapping, rank, prefill->sequence.request, prefill->chunk_tokens);
    wt_step_cost_add(cost, wt_lora_cost(spec->stepper, slots, tokens, padded_tokens, mapping.adapters), 1);
    if (mapping.digest != rank->adapter_digest) {
        step->before_wait_ns = CONVERTING_NS + CONVERTING_TOKEN_NS * tokens;
        step->after_wait_ns = SORTING_NS;
    }
    rank->adapter_digest = mapping.digest;
}
