/* The sizes of what mixes a sequence's tokens: attention in its forms, and recurrent layers. */
#include "base/memory.h"
#include "model/llm/reader.h"

#include <stdlib.h>
#include <string.h>

static int32_t count_at(struct wt_config_reader *reader, const char *key)
{
    return wt_config_size(reader, key, WT_REQUIRED, WT_MAX_COUNT);
}

static void check_shares(struct wt_config_reader *reader, int32_t heads, int32_t shared, const char *what)
{
    if (!reader->status && heads % shared)
        reader->status = wt_bad_input(reader->err, "its %d attention heads cannot share %d %s evenly", heads,
                                      shared, what);
}

static void read_plain_heads(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    bool named = json_object_get(reader->settings, "num_key_value_heads");
    shape->kv_heads =
        wt_config_size(reader, "num_key_value_heads", named ? shape->heads : WT_REQUIRED, WT_MAX_COUNT);
    int32_t even_dim = shape->hidden % shape->heads ? WT_REQUIRED : shape->hidden / shape->heads;
    shape->head_dim = shape->value_dim = wt_config_size(reader, "head_dim", even_dim, WT_MAX_COUNT);
    const json_t *inner =
        json_object_get(wt_config_given(reader, "rope_parameters"), "partial_rotary_factor");
    double part = json_number_value(inner ? inner : wt_config_given(reader, "partial_rotary_factor"));
    int32_t rotated = part > 0 && part < 1 ? (int32_t)(part * shape->head_dim) : shape->head_dim;
    shape->rotary_dim = wt_config_size(reader, "rotary_dim", rotated, shape->head_dim);
    check_shares(reader, shape->heads, shape->kv_heads, "KV heads");
}

static void read_latent_heads(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    bool indexed = reader->family->attention == WT_ATTENTION_INDEXED;
    shape->kv_rank = count_at(reader, "kv_lora_rank");
    shape->q_rank = wt_config_size(reader, "q_lora_rank", indexed ? WT_REQUIRED : 0, WT_MAX_WIDTH);
    shape->rotary_dim = count_at(reader, "qk_rope_head_dim");
    shape->head_dim = shape->rotary_dim + count_at(reader, "qk_nope_head_dim");
    shape->value_dim = count_at(reader, "v_head_dim");
    shape->kv_heads = 1;
}

/* One vector is every head's key and value. */
static void read_compressed_heads(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const json_t *rates = wt_config_given(reader, "compress_rates");
    const json_t *light = json_object_get(rates, "compressed_sparse_attention"),
                 *heavy = json_object_get(rates, "heavily_compressed_attention");
    if (!reader->status && ((light && json_integer_value(light) != WT_LIGHT_COMPRESSION) ||
                            (heavy && json_integer_value(heavy) != WT_HEAVY_COMPRESSION)))
        reader->status = wt_llm_not_modelled(reader->err, "\"compress_rates\" other than 4 and 128");
    shape->head_dim = shape->value_dim = count_at(reader, "head_dim");
    shape->rotary_dim = wt_config_size(reader, "qk_rope_head_dim", WT_REQUIRED, shape->head_dim - 1);
    shape->kv_rank = shape->head_dim - shape->rotary_dim;
    shape->kv_heads = 1;
    shape->q_rank = wt_config_size(reader, "q_lora_rank", WT_REQUIRED, WT_MAX_WIDTH);
    shape->out_groups = count_at(reader, "o_groups");
    shape->out_rank = count_at(reader, "o_lora_rank");
    shape->residual_copies = wt_config_size(reader, "hc_mult", WT_REQUIRED, 64);
    check_shares(reader, shape->heads, shape->out_groups, "output groups");
}

/* transformers saves the full layers' sizes for each such layer. Google's configs have them once. */
static const json_t *full_layer_settings(struct wt_config_reader *reader, const struct wt_llm_shape *shape)
{
    json_t *layers = (json_t *)wt_config_given(reader, "per_layer_config"), *settings;
    const json_t *first = json_object_iter_value(json_object_iter(layers));
    const char *number;
    bool alike =
        json_object_size(layers) + wt_llm_layers_with(shape, WT_LAYER_WINDOWED) >= (size_t)shape->layers;
    json_object_foreach(layers, number, settings) {
        long layer = strtol(number, NULL, 10);
        size_t known =
            !!json_object_get(settings, "head_dim") + !!json_object_get(settings, "num_key_value_heads");
        alike &= json_equal(settings, first) && json_object_size(settings) == known &&
                 (layer < 0 || layer >= shape->layers || !(shape->layer_kinds[layer] & WT_LAYER_WINDOWED));
    }
    if (first && !alike && !reader->status)
        reader->status = wt_llm_not_modelled(
            reader->err, "a \"per_layer_config\" that does more than give all full layers other heads");
    return first;
}

static void read_full_heads(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const json_t *settings = reader->settings, *own = full_layer_settings(reader, shape);
    shape->keys_are_values = wt_config_flag(reader, "attention_k_eq_v", false);
    if (own)
        reader->settings = own;
    shape->full_head_dim =
        wt_config_size(reader, own ? "head_dim" : "global_head_dim", shape->head_dim, WT_MAX_COUNT);
    if (own || shape->keys_are_values)
        shape->full_kv_heads =
            wt_config_size(reader, own ? "num_key_value_heads" : "num_global_key_value_heads",
                           shape->kv_heads, WT_MAX_COUNT);
    reader->settings = settings;
    check_shares(reader, shape->heads, shape->full_kv_heads, "KV heads");
}

static void read_recurrent(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const struct wt_recurrent_keys *keys = reader->family->recurrent;
    struct wt_linear_attention *sizes = &shape->recurrent;
    *sizes = (struct wt_linear_attention){.recurrence = keys->recurrence};
    sizes->key_heads = count_at(reader, keys->key_heads);
    sizes->key_dim = count_at(reader, keys->key_dim);
    sizes->value_heads = count_at(reader, keys->value_heads);
    sizes->value_dim =
        json_is_string(wt_config_given(reader, keys->value_dim))
            ? WT_MAX(wt_config_size(reader, "mamba_expand", 2, 8) * shape->hidden / sizes->value_heads, 1)
            : count_at(reader, keys->value_dim);
    sizes->conv_width = wt_config_size(reader, keys->conv_width, WT_REQUIRED, 64);
    const char *type = json_string_value(wt_config_given(reader, "mamba_ssm_dtype"));
    shape->state_bits = !type ? 0 : strstr(type, "16") ? 16 : 32;
}

void wt_read_mixers(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const struct wt_llm_family *family = reader->family;
    shape->heads = count_at(reader, "num_attention_heads");
    if (family->attention == WT_ATTENTION_PLAIN)
        read_plain_heads(reader, shape);
    else if (family->attention == WT_ATTENTION_COMPRESSED)
        read_compressed_heads(reader, shape);
    else
        read_latent_heads(reader, shape);
    shape->full_head_dim = shape->head_dim;
    shape->full_kv_heads = shape->kv_heads;
    if (family->own_full_heads)
        read_full_heads(reader, shape);
    if (family->attention >= WT_ATTENTION_INDEXED) {
        shape->index_heads = count_at(reader, "index_n_heads");
        shape->index_dim = count_at(reader, "index_head_dim");
        shape->index_top_k = wt_config_size(reader, "index_topk", WT_REQUIRED, WT_MAX_WIDTH);
    }
    if (wt_llm_layers_with(shape, WT_LAYER_RECURRENT))
        read_recurrent(reader, shape);
    bool bias = wt_config_flag(reader, "attention_bias", false);
    shape->qkv_bias = bias || family->qkv_bias;
    shape->out_bias = bias && strcmp(family->model_type, "glm4_moe") != 0;
    shape->qk_norm = wt_config_flag(reader, "use_qk_norm", true) ? family->qk_norm : WT_QK_NORM_NONE;
    shape->gated_attention = family->gated_attention && wt_config_flag(reader, "attn_output_gate", true);
}
