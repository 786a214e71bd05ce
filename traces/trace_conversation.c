/* A conversation as text: ShareGPT's `conversations`, or OpenAI's `messages`. Each answer is a turn, whose
 * prompt is all that came before. */
#include "base/table.h"
#include "traces/trace.h"

#include <math.h>

static const double USUAL_CHARS_PER_TOKEN = 4;

const json_t *wt_conversation_messages(const json_t *object)
{
    static const char *const KEYS[] = {"conversations", "conversation", "messages"};
    for (size_t i = 0; i < WT_COUNT(KEYS); i++)
        if (json_is_array(json_object_get(object, KEYS[i])))
            return json_object_get(object, KEYS[i]);
    return NULL;
}

static const json_t *either(const json_t *message, const char *key, const char *other_key)
{
    return json_object_get(message, key) ? json_object_get(message, key)
                                         : json_object_get(message, other_key);
}

static bool is_answer(const char *speaker)
{
    static const char *const NAMES[] = {"gpt", "assistant", "chatgpt", "bing", "bard", "model", "bot"};
    for (size_t i = 0; i < WT_COUNT(NAMES); i++)
        if (wt_same_name(speaker, NAMES[i]))
            return true;
    return false;
}

static size_t characters_in(const json_t *string)
{
    size_t count = 0;
    for (size_t i = 0; i < json_string_length(string); i++)
        count += (json_string_value(string)[i] & 0xc0) != 0x80;
    return count;
}

/* The content is text, or a list of parts that may have some. */
static size_t count_characters(const json_t *content)
{
    size_t count = characters_in(content);
    for (size_t i = 0; i < json_array_size(content); i++)
        count += characters_in(json_object_get(json_array_get(content, i), "text"));
    return count;
}

int wt_trace_read_conversation(struct wt_trace *trace, const json_t *messages, struct wt_error *err)
{
    double given = trace->options->chars_per_token, history_tokens = 0;
    double chars_per_token = trace->reading.chars_per_token = given > 0 ? given : USUAL_CHARS_PER_TOKEN;
    int32_t latest_turn = 0;
    if (wt_trace_begin_format(trace, "sharegpt", "its text", err))
        return -1;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i), *content = either(message, "value", "content");
        const char *speaker = json_string_value(either(message, "from", "role"));
        if (!speaker || !content)
            return wt_bad_input(err, "message %zu needs \"from\" and \"value\", or \"role\" and \"content\"",
                                i + 1);
        double tokens = ceil((double)count_characters(content) / chars_per_token);
        if (history_tokens + tokens > WT_MAX_REQUEST_TOKENS)
            return wt_bad_input(err, "with message %zu, the conversation is over the limit of %d tokens",
                                i + 1, WT_MAX_REQUEST_TOKENS);
        if (is_answer(speaker) && history_tokens > 0 && tokens > 0) {
            latest_turn = wt_trace_sessions_add(&trace->sessions,
                                                (struct wt_trace_turn){.parent = latest_turn, .waits = true});
            struct wt_trace_row row = {.prompt_tokens = (int32_t)history_tokens,
                                       .output_tokens = (int32_t)tokens,
                                       .turn = latest_turn};
            if (wt_trace_add(trace, row, err))
                return -1;
        }
        history_tokens += tokens;
    }
    return 0;
}
