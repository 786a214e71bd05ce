#include "cli/step_lengths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 1 << 24, MOST_SEQUENCES = 1 << 16 };

struct item {
    int64_t repeats, length, cached;
};

/* -1 if there is none. One that is too large stays so, and can be multiplied by another. */
static int64_t take_number(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end;
    long long number = strtoll(*text, &end, 10);
    *text = end;
    return WT_MIN(number, INT32_MAX);
}

static bool take(const char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

/* [Nx]LEN[+CACHED], up to a comma or the end. */
static bool take_item(const char **text, bool prefill, struct item *item)
{
    *text += strspn(*text, " ");
    *item = (struct item){1, take_number(text), 0};
    if (take(text, 'x'))
        *item = (struct item){.repeats = item->length, .length = take_number(text)};
    if (prefill && take(text, '+'))
        item->cached = take_number(text);
    *text += strspn(*text, " ");
    return item->repeats > 0 && item->length > 0 && item->cached >= 0 && (!**text || **text == ',');
}

static int read_list(struct wt_step_lengths *lengths, const char *text, bool prefill, int32_t context_tokens,
                     struct wt_error *err)
{
    const char *option = prefill ? "--prefill" : "--decode";
    do {
        const char *start = text;
        int width = (int)strcspn(start, ",");
        struct item item;
        if (!take_item(&text, prefill, &item))
            return wt_bad_input(err, "%s: '%.*s' is not a length of 1 or more, such as 500, 8x500%s", option,
                                width, start, prefill ? " or 500+2000" : "");
        int64_t query = prefill ? item.length : 1, context = item.length + item.cached;
        if (context > context_tokens)
            return wt_bad_input(err, "%s: '%.*s' is longer than the model's context of %d tokens", option,
                                width, start, context_tokens);
        if (lengths->tokens + item.repeats * query > MOST_TOKENS ||
            lengths->queries.count + item.repeats > MOST_SEQUENCES)
            return wt_bad_input(err, "%s: a step may have at most %d tokens and %d sequences", option,
                                MOST_TOKENS, MOST_SEQUENCES);
        lengths->tokens += (int32_t)(item.repeats * query);
        for (int64_t i = 0; i < item.repeats; i++) {
            WT_PUSH(lengths->queries, (int32_t)query);
            WT_PUSH(lengths->contexts, (int32_t)context);
        }
    } while (take(&text, ','));
    return 0;
}

int wt_step_lengths_read(struct wt_step_lengths *lengths, const struct wt_options *options,
                         int32_t context_tokens, struct wt_error *err)
{
    *lengths = (struct wt_step_lengths){0};
    context_tokens = context_tokens > 0 ? WT_MIN(context_tokens, MOST_TOKENS) : MOST_TOKENS;
    if (!options->prefill_lengths && !options->decode_lengths)
        return wt_bad_input(
            err, "predict step needs --prefill or --decode, such as --prefill 2048 --decode 32x900");
    if (options->decode_lengths && read_list(lengths, options->decode_lengths, false, context_tokens, err))
        return -1;
    return options->prefill_lengths ? read_list(lengths, options->prefill_lengths, true, context_tokens, err)
                                    : 0;
}

void wt_step_lengths_release(struct wt_step_lengths *lengths)
{
    free(lengths->queries.items);
    free(lengths->contexts.items);
}
