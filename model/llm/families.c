#include "model/llm/families.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMBERS(...) #__VA_ARGS__

/* clang-format off */
#define QWEN MEMBERS("use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28)
#define GEMMA MEMBERS("head_dim": 256, "tie_word_embeddings": true)
#define DEEPSEEK_V3 MEMBERS("q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, \
    "qk_rope_head_dim": 64, "v_head_dim": 128, "first_k_dense_replace": 3, "n_shared_experts": 1, \
    "num_key_value_heads": null)
#define QWEN_HYBRID MEMBERS("head_dim": 256, "partial_rotary_factor": 0.25, "full_attention_interval": 4, \
    "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128, \
    "linear_num_key_heads": 16, "linear_num_value_heads": 32)
#define QWEN_HYBRID_TRAITS .qk_norm = WT_QK_NORM_PER_HEAD, .gated_attention = true, .recurrent = &gated_delta, \
    .shared_key = "shared_expert_intermediate_size"
#define INDEXER MEMBERS(, "moe_intermediate_size": 2048, "index_head_dim": 128, "index_topk": 2048, \
    "index_skip_topk_offset": 2)
#define INDEXER_KEYS MEMBERS("index_topk_pattern": "indexer_types")

static const struct wt_recurrent_keys
    gated_delta = {WT_RECURRENCE_GATED_DELTA, "linear_num_key_heads", "linear_key_head_dim", "linear_num_value_heads",
                   "linear_value_head_dim", "linear_conv_kernel_dim"},
    kda = {WT_RECURRENCE_KDA, "linear_num_heads", "linear_head_dim", "linear_num_heads", "linear_head_dim",
           "linear_conv_kernel_dim"},
    nemotron_mamba = {WT_RECURRENCE_MAMBA, "n_groups", "ssm_state_size", "mamba_num_heads", "mamba_head_dim", "conv_kernel"},
    granite_mamba = {WT_RECURRENCE_MAMBA, "mamba_n_groups", "mamba_d_state", "mamba_n_heads", "mamba_d_head", "mamba_d_conv"};

static const struct wt_llm_family families[] = {
    {"llama", "LlamaForCausalLM", .defaults = MEMBERS("num_key_value_heads": null)},
    {"mistral", "MistralForCausalLM", .defaults = MEMBERS("num_key_value_heads": 8, "sliding_window": 4096)},
    {"phi3", "Phi3ForCausalLM", .defaults = MEMBERS("num_key_value_heads": null)},
    {"qwen2", "Qwen2ForCausalLM", .defaults = QWEN, .qkv_bias = true},
    {"qwen3", "Qwen3ForCausalLM", .defaults = QWEN MEMBERS(, "head_dim": 128), .qk_norm = WT_QK_NORM_PER_HEAD},
    {"qwen2_5_vl_text", "Qwen2_5_VLForConditionalGeneration", .defaults = QWEN, .qkv_bias = true},
    {"qwen3_vl_text", "Qwen3VLForConditionalGeneration", .defaults = MEMBERS("head_dim": 128), .qk_norm = WT_QK_NORM_PER_HEAD},
    {"granite", "GraniteForCausalLM", .defaults = MEMBERS("num_key_value_heads": null)},
    {"gemma", "GemmaForCausalLM", .defaults = GEMMA},
    {"gemma2", "Gemma2ForCausalLM",
     .defaults = GEMMA MEMBERS(, "sliding_window": 4096, "final_logit_softcapping": 30.0),
     .full_attention_period = 2, .sandwich_norms = true, .needs_bf16 = true},
    {"gemma3_text", "Gemma3ForCausalLM",
     .defaults = GEMMA MEMBERS(, "sliding_window": 4096, "hidden_size": 2304, "intermediate_size": 9216,
                               "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4),
     .full_attention_period = 6, .qk_norm = WT_QK_NORM_PER_HEAD, .sandwich_norms = true, .needs_bf16 = true},
    {"gemma4_text", "Gemma4ForCausalLM", "num_experts",
     GEMMA MEMBERS(, "sliding_window": 512, "global_head_dim": 512, "enable_moe_block": false,
                   "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144),
     .renamed = MEMBERS("top_k_experts": "num_experts_per_tok"), .shared_key = "intermediate_size",
     .full_attention_period = 6, .qk_norm = WT_QK_NORM_PER_HEAD, .sandwich_norms = true, .own_full_heads = true},

    {"granitemoe", "GraniteMoeForCausalLM", "num_local_experts", .defaults = MEMBERS("num_key_value_heads": null)},
    {"qwen3_vl_moe_text", "Qwen3VLMoeForConditionalGeneration", "num_experts", MEMBERS("moe_intermediate_size": 1408),
     .qk_norm = WT_QK_NORM_PER_HEAD},
    {"mixtral", "MixtralForCausalLM", "num_local_experts", .defaults = MEMBERS("num_key_value_heads": 8)},
    {"qwen3_moe", "Qwen3MoeForCausalLM", "num_experts",
     MEMBERS("use_sliding_window": false, "moe_intermediate_size": 768), .qk_norm = WT_QK_NORM_PER_HEAD},
    {"glm4_moe", "Glm4MoeForCausalLM", "n_routed_experts",
     MEMBERS("partial_rotary_factor": 0.5, "use_qk_norm": false, "first_k_dense_replace": 1,
             "n_shared_experts": 1, "moe_intermediate_size": 1408),
     .qk_norm = WT_QK_NORM_PER_HEAD},
    {"minimax_m2", "MiniMaxM2ForCausalLM", "num_local_experts", MEMBERS("head_dim": 128),
     .qk_norm = WT_QK_NORM_ALL_HEADS},
    {"gpt_oss", "GptOssForCausalLM", "num_local_experts",
     MEMBERS("head_dim": 64, "sliding_window": 128, "attention_bias": true, "mlp_bias": true),
     .full_attention_period = 2, .sinks = true, .needs_bf16 = true},
    {"llama4_text", "Llama4ForCausalLM", "num_local_experts",
     MEMBERS("head_dim": 128, "attention_chunk_size": 8192, "intermediate_size_mlp": 16384, "n_shared_experts": 1),
     .full_attention_period = 4, .qk_norm = WT_QK_NORM_UNWEIGHTED, .chunked = true},
    {"deepseek_v2", "DeepseekV2ForCausalLM", "n_routed_experts",
     .defaults = DEEPSEEK_V3 MEMBERS(, "first_k_dense_replace": 0, "n_shared_experts": 2, "moe_intermediate_size": 1407),
     .attention = WT_ATTENTION_LATENT},
    {"deepseek_v3", "DeepseekV3ForCausalLM", "n_routed_experts",
     DEEPSEEK_V3 MEMBERS(, "moe_intermediate_size": 2048), .attention = WT_ATTENTION_LATENT},
    {"kimi_k2", "DeepseekV3ForCausalLM", "n_routed_experts",
     DEEPSEEK_V3 MEMBERS(, "moe_intermediate_size": 2048), .attention = WT_ATTENTION_LATENT},
    {"glm4_moe_lite", "Glm4MoeLiteForCausalLM", "n_routed_experts",
     DEEPSEEK_V3 MEMBERS(, "q_lora_rank": 768, "qk_nope_head_dim": 192, "v_head_dim": 256, "first_k_dense_replace": 1,
                         "moe_intermediate_size": 1536), .attention = WT_ATTENTION_LATENT},

    {"deepseek_v32", "DeepseekV32ForCausalLM", "n_routed_experts", DEEPSEEK_V3 INDEXER MEMBERS(, "index_n_heads": 64),
     .renamed = INDEXER_KEYS, .attention = WT_ATTENTION_INDEXED},
    {"glm_moe_dsa", "GlmMoeDsaForCausalLM", "n_routed_experts",
     DEEPSEEK_V3 INDEXER MEMBERS(, "index_n_heads": 32, "q_lora_rank": 2048, "qk_nope_head_dim": 192, "v_head_dim": 256),
     .renamed = INDEXER_KEYS, .attention = WT_ATTENTION_INDEXED},
    {"deepseek_v4", "DeepseekV4ForCausalLM", "n_routed_experts",
     MEMBERS("head_dim": 512, "qk_rope_head_dim": 64, "q_lora_rank": 1024, "o_groups": 8, "o_lora_rank": 1024,
             "hc_mult": 4, "index_n_heads": 64, "index_head_dim": 128, "index_topk": 512, "sliding_window": 128,
             "n_shared_experts": 1, "moe_intermediate_size": 2048),
     .attention = WT_ATTENTION_COMPRESSED, .sinks = true, .needs_bf16 = true},

    {"qwen3_next", "Qwen3NextForCausalLM", "num_experts",
     QWEN_HYBRID MEMBERS(, "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512), QWEN_HYBRID_TRAITS},
    {"qwen3_5_text", "Qwen3_5ForCausalLM", NULL, QWEN_HYBRID, QWEN_HYBRID_TRAITS},
    {"qwen3_5_moe_text", "Qwen3_5MoeForCausalLM", "num_experts",
     QWEN_HYBRID MEMBERS(, "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512), QWEN_HYBRID_TRAITS},
    {"kimi_linear", "KimiLinearForCausalLM", "num_experts",
     DEEPSEEK_V3 MEMBERS(, "q_lora_rank": null, "first_k_dense_replace": 1, "moe_intermediate_size": 1024,
                         "linear_num_heads": 32, "linear_head_dim": 128, "linear_conv_kernel_dim": 4,
                         "mamba_ssm_dtype": "float32"),
     .renamed = MEMBERS("num_experts_per_token": "num_experts_per_tok", "num_shared_experts": "n_shared_experts",
                        "linear_attn_config": {"kda_layers": "kda_layers", "num_heads": "linear_num_heads",
                            "head_dim": "linear_head_dim", "short_conv_kernel_size": "linear_conv_kernel_dim"}),
     .attention = WT_ATTENTION_LATENT, .recurrent = &kda, .unrotated = true},
    {"nemotron_h", "NemotronHForCausalLM", "n_routed_experts",
     MEMBERS("head_dim": 128, "num_key_value_heads": 8, "n_groups": 8, "ssm_state_size": 128, "mamba_num_heads": 128,
             "mamba_head_dim": 64, "conv_kernel": 4, "mamba_ssm_dtype": "float32", "n_routed_experts": 8,
             "num_experts_per_tok": 2, "moe_intermediate_size": 7688, "moe_shared_expert_intermediate_size": 7688),
     .renamed = MEMBERS("hybrid_override_pattern": "layer_types", "layers_block_type": "layer_types",
                        "attention_head_dim": "head_dim", "mamba_n_groups": "n_groups", "mamba_d_conv": "conv_kernel",
                        "mamba_ssm_cache_dtype": "mamba_ssm_dtype"),
     .shared_key = "moe_shared_expert_intermediate_size", .recurrent = &nemotron_mamba, .half_layers = true,
     .unrotated = true},
    {"granitemoehybrid", "GraniteMoeHybridForCausalLM", "num_local_experts",
     MEMBERS("num_key_value_heads": null, "num_local_experts": 8, "shared_intermediate_size": 1024, "mamba_n_heads": 128,
             "mamba_n_groups": 1, "mamba_d_state": 256, "mamba_d_head": "auto", "mamba_d_conv": 4),
     .renamed = MEMBERS("layers_block_type": "layer_types"), .shared_key = "shared_intermediate_size",
     .recurrent = &granite_mamba, .may_be_dense = true, .unrotated = true},
};

/* Models that put an image encoder before one of those, and the type that they take it to have. */
static const struct wrapper {
    const char *model_type, *text_type;
} wrappers[] = {
    {"gemma3", "gemma3_text"}, {"gemma4", "gemma4_text"}, {"llama4", "llama4_text"}, {"mistral3", "mistral"},
    {"kimi_k25", "kimi_k2"}, {"qwen2_5_vl", "qwen2_5_vl_text"}, {"qwen3_vl", "qwen3_vl_text"},
    {"qwen3_vl_moe", "qwen3_vl_moe_text"}, {"qwen3_5", "qwen3_5_text"}, {"qwen3_5_moe", "qwen3_5_moe_text"},
};
/* clang-format on */

/* Keys that give away work of another kind than most families have. */
enum trait { OF_NO_FAMILY, RECURRENT, INDEXED, OWN_FULL_HEADS };
static const struct feature {
    const char *key, *name;
    enum trait trait;
} foreign_features[] = {
    {"mamba_d_state", "Mamba", RECURRENT},
    {"mamba_num_heads", "Mamba", RECURRENT},
    {"state_size", "Mamba", RECURRENT},
    {"linear_conv_kernel_dim", "linear attention", RECURRENT},
    {"linear_attn_config", "linear attention", RECURRENT},
    {"index_topk", "sparse attention with an indexer", INDEXED},
    {"dual_chunk_attention_config", "dual-chunk attention", OF_NO_FAMILY},
    {"cross_attention_layers", "cross-attention", OF_NO_FAMILY},
    {"num_kv_shared_layers", "a KV cache that layers share", OF_NO_FAMILY},
    {"block_configs", "a size for each layer", OF_NO_FAMILY},
    {"per_layer_config", "a size for each layer", OWN_FULL_HEADS},
};

int wt_llm_not_modelled(struct wt_error *err, const char *format, ...)
{
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    return wt_bad_input(err,
                        "%s is not modelled. `warptime bench` runs the real engine instead, and `warptime "
                        "learn` records what `estimate` needs of it",
                        what);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool has_trait(const struct wt_llm_family *family, enum trait trait)
{
    return family && ((trait == RECURRENT && family->recurrent) ||
                      (trait == OWN_FULL_HEADS && family->own_full_heads) ||
                      (trait == INDEXED && family->attention >= WT_ATTENTION_INDEXED));
}

/* `family` is NULL if there is none. */
static int refuse_foreign_features(const json_t *text, const char *model_type,
                                   const struct wt_llm_family *family, struct wt_error *err)
{
    for (size_t i = 0; i < WT_COUNT(foreign_features); i++) {
        const json_t *value = json_object_get(text, foreign_features[i].key);
        if ((json_number_value(value) != 0 || json_array_size(value) || json_object_size(value)) &&
            !has_trait(family, foreign_features[i].trait))
            return wt_llm_not_modelled(err, "%s (\"%s\") in the model type '%s'", foreign_features[i].name,
                                       foreign_features[i].key, model_type);
    }
    return 0;
}

static const char *text_type_of(const json_t *config, const json_t *text)
{
    const char *outer = text_at(config, "model_type"), *inner = text_at(text, "model_type");
    for (size_t i = 0; i < WT_COUNT(wrappers); i++)
        if (strcmp(outer, wrappers[i].model_type) == 0)
            return inner && strcmp(inner, outer) != 0 ? inner : wrappers[i].text_type;
    return outer;
}

static const struct wt_llm_family *find_family(const json_t *config, const json_t *text, struct wt_error *err)
{
    const char *type = text_type_of(config, text);
    const char *architecture = json_string_value(json_array_get(json_object_get(text, "architectures"), 0));
    for (size_t i = 0; i < WT_COUNT(families); i++) {
        if (strcmp(type, families[i].model_type) != 0)
            continue;
        /* Engines choose their code by the architecture: a classifier or a draft model shares the type. */
        if (!architecture || strcmp(architecture, families[i].architecture) == 0)
            return &families[i];
        wt_llm_not_modelled(err, "the architecture '%s'", architecture);
        return NULL;
    }
    wt_llm_not_modelled(err, "the model type '%s'", type);
    return NULL;
}

static json_t *object_of(const char *members)
{
    char *text = wt_format("{%s}", members ? members : "");
    json_t *object = json_loads(text, 0, NULL);
    free(text);
    return object;
}

static void copy_as(json_t *settings, const char *key, json_t *value)
{
    if (key && value && !json_is_null(value))
        json_object_set(settings, key, value);
}

/* An object among the names stands for one of the config, whose members move out of it. */
static void rename_keys(json_t *settings, const json_t *text, const char *members)
{
    json_t *names = object_of(members), *name, *inner_name;
    const char *key, *inner_key;
    json_object_foreach(names, key, name) {
        copy_as(settings, json_string_value(name), json_object_get(text, key));
        json_object_foreach(name, inner_key, inner_name)
            copy_as(settings, json_string_value(inner_name),
                    json_object_get(json_object_get(text, key), inner_key));
    }
    json_decref(names);
}

const struct wt_llm_family *wt_llm_family_of(const struct wt_llm *llm, json_t **settings,
                                             struct wt_error *err)
{
    json_t *text = json_object_get(llm->config, "text_config");
    text = json_is_object(text) ? text : llm->config;
    const struct wt_llm_family *family = find_family(llm->config, text, err);
    if (refuse_foreign_features(text, text_at(llm->config, "model_type"), family, err) || !family)
        return NULL;
    *settings = object_of(family->defaults);
    copy_as(*settings, "tie_word_embeddings", json_object_get(llm->config, "tie_word_embeddings"));
    rename_keys(*settings, text, family->renamed);
    json_object_update(*settings, text);
    return family;
}
