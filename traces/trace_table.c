/* The traces that are tables: Azure's, Vidur's and BurstGPT's. */
#include "base/table.h"
#include "traces/trace.h"

enum { PROMPT, OUTPUT, ARRIVAL };

static const struct wt_table_layout layouts[] = {
    {"azure", 2, {"ContextTokens", "GeneratedTokens", "TIMESTAMP"}},
    {"vidur", 2, {"num_prefill_tokens", "num_decode_tokens", "arrived_at"}},
    {"burstgpt", 2, {"Request tokens", "Response tokens", "Timestamp"}},
};
static const struct wt_table_layout *const azure = &layouts[0];

/* Times under another heading must not pass for a trace without any. */
static void warn_of_unused_times(const struct wt_table *table, const char *path)
{
    static const char *const words[] = {"time", "arriv", "date"};
    for (size_t i = 0; i < WT_COUNT(words); i++) {
        const char *heading = wt_table_unused_heading(table, words[i]);
        if (heading) {
            wt_say("warning: %s: the column '%.80s' is not used; arrival times belong under '%s'", path,
                   heading, wt_table_layout(table)->columns[ARRIVAL]);
            return;
        }
    }
}

/* Azure's format has dates, so a plain number there has no known unit. */
static int check_undated(const struct wt_text *text, int64_t first_arrival_ns, struct wt_error *err)
{
    double count = first_arrival_ns / 1e9;
    if (count >= 36526 && count < 73051) { /* The years 2000 to 2099, as spreadsheets count days. */
        wt_error_set(err, WT_BAD_INPUT,
                     "TIMESTAMP %g could be seconds or a spreadsheet's count of days; give "
                     "dates, or seconds from 0",
                     count);
        return wt_text_blame(text, err);
    }
    wt_say("warning: %s: TIMESTAMP holds plain numbers, which are taken as seconds", wt_text_path(text));
    return 0;
}

static int read_rows(struct wt_trace *trace, struct wt_table *table, struct wt_text *text,
                     struct wt_error *err)
{
    struct wt_time_style times = {.unit_ns = 1000000000};
    int status;
    for (bool first = true; (status = wt_table_next(table, err)) > 0; first = false) {
        int64_t arrival_ns = 0;
        long double prompt_tokens, output_tokens;
        if (trace->timed && wt_table_time(table, ARRIVAL, &times, &arrival_ns, err))
            return -1;
        if (first && wt_table_layout(table) == azure && times.form == WT_TIME_RELATIVE &&
            check_undated(text, arrival_ns, err))
            return -1;
        if (wt_table_number(table, PROMPT, true, &prompt_tokens, err) ||
            wt_table_number(table, OUTPUT, true, &output_tokens, err) ||
            wt_trace_add(trace, text, arrival_ns, prompt_tokens, output_tokens, 0, err))
            return -1;
    }
    return status;
}

int wt_trace_read_table(struct wt_trace *trace, struct wt_text *text, struct wt_error *err)
{
    struct wt_error why;
    struct wt_table *table = wt_table_open(text, layouts, WT_COUNT(layouts), &why);
    if (!table)
        return wt_bad_input(err, "%s. A mooncake trace has one JSON object a line", why.message);
    trace->format = wt_table_layout(table)->name;
    trace->timed = wt_table_has(table, ARRIVAL);
    if (!trace->timed)
        warn_of_unused_times(table, wt_text_path(text));
    int result = read_rows(trace, table, text, err);
    wt_table_close(table);
    return result;
}
