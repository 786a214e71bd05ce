#include "traces/trace.h"

#include "traces/json_stream.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Rows gathered beyond those wanted before the latest are dropped, so that a long trace needs little memory.
 */
enum { SPARE_ROWS = 1 << 16 };

static int by_arrival(const void *left, const void *right)
{
    const struct wt_trace_row *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

static void drop_unused_ids(struct wt_trace *trace)
{
    int64_t *all = trace->block_ids.items;
    memset(&trace->block_ids, 0, sizeof trace->block_ids);
    WT_EACH(row, trace->rows) {
        for (size_t i = 0; i < row->block_count; i++)
            WT_PUSH(trace->block_ids, all[row->first_block + i]);
        row->first_block = trace->block_ids.count - row->block_count;
    }
    free(all);
}

static void keep_earliest(struct wt_trace *trace)
{
    size_t wanted = trace->options->num_prompts;
    if (trace->times.first_unsorted_line || (trace->reading.timed && trace->reading.some_untimed))
        qsort(trace->rows.items, trace->rows.count, sizeof *trace->rows.items, by_arrival);
    if (wanted && trace->rows.count > wanted) {
        trace->rows.count = wanted;
        drop_unused_ids(trace);
    }
}

int wt_trace_add(struct wt_trace *trace, struct wt_trace_row row, struct wt_error *err)
{
    size_t wanted = trace->options->num_prompts;
    if (!wanted && trace->rows.count == WT_MAX_REQUESTS)
        return wt_bad_input(err,
                            "this is over the limit of %d requests; --num-prompts N takes the N earliest",
                            WT_MAX_REQUESTS);
    row.ordinal = trace->requests++;
    wt_block_evidence_add(&trace->blocks, row.prompt_tokens, row.block_count, trace->line);
    trace->reading.has_blocks |= row.block_count > 0;
    if (row.turn && row.block_count) {
        wt_trace_turn(&trace->sessions, row.turn)->passage = wt_passage_tree_add(
            &trace->sessions.passages, trace->block_ids.items + row.first_block, row.block_count);
        trace->block_ids.count = row.first_block;
        row.block_count = 0;
    }
    WT_PUSH(trace->rows, row);
    if (wanted && trace->rows.count / 2 > wanted + SPARE_ROWS)
        keep_earliest(trace);
    return 0;
}

void wt_trace_leave_out(struct wt_trace *trace)
{
    if (!trace->reading.left_out++) {
        trace->first_left_out_path = trace->path;
        trace->first_left_out_line = trace->line;
    }
}

int wt_trace_begin_format(struct wt_trace *trace, const char *format, const char *columns,
                          struct wt_error *err)
{
    if (trace->format && strcmp(trace->format, format) != 0)
        return wt_bad_input(err, "this has the format '%s', but what came before has '%s'", format,
                            trace->format);
    trace->format = format;
    snprintf(trace->reading.columns, sizeof trace->reading.columns, "%s", columns);
    return 0;
}

int wt_trace_blame(const struct wt_trace *trace, struct wt_error *err)
{
    return wt_bad_input(err, "%s:%zu: %s", trace->path, trace->line, err->message);
}

static int name_columns(struct wt_trace *trace, const char *list, struct wt_error *err)
{
    char *rest = trace->column_list = wt_format("%s", list);
    for (int i = 0; i < WT_NAMED_FIELDS; i++) {
        const char *name = strsep(&rest, ",");
        trace->named[i] = name ? name + strspn(name, " ") : "";
    }
    if (rest || !*trace->named[WT_FIELD_PROMPT] || !*trace->named[WT_FIELD_OUTPUT])
        return wt_bad_input(err, "--trace-columns is '%s', but must be TIME,INPUT,OUTPUT, or ,INPUT,OUTPUT",
                            list);
    return 0;
}

static int read_rows(struct wt_trace *trace, struct wt_text *text, struct wt_error *err)
{
    const char *line;
    int status;
    wt_text_limit_lines(text, WT_MAX_JSON_BYTES);
    do
        status = wt_text_line(text, &line, err);
    while (status > 0 && wt_text_is_blank(line));
    if (status <= 0)
        return status;
    wt_text_unread(text);
    line += strspn(line, " \t");
    if (*line == '{' || (*line == '[' && strchr("{]", line[1 + strspn(line + 1, " \t")])))
        return wt_trace_read_json(trace, text, err);
    wt_text_limit_lines(text, WT_MAX_LINE_BYTES);
    return wt_trace_read_table(trace, text, err);
}

static int may_be_trace(const struct dirent *entry)
{
    static const char *const ENDINGS[] = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".gz"};
    const char *ending = strrchr(entry->d_name, '.');
    for (size_t i = 0; ending && entry->d_name[0] != '.' && i < WT_COUNT(ENDINGS); i++)
        if (strcasecmp(ending, ENDINGS[i]) == 0)
            return true;
    return false;
}

static int list_files(struct wt_trace *trace, const char *path, struct wt_error *err)
{
    struct dirent **entries;
    int count = scandir(path, &entries, may_be_trace, versionsort);
    if (count < 0) {
        WT_PUSH(trace->paths, wt_format("%s", path));
        return 0;
    }
    for (int i = 0; i < count; i++) {
        WT_PUSH(trace->paths,
                wt_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return count ? 0 : wt_bad_input(err, "the folder %s has no .json, .jsonl, .csv, .tsv or .gz file", path);
}

static int read_files(struct wt_trace *trace, struct wt_error *err)
{
    WT_EACH(path, trace->paths) {
        struct wt_text *text = wt_text_open(trace->path = *path, err);
        int status = text ? read_rows(trace, text, err) : -1;
        wt_text_close(text);
        if (status)
            return -1;
    }
    return wt_trace_sessions_link(&trace->sessions, err);
}

static int settle_units(struct wt_trace *trace, const struct wt_time_unit *given, struct wt_error *err)
{
    const struct wt_workload_options *options = trace->options;
    struct wt_time_unit unit = {0};
    int32_t stated_tokens = options->block_tokens ? options->block_tokens : trace->block_tokens;
    bool is_rescaled = options->request_rate > 0 || (options->users && !trace->sessions.turns.count);
    if (wt_block_evidence_size(&trace->blocks, options->trace, stated_tokens, trace->usual_block_tokens,
                               &trace->block_tokens, err) ||
        (trace->reading.timed &&
         wt_trace_times_unit(&trace->times, options->trace, given, is_rescaled, &unit, err)))
        return -1;
    trace->reading.time_unit = unit.name;
    trace->unit_ns = unit.ns;
    return 0;
}

static int finish(struct wt_trace *trace, const struct wt_time_unit *given, struct wt_error *err)
{
    const char *path = trace->options->trace;
    size_t wanted = trace->options->num_prompts, left_out = trace->reading.left_out;
    if (left_out)
        wt_say("warning: %s: left out %zu failed request%s with no prompt or no output tokens, the first on "
               "line %zu",
               trace->first_left_out_path, left_out, left_out == 1 ? "" : "s", trace->first_left_out_line);
    if (trace->rows.count == 0)
        return wt_bad_input(err, "%s has no requests", path);
    if (trace->rows.count < wanted)
        return wt_bad_input(err, "--num-prompts is %zu, but %s has only %zu requests", wanted, path,
                            trace->rows.count);
    if (settle_units(trace, given, err))
        return -1;
    if (trace->times.first_unsorted_line && !trace->order_is_free && !trace->sessions.some_wait)
        wt_say(
            "warning: %s:%zu: this request arrives before the one above it; the trace was sorted by arrival",
            path, trace->times.first_unsorted_line);
    keep_earliest(trace);
    return 0;
}

int wt_trace_read(struct wt_trace *trace, const struct wt_workload_options *options, struct wt_error *err)
{
    *trace = (struct wt_trace){.options = options};
    const struct wt_time_unit *unit = options->time_unit ? wt_time_unit_named(options->time_unit) : NULL;
    if (options->time_unit && !unit)
        return wt_bad_input(err, "--time-unit is '%s', but must be s, ms, us or ns", options->time_unit);
    bool failed = (options->trace_columns && name_columns(trace, options->trace_columns, err)) ||
                  list_files(trace, options->trace, err) || read_files(trace, err) ||
                  finish(trace, unit, err);
    if (failed)
        wt_trace_free(trace);
    return failed ? -1 : 0;
}

void wt_trace_free(struct wt_trace *trace)
{
    free(trace->rows.items);
    free(trace->block_ids.items);
    free(trace->column_list);
    WT_EACH(path, trace->paths)
        free(*path);
    free(trace->paths.items);
    wt_trace_sessions_release(&trace->sessions);
    *trace = (struct wt_trace){0};
}
