/* The traces that are JSON, with an object for each request. */
#include "traces/json_stream.h"
#include "traces/trace.h"

#include <stdlib.h>
#include <string.h>

/* OpenAI's batch output has response.body.usage.prompt_tokens. */
enum { MAX_DEPTH = 4, MAX_NAME_BYTES = 256 };
enum { KEPT_CHOICES = 8 };

struct reader {
    struct wt_trace *trace;
    struct wt_number_style numbers;
    WT_ARRAY(char) keys; /* This object's names, each ended by a NUL. */
    WT_ARRAY(const char *) names;
    WT_ARRAY(json_t *) values;
    /* For the latest sets of names. A session's first turn has others than the rest, and choosing is slow. */
    struct choice {
        char *keys;
        size_t bytes;
        struct wt_fields fields;
    } choices[KEPT_CHOICES];
    size_t chosen;
    bool has_benchmark;
};

/* Lists the members that are not null. `name` has those of the enclosing objects in its first `length`. */
static void flatten(struct reader *reader, json_t *object, char name[MAX_NAME_BYTES], size_t length,
                    int depth)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        size_t size = length + strlen(key) + 1;
        if (json_is_null(value) || size > MAX_NAME_BYTES)
            continue;
        memcpy(name + length, key, size - length);
        if (json_is_object(value) && depth < MAX_DEPTH) {
            name[size - 1] = '.';
            flatten(reader, value, name, size, depth + 1);
            continue;
        }
        reader->keys.items =
            wt_reserve(reader->keys.items, &reader->keys.capacity, reader->keys.count + size, 1);
        memcpy(reader->keys.items + reader->keys.count, name, size);
        reader->keys.count += size;
        WT_PUSH(reader->values, value);
    }
}

static struct wt_record record_of(struct reader *reader, json_t *object)
{
    char name[MAX_NAME_BYTES];
    reader->keys.count = reader->names.count = reader->values.count = 0;
    flatten(reader, object, name, 0, 1);
    for (size_t at = 0; at < reader->keys.count; at += strlen(reader->keys.items + at) + 1)
        WT_PUSH(reader->names, reader->keys.items + at);
    return (struct wt_record){reader->names.count, reader->names.items, NULL, reader->values.items};
}

static const struct wt_fields *chosen_before(const struct reader *reader)
{
    for (const struct choice *choice = reader->choices; choice < reader->choices + KEPT_CHOICES; choice++)
        if (choice->bytes && choice->bytes == reader->keys.count &&
            memcmp(reader->keys.items, choice->keys, choice->bytes) == 0)
            return &choice->fields;
    return NULL;
}

static const struct wt_fields *choose(struct reader *reader, const struct wt_record *record,
                                      struct wt_error *err)
{
    struct choice *choice = &reader->choices[reader->chosen++ % KEPT_CHOICES];
    free(choice->keys);
    choice->keys = wt_duplicate(reader->keys.items, choice->bytes = reader->keys.count);
    return wt_fields_choose(&choice->fields, record, reader->trace->named, err) ? NULL : &choice->fields;
}

static bool lists_objects(const json_t *object, const char *key)
{
    return json_is_object(json_array_get(json_object_get(object, key), 0));
}

static int read_object(struct reader *reader, json_t *object, struct wt_error *err);

/* An object without both lengths: a page of an API's answers, a whole session, a failed request, or
 * something else by mistake. */
static int read_other(struct reader *reader, json_t *object, const struct wt_record *record,
                      struct wt_error *err)
{
    if (lists_objects(object, "data")) {
        size_t i;
        json_t *item;
        json_array_foreach(json_object_get(object, "data"), i, item)
            if (read_object(reader, item, err))
                return wt_bad_input(err, "item %zu of \"data\": %s", i + 1, err->message);
        return 0;
    }
    if (json_object_get(object, "total_input_tokens") && json_object_get(object, "completed"))
        return wt_bad_input(err, "this benchmark result does not list its requests. `vllm bench serve` needs "
                                 "--save-detailed, and SGLang's bench_serving needs --output-details");
    if (json_is_array(json_object_get(object, "requests")) && json_object_get(object, "block_size"))
        return wt_trace_read_agent(reader->trace, object, err);
    if (wt_conversation_messages(object) && !wt_fields_count_lengths(record, reader->trace->named) &&
        !wt_record_failed(record))
        return wt_trace_read_conversation(reader->trace, wt_conversation_messages(object), err);
    if (!wt_record_failed(record))
        return wt_fields_lack_lengths(record, reader->trace->named, err);
    wt_trace_leave_out(reader->trace);
    return 0;
}

static int read_object(struct reader *reader, json_t *object, struct wt_error *err)
{
    struct wt_trace *trace = reader->trace;
    bool is_benchmark = json_is_array(json_object_get(object, "input_lens"));
    if (reader->has_benchmark || (is_benchmark && trace->requests))
        return wt_bad_input(err,
                            "the file has more than one benchmark's result; keep only the one to replay");
    reader->has_benchmark = is_benchmark;
    if (is_benchmark)
        return wt_trace_read_benchmark(trace, object, err);
    struct wt_record record = record_of(reader, object);
    const struct wt_fields *fields = chosen_before(reader);
    if (!fields && wt_fields_count_lengths(&record, trace->named) < 2)
        return read_other(reader, object, &record, err);
    if (!fields && !(fields = choose(reader, &record, err)))
        return -1;
    return wt_trace_take(trace, &record, fields, &reader->numbers, err);
}

int wt_trace_read_json(struct wt_trace *trace, struct wt_text *text, struct wt_error *err)
{
    struct reader reader = {.trace = trace, .numbers = {.usual_mark = '.'}};
    struct wt_json_stream stream = {.text = text};
    json_t *object;
    int status;
    while ((status = wt_json_stream_next(&stream, &object, err)) > 0) {
        trace->line = stream.line;
        status = read_object(&reader, object, err) ? wt_trace_blame(trace, err) : 0;
        json_decref(object);
        if (status)
            break;
    }
    free(stream.bytes.items);
    free(reader.keys.items);
    for (int i = 0; i < KEPT_CHOICES; i++)
        free(reader.choices[i].keys);
    free(reader.names.items);
    free(reader.values.items);
    return status;
}
