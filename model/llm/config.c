#include "model/llm/config.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_VOCAB_SIZE = 1 << 22,
    /* Kept from the ordinary ids, for the generated tokenizer to spell other text with. Half of the fewest
     * usable ids are the 256 bytes. */
    SPELLING_IDS = 1024,
    MIN_USABLE_IDS = 512,
};

/* A multimodal model keeps its language model's settings one level down. */
static const json_t *text_config(const struct wt_llm *llm)
{
    const json_t *inner = json_object_get(llm->config, "text_config");
    return json_is_object(inner) ? inner : llm->config;
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Leaves `size` as it is if the key is absent. */
static int read_size(const json_t *config, const char *key, int32_t limit, int32_t *size,
                     struct wt_error *err)
{
    const json_t *value = json_object_get(config, key);
    if (!is_given(value))
        return 0;
    json_int_t number = json_integer_value(value);
    if (number < 1 || number > limit)
        return wt_bad_input(
            err, "\"%s\" must be a whole number from 1 to %d, with no quotes or decimal point", key, limit);
    *size = (int32_t)number;
    return 0;
}

/* transformers fills a missing size with its default for the family, which is some other model's. */
static void warn_of_missing_sizes(const json_t *config)
{
    static const char *const spellings[][5] = {
        {"num_hidden_layers", "n_layer", "n_layers", "num_layers", "layers_block_type"},
        {"hidden_size", "n_embd", "n_embed", "d_model"},
        {"num_attention_heads", "n_head", "n_heads", "num_heads"},
    };
    for (size_t i = 0; i < WT_COUNT(spellings); i++) {
        bool given = false;
        for (size_t j = 0; j < WT_COUNT(spellings[i]) && spellings[i][j]; j++)
            given |= is_given(json_object_get(config, spellings[i][j]));
        if (!given)
            wt_say("warning: the model's config has no \"%s\", so the engine may assume one",
                   spellings[i][0]);
    }
}

/* The engine would fail on these too, but only after a long start. */
static int check_architecture(const struct wt_llm *llm, struct wt_error *err)
{
    static const char *const sizes[] = {"num_hidden_layers", "hidden_size", "num_attention_heads",
                                        "num_key_value_heads", "head_dim"};
    if (!json_is_string(json_object_get(llm->config, "model_type")))
        return wt_bad_input(err, "it has no \"model_type\", so it is not a Hugging Face model config");
    int32_t size;
    for (size_t i = 0; i < WT_COUNT(sizes); i++)
        if (read_size(text_config(llm), sizes[i], INT32_MAX, &size, err))
            return -1;
    warn_of_missing_sizes(text_config(llm));
    return 0;
}

static const json_t *rope_of(const json_t *config)
{
    const json_t *rope = json_object_get(config, "rope_scaling");
    return is_given(rope) ? rope : json_object_get(config, "rope_parameters");
}

static bool rope_is(const json_t *config, const char *wanted)
{
    const char *type = json_string_value(json_object_get(rope_of(config), "rope_type"));
    type = type ? type : json_string_value(json_object_get(rope_of(config), "type"));
    return type && strcmp(type, wanted) == 0;
}

/* These kinds of RoPE scaling come with a limit that is already scaled. */
static double rope_stretch(const json_t *config)
{
    static const char *const scaled[] = {
        "su", "longrope", "llama3", "yarn", "deepseek_yarn", "deepseek_llama_scaling", "proportional"};
    for (size_t i = 0; i < WT_COUNT(scaled); i++)
        if (rope_is(config, scaled[i]))
            return 1;
    return fmax(1, json_number_value(json_object_get(rope_of(config), "factor")));
}

static int read_context(struct wt_llm *llm, struct wt_error *err)
{
    static const char *const keys[] = {
        "max_position_embeddings", "n_positions",    "max_seq_len", "seq_length",
        "max_sequence_length",     "max_seq_length", "seq_len"};
    for (size_t i = 0; i < WT_COUNT(keys); i++) {
        int32_t tokens = 0;
        if (read_size(text_config(llm), keys[i], INT32_MAX, &tokens, err))
            return -1;
        if (tokens && (!llm->context_tokens || tokens < llm->context_tokens))
            llm->context_tokens = tokens;
    }
    if ((rope_is(text_config(llm), "longrope") || rope_is(text_config(llm), "su")) &&
        read_size(llm->config, "original_max_position_embeddings", INT32_MAX, &llm->short_context_tokens,
                  err))
        return -1;
    return read_size(text_config(llm), "model_max_length", INT32_MAX, &llm->context_tokens, err);
}

static int read_sizes(struct wt_llm *llm, struct wt_error *err)
{
    const json_t *config = text_config(llm);
    if (read_size(llm->config, "vocab_size", MAX_VOCAB_SIZE, &llm->vocab_size, err) ||
        read_size(config, "vocab_size", MAX_VOCAB_SIZE, &llm->vocab_size, err) || read_context(llm, err))
        return -1;
    const char *type = json_string_value(json_object_get(config, "model_type"));
    type = type ? type : json_string_value(json_object_get(llm->config, "model_type"));
    if (strcmp(type, "gemma3_text") == 0 || strcmp(type, "gemma3") == 0) {
        /* Google's configs leave these to transformers' defaults, and the limit is already scaled. */
        llm->vocab_size = llm->vocab_size ? llm->vocab_size : 262208;
        llm->context_tokens = llm->context_tokens ? llm->context_tokens : 131072;
    } else {
        llm->context_tokens = (int32_t)fmin(llm->context_tokens * rope_stretch(config), INT32_MAX);
    }
    return llm->vocab_size ? 0 : wt_bad_input(err, "it has no \"vocab_size\"");
}

bool wt_token_ids_have(const struct wt_token_ids *set, int32_t id)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->ids[i] == id)
            return true;
    return false;
}

/* `value` is an id or a list. Ids outside the vocabulary, such as -1, mean "none". */
static int add_ids(struct wt_token_ids *set, const char *key, const json_t *value, int32_t vocab_size,
                   struct wt_error *err)
{
    size_t count = json_is_array(value) ? json_array_size(value) : is_given(value);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        if (!json_is_integer(item))
            return wt_bad_input(err, "\"%s\" must be a token id or a list of them", key);
        json_int_t id = json_integer_value(item);
        if (id < 0 || id >= vocab_size || wt_token_ids_have(set, (int32_t)id))
            continue;
        if (set->count == WT_LLM_MAX_IDS)
            return wt_bad_input(err, "it names more than the limit of %d special tokens", WT_LLM_MAX_IDS);
        set->ids[set->count++] = (int32_t)id;
    }
    return 0;
}

static int read_special_ids(struct wt_llm *llm, const json_t *config, struct wt_error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)config, key, value) {
        if ((ends_with(key, "_token_id") || ends_with(key, "_token_index")) &&
            add_ids(&llm->special_ids, key, value, llm->vocab_size, err))
            return -1;
    }
    return add_ids(&llm->stop_ids, "eos_token_id", json_object_get(config, "eos_token_id"), llm->vocab_size,
                   err);
}

/* Takes the longest stretch of ids with no special one. */
static int choose_ordinary_ids(struct wt_llm *llm, struct wt_error *err)
{
    int32_t best_start = 0, best_count = 0;
    for (int32_t id = 0, start = 0; id < llm->vocab_size; id++) {
        if (wt_token_ids_have(&llm->special_ids, id)) {
            start = id + 1;
        } else if (id + 1 - start > best_count) {
            best_start = start;
            best_count = id + 1 - start;
        }
    }
    if (best_count < MIN_USABLE_IDS)
        return wt_bad_input(err,
                            "a \"vocab_size\" of %d is too small: a tokenizer needs %d ids in a row that "
                            "are not special",
                            llm->vocab_size, MIN_USABLE_IDS);
    int32_t spelling = WT_MIN(SPELLING_IDS, best_count / 2);
    llm->first_ordinary_id = best_start + spelling;
    llm->ordinary_id_count = best_count - spelling;
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

int wt_llm_read_config(struct wt_llm *llm, struct wt_error *err)
{
    if (check_architecture(llm, err) || read_sizes(llm, err) || read_special_ids(llm, llm->config, err) ||
        read_special_ids(llm, text_config(llm), err) || read_special_ids(llm, llm->generation_config, err))
        return -1;
    /* The order of a config's keys must not change the generated tokenizer. */
    qsort(llm->special_ids.ids, llm->special_ids.count, sizeof(int32_t), compare_ids);
    return choose_ordinary_ids(llm, err);
}
