/* The tokenizer is byte-level BPE, as Llama's and Qwen's are. That gives it their cost per token, and it is
 * the only kind that survives transformers rebuilding it from the vocabulary and merges, as it does for
 * Qwen2.
 *
 * Ordinary ids are " a" ... " z", " aa" and so on. The other ids that are not special are the 256 bytes, then
 * "aa", "ab" ..., which spell the rest of any text. Every piece is the merge of the piece one letter shorter
 * with a letter. All merges of ordinary pieces rank first, so an ordinary word is consumed from its space
 * onwards and ends as one token. */
#include "sim/bench/tokenizer.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

enum { LETTERS = 26, BYTES = 256, PIECE_BYTES = 2 * WT_TOKEN_TEXT_BYTES };

static bool is_ordinary(const struct wt_llm *llm, int32_t id)
{
    return id >= llm->first_ordinary_id && id - llm->first_ordinary_id < llm->ordinary_id_count;
}

/* The nth of "a" ... "z", "aa", "ab" ... */
static size_t spell(int32_t n, char *text)
{
    size_t length = n >= LETTERS ? spell(n / LETTERS - 1, text) : 0;
    text[length] = (char)('a' + n % LETTERS);
    text[length + 1] = '\0';
    return length + 1;
}

size_t wt_token_text(const struct wt_llm *llm, int32_t id, char text[WT_TOKEN_TEXT_BYTES])
{
    if (is_ordinary(llm, id)) {
        text[0] = ' ';
        return 1 + spell(id - llm->first_ordinary_id, text + 1);
    }
    if (wt_token_ids_have(&llm->special_ids, id))
        return snprintf(text, WT_TOKEN_TEXT_BYTES, "<|special_%d|>", id);
    int32_t rank = id > llm->first_ordinary_id ? id - llm->ordinary_id_count : id;
    for (size_t i = 0; i < llm->special_ids.count; i++)
        rank -= llm->special_ids.ids[i] < id;
    if (rank >= BYTES)
        return spell(rank - BYTES + LETTERS, text);
    /* Starting at '!' puts printable characters at the lowest ids, as real vocabularies do. */
    text[0] = (char)(('!' + rank) % BYTES);
    text[1] = '\0';
    return 1;
}

char *wt_tokens_text(const struct wt_llm *llm, const int32_t *ids, size_t count)
{
    char *text = NULL;
    size_t length = 0, capacity = 0;
    for (size_t i = 0; i < count; i++) {
        text = wt_reserve(text, &capacity, length + WT_TOKEN_TEXT_BYTES, 1);
        length += wt_token_text(llm, ids[i], text + length);
    }
    return text ? text : wt_alloc(1, 1);
}

/* Byte-level vocabularies show the visible bytes of Latin-1 as themselves, and the others, in order, as
 * U+0100 onwards. */
static unsigned byte_symbol(unsigned char byte)
{
    if (byte <= ' ')
        return 0x100 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121 + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

static const char *as_piece(const char *text, size_t length, char piece[PIECE_BYTES])
{
    char *end = piece;
    for (size_t i = 0; i < length; i++) {
        unsigned symbol = byte_symbol(text[i]);
        if (symbol >= 0x80)
            *end++ = (char)(0xc0 | symbol >> 6);
        *end++ = (char)(symbol >= 0x80 ? 0x80 | (symbol & 0x3f) : symbol);
    }
    *end = '\0';
    return piece;
}

static json_t *bpe_model(const struct wt_llm *llm)
{
    json_t *vocab = json_object(), *merges = json_array(), *later_merges = json_array();
    for (int32_t id = 0; id < llm->vocab_size; id++) {
        char text[WT_TOKEN_TEXT_BYTES], piece[PIECE_BYTES];
        size_t length = wt_token_text(llm, id, text);
        json_object_set_new(vocab, as_piece(text, length, piece), json_integer(id));
        if (length > 1 && !wt_token_ids_have(&llm->special_ids, id))
            json_array_append_new(is_ordinary(llm, id) ? merges : later_merges,
                                  json_sprintf("%s %c", as_piece(text, length - 1, piece), text[length - 1]));
    }
    json_array_extend(merges, later_merges);
    json_decref(later_merges);
    /* A whole word is looked up, so its cost does not depend on what a cache has seen. */
    return json_pack("{ss sb so so}", "type", "BPE", "ignore_merges", true, "vocab", vocab, "merges", merges);
}

static json_t *special_text(const struct wt_llm *llm, int32_t id)
{
    char text[WT_TOKEN_TEXT_BYTES];
    wt_token_text(llm, id, text);
    return json_string(text);
}

json_t *wt_tokenizer_json(const struct wt_llm *llm)
{
    json_t *specials = json_array();
    for (size_t i = 0; i < llm->special_ids.count; i++) {
        int32_t id = llm->special_ids.ids[i];
        json_array_append_new(specials,
                              json_pack("{si so sb sb sb sb sb}", "id", id, "content", special_text(llm, id),
                                        "special", true, "single_word", false, "lstrip", false, "rstrip",
                                        false, "normalized", false));
    }
    json_t *byte_level = json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", false,
                                   "trim_offsets", false, "use_regex", true);
    return json_pack("{ss so sn sO sO so so}", "version", "1.0", "added_tokens", specials, "normalizer",
                     "pre_tokenizer", byte_level, "post_processor", byte_level, "decoder", byte_level,
                     "model", bpe_model(llm));
}

json_t *wt_tokenizer_config_json(const struct wt_llm *llm)
{
    static const char chat_template[] =
        "{% if tools %}{{ 'tools:\\n' }}"
        "{% for tool in tools %}{{ tool | tojson }}{{ '\\n' }}{% endfor %}{% endif %}"
        "{% for message in messages %}{{ message['role'] + ':\\n' }}{{ message['content'] or '' }}"
        "{% for call in message['tool_calls'] or [] %}{{ call['function'] | tojson }}{% endfor %}{{ '\\n' }}"
        "{% endfor %}{% if add_generation_prompt %}{{ 'assistant:\\n' }}{% endif %}";
    /* Every role is stated, or a model's own tokenizer class would add its default beyond the vocabulary. */
    json_t *stop = llm->stop_ids.count ? special_text(llm, llm->stop_ids.ids[0]) : json_null();
    return json_pack("{ss ss sO so sn sn sb}", "tokenizer_class", "PreTrainedTokenizerFast", "chat_template",
                     chat_template, "eos_token", stop, "pad_token", stop, "bos_token", "unk_token",
                     "clean_up_tokenization_spaces", false);
}
