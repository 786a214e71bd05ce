#include "traces/trace.h"

#include <stdlib.h>
#include <string.h>

/* Rows gathered beyond those wanted before the latest are dropped, so that a long trace needs little memory.
 */
enum { SPARE_ROWS = 1 << 16 };

static int by_arrival(const void *left, const void *right)
{
    const struct wt_trace_row *a = left, *b = right;
    if (a->request.arrival_ns != b->request.arrival_ns)
        return a->request.arrival_ns < b->request.arrival_ns ? -1 : 1;
    return (a->line_number > b->line_number) - (a->line_number < b->line_number);
}

static void keep_earliest(struct wt_trace *trace)
{
    if (trace->first_unsorted_line)
        qsort(trace->rows.items, trace->rows.count, sizeof *trace->rows.items, by_arrival);
    if (trace->wanted)
        trace->rows.count = WT_MIN(trace->rows.count, trace->wanted);
}

static int check_length(const char *what, long double tokens, struct wt_error *err)
{
    if (tokens < 0)
        return wt_bad_input(err, "the %s length %Lg is negative", what, tokens);
    if (tokens > WT_MAX_REQUEST_TOKENS)
        return wt_bad_input(err, "the %s length %.12Lg is over the limit of %d tokens", what, tokens,
                            WT_MAX_REQUEST_TOKENS);
    return 0;
}

static int check_blocks(int32_t prompt_tokens, size_t block_count, struct wt_error *err)
{
    size_t most = (prompt_tokens + WT_PREFIX_BLOCK_TOKENS - 1) / WT_PREFIX_BLOCK_TOKENS;
    if (block_count > most)
        return wt_bad_input(err,
                            "there are %zu hash_ids, but a prompt of %d tokens has only %zu blocks of %d",
                            block_count, prompt_tokens, most, WT_PREFIX_BLOCK_TOKENS);
    return 0;
}

int wt_trace_add(struct wt_trace *trace, const struct wt_text *text, int64_t arrival_ns,
                 long double prompt_tokens, long double output_tokens, size_t block_count,
                 struct wt_error *err)
{
    if (check_length("prompt", prompt_tokens, err) || check_length("output", output_tokens, err))
        return wt_text_blame(text, err);
    size_t line_number = wt_text_line_number(text);
    if (prompt_tokens == 0 || output_tokens == 0) {
        if (!trace->left_out++)
            trace->first_left_out_line = line_number;
        return 0;
    }
    if (check_blocks((int32_t)prompt_tokens, block_count, err))
        return wt_text_blame(text, err);
    if (trace->rows.count && arrival_ns < trace->previous_arrival_ns && !trace->first_unsorted_line)
        trace->first_unsorted_line = line_number;
    trace->previous_arrival_ns = arrival_ns;
    struct wt_request request = {arrival_ns, (int32_t)prompt_tokens, (int32_t)output_tokens,
                                 trace->block_ids.count - block_count, block_count};
    WT_PUSH(trace->rows, (struct wt_trace_row){request, line_number});
    if (trace->wanted && trace->rows.count / 2 > trace->wanted + SPARE_ROWS)
        keep_earliest(trace);
    return 0;
}

static int read_rows(struct wt_trace *trace, struct wt_text *text, struct wt_error *err)
{
    const char *line;
    int status;
    do
        status = wt_text_line(text, &line, err);
    while (status > 0 && wt_text_is_blank(line));
    if (status <= 0)
        return status;
    line += strspn(line, " \t");
    if (line[0] == '[' && strchr("{", line[1 + strspn(line + 1, " ")])) {
        wt_error_set(err, WT_BAD_INPUT,
                     "this is a JSON list, but a mooncake trace has one object a line; "
                     "`jq -c '.[]'` converts it");
        return wt_text_blame(text, err);
    }
    wt_text_unread(text);
    return *line == '{' ? wt_trace_read_mooncake(trace, text, err) : wt_trace_read_table(trace, text, err);
}

static int finish(struct wt_trace *trace, const char *path, struct wt_error *err)
{
    if (trace->left_out)
        wt_say("warning: %s: left out %zu failed request%s with no prompt or no output tokens, the first on "
               "line %zu",
               path, trace->left_out, trace->left_out == 1 ? "" : "s", trace->first_left_out_line);
    if (trace->rows.count == 0)
        return wt_bad_input(err, "%s has no requests", path);
    if (trace->rows.count < trace->wanted)
        return wt_bad_input(err, "--num-prompts is %zu, but %s has only %zu requests", trace->wanted, path,
                            trace->rows.count);
    if (trace->first_unsorted_line)
        wt_say(
            "warning: %s:%zu: this request arrives before the one above it; the trace was sorted by arrival",
            path, trace->first_unsorted_line);
    keep_earliest(trace);
    return 0;
}

int wt_trace_read(struct wt_trace *trace, const char *path, size_t wanted, struct wt_error *err)
{
    *trace = (struct wt_trace){.wanted = wanted};
    struct wt_text *text = wt_text_open(path, err);
    bool failed = !text || read_rows(trace, text, err) || finish(trace, path, err);
    wt_text_close(text);
    if (failed)
        wt_trace_free(trace);
    return failed ? -1 : 0;
}

void wt_trace_free(struct wt_trace *trace)
{
    free(trace->rows.items);
    free(trace->block_ids.items);
    *trace = (struct wt_trace){0};
}
