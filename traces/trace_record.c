/* From a record, of a table or of JSON, to a row of the trace. */
#include "traces/trace.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct reader {
    struct wt_trace *trace;
    const struct wt_record *record;
    const struct wt_fields *fields;
    struct wt_number_style *numbers;
    char *buffer; /* Of WT_SCALAR_BYTES. */
};

static bool has(const struct reader *reader, enum wt_field field)
{
    return reader->fields->at[field] != WT_ABSENT;
}

static const char *name_of(const struct reader *reader, enum wt_field field)
{
    return has(reader, field) ? reader->record->names[reader->fields->at[field]] : "";
}

/* It lasts until the next call. */
static const char *text_of(struct reader *reader, enum wt_field field)
{
    return wt_record_text(reader->record, reader->fields->at[field], reader->buffer);
}

static int blame_field(struct reader *reader, enum wt_field field, struct wt_error *err)
{
    return wt_bad_input(err, "%.80s %s", name_of(reader, field),
                        *text_of(reader, field) ? err->message : "is empty");
}

static int read_whole(struct reader *reader, enum wt_field field, long double *value, struct wt_error *err)
{
    return wt_number_parse(reader->numbers, text_of(reader, field), true, value, err)
               ? blame_field(reader, field, err)
               : 0;
}

/* 0 if it is absent or empty. */
static int read_optional(struct reader *reader, enum wt_field field, long double *value, struct wt_error *err)
{
    *value = 0;
    if (!has(reader, field) || !*text_of(reader, field))
        return 0;
    if (read_whole(reader, field, value, err))
        return -1;
    return *value < 0 ? wt_bad_input(err, "%.80s %Lg is negative", name_of(reader, field), *value) : 0;
}

static int take_length(const char *what, long double tokens, int32_t *length, struct wt_error *err)
{
    if (tokens < 0)
        return wt_bad_input(err, "the %s length %Lg is negative", what, tokens);
    if (tokens > WT_MAX_REQUEST_TOKENS)
        return wt_bad_input(err, "the %s length %.12Lg is over the limit of %d tokens", what, tokens,
                            WT_MAX_REQUEST_TOKENS);
    *length = (int32_t)tokens;
    return 0;
}

static int read_lengths(struct reader *reader, struct wt_trace_row *row, struct wt_error *err)
{
    long double prompt, output, cache_read, cache_write;
    if (read_whole(reader, WT_FIELD_PROMPT, &prompt, err) ||
        read_whole(reader, WT_FIELD_OUTPUT, &output, err) ||
        read_optional(reader, WT_FIELD_CACHE_READ, &cache_read, err) ||
        read_optional(reader, WT_FIELD_CACHE_WRITE, &cache_write, err))
        return -1;
    return take_length("prompt", prompt < 0 ? prompt : prompt + cache_read + cache_write, &row->prompt_tokens,
                       err)
               ? -1
               : take_length("output", output, &row->output_tokens, err);
}

static int check_single(struct reader *reader, struct wt_error *err)
{
    long double requests;
    if (read_optional(reader, WT_FIELD_REQUESTS, &requests, err))
        return -1;
    if (requests > 1)
        return wt_bad_input(
            err,
            "%.80s is %.0Lf, so these lengths are sums, but a trace has a row for each request. "
            "Give their means and rate as --input-len, --output-len and --request-rate",
            name_of(reader, WT_FIELD_REQUESTS), requests);
    return 0;
}

static bool is_given(struct reader *reader, enum wt_field field)
{
    const struct wt_record *record = reader->record;
    return has(reader, field) &&
           ((!record->table && json_is_number(record->values[reader->fields->at[field]])) ||
            *text_of(reader, field));
}

/* AIPerf and Dynamo count `delay` in milliseconds, and kv-cache-tester its `think_time` in seconds. */
static int read_pause(struct reader *reader, int64_t *think_ns, struct wt_error *err)
{
    const char *given = reader->trace->options->time_unit, *name = name_of(reader, WT_FIELD_WAIT);
    const struct wt_time_unit *unit = reader->fields->wait_unit;
    long double pause;
    if (!unit)
        unit = wt_time_unit_named(given ? given : strcasestr(name, "delay") ? "ms" : "s");
    if (wt_number_parse(reader->numbers, text_of(reader, WT_FIELD_WAIT), false, &pause, err))
        return blame_field(reader, WT_FIELD_WAIT, err);
    if (pause < 0)
        return wt_bad_input(err, "%.80s %Lg is negative", name, pause);
    if (pause * unit->ns > WT_MAX_THINK_S * 1e9L)
        return wt_bad_input(err, "%.80s %Lg %s is over the limit of %d days; check it, or --time-unit", name,
                            pause, unit->name, WT_MAX_THINK_S / 86400);
    *think_ns = llroundl(pause * unit->ns);
    reader->trace->reading.delay_unit = unit->name;
    return 0;
}

static int read_ids(struct reader *reader, bool has_parent, struct wt_error *err)
{
    struct wt_trace *trace = reader->trace;
    if (is_given(reader, WT_FIELD_SESSION))
        wt_trace_sessions_join(&trace->sessions, text_of(reader, WT_FIELD_SESSION));
    if (is_given(reader, WT_FIELD_TURN_ID) &&
        !wt_trace_sessions_name(&trace->sessions, text_of(reader, WT_FIELD_TURN_ID)) &&
        has(reader, WT_FIELD_PARENT_ID))
        return wt_bad_input(err, "an earlier request has the chat_id %.80s too",
                            text_of(reader, WT_FIELD_TURN_ID));
    if (has_parent)
        wt_trace_sessions_follow(&trace->sessions, text_of(reader, WT_FIELD_PARENT_ID), trace->path,
                                 trace->line);
    return 0;
}

/* As AIPerf and Dynamo write them, a session's turn with a delay or no time waits for the one before. A table
 * with times may have a column of delays for another reason. */
static int read_turn(struct reader *reader, struct wt_trace_row *row, struct wt_error *err)
{
    bool timed = is_given(reader, WT_FIELD_TIME), in_session = is_given(reader, WT_FIELD_SESSION);
    bool pauses = is_given(reader, WT_FIELD_WAIT) && !(reader->record->table && timed);
    if (is_given(reader, WT_FIELD_AWAITED) && strcmp(text_of(reader, WT_FIELD_AWAITED), "[]") != 0)
        return wt_bad_input(err, "wait_for is not read. Give a session's turns one session_id, or each its "
                                 "chat_id and parent_chat_id");
    if (!in_session && !is_given(reader, WT_FIELD_TURN_ID))
        return pauses && !timed && !reader->record->table
                   ? wt_bad_input(err, "'%.80s' is a pause after the turn before, but there is no session_id",
                                  name_of(reader, WT_FIELD_WAIT))
                   : 0;
    bool has_parent = has(reader, WT_FIELD_TURN_ID) && is_given(reader, WT_FIELD_PARENT_ID) &&
                      strcmp(text_of(reader, WT_FIELD_PARENT_ID), "-1") != 0;
    struct wt_trace_turn turn = {.waits = has_parent || pauses || !timed};
    if (pauses && read_pause(reader, &turn.think_ns, err))
        return -1;
    row->turn = wt_trace_sessions_add(&reader->trace->sessions, turn);
    if (read_ids(reader, has_parent, err))
        return -1;
    struct wt_trace_turn *added = wt_trace_turn(&reader->trace->sessions, row->turn);
    if (added->parent)
        added->time = wt_trace_turn(&reader->trace->sessions, added->parent)->time;
    return 0;
}

static void adopt_fields(struct reader *reader)
{
    struct wt_trace *trace = reader->trace;
    trace->format = reader->fields->format;
    trace->usual_block_tokens = reader->fields->usual_block_tokens;
    trace->times.column = reader->fields->time;
    trace->reading.timed = has(reader, WT_FIELD_TIME);
    snprintf(trace->reading.columns, sizeof trace->reading.columns, "%.80s,%.80s,%.80s",
             name_of(reader, WT_FIELD_TIME), name_of(reader, WT_FIELD_PROMPT),
             name_of(reader, WT_FIELD_OUTPUT));
}

static int read_time(struct reader *reader, struct wt_trace_row *row, struct wt_error *err)
{
    struct wt_trace *trace = reader->trace;
    struct wt_trace_turn *turn = row->turn ? wt_trace_turn(&trace->sessions, row->turn) : NULL;
    if (turn && turn->parent && !is_given(reader, WT_FIELD_TIME)) {
        row->time = turn->time;
        trace->reading.some_untimed = true;
        return 0;
    }
    const char *first = trace->times.column.name, *own = reader->fields->time.name;
    if (strcmp(first, own) != 0 && !wt_same_name(first, own))
        return wt_bad_input(err, "\"%s\" must be in every request or in none%s", *first ? first : own,
                            turn ? ", though a session's later turns may do without" : "");
    if (has(reader, WT_FIELD_TIME) &&
        wt_trace_times_add(&trace->times, reader->numbers, text_of(reader, WT_FIELD_TIME), trace->line,
                           &row->time, err))
        return blame_field(reader, WT_FIELD_TIME, err);
    if (turn)
        turn->time = row->time;
    return 0;
}

/* Hashes of 64 bits come signed or unsigned. */
static int read_id(struct wt_trace *trace, json_t *value, struct wt_error *err)
{
    char buffer[WT_SCALAR_BYTES];
    long double id = json_integer_value(value);
    const struct wt_record one = {.count = 1, .values = &value};
    if (!json_is_integer(value) && wt_number_parse(&(struct wt_number_style){.usual_mark = '.'},
                                                   wt_record_text(&one, 0, buffer), true, &id, err))
        return wt_bad_input(err, "hash id %s", err->message);
    /* A float this large has lost digits, which would make different blocks equal. */
    if (id > UINT64_MAX || id < INT64_MIN || (json_is_real(value) && fabsl(id) >= 0x1p53L))
        return wt_bad_input(err, "hash id %Lg is too large to be held exactly", id);
    WT_PUSH(trace->block_ids, id < 0 ? (int64_t)id : (int64_t)(uint64_t)id);
    return 0;
}

int wt_trace_take_ids(struct wt_trace *trace, json_t *ids, struct wt_trace_row *row, struct wt_error *err)
{
    if (!json_is_array(ids))
        return wt_bad_input(err, "hash_ids must be a list of whole numbers, as in [1, 2]");
    row->block_count = (uint32_t)json_array_size(ids);
    for (size_t i = 0; i < row->block_count; i++)
        if (read_id(trace, json_array_get(ids, i), err))
            return -1;
    return 0;
}

static int read_blocks(struct reader *reader, struct wt_trace_row *row, struct wt_error *err)
{
    const struct wt_record *record = reader->record;
    row->first_block = reader->trace->block_ids.count;
    if (!has(reader, WT_FIELD_BLOCK_IDS) || (record->table && !*text_of(reader, WT_FIELD_BLOCK_IDS)))
        return 0;
    json_t *ids = record->table ? json_loads(text_of(reader, WT_FIELD_BLOCK_IDS), 0, NULL)
                                : json_incref(record->values[reader->fields->at[WT_FIELD_BLOCK_IDS]]);
    int status = wt_trace_take_ids(reader->trace, ids, row, err);
    json_decref(ids);
    return status;
}

int wt_trace_take_block_size(struct wt_trace *trace, int32_t tokens, struct wt_error *err)
{
    if (trace->block_tokens && tokens != trace->block_tokens)
        return wt_bad_input(err, "block_size is %d, but was %d before", tokens, trace->block_tokens);
    trace->block_tokens = tokens;
    return 0;
}

static int read_block_size(struct reader *reader, struct wt_error *err)
{
    long double number;
    int32_t tokens = 0;
    if (read_optional(reader, WT_FIELD_BLOCK_TOKENS, &number, err) ||
        take_length("block", number, &tokens, err))
        return -1;
    return tokens ? wt_trace_take_block_size(reader->trace, tokens, err) : 0;
}

int wt_trace_take(struct wt_trace *trace, const struct wt_record *record, const struct wt_fields *fields,
                  struct wt_number_style *numbers, struct wt_error *err)
{
    char buffer[WT_SCALAR_BYTES];
    struct reader reader = {trace, record, fields, numbers, buffer};
    struct wt_trace_row row = {0};
    if (read_turn(&reader, &row, err) || check_single(&reader, err) ||
        (read_lengths(&reader, &row, err) && !wt_record_failed(record)))
        return -1;
    if (!row.prompt_tokens || !row.output_tokens) {
        wt_trace_leave_out(trace);
        return 0;
    }
    if (!trace->format)
        adopt_fields(&reader);
    if (read_time(&reader, &row, err) || read_blocks(&reader, &row, err) || read_block_size(&reader, err))
        return -1;
    return wt_trace_add(trace, row, err);
}
