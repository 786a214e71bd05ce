/* The sizes of a decoder's layers, read from its config. */
#ifndef WT_MODEL_LLM_SHAPE_H
#define WT_MODEL_LLM_SHAPE_H

#include "model/llm/llm.h"
#include "model/price/op.h"

enum { WT_LLM_MAX_LAYERS = 1024 };

/* How a layer differs from a plain one, as bits. */
enum {
    WT_LAYER_WINDOWED = 1,
    WT_LAYER_SPARSE = 2,    /* It has experts. */
    WT_LAYER_RECURRENT = 4, /* It has linear attention or Mamba in the place of attention. */
    WT_LAYER_NO_MIXER = 8,  /* It has nothing there. */
    WT_LAYER_NO_MLP = 16,
    WT_LAYER_INDEXED = 32, /* An indexer chooses the keys that it attends to. */
    /* Beyond its window, it caches one vector for every few tokens, or for every many. */
    WT_LAYER_LIGHT = 64,
    WT_LAYER_HEAVY = 128,
};
enum { WT_LIGHT_COMPRESSION = 4, WT_HEAVY_COMPRESSION = 128 };

enum wt_qk_norm { WT_QK_NORM_NONE, WT_QK_NORM_PER_HEAD, WT_QK_NORM_ALL_HEADS, WT_QK_NORM_UNWEIGHTED };

/* Sizes are those of the whole model. */
struct wt_llm_shape {
    const char *model_type;
    int32_t layers, hidden, vocab;
    int32_t intermediate; /* Of a dense layer's MLP. */
    int32_t heads, kv_heads, head_dim, value_dim;
    int32_t full_kv_heads, full_head_dim; /* Of the layers without a window. Only Gemma 4's differ. */
    bool keys_are_values;                 /* One matrix makes both in those layers. */
    bool gated_attention;                 /* Each query comes with a gate for its result. */
    int32_t rotary_dim;                   /* The part of head_dim that is rotated. */
    /* Latent attention, where kv_rank is not 0. Queries are not compressed where q_rank is 0. */
    int32_t q_rank, kv_rank;
    int32_t index_heads, index_dim, index_top_k; /* Sparse attention, where these are not 0. */
    /* DeepSeek V4, where these are not 0: the heads' results are compressed in groups, and the residual has
     * several copies. Its keys are its values, and are kv_rank + rotary_dim wide. */
    int32_t out_groups, out_rank, residual_copies;
    struct wt_linear_attention recurrent;   /* Its kind and sizes. All are 0 if no layer is recurrent. */
    int32_t state_bits;                     /* Of a value of its state; 0 if the config does not say. */
    int32_t layer_input, layer_input_vocab; /* Of the embedding that Gemma 4 adds in each layer. */
    int32_t window_tokens;                  /* Of the windowed layers. */
    bool chunked; /* Their window restarts every window_tokens, and does not slide. */
    int32_t experts, top_k, expert_intermediate;
    int32_t expert_hidden; /* What a token is narrowed to for the routed experts; else `hidden`. */
    bool ungated_mlp, gated_shared_expert;
    int32_t shared_intermediate; /* Of all shared experts together. */
    bool tied;                   /* The output layer is the embedding table. */
    bool qkv_bias, out_bias, mlp_bias, sinks;
    bool sandwich_norms; /* A norm after attention and the MLP as well as before. */
    bool capped_logits, needs_bf16;
    enum wt_qk_norm qk_norm;
    int32_t rotary_tables, rotary_positions; /* Of sines and cosines. */
    bool multimodal;
    int64_t vision_parameters;            /* Of an image encoder, which takes memory and is never run. */
    int32_t vision_layers, vision_hidden; /* 0 unless the config has them under their usual names. */
    uint8_t layer_kinds[WT_LLM_MAX_LAYERS];
};

/* Refuses by name what is not modelled. */
int wt_llm_shape_read(struct wt_llm_shape *shape, const struct wt_llm *llm, struct wt_error *err);
/* How many layers have any of these bits. */
int32_t wt_llm_layers_with(const struct wt_llm_shape *shape, unsigned kinds);

#endif
