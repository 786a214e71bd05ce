#include "traces/trace_fields.h"

#include "base/memory.h"
#include "traces/workload.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define USE_COLUMNS "--trace-columns TIME,INPUT,OUTPUT"

/* Tried in turn. The last stands for any other pair of the lengths below. */
static const struct format {
    const char *name, *prompt, *output, *time;
    enum wt_time_custom custom;
    int32_t block_tokens;
    const char *mark; /* A further name that it needs. */
} formats[] = {
    {"azure", "ContextTokens", "GeneratedTokens", "TIMESTAMP", WT_TIMES_UNKNOWN, 0, NULL},
    {"vidur", "num_prefill_tokens", "num_decode_tokens", "arrived_at", WT_TIMES_IN_SECONDS, 0, NULL},
    {"burstgpt", "Request tokens", "Response tokens", "Timestamp", WT_TIMES_IN_SECONDS, 0, NULL},
    {"bailian", "input_length", "output_length", "timestamp", WT_TIMES_IN_SECONDS, 16, "parent_chat_id"},
    {"mooncake", "input_length", "output_length", "timestamp", WT_TIMES_USUALLY_MS, 0, NULL},
    {"benchmark", "input_lens", "output_lens", "start_times", WT_TIMES_IN_SECONDS, 0, NULL},
    {.name = "log"},
};

static const char *const *const usual_names[WT_FIELD_COUNT] = {
    [WT_FIELD_PROMPT] = LIST("ContextTokens", "num_prefill_tokens", "Request tokens", "input_length",
                             "input_lens", "prompt_tokens", "input_tokens", "input_len", "prompt_len",
                             "prompt_length", "num_prompt_tokens", "num_input_tokens", "prefill_tokens",
                             "input_toks", "input_token_count", "input_sequence_length", "isl", "tokens_in"),
    [WT_FIELD_OUTPUT] =
        LIST("GeneratedTokens", "num_decode_tokens", "Response tokens", "output_length", "output_lens",
             "completion_tokens", "output_tokens", "output_len", "completion_length", "num_output_tokens",
             "num_generated_tokens", "num_generation_tokens", "decode_tokens", "output_toks",
             "output_token_count", "output_sequence_length", "osl", "tokens_out"),
    [WT_FIELD_CACHE_READ] = LIST("cache_read_input_tokens"),
    [WT_FIELD_CACHE_WRITE] = LIST("cache_creation_input_tokens"),
    [WT_FIELD_BLOCK_IDS] = LIST("hash_ids"),
    [WT_FIELD_BLOCK_TOKENS] = LIST("block_size"),
    [WT_FIELD_REQUESTS] =
        LIST("num_model_requests", "n_requests", "num_requests", "api_requests", "request_count", "requests"),
    [WT_FIELD_SESSION] = LIST("session_id", "conversation_id"),
    [WT_FIELD_WAIT] = LIST("delay", "delay_ms", "delay_s", "think_time", "think_time_ms", "think_time_s"),
    [WT_FIELD_TURN_ID] = LIST("chat_id"),
    [WT_FIELD_PARENT_ID] = LIST("parent_chat_id"),
    [WT_FIELD_AWAITED] = LIST("wait_for"),
};

/* Without their units, and best first: a log's timestamp may be when a request ended. */
static const char *const *const time_names[] = {
    LIST("arrived_at", "arrival", "arrival_time", "arrival_timestamp", "start_time", "start_timestamp",
         "started_at", "request_start", "request_start_time", "request_timestamp", "requested_at", "sent_at",
         "send_time", "received_at"),
    LIST("timestamp", "ts", "datetime", "created", "created_at", "event_time", "unix_time", "epoch"),
    LIST("time", "t", "date"),
};
enum { VAGUE_RANK = 2, NO_RANK };

const char *wt_record_text(const struct wt_record *record, size_t at, char buffer[WT_SCALAR_BYTES])
{
    if (at == WT_ABSENT)
        return "";
    if (record->table)
        return wt_table_cell_at(record->table, at);
    if (json_is_string(record->values[at]))
        return json_string_value(record->values[at]);
    if (json_is_integer(record->values[at])) {
        snprintf(buffer, WT_SCALAR_BYTES, "%" JSON_INTEGER_FORMAT, json_integer_value(record->values[at]));
        return buffer;
    }
    size_t length = json_dumpb(record->values[at], buffer, WT_SCALAR_BYTES - 1, JSON_ENCODE_ANY);
    if (length >= WT_SCALAR_BYTES)
        return "[...]";
    buffer[length] = '\0';
    return buffer;
}

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && !wt_same_name(name, *names))
        names++;
    return *names;
}

/* A name in lower case, parted at its punctuation and where a capital follows a small letter. */
struct words {
    size_t count;
    char items[12][24];
};

static struct words words_of(const char *name)
{
    struct words words = {0};
    size_t length = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_letter = isalnum(*at) || *at >= 0x80;
        if (!is_letter || (length && isupper(*at) && islower(at[-1])))
            length = 0;
        if (is_letter && !length && words.count++ == WT_COUNT(words.items))
            return (struct words){0};
        if (is_letter && length + 1 < sizeof *words.items)
            words.items[words.count - 1][length++] = (char)tolower(*at);
    }
    return words;
}

static bool has_word(const struct words *words, const char *const *wanted)
{
    for (size_t i = 0; i < words->count; i++)
        if (is_one_of(words->items[i], wanted))
            return true;
    return false;
}

bool wt_record_failed(const struct wt_record *record)
{
    for (size_t i = 0; i < record->count; i++) {
        char buffer[WT_SCALAR_BYTES];
        const char *text = wt_record_text(record, i, buffer);
        struct words words = words_of(record->names[i]);
        if (has_word(&words, LIST("error", "errors")) &&
            !is_one_of(text, LIST("", "0", "false", "none", "null")))
            return true;
        if (has_word(&words, LIST("status", "success")) &&
            (strtol(text, NULL, 10) >= 400 ||
             is_one_of(text, LIST("false", "failure", "failed", "error", "errored", "timeout", "cancelled"))))
            return true;
    }
    return false;
}

static const char *last_part(const char *name)
{
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

static int depth_of(const char *name)
{
    int depth = 0;
    for (; *name; name++)
        depth += *name == '.';
    return depth;
}

/* The best candidate for a field, and any other that is as good. A lower cost is better. */
struct found {
    size_t at, rival;
    int cost;
};
static const struct found nothing = {WT_ABSENT, WT_ABSENT, 0};

static void consider(struct found *found, size_t at, int cost)
{
    if (found->at == WT_ABSENT || cost < found->cost)
        *found = (struct found){at, WT_ABSENT, cost};
    else if (cost == found->cost)
        found->rival = at;
}

static bool is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

/* By a whole name, or else by the last part of the least nested, as in "usage.prompt_tokens". Names in other
 * scripts are all alike to wt_same_name, so those must be exact. */
static struct found find(const struct wt_record *record, const char *const *names)
{
    struct found found = nothing;
    bool exactly = !is_ascii(*names);
    for (size_t i = 0; i < record->count; i++) {
        if (exactly ? strcmp(record->names[i], *names) == 0 : is_one_of(record->names[i], names))
            consider(&found, i, 0);
        else if (!exactly && is_one_of(last_part(record->names[i]), names))
            consider(&found, i, depth_of(record->names[i]));
    }
    return found;
}

static bool has(const struct wt_record *record, const char *name)
{
    return find(record, LIST(name)).at != WT_ABSENT;
}

static struct found find_length(const struct wt_record *record, const char *name, enum wt_field field)
{
    return name ? find(record, LIST(name)) : find(record, usual_names[field]);
}

int wt_fields_count_lengths(const struct wt_record *record, const char *const named[WT_NAMED_FIELDS])
{
    return (find_length(record, named[WT_FIELD_PROMPT], WT_FIELD_PROMPT).at != WT_ABSENT) +
           (find_length(record, named[WT_FIELD_OUTPUT], WT_FIELD_OUTPUT).at != WT_ABSENT);
}

static int list_names(const struct wt_record *record, struct wt_error *why, struct wt_error *err)
{
    enum { MOST_LISTED = 30 };
    for (size_t i = 0; i < WT_MIN(record->count, MOST_LISTED); i++)
        wt_error_set(why, WT_BAD_INPUT, "%s%s'%.60s'", why->message, i ? ", " : ". It has ",
                     record->names[i]);
    return wt_bad_input(err, "%s%s", why->message, record->count > MOST_LISTED ? " and more" : "");
}

static int lacks_named(const struct wt_record *record, const char *name, struct wt_error *err)
{
    struct wt_error why;
    wt_error_set(&why, WT_BAD_INPUT, "there is no '%s', which --trace-columns names", name);
    return list_names(record, &why, err);
}

int wt_fields_lack_lengths(const struct wt_record *record, const char *const named[WT_NAMED_FIELDS],
                           struct wt_error *err)
{
    bool has_prompt = find_length(record, named[WT_FIELD_PROMPT], WT_FIELD_PROMPT).at != WT_ABSENT;
    const char *name = named[has_prompt ? WT_FIELD_OUTPUT : WT_FIELD_PROMPT];
    if (name)
        return lacks_named(record, name, err);
    struct wt_error why;
    wt_error_set(&why, WT_BAD_INPUT, "there is no %s; " USE_COLUMNS " gives other names",
                 has_prompt ? "output length, such as output_length, completion_tokens or num_decode_tokens"
                            : "prompt length, such as input_length, prompt_tokens or num_prefill_tokens");
    return list_names(record, &why, err);
}

/* Takes the unit off a name such as "Start time (ms)", and returns it or NULL. */
static const struct wt_time_unit *take_unit(struct words *words)
{
    const struct wt_time_unit *unit =
        words->count ? wt_time_unit_named(words->items[words->count - 1]) : NULL;
    words->count -= unit != NULL;
    while (words->count > 1 && is_one_of(words->items[words->count - 1], LIST("in", "unix", "epoch", "utc")))
        words->count--;
    return unit;
}

static int time_rank(const char *name)
{
    struct words words = words_of(name);
    take_unit(&words);
    char stem[sizeof words.items + 1] = "", *end = stem;
    for (size_t i = 0; i < words.count; i++)
        end = stpcpy(end, words.items[i]);
    int rank = 0;
    while (rank < NO_RANK && !is_one_of(stem, time_names[rank]))
        rank++;
    return rank;
}

/* A day alone, such as 2024-05-31, is not an arrival. */
static bool could_be_time(const char *text)
{
    return strchr(text, ':') || wt_number_parse(&(struct wt_number_style){.usual_mark = '.'}, text, false,
                                                &(long double){0}, NULL) == 0;
}

static struct found find_usual_time(const struct wt_record *record)
{
    struct found found = nothing;
    for (size_t i = 0; i < record->count; i++) {
        char buffer[WT_SCALAR_BYTES];
        const char *name = record->names[i];
        int whole = time_rank(name), rank = whole < NO_RANK ? whole : time_rank(last_part(name));
        if (rank < VAGUE_RANK || (rank == VAGUE_RANK && could_be_time(wt_record_text(record, i, buffer))))
            consider(&found, i, rank + (whole < NO_RANK ? 0 : NO_RANK * depth_of(name)));
    }
    return found;
}

static bool may_hold_times(const char *name, const char *text)
{
    struct words words = words_of(name);
    if (wt_date_parse(&(struct wt_date_style){.order = 'd'}, text, &(int64_t){0}, NULL) == 0 ||
        wt_date_parse(&(struct wt_date_style){.order = 'm'}, text, &(int64_t){0}, NULL) == 0)
        return true;
    if (!could_be_time(text) ||
        has_word(&words, LIST("latency", "duration", "response", "processing", "execution", "inference",
                              "generation", "prefill", "decode", "queue", "total", "e2e", "token", "tokens")))
        return false;
    return strcasestr(name, "stamp") || strcasestr(name, "arriv") ||
           (words.count == 1 && wt_time_unit_named(words.items[0])) ||
           has_word(&words,
                    LIST("time", "times", "date", "ts", "at", "start", "sent", "submitted", "received",
                         "offset", "elapsed", "clock", "epoch", "when", "gap", "interval"));
}

static int check_untimed(const struct wt_record *record, const struct wt_fields *fields, struct wt_error *err)
{
    const char *prompt = record->names[fields->at[WT_FIELD_PROMPT]];
    const char *output = record->names[fields->at[WT_FIELD_OUTPUT]];
    for (size_t i = 0; i < record->count; i++) {
        char buffer[WT_SCALAR_BYTES];
        if (i != fields->at[WT_FIELD_WAIT] &&
            may_hold_times(record->names[i], wt_record_text(record, i, buffer)))
            return wt_bad_input(err,
                                "'%.80s' may be when the requests came. If so, give --trace-columns "
                                "'%.80s,%.80s,%.80s'; if not, --trace-columns ',%.80s,%.80s'",
                                record->names[i], record->names[i], prompt, output, prompt, output);
    }
    return 0;
}

static int settle(struct wt_fields *fields, enum wt_field field, struct found found,
                  const struct wt_record *record, struct wt_error *err)
{
    static const char *const meanings[WT_NAMED_FIELDS] = {"time", "prompt's length", "output's length"};
    fields->at[field] = found.at;
    if (found.rival == WT_ABSENT)
        return 0;
    const char *name = record->names[found.at], *rival = record->names[found.rival];
    if (wt_same_name(name, rival))
        return wt_bad_input(err, "two columns are named '%.80s'; remove or rename one", name);
    return wt_bad_input(err, "both '%.80s' and '%.80s' could be the %s; choose with " USE_COLUMNS, name,
                        rival, meanings[field]);
}

static int choose_time(struct wt_fields *fields, const struct format *format, const struct wt_record *record,
                       const char *named, struct wt_error *err)
{
    const char *name = named ? named : format->time && has(record, format->time) ? format->time : NULL;
    struct found found = !name ? find_usual_time(record) : *name ? find(record, LIST(name)) : nothing;
    if (settle(fields, WT_FIELD_TIME, found, record, err))
        return -1;
    if (found.at == WT_ABSENT)
        return !named ? check_untimed(record, fields, err) : *named ? lacks_named(record, named, err) : 0;
    name = record->names[found.at];
    struct words words = words_of(name);
    snprintf(fields->time.name, sizeof fields->time.name, "%s", name);
    fields->time.unit = take_unit(&words);
    fields->time.has_blocks = fields->at[WT_FIELD_BLOCK_IDS] != WT_ABSENT;
    /* Mooncake's names in a table, without its blocks, are as likely to be GuideLLM's. */
    bool is_borrowed = format->custom == WT_TIMES_USUALLY_MS && record->table && !fields->time.has_blocks;
    if (format->time && wt_same_name(name, format->time) && !is_borrowed)
        fields->time.custom = format->custom;
    else if (!named && time_rank(last_part(name)) == VAGUE_RANK)
        fields->time.custom = WT_TIMES_OR_DURATIONS;
    return 0;
}

static bool fits(const struct format *format, const struct wt_record *record,
                 const char *const named[WT_NAMED_FIELDS])
{
    if (named[WT_FIELD_PROMPT] && !(wt_same_name(named[WT_FIELD_PROMPT], format->prompt) &&
                                    wt_same_name(named[WT_FIELD_OUTPUT], format->output)))
        return false;
    return has(record, format->prompt) && has(record, format->output) &&
           (!format->mark || has(record, format->mark));
}

int wt_fields_choose(struct wt_fields *fields, const struct wt_record *record,
                     const char *const named[WT_NAMED_FIELDS], struct wt_error *err)
{
    const struct format *format = formats;
    while (format->prompt && !fits(format, record, named))
        format++;
    *fields = (struct wt_fields){.format = format->name,
                                 .usual_block_tokens =
                                     format->block_tokens ? format->block_tokens : WT_USUAL_BLOCK_TOKENS};
    for (int field = WT_NAMED_FIELDS; field < WT_FIELD_COUNT; field++)
        fields->at[field] = find(record, usual_names[field]).at;
    const char *prompt = format->prompt ? format->prompt : named[WT_FIELD_PROMPT];
    const char *output = format->output ? format->output : named[WT_FIELD_OUTPUT];
    if (settle(fields, WT_FIELD_PROMPT, find_length(record, prompt, WT_FIELD_PROMPT), record, err) ||
        settle(fields, WT_FIELD_OUTPUT, find_length(record, output, WT_FIELD_OUTPUT), record, err))
        return -1;
    /* OpenAI's prompt_tokens has the cached ones in it already, and LiteLLM gives both. */
    if (!wt_same_name(last_part(record->names[fields->at[WT_FIELD_PROMPT]]), "input_tokens"))
        fields->at[WT_FIELD_CACHE_READ] = fields->at[WT_FIELD_CACHE_WRITE] = WT_ABSENT;
    if (format->prompt)
        fields->at[WT_FIELD_REQUESTS] = WT_ABSENT;
    if (fields->at[WT_FIELD_BLOCK_IDS] == WT_ABSENT)
        fields->at[WT_FIELD_BLOCK_TOKENS] = WT_ABSENT;
    if (fields->at[WT_FIELD_WAIT] != WT_ABSENT) {
        struct words words = words_of(record->names[fields->at[WT_FIELD_WAIT]]);
        fields->wait_unit = take_unit(&words);
    }
    return choose_time(fields, format, record, named[WT_FIELD_TIME], err);
}
