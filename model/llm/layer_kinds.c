/* Which layer is of which kind. Each family has its own keys for that. */
#include "base/memory.h"
#include "model/llm/reader.h"

#include <string.h>

enum { COMPRESSED = WT_LAYER_WINDOWED | WT_LAYER_LIGHT | WT_LAYER_HEAVY };

/* By the name in "layer_types", or the letter in Nemotron's pattern. */
static const struct layer_type {
    const char *name;
    char letter;
    uint8_t kind;
} layer_types[] = {
    {"full_attention", '*', 0},
    {"attention", 0, 0},
    {"indexed_attention", 0, 0},
    {"deepseek_sparse_attention", 0, 0},
    {"sliding_attention", 0, WT_LAYER_WINDOWED},
    {"chunked_attention", 0, WT_LAYER_WINDOWED},
    {"linear_attention", 'M', WT_LAYER_RECURRENT},
    {"mamba", 0, WT_LAYER_RECURRENT},
    {"mlp", '-', WT_LAYER_NO_MIXER},
    {"moe", 'E', WT_LAYER_NO_MIXER | WT_LAYER_SPARSE},
    {"compressed_sparse_attention", 0, WT_LAYER_WINDOWED | WT_LAYER_LIGHT},
    {"heavily_compressed_attention", 0, WT_LAYER_WINDOWED | WT_LAYER_HEAVY},
};

static bool family_has(const struct wt_llm_family *family, const struct layer_type *type)
{
    if (type->kind == WT_LAYER_WINDOWED)
        return family->chunked == (strcmp(type->name, "chunked_attention") == 0);
    if (type->kind & WT_LAYER_RECURRENT)
        return family->recurrent;
    if (type->kind & WT_LAYER_NO_MIXER)
        return family->half_layers;
    if (type->kind & COMPRESSED)
        return family->attention == WT_ATTENTION_COMPRESSED;
    return family->attention != WT_ATTENTION_COMPRESSED;
}

static uint8_t kind_named(struct wt_config_reader *reader, const char *name)
{
    for (const struct layer_type *type = layer_types; type < layer_types + WT_COUNT(layer_types); type++)
        if ((strcmp(name, type->name) == 0 || (*name && *name == type->letter && !name[1])) &&
            family_has(reader->family, type))
            return type->kind;
    reader->status = wt_llm_not_modelled(reader->err, "the layer type '%s'", name);
    return 0;
}

/* A list or a string with an item for each layer, or NULL. */
static const json_t *per_layer(struct wt_config_reader *reader, const char *key, int32_t layers)
{
    const json_t *list = wt_config_given(reader, key);
    if (list && !reader->status && json_array_size(list) + json_string_length(list) < (size_t)layers)
        reader->status = wt_bad_input(reader->err, "\"%s\" must list a type for all %d layers", key, layers);
    return reader->status ? NULL : list;
}

static const char *item_at(const json_t *list, int32_t index, char letter[2])
{
    if (json_is_string(list)) {
        letter[0] = json_string_value(list)[index];
        return letter;
    }
    const char *name = json_string_value(json_array_get(list, index));
    return name ? name : "";
}

static bool lists(const json_t *array, int32_t number)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_integer_value(json_array_get(array, i)) == number)
            return true;
    return false;
}

static void read_window_pattern(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const char *period_key = shape->chunked ? "no_rope_layer_interval" : "sliding_window_pattern";
    int32_t period = wt_config_size(reader, period_key, reader->family->full_attention_period, WT_MAX_COUNT);
    int32_t first = wt_config_given(reader, "use_sliding_window")
                        ? wt_config_size(reader, "max_window_layers", 0, WT_MAX_COUNT)
                        : 0;
    const json_t *rotated = shape->chunked ? wt_config_given(reader, "no_rope_layers") : NULL;
    for (int32_t i = first; i < shape->layers; i++) {
        const json_t *listed = json_array_get(rotated, i);
        if (listed ? json_integer_value(listed) != 0 : !period || (i + 1) % period)
            shape->layer_kinds[i] |= WT_LAYER_WINDOWED;
    }
}

/* Kimi counts its layers from 1. */
static void read_recurrent_pattern(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const json_t *listed = wt_config_given(reader, "kda_layers");
    int32_t period = listed ? 1 : wt_config_size(reader, "full_attention_interval", 0, WT_MAX_COUNT);
    if (!period && !reader->status)
        reader->status = wt_bad_input(reader->err, "the config has no \"layer_types\"");
    for (int32_t i = 0; i < shape->layers && !reader->status; i++)
        if (listed ? lists(listed, i + 1) : (i + 1) % period)
            shape->layer_kinds[i] |= WT_LAYER_RECURRENT;
}

static void read_compression_pattern(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const json_t *ratios = per_layer(reader, "compress_ratios", shape->layers);
    for (int32_t i = 0; i < shape->layers && !reader->status; i++) {
        json_int_t usual = i < 2 || i % 2 == 0 ? WT_HEAVY_COMPRESSION : WT_LIGHT_COMPRESSION;
        json_int_t ratio = ratios ? json_integer_value(json_array_get(ratios, i)) : usual;
        shape->layer_kinds[i] = WT_LAYER_WINDOWED | (ratio == WT_LIGHT_COMPRESSION ? WT_LAYER_LIGHT : 0) |
                                (ratio == WT_HEAVY_COMPRESSION ? WT_LAYER_HEAVY : 0);
        if (ratio && shape->layer_kinds[i] == WT_LAYER_WINDOWED)
            reader->status =
                wt_llm_not_modelled(reader->err, "a cache that is compressed %lld times", (long long)ratio);
    }
}

static void read_mixer_kinds(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const json_t *types = per_layer(reader, "layer_types", shape->layers);
    for (int32_t i = 0; types && i < shape->layers && !reader->status; i++)
        shape->layer_kinds[i] = kind_named(reader, item_at(types, i, (char[2]){0}));
    if (types || reader->status)
        return;
    if (reader->family->recurrent)
        read_recurrent_pattern(reader, shape);
    else if (reader->family->attention == WT_ATTENTION_COMPRESSED)
        read_compression_pattern(reader, shape);
    else
        read_window_pattern(reader, shape);
}

static void read_window(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const char *key = shape->chunked ? "attention_chunk_size" : "sliding_window";
    bool needed = reader->family->attention == WT_ATTENTION_COMPRESSED;
    int32_t window = wt_config_flag(reader, "use_sliding_window", true) || needed
                         ? wt_config_size(reader, key, needed ? WT_REQUIRED : 0, INT32_MAX)
                         : 0;
    for (int32_t i = 0; i < shape->layers; i++) {
        if (!window)
            shape->layer_kinds[i] &= ~WT_LAYER_WINDOWED;
        else if (shape->layer_kinds[i] & WT_LAYER_WINDOWED)
            shape->window_tokens = window;
    }
}

/* A layer without an indexer attends to the keys that the one before it chose. */
static void read_indexed_layers(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const json_t *types = per_layer(reader, "indexer_types", shape->layers);
    int32_t period = wt_config_size(reader, "index_topk_freq", 1, WT_MAX_COUNT);
    int32_t offset = wt_config_size(reader, "index_skip_topk_offset", 0, WT_MAX_COUNT);
    for (int32_t i = 0; i < shape->layers; i++) {
        bool own = types ? strchr("fF", *item_at(types, i, (char[2]){0})) != NULL
                         : WT_MAX(i - offset + 1, 0) % period == 0;
        if (reader->family->attention == WT_ATTENTION_COMPRESSED ? shape->layer_kinds[i] & WT_LAYER_LIGHT
                                                                 : own)
            shape->layer_kinds[i] |= WT_LAYER_INDEXED;
    }
}

static void read_sparse_layers(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    int32_t first = wt_config_size(reader, "first_k_dense_replace", 0, WT_MAX_COUNT);
    int32_t period_from_0 = wt_config_size(reader, "moe_layer_freq", 1, WT_MAX_COUNT);
    int32_t period_from_1 = wt_config_size(reader, "decoder_sparse_step", 1, WT_MAX_COUNT) *
                            wt_config_size(reader, "interleave_moe_layer_step", 1, WT_MAX_COUNT);
    const json_t *only = wt_config_given(reader, "moe_layers"),
                 *except = wt_config_given(reader, "mlp_only_layers"),
                 *types = per_layer(reader, "mlp_layer_types", shape->layers);
    for (int32_t i = 0; i < shape->layers; i++) {
        bool usual = i % period_from_0 == 0 && (i + 1) % period_from_1 == 0 && !lists(except, i);
        if (types ? strcmp(item_at(types, i, (char[2]){0}), "dense") != 0
                  : i >= first && (only ? lists(only, i) : usual))
            shape->layer_kinds[i] |= WT_LAYER_SPARSE;
    }
}

void wt_read_layer_kinds(struct wt_config_reader *reader, struct wt_llm_shape *shape)
{
    const struct wt_llm_family *family = reader->family;
    read_mixer_kinds(reader, shape);
    read_window(reader, shape);
    if (family->attention >= WT_ATTENTION_INDEXED)
        read_indexed_layers(reader, shape);
    if (shape->experts && !family->half_layers)
        read_sparse_layers(reader, shape);
    for (int32_t i = 0; family->half_layers && i < shape->layers; i++)
        if (!(shape->layer_kinds[i] & WT_LAYER_NO_MIXER))
            shape->layer_kinds[i] |= WT_LAYER_NO_MLP;
}

int32_t wt_llm_layers_with(const struct wt_llm_shape *shape, unsigned kinds)
{
    int32_t count = 0;
    for (int32_t i = 0; i < shape->layers; i++)
        count += (shape->layer_kinds[i] & kinds) != 0;
    return count;
}
