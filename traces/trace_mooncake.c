/* Mooncake's traces: a JSON object a line, with a time in milliseconds, two lengths and prefix block ids. */
#include "base/table.h"
#include "traces/trace.h"

#include <jansson.h>
#include <math.h>

struct reader {
    struct wt_trace *trace;
    struct wt_text *text;
    struct wt_number_style numbers;
    struct wt_time_style times;
    bool started;
};

/* NULL if it is absent or null. */
static const json_t *member(json_t *object, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (wt_same_name(key, name) && !json_is_null(value))
            return value;
    }
    return NULL;
}

/* Values go through text, so that a quoted number or date is read as in a table. */
enum { SCALAR_BYTES = 96 };
static const char *as_text(const json_t *value, char text[SCALAR_BYTES])
{
    if (json_is_string(value))
        return json_string_value(value);
    size_t length = json_dumpb(value, text, SCALAR_BYTES - 1, JSON_ENCODE_ANY);
    text[length < SCALAR_BYTES ? length : 0] = '\0';
    return text;
}

static int read_whole(struct reader *reader, const json_t *value, const char *name, long double *number,
                      struct wt_error *err)
{
    char text[SCALAR_BYTES];
    struct wt_error why;
    if (wt_number_parse(&reader->numbers, as_text(value, text), true, number, &why))
        return wt_bad_input(err, "%s %s", name, why.message);
    return 0;
}

static int read_length(struct reader *reader, json_t *object, const char *name, long double *tokens,
                       struct wt_error *err)
{
    const json_t *value = member(object, name);
    if (!value)
        return wt_bad_input(err, "there is no \"%s\", which every request of a mooncake trace needs", name);
    return read_whole(reader, value, name, tokens, err);
}

static int read_arrival(struct reader *reader, json_t *object, int64_t *arrival_ns, struct wt_error *err)
{
    const json_t *value = member(object, "timestamp");
    if (reader->started && reader->trace->timed != (value != NULL))
        return wt_bad_input(err, "\"timestamp\" must be in every request or in none");
    reader->started = true;
    reader->trace->timed = value != NULL;
    char text[SCALAR_BYTES];
    struct wt_error why;
    if (value && wt_timestamp_parse(&reader->times, &reader->numbers, as_text(value, text), arrival_ns, &why))
        return wt_bad_input(err, "timestamp %s", why.message);
    return 0;
}

static int read_blocks(struct reader *reader, const json_t *ids, struct wt_error *err)
{
    if (ids && !json_is_array(ids))
        return wt_bad_input(err, "\"hash_ids\" must be a list of whole numbers");
    size_t i;
    json_t *value;
    json_array_foreach(ids, i, value) {
        long double id = json_integer_value(value);
        if (!json_is_integer(value) && read_whole(reader, value, "hash id", &id, err))
            return -1;
        /* A float this large has lost digits, which would make different blocks equal. */
        if (id > INT64_MAX || id < INT64_MIN || (json_is_real(value) && fabsl(id) >= 0x1p53L))
            return wt_bad_input(err, "hash id %Lg is too large to be held exactly", id);
        WT_PUSH(reader->trace->block_ids, (int64_t)id);
    }
    return 0;
}

static int read_request(struct reader *reader, json_t *object, struct wt_error *err)
{
    int64_t arrival_ns = 0;
    long double prompt_tokens, output_tokens;
    const json_t *ids = member(object, "hash_ids");
    if (read_length(reader, object, "input_length", &prompt_tokens, err) ||
        read_length(reader, object, "output_length", &output_tokens, err) ||
        read_arrival(reader, object, &arrival_ns, err) || read_blocks(reader, ids, err))
        return wt_text_blame(reader->text, err);
    return wt_trace_add(reader->trace, reader->text, arrival_ns, prompt_tokens, output_tokens,
                        json_array_size(ids), err);
}

static int read_line(struct reader *reader, const char *line, struct wt_error *err)
{
    json_error_t error;
    json_t *object = json_loads(line, JSON_REJECT_DUPLICATES, &error);
    if (!object) {
        wt_error_set(err, WT_BAD_INPUT, "%s; a mooncake trace has one whole JSON object a line", error.text);
        return wt_text_blame(reader->text, err);
    }
    int result = read_request(reader, object, err);
    json_decref(object);
    return result;
}

int wt_trace_read_mooncake(struct wt_trace *trace, struct wt_text *text, struct wt_error *err)
{
    struct reader reader = {trace, text, .numbers = {.usual_mark = '.'}, .times = {.unit_ns = 1000000}};
    trace->format = "mooncake";
    const char *line;
    int status;
    while ((status = wt_text_line(text, &line, err)) > 0)
        if (!wt_text_is_blank(line) && read_line(&reader, line, err))
            return -1;
    return status;
}
