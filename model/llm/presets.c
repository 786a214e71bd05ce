/* Architecture facts of well-known models, as their makers' Hugging Face configs give them. */
#include "model/llm/presets.h"

#include "base/memory.h"
#include "model/llm/llm.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The members of a JSON object, without the braces. */
#define MEMBERS(...) #__VA_ARGS__

struct family {
    const char *architecture, *model_type;
    const char *experts_key;
    const char *settings;
    /* With an image encoder: the settings around those of the language model.
     * `vision_width_key` is where its vision_config has that model's width. */
    const char *outer_settings, *vision_width_key;
};

/* clang-format off */
#define LLAMA_ROPE(factor) MEMBERS("rope_scaling": {"rope_type": "llama3", "factor": factor, \
    "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 8192})
#define QWEN_SETTINGS MEMBERS("hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 1e6, \
    "use_sliding_window": false, "bos_token_id": 151643, "eos_token_id": [151645, 151643])
#define MISTRAL_SETTINGS MEMBERS("hidden_act": "silu", "rms_norm_eps": 1e-5, "bos_token_id": 1, "eos_token_id": 2)
#define GEMMA_SETTINGS MEMBERS("hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, \
    "query_pre_attn_scalar": 256, "pad_token_id": 0, "bos_token_id": 2)

static const struct family llama = {"LlamaForCausalLM", "llama", NULL, .settings = MEMBERS(
    "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 5e5,
    "bos_token_id": 128000, "eos_token_id": [128001, 128008, 128009])};
static const struct family qwen2 = {"Qwen2ForCausalLM", "qwen2", NULL, .settings = QWEN_SETTINGS};
static const struct family qwen3 = {"Qwen3ForCausalLM", "qwen3", NULL, .settings = QWEN_SETTINGS};
static const struct family qwen3_moe = {"Qwen3MoeForCausalLM", "qwen3_moe", "num_experts",
    .settings = QWEN_SETTINGS MEMBERS(, "norm_topk_prob": true, "decoder_sparse_step": 1, "mlp_only_layers": [])};
static const struct family mistral = {"MistralForCausalLM", "mistral", NULL,
    .settings = MISTRAL_SETTINGS MEMBERS(, "rope_theta": 1e4, "sliding_window": 4096)};
static const struct family mixtral = {"MixtralForCausalLM", "mixtral", "num_local_experts",
    .settings = MISTRAL_SETTINGS MEMBERS(, "rope_theta": 1e6, "sliding_window": null)};
static const struct family gemma2 = {"Gemma2ForCausalLM", "gemma2", NULL, .settings = GEMMA_SETTINGS MEMBERS(,
    "hidden_act": "gelu_pytorch_tanh", "rope_theta": 1e4, "sliding_window": 4096,
    "attn_logit_softcapping": 50.0, "final_logit_softcapping": 30.0, "eos_token_id": 1)};
static const struct family gemma3 = {"Gemma3ForCausalLM", "gemma3_text", NULL, .settings = GEMMA_SETTINGS MEMBERS(,
    "rope_theta": 1e6, "rope_local_base_freq": 1e4, "sliding_window": 512, "sliding_window_pattern": 6,
    "eos_token_id": [1, 106])};
/* transformers' default for gpt_oss alternates sliding and full attention, as the published configs do. */
static const struct family gpt_oss = {"GptOssForCausalLM", "gpt_oss", "num_local_experts", .settings = MEMBERS(
    "hidden_act": "silu", "swiglu_limit": 7.0, "rms_norm_eps": 1e-5, "attention_bias": true,
    "sliding_window": 128, "rope_theta": 1.5e5, "pad_token_id": 199999, "eos_token_id": 200002,
    "rope_scaling": {"rope_type": "yarn", "factor": 32.0, "beta_fast": 32.0, "beta_slow": 1.0,
                     "original_max_position_embeddings": 4096, "truncate": false},
    "quantization_config": {"quant_method": "mxfp4", "modules_to_not_convert":
        ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]})};
#define BLOCK_FP8 MEMBERS("quantization_config": {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", \
    "weight_block_size": [128, 128]})
#define LATENT_SETTINGS MEMBERS("hidden_act": "silu", "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, \
    "qk_rope_head_dim": 64, "v_head_dim": 128, "moe_layer_freq": 1, "n_shared_experts": 1, "topk_method": "noaux_tc", \
    "scoring_func": "sigmoid", "norm_topk_prob": true, "n_group": 1, "topk_group": 1, "rms_norm_eps": 1e-5,)
#define DEEPSEEK_SETTINGS LATENT_SETTINGS BLOCK_FP8 MEMBERS(, "rms_norm_eps": 1e-6, "rope_theta": 1e4, \
    "bos_token_id": 0, "eos_token_id": 1, "first_k_dense_replace": 3, "n_group": 8, "topk_group": 4, \
    "routed_scaling_factor": 2.5, "num_nextn_predict_layers": 1, \
    "rope_scaling": {"type": "yarn", "factor": 40, "beta_fast": 32, "beta_slow": 1, "mscale": 1.0, \
                     "mscale_all_dim": 1.0, "original_max_position_embeddings": 4096})
static const struct family deepseek_v3 = {"DeepseekV3ForCausalLM", "deepseek_v3", "n_routed_experts", .settings = DEEPSEEK_SETTINGS};
static const struct family deepseek_v32 = {"DeepseekV32ForCausalLM", "deepseek_v32", "n_routed_experts",
    .settings = DEEPSEEK_SETTINGS MEMBERS(, "index_n_heads": 64, "index_head_dim": 128, "index_topk": 2048)};
static const struct family deepseek_v4 = {"DeepseekV4ForCausalLM", "deepseek_v4", "n_routed_experts", .settings = MEMBERS(
    "hidden_act": "silu", "swiglu_limit": 10.0, "rms_norm_eps": 1e-6, "bos_token_id": 0, "eos_token_id": 1,
    "qk_rope_head_dim": 64, "o_lora_rank": 1024, "sliding_window": 128, "index_n_heads": 64, "index_head_dim": 128,
    "hc_mult": 4, "hc_eps": 1e-6, "hc_sinkhorn_iters": 20, "n_shared_experts": 1, "num_hash_layers": 3,
    "topk_method": "noaux_tc", "scoring_func": "sqrtsoftplus", "norm_topk_prob": true, "expert_dtype": "fp4",
    "num_nextn_predict_layers": 1, "rope_theta": 1e4, "compress_rope_theta": 1.6e5,
    "rope_scaling": {"type": "yarn", "factor": 16, "beta_fast": 32, "beta_slow": 1, "original_max_position_embeddings": 65536},
    "quantization_config": {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "scale_fmt": "ue8m0",
                            "weight_block_size": [128, 128]})};
#define TEN_RATIOS "4, 128, 4, 128, 4, 128, 4, 128, 4, 128, "
#define FORTY_RATIOS TEN_RATIOS TEN_RATIOS TEN_RATIOS TEN_RATIOS
#define V4_FLASH MEMBERS("q_lora_rank": 1024, "o_groups": 8, "index_topk": 512, "routed_scaling_factor": 1.5,) \
    "\"compress_ratios\": [0, 0, " FORTY_RATIOS "4, 0]"
#define V4_PRO MEMBERS("q_lora_rank": 1536, "o_groups": 16, "index_topk": 1024, "routed_scaling_factor": 2.5,) \
    "\"compress_ratios\": [128, 128, " FORTY_RATIOS TEN_RATIOS "4, 128, 4, 128, 4, 128, 4, 128, 4, 0]"

#define KIMI_SETTINGS LATENT_SETTINGS MEMBERS("first_k_dense_replace": 1, "routed_scaling_factor": 2.827, \
    "rope_theta": 5e4, "bos_token_id": 163584, "eos_token_id": 163585, "pad_token_id": 163839,)
static const struct family kimi_k25 = {"DeepseekV3ForCausalLM", "kimi_k2", "n_routed_experts", KIMI_SETTINGS MEMBERS(
    "rope_scaling": {"type": "yarn", "factor": 64.0, "beta_fast": 32.0, "beta_slow": 1.0, "mscale": 1.0,
                     "mscale_all_dim": 1.0, "original_max_position_embeddings": 4096},
    "quantization_config": {"quant_method": "compressed-tensors", "format": "pack-quantized", "quantization_status": "compressed",
        "config_groups": {"group_0": {"targets": ["Linear"], "weights":
            {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32, "symmetric": true, "dynamic": false}}},
        "ignore": ["lm_head", "re:.*self_attn.*", "re:.*shared_experts.*", "re:.*mlp[.](gate|up|gate_up|down)_proj.*"]}),
    MEMBERS("architectures": ["KimiK25ForConditionalGeneration"], "model_type": "kimi_k25", "media_placeholder_token_id": 163605,
            "pad_token_id": 163839, "use_unified_vision_chunk": true,
            "vision_config": {"vt_num_hidden_layers": 27, "vt_hidden_size": 1152, "vt_intermediate_size": 4304,
                              "vt_num_attention_heads": 16, "mm_hidden_size": 1152, "patch_size": 14}), "text_hidden_size"};
#define GLM_SETTINGS LATENT_SETTINGS MEMBERS("qk_nope_head_dim": 192, "v_head_dim": 256, "rope_theta": 1e6, \
    "num_nextn_predict_layers": 1, "pad_token_id": 154820, "eos_token_id": [154820, 154827, 154829],)
static const struct family glm4_lite = {"Glm4MoeLiteForCausalLM", "glm4_moe_lite", "n_routed_experts",
    .settings = GLM_SETTINGS MEMBERS("q_lora_rank": 768, "first_k_dense_replace": 1, "routed_scaling_factor": 1.8)};
static const struct family glm5 = {"GlmMoeDsaForCausalLM", "glm_moe_dsa", "n_routed_experts", .settings = GLM_SETTINGS MEMBERS(
    "q_lora_rank": 2048, "first_k_dense_replace": 3, "routed_scaling_factor": 2.5, "rope_interleave": true,
    "index_n_heads": 32, "index_head_dim": 128, "index_topk": 2048, "indexer_rope_interleave": true)};
static const struct family minimax = {"MiniMaxM2ForCausalLM", "minimax_m2", "num_local_experts", .settings = BLOCK_FP8 MEMBERS(,
    "hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 5e6, "rotary_dim": 64, "use_qk_norm": true,
    "qk_norm_type": "per_layer", "use_routing_bias": true, "scoring_func": "sigmoid", "shared_intermediate_size": 0,
    "eos_token_id": 200020)};

#define QWEN_VISION(type, layers) MEMBERS("vision_config": {"model_type": type, "depth": 27, "hidden_size": 1152, \
    "intermediate_size": 4304, "num_heads": 16, "patch_size": 16, "num_position_embeddings": 2304, "deepstack_visual_indexes":) layers "}"
#define QWEN3_VL(architecture, type) MEMBERS("architectures": [architecture], "model_type": type, \
    "image_token_id": 151655, "video_token_id": 151656,) QWEN_VISION(type, "[8, 16, 24]"), "out_hidden_size"
#define QWEN3_VL_SETTINGS QWEN_SETTINGS MEMBERS(, "rope_theta": 5e6, \
    "rope_scaling": {"rope_type": "default", "mrope_interleaved": true, "mrope_section": [24, 20, 20]})
static const struct family qwen3_vl = {NULL, "qwen3_vl_text", NULL, QWEN3_VL_SETTINGS,
    QWEN3_VL("Qwen3VLForConditionalGeneration", "qwen3_vl")};
static const struct family qwen3_vl_moe = {NULL, "qwen3_vl_moe_text", "num_experts",
    QWEN3_VL_SETTINGS MEMBERS(, "norm_topk_prob": true, "decoder_sparse_step": 1, "mlp_only_layers": []),
    QWEN3_VL("Qwen3VLMoeForConditionalGeneration", "qwen3_vl_moe")};
#define GATED_DELTA MEMBERS("full_attention_interval": 4, "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, \
    "linear_value_head_dim": 128, "linear_num_key_heads": 16, "partial_rotary_factor": 0.25)
#define QWEN_HYBRID(heads, shared) MEMBERS("linear_num_value_heads": heads, "shared_expert_intermediate_size": shared)
static const struct family qwen3_next = {"Qwen3NextForCausalLM", "qwen3_next", "num_experts",
    .settings = QWEN_SETTINGS "," GATED_DELTA MEMBERS(, "rope_theta": 1e7, "norm_topk_prob": true)};
#define QWEN3_5(architecture, type) GATED_DELTA MEMBERS(, "hidden_act": "silu", "rms_norm_eps": 1e-6, "eos_token_id": 248044, \
    "attn_output_gate": true, "mamba_ssm_dtype": "float32", "mtp_num_hidden_layers": 1, \
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25, \
                        "mrope_interleaved": true, "mrope_section": [11, 11, 10]}), \
    MEMBERS("architectures": [architecture], "model_type": type, "image_token_id": 248056, "video_token_id": 248057, \
            "vision_start_token_id": 248053, "vision_end_token_id": 248054,) QWEN_VISION(type, "[]"), "out_hidden_size"
static const struct family qwen3_5 = {NULL, "qwen3_5_text", NULL, QWEN3_5("Qwen3_5ForConditionalGeneration", "qwen3_5")};
static const struct family qwen3_5_moe = {NULL, "qwen3_5_moe_text", "num_experts",
    QWEN3_5("Qwen3_5MoeForConditionalGeneration", "qwen3_5_moe")};

static const struct family llama4 = {NULL, "llama4_text", "num_local_experts", MEMBERS(
    "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 5e5, "attention_chunk_size": 8192,
    "intermediate_size_mlp": 16384, "bos_token_id": 200000, "eos_token_id": [200001, 200007, 200008]),
    .outer_settings = MEMBERS("architectures": ["Llama4ForConditionalGeneration"], "model_type": "llama4")};
#define SCOUT MEMBERS("rope_scaling": {"rope_type": "llama3", "factor": 16.0, "low_freq_factor": 1.0, \
    "high_freq_factor": 1.0, "original_max_position_embeddings": 8192})
static const struct family gemma3_vision = {NULL, "gemma3_text", NULL, GEMMA_SETTINGS MEMBERS(,
    "query_pre_attn_scalar": 168, "sliding_window": 1024, "rope_scaling": {"rope_type": "linear", "factor": 8.0}),
    .outer_settings = MEMBERS("architectures": ["Gemma3ForConditionalGeneration"], "model_type": "gemma3", "eos_token_id": [1, 106],
        "boi_token_index": 255999, "eoi_token_index": 256000, "image_token_index": 262144, "mm_tokens_per_image": 256,
        "vision_config": {"model_type": "siglip_vision_model", "num_hidden_layers": 27, "hidden_size": 1152, "image_size": 896,
            "intermediate_size": 4304, "num_attention_heads": 16, "patch_size": 14, "vision_use_head": false})};
static const struct family gemma4 = {NULL, "gemma4_text", NULL, MEMBERS(
    "hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "sliding_window": 1024, "global_head_dim": 512,
    "num_global_key_value_heads": 4, "attention_k_eq_v": true, "hidden_size_per_layer_input": 0,
    "final_logit_softcapping": 30.0, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": [1, 106]),
    .outer_settings = MEMBERS("architectures": ["Gemma4ForConditionalGeneration"], "model_type": "gemma4")};
static const struct family granite = {"GraniteForCausalLM", "granite", NULL, .settings = MEMBERS(
    "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 1e7, "embedding_multiplier": 12.0, "residual_multiplier": 0.22,
    "attention_multiplier": 0.0078125, "logits_scaling": 16.0, "bos_token_id": 0, "eos_token_id": 0)};
#define TEN_TYPES MEMBERS("mamba", "mamba", "mamba", "mamba", "mamba", "attention", "mamba", "mamba", "mamba", "mamba")
static const struct family granite_hybrid = {"GraniteMoeHybridForCausalLM", "granitemoehybrid", "num_local_experts", .settings = MEMBERS(
    "hidden_act": "silu", "rms_norm_eps": 1e-5, "position_embedding_type": "nope", "shared_intermediate_size": 1024,
    "mamba_n_heads": 48, "mamba_d_head": 64, "mamba_d_state": 128, "mamba_n_groups": 1, "mamba_d_conv": 4, "mamba_expand": 2,
    "bos_token_id": 100257, "eos_token_id": 100257, "layer_types":) "[" TEN_TYPES "," TEN_TYPES "," TEN_TYPES "," TEN_TYPES "]"};
static const struct family nemotron = {"NemotronHForCausalLM", "nemotron_h", "n_routed_experts", .settings = MEMBERS(
    "hybrid_override_pattern": "MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME", "mlp_hidden_act": "relu2",
    "mamba_num_heads": 64, "mamba_head_dim": 64, "ssm_state_size": 128, "n_groups": 8, "conv_kernel": 4, "chunk_size": 128,
    "mamba_ssm_cache_dtype": "float32", "n_shared_experts": 1, "moe_shared_expert_intermediate_size": 3712,
    "routed_scaling_factor": 2.5, "norm_topk_prob": true, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2)};

static const struct preset {
    const char *name, *hugging_face_name;
    const struct family *family;
    struct {
        int layers, hidden, ffn, heads, kv_heads;
        int head_dim; /* 0 for latent attention. */
        int vocab, context;
    };
    bool tied; /* The output layer is the embedding table. */
    struct {
        int count, active;
        int ffn; /* 0 where it is the model's. */
    } experts;
    const char *settings; /* Over the family's. */
} presets[] = {
    {"llama-3-8b",      "meta-llama/Meta-Llama-3-8B", &llama, {32,  4096,  14336, 32,  8, 128, 128256, 8192},   .tied = false},
    {"llama-3.1-8b",    "meta-llama/Llama-3.1-8B",    &llama, {32,  4096,  14336, 32,  8, 128, 128256, 131072}, .settings = LLAMA_ROPE(8.0)},
    {"llama-3.1-70b",   "meta-llama/Llama-3.1-70B",   &llama, {80,  8192,  28672, 64,  8, 128, 128256, 131072}, .settings = LLAMA_ROPE(8.0)},
    {"llama-3.1-405b",  "meta-llama/Llama-3.1-405B",  &llama, {126, 16384, 53248, 128, 8, 128, 128256, 131072}, .settings = LLAMA_ROPE(8.0)},
    {"llama-3.2-1b",    "meta-llama/Llama-3.2-1B",    &llama, {16,  2048,  8192,  32,  8, 64,  128256, 131072}, .tied = true, .settings = LLAMA_ROPE(32.0)},
    {"llama-3.2-3b",    "meta-llama/Llama-3.2-3B",    &llama, {28,  3072,  8192,  24,  8, 128, 128256, 131072}, .tied = true, .settings = LLAMA_ROPE(32.0)},
    {"llama-3.3-70b",   "meta-llama/Llama-3.3-70B-Instruct", &llama, {80, 8192, 28672, 64, 8, 128, 128256, 131072}, .settings = LLAMA_ROPE(8.0)},
    {"llama-4-scout",    "meta-llama/Llama-4-Scout-17B-16E-Instruct",     &llama4, {48, 5120, 8192, 40, 8, 128, 202048, 10485760}, .experts = {16, 1, 0}, SCOUT},
    {"llama-4-maverick", "meta-llama/Llama-4-Maverick-17B-128E-Instruct", &llama4, {48, 5120, 8192, 40, 8, 128, 202048, 1048576},  .experts = {128, 1, 0},
                                                              MEMBERS("interleave_moe_layer_step": 2, "use_qk_norm": false)},

    {"qwen2-7b",        "Qwen/Qwen2-7B",              &qwen2, {28, 3584, 18944, 28, 4, 128, 152064, 131072}, .tied = false},
    {"qwen2.5-0.5b",    "Qwen/Qwen2.5-0.5B",          &qwen2, {24, 896,  4864,  14, 2, 64,  151936, 32768},  .tied = true},
    {"qwen2.5-1.5b",    "Qwen/Qwen2.5-1.5B",          &qwen2, {28, 1536, 8960,  12, 2, 128, 151936, 131072}, .tied = true},
    {"qwen2.5-3b",      "Qwen/Qwen2.5-3B",            &qwen2, {36, 2048, 11008, 16, 2, 128, 151936, 32768},  .tied = true},
    {"qwen2.5-7b",      "Qwen/Qwen2.5-7B",            &qwen2, {28, 3584, 18944, 28, 4, 128, 152064, 131072}, .tied = false},
    {"qwen2.5-14b",     "Qwen/Qwen2.5-14B-Instruct",  &qwen2, {48, 5120, 13824, 40, 8, 128, 152064, 32768},  .tied = false},
    {"qwen2.5-32b",     "Qwen/Qwen2.5-32B-Instruct",  &qwen2, {64, 5120, 27648, 40, 8, 128, 152064, 32768},  .tied = false},
    {"qwen2.5-72b",     "Qwen/Qwen2.5-72B",           &qwen2, {80, 8192, 29568, 64, 8, 128, 152064, 131072}, .settings = MEMBERS("rms_norm_eps": 1e-5)},

    {"qwen3-0.6b",      "Qwen/Qwen3-0.6B",            &qwen3, {28, 1024, 3072,  16, 8, 128, 151936, 40960}, .tied = true},
    {"qwen3-1.7b",      "Qwen/Qwen3-1.7B",            &qwen3, {28, 2048, 6144,  16, 8, 128, 151936, 40960}, .tied = true},
    {"qwen3-4b",        "Qwen/Qwen3-4B",              &qwen3, {36, 2560, 9728,  32, 8, 128, 151936, 40960}, .tied = true},
    {"qwen3-8b",        "Qwen/Qwen3-8B",              &qwen3, {36, 4096, 12288, 32, 8, 128, 151936, 40960}, .tied = false},
    {"qwen3-14b",       "Qwen/Qwen3-14B",             &qwen3, {40, 5120, 17408, 40, 8, 128, 151936, 40960}, .tied = false},
    {"qwen3-32b",       "Qwen/Qwen3-32B",             &qwen3, {64, 5120, 25600, 64, 8, 128, 151936, 40960}, .tied = false},
    {"qwen3-30b-a3b",   "Qwen/Qwen3-30B-A3B",     &qwen3_moe, {48, 2048, 6144,  32, 4, 128, 151936, 40960}, .experts = {128, 8, 768}},
    {"qwen3-235b-a22b", "Qwen/Qwen3-235B-A22B",   &qwen3_moe, {94, 4096, 12288, 64, 4, 128, 151936, 40960}, .experts = {128, 8, 1536}},
    {"qwen3-coder-480b-a35b", "Qwen/Qwen3-Coder-480B-A35B-Instruct", &qwen3_moe,
                                                              {62, 6144, 8192,  96, 8, 128, 151936, 262144}, .experts = {160, 8, 2560}, MEMBERS("rope_theta": 1e7)},
    {"qwen3-vl-8b",        "Qwen/Qwen3-VL-8B-Instruct",        &qwen3_vl,     {36, 4096, 12288, 32, 8, 128, 151936, 262144}, .tied = false},
    {"qwen3-vl-235b-a22b", "Qwen/Qwen3-VL-235B-A22B-Instruct", &qwen3_vl_moe, {94, 4096, 12288, 64, 4, 128, 151936, 262144}, .experts = {128, 8, 1536}},
    {"qwen3-next-80b-a3b", "Qwen/Qwen3-Next-80B-A3B-Instruct", &qwen3_next,   {48, 2048, 5120,  16, 2, 256, 151936, 262144}, .experts = {512, 10, 512},  QWEN_HYBRID(32, 512)},
    {"qwen3.5-122b-a10b",  "Qwen/Qwen3.5-122B-A10B",           &qwen3_5_moe,  {48, 3072, 0,     32, 2, 256, 248320, 262144}, .experts = {256, 8, 1024},  QWEN_HYBRID(64, 1024)},
    {"qwen3.5-397b-a17b",  "Qwen/Qwen3.5-397B-A17B",           &qwen3_5_moe,  {60, 4096, 0,     32, 2, 256, 248320, 262144}, .experts = {512, 10, 1024}, QWEN_HYBRID(64, 1024)},
    {"qwen3.6-27b",        "Qwen/Qwen3.6-27B",                 &qwen3_5,      {64, 5120, 17408, 24, 4, 256, 248320, 262144}, .settings = MEMBERS("linear_num_value_heads": 48)},
    {"qwen3.6-35b-a3b",    "Qwen/Qwen3.6-35B-A3B",             &qwen3_5_moe,  {40, 2048, 0,     16, 2, 256, 248320, 262144}, .experts = {256, 8, 512},   QWEN_HYBRID(32, 512)},

    {"mistral-7b",      "mistralai/Mistral-7B-v0.1",    &mistral, {32, 4096, 14336, 32, 8, 128, 32000, 32768}, .tied = false},
    {"mixtral-8x7b",    "mistralai/Mixtral-8x7B-v0.1",  &mixtral, {32, 4096, 14336, 32, 8, 128, 32000, 32768}, .experts = {8, 2, 0}},
    {"mixtral-8x22b",   "mistralai/Mixtral-8x22B-v0.1", &mixtral, {56, 6144, 16384, 48, 8, 128, 32000, 65536}, .experts = {8, 2, 0}},

    {"gemma-2-9b",      "google/gemma-2-9b",       &gemma2,      {42, 3584, 14336, 16,  8,   256, 256000, 8192},   .tied = true},
    {"gemma-3-1b",      "google/gemma-3-1b-it",    &gemma3,      {26, 1152, 6912,  4,   1,   256, 262144, 32768},  .tied = true},
    {"gemma-3-27b",     "google/gemma-3-27b-it", &gemma3_vision, {62, 5376, 21504, 32,  16,  128, 262208, 131072}, .tied = true},
    {"gemma-4-31b",     "google/gemma-4-31B-it",   &gemma4,      {60, 5376, 21504, 32,  16,  256, 262144, 262144}, .tied = true},
    {"gpt-oss-20b",     "openai/gpt-oss-20b",      &gpt_oss,     {24, 2880, 2880,  64,  8,   64,  201088, 131072}, .experts = {32, 4, 0}},
    {"gpt-oss-120b",    "openai/gpt-oss-120b",     &gpt_oss,     {36, 2880, 2880,  64,  8,   64,  201088, 131072}, .experts = {128, 4, 0}},
    {"deepseek-v3",     "deepseek-ai/DeepSeek-V3", &deepseek_v3, {61, 7168, 18432, 128, 128, 0,   129280, 163840}, .experts = {256, 8, 2048}},
    {"deepseek-r1",     "deepseek-ai/DeepSeek-R1", &deepseek_v3, {61, 7168, 18432, 128, 128, 0,   129280, 163840}, .experts = {256, 8, 2048}},
    {"deepseek-v3.2",     "deepseek-ai/DeepSeek-V3.2",     &deepseek_v32, {61, 7168, 18432, 128, 128, 0,   129280, 163840},  .experts = {256, 8, 2048}},
    {"deepseek-v4-flash", "deepseek-ai/DeepSeek-V4-Flash", &deepseek_v4,  {43, 4096, 0,     64,  1,   512, 129280, 1048576}, .experts = {256, 6, 2048}, V4_FLASH},
    {"deepseek-v4-pro",   "deepseek-ai/DeepSeek-V4-Pro",   &deepseek_v4,  {61, 7168, 0,     128, 1,   512, 129280, 1048576}, .experts = {384, 6, 3072}, V4_PRO},

    {"kimi-k2.5",     "moonshotai/Kimi-K2.5",   &kimi_k25,  {61, 7168, 18432, 64, 64, 0,   163840, 262144}, .experts = {384, 8, 2048}},
    {"glm-4.7-flash", "zai-org/GLM-4.7-Flash",  &glm4_lite, {47, 2048, 10240, 20, 20, 0,   154880, 202752}, .experts = {64, 4, 1536}},
    {"glm-5",         "zai-org/GLM-5",          &glm5,      {78, 6144, 12288, 64, 64, 0,   154880, 202752}, .experts = {256, 8, 2048}},
    {"glm-5-fp8",     "zai-org/GLM-5-FP8",      &glm5,      {78, 6144, 12288, 64, 64, 0,   154880, 202752}, .experts = {256, 8, 2048}, BLOCK_FP8},
    {"minimax-m2.5",  "MiniMaxAI/MiniMax-M2.5", &minimax,   {62, 3072, 1536,  48, 8,  128, 200064, 196608}, .experts = {256, 8, 0}},

    {"granite-3.3-8b",     "ibm-granite/granite-3.3-8b-instruct", &granite,        {40, 4096, 12800, 32, 8, 128, 49159,  131072}, .tied = true},
    {"granite-4.0-h-tiny", "ibm-granite/granite-4.0-h-tiny",      &granite_hybrid, {40, 1536, 512,   12, 4, 128, 100352, 131072}, .tied = true, .experts = {64, 6, 0}},
    {"nemotron-3-nano-30b-a3b", "nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", &nemotron,
                                                                                   {52, 2688, 1856,  32, 2, 128, 131072, 262144}, .experts = {128, 6, 1856}},
};
/* clang-format on */

static void add_members(json_t *config, const char *members)
{
    char *text = wt_format("{%s}", members ? members : "");
    json_object_update_new(config, json_loads(text, 0, NULL));
    free(text);
}

static void add_size(json_t *config, const char *key, int size)
{
    if (size)
        json_object_set_new(config, key, json_integer(size));
}

static json_t *make_config(const struct preset *preset)
{
    const struct family *family = preset->family;
    json_t *config = json_pack("{ss ss sb}", "model_type", family->model_type, "torch_dtype", "bfloat16",
                               "tie_word_embeddings", preset->tied);
    if (family->architecture)
        json_object_set_new(config, "architectures", json_pack("[s]", family->architecture));
    add_size(config, "num_hidden_layers", preset->layers);
    add_size(config, "hidden_size", preset->hidden);
    add_size(config, "intermediate_size", preset->ffn);
    add_size(config, "num_attention_heads", preset->heads);
    add_size(config, "num_key_value_heads", preset->kv_heads);
    add_size(config, "head_dim", preset->head_dim);
    add_size(config, "vocab_size", preset->vocab);
    add_size(config, "max_position_embeddings", preset->context);
    add_size(config, preset->family->experts_key, preset->experts.count);
    add_size(config, "num_experts_per_tok", preset->experts.active);
    add_size(config, "moe_intermediate_size", preset->experts.ffn);
    add_members(config, preset->family->settings);
    add_members(config, preset->settings);
    if (!family->outer_settings)
        return config;
    json_t *outer = json_pack("{so ss sb}", "text_config", config, "torch_dtype", "bfloat16",
                              "tie_word_embeddings", preset->tied);
    add_members(outer, family->outer_settings);
    if (family->vision_width_key)
        add_size(json_object_get(outer, "vision_config"), family->vision_width_key, preset->hidden);
    return outer;
}

/* Drops what tells a chat model from its base model, and the "Meta-" that Llama's names once had. */
static char *stem(const char *name)
{
    static const char *const parts[] = {"-instruct", "-it", "/meta-"};
    char *text = wt_format("%s", name);
    for (size_t i = 0; i < WT_COUNT(parts); i++) {
        char *part = strcasestr(text, parts[i]);
        if (!part)
            continue;
        const char *rest = part + strlen(parts[i]);
        memmove(part + (*part == '/'), rest, strlen(rest) + 1);
    }
    return text;
}

/* Qwen2's chat models have a shorter context than its base models. */
static void make_variant(json_t *config, const struct preset *preset, const char *hub_name)
{
    bool chats = strcasestr(hub_name, "-instruct");
    if (preset->family == &qwen2 && (chats || strcasestr(preset->hugging_face_name, "-instruct")))
        add_size(config, "max_position_embeddings", chats ? 32768 : 131072);
}

json_t *wt_llm_preset_config(const char *model, const char **preset_name, char **hub_name)
{
    char *wanted = stem(model);
    const struct preset *preset = NULL;
    for (size_t i = 0; !preset && i < WT_COUNT(presets); i++) {
        char *own = stem(presets[i].hugging_face_name);
        if (strcasecmp(wanted, presets[i].name) == 0 || strcasecmp(wanted, own) == 0)
            preset = &presets[i];
        free(own);
    }
    const char *suffix = strcasestr(model, "-instruct") ? "-Instruct" : strcasestr(model, "-it") ? "-it" : "";
    free(wanted);
    if (!preset)
        return NULL;
    const char *own = preset->hugging_face_name, *version = strstr(own, "-v0.");
    int length = (int)(version ? (size_t)(version - own) : strlen(own));
    *preset_name = preset->name;
    *hub_name = strchr(model, '/')
                    ? wt_format("%s", model)
                    : wt_format("%.*s%s%s", length, own, strcasestr(own, suffix) ? "" : suffix, own + length);
    json_t *config = make_config(preset);
    make_variant(config, preset, *hub_name);
    return config;
}

size_t wt_llm_preset_count(void)
{
    return WT_COUNT(presets);
}

struct wt_llm_summary wt_llm_preset_summary(size_t index)
{
    const struct preset *preset = &presets[index];
    return (struct wt_llm_summary){
        .name = preset->name,
        .hugging_face_name = preset->hugging_face_name,
        .layers = preset->layers,
        .context_tokens = preset->context,
        .experts = preset->experts.count,
    };
}
