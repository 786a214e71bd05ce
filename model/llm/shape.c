#include "model/llm/shape.h"

#include "base/memory.h"
#include "model/llm/reader.h"

#include <string.h>

static int32_t width_at(struct wt_config_reader *reader, const char *key, int32_t otherwise)
{
    return wt_config_size(reader, key, otherwise, WT_MAX_WIDTH);
}

static int32_t read_expert_count(struct wt_config_reader *reader)
{
    const struct wt_llm_family *family = reader->family;
    if (!family->experts_key || !wt_config_flag(reader, "enable_moe_block", true))
        return 0;
    /* Recent releases of transformers save every family's count under this name. */
    bool renamed =
        !wt_config_given(reader, family->experts_key) && wt_config_given(reader, "num_local_experts");
    return wt_config_size(reader, renamed ? "num_local_experts" : family->experts_key,
                          family->may_be_dense ? 0 : WT_REQUIRED, WT_MAX_COUNT);
}

static void read_experts(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const char *shared_key = reader->family->shared_key;
    shape->top_k = wt_config_size(reader, "num_experts_per_tok", WT_REQUIRED, shape->experts);
    shape->expert_intermediate =
        width_at(reader, "moe_intermediate_size", shape->intermediate ? shape->intermediate : WT_REQUIRED);
    shape->expert_hidden = width_at(reader, "moe_latent_size", shape->hidden);
    shape->shared_intermediate =
        shared_key ? width_at(reader, shared_key, 0)
                   : wt_config_size(reader, "n_shared_experts", 0, 64) * shape->expert_intermediate;
    shape->gated_shared_expert = reader->family->gated_attention && shape->shared_intermediate;
    if (!shared_key && width_at(reader, "shared_intermediate_size", 0) && !reader->status)
        reader->status = wt_llm_not_modelled(reader->err, "a \"shared_intermediate_size\" above 0");
}

static void read_mlps(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const struct wt_llm_family *family = reader->family;
    bool dense = wt_llm_layers_with(shape, WT_LAYER_SPARSE | WT_LAYER_NO_MLP) < shape->layers;
    shape->intermediate = width_at(reader, "intermediate_size", dense ? WT_REQUIRED : 0);
    shape->mlp_bias = wt_config_flag(reader, "mlp_bias", false);
    if (shape->experts)
        read_experts(reader, shape);
    else if (family->may_be_dense)
        shape->intermediate = width_at(reader, family->shared_key, WT_REQUIRED);
    if (shape->experts && wt_config_given(reader, "intermediate_size_mlp"))
        shape->intermediate = width_at(reader, "intermediate_size_mlp", WT_REQUIRED);
    if (!wt_llm_layers_with(shape, WT_LAYER_SPARSE) && family->half_layers)
        shape->experts = shape->top_k = shape->expert_intermediate = shape->shared_intermediate = 0;
    if (family->own_full_heads) {
        shape->layer_input = width_at(reader, "hidden_size_per_layer_input", 0);
        shape->layer_input_vocab = width_at(reader, "vocab_size_per_layer_input", 0);
    }
}

/* Counts the matrices of the encoder's layers. */
static void read_vision(struct wt_config_reader *reader, const struct wt_llm *llm, struct wt_llm_shape *shape)
{
    reader->settings = json_object_get(llm->config, "vision_config");
    shape->multimodal =
        json_is_object(json_object_get(llm->config, "text_config")) || json_is_object(reader->settings);
    bool prefixed = wt_config_given(reader, "vt_hidden_size"), usual = !wt_config_given(reader, "depth");
    const char *layers_key = prefixed ? "vt_num_hidden_layers" : usual ? "num_hidden_layers" : "depth";
    int64_t layers = wt_config_size(reader, layers_key, 0, WT_MAX_COUNT);
    int64_t hidden = width_at(reader, prefixed ? "vt_hidden_size" : "hidden_size", 0);
    int64_t inner = width_at(reader, prefixed ? "vt_intermediate_size" : "intermediate_size", 0);
    const char *type = json_string_value(wt_config_given(reader, "model_type"));
    bool gated = (type && strcmp(type, "pixtral") == 0) || strncmp(shape->model_type, "gemma4", 6) == 0 ||
                 strncmp(shape->model_type, "qwen2_5", 7) == 0;
    shape->vision_layers = prefixed || !usual ? 0 : (int32_t)layers;
    shape->vision_hidden = prefixed || !usual ? 0 : (int32_t)hidden;
    shape->vision_parameters = layers * hidden * (4 * hidden + (gated ? 3 : 2) * inner);
}

static void read_rotary_tables(struct wt_config_reader *reader, const struct wt_llm *llm,
                               struct wt_llm_shape *shape)
{
    /* Gemma 3 stretches positions in its full layers alone, which so need a table of their own. */
    bool two = strcmp(shape->model_type, "gemma3_text") == 0;
    double stretch =
        two ? json_number_value(json_object_get(wt_config_given(reader, "rope_scaling"), "factor")) : 0;
    shape->rotary_positions = llm->context_tokens;
    shape->rotary_tables = 1 + (two ? (int32_t)WT_MIN(WT_MAX(stretch, 1), 64) : 0);
    if (reader->family->own_full_heads && !reader->status)
        shape->rotary_tables += shape->full_head_dim / shape->head_dim;
    if (reader->family->unrotated)
        shape->rotary_tables = 0;
}

static int32_t read_layer_count(struct wt_config_reader *reader)
{
    const json_t *types = reader->family->half_layers ? wt_config_given(reader, "layer_types") : NULL;
    size_t listed = json_array_size(types) + json_string_length(types);
    return wt_config_size(reader, "num_hidden_layers",
                          listed && listed <= WT_LLM_MAX_LAYERS ? (int32_t)listed : WT_REQUIRED,
                          WT_LLM_MAX_LAYERS);
}

static int read_settings(struct wt_llm_shape *shape, const struct wt_llm *llm,
                         struct wt_config_reader *reader)
{
    const struct wt_llm_family *family = reader->family;
    *shape = (struct wt_llm_shape){.model_type = family->model_type,
                                   .vocab = llm->vocab_size,
                                   .chunked = family->chunked,
                                   .sinks = family->sinks,
                                   .ungated_mlp = family->half_layers,
                                   .sandwich_norms = family->sandwich_norms,
                                   .needs_bf16 = family->needs_bf16};
    shape->layers = read_layer_count(reader);
    shape->hidden = width_at(reader, "hidden_size", WT_REQUIRED);
    shape->tied = wt_config_flag(reader, "tie_word_embeddings", false);
    shape->capped_logits = wt_config_given(reader, "final_logit_softcapping");
    const char *both_ways = json_string_value(wt_config_given(reader, "use_bidirectional_attention"));
    if (!wt_config_flag(reader, "is_causal", true) ||
        (both_ways ? strcmp(both_ways, "vision") != 0
                   : wt_config_flag(reader, "use_bidirectional_attention", false)))
        return wt_llm_not_modelled(reader->err, "attention that is not causal");
    shape->experts = read_expert_count(reader);
    wt_read_layer_kinds(reader, shape);
    if (!reader->status && wt_llm_layers_with(shape, WT_LAYER_RECURRENT | WT_LAYER_NO_MIXER) == shape->layers)
        return wt_llm_not_modelled(reader->err, "a model in which no layer has a KV cache");
    wt_read_mixers(reader, shape);
    read_mlps(reader, shape);
    read_rotary_tables(reader, llm, shape);
    read_vision(reader, llm, shape);
    return reader->status;
}

int wt_llm_shape_read(struct wt_llm_shape *shape, const struct wt_llm *llm, struct wt_error *err)
{
    if (llm->profiled_shape) {
        *shape = *llm->profiled_shape;
        return 0;
    }
    json_t *settings = NULL;
    const struct wt_llm_family *family = wt_llm_family_of(llm, &settings, err);
    int status =
        family ? read_settings(shape, llm, &(struct wt_config_reader){settings, family, err, 0}) : -1;
    json_decref(settings);
    return status;
}
