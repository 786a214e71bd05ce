/* Request traces, in any of the known formats. */
#ifndef WT_TRACES_TRACE_H
#define WT_TRACES_TRACE_H

#include "base/memory.h"
#include "base/text.h"
#include "traces/workload.h"

#include <stdbool.h>

struct wt_trace_row {
    struct wt_request request; /* Its arrival is from the file's own origin. */
    size_t line_number;
};

struct wt_trace {
    const char *format;
    bool timed; /* The file gives arrival times. */
    WT_ARRAY(struct wt_trace_row) rows;
    WT_ARRAY(int64_t) block_ids;

    size_t wanted;
    int64_t previous_arrival_ns;
    size_t first_unsorted_line;
    size_t left_out, first_left_out_line;
};

/* Keeps the `wanted` earliest requests, or all if that is 0, in order of arrival. There is at least one. */
int wt_trace_read(struct wt_trace *trace, const char *path, size_t wanted, struct wt_error *err);
void wt_trace_free(struct wt_trace *trace);

/* The reader of each kind of file. */
int wt_trace_read_table(struct wt_trace *trace, struct wt_text *text, struct wt_error *err);
int wt_trace_read_mooncake(struct wt_trace *trace, struct wt_text *text, struct wt_error *err);

/* For those readers: checks and adds the request of the current line, whose block ids are the last
 * `block_count` of the trace's. */
int wt_trace_add(struct wt_trace *trace, const struct wt_text *text, int64_t arrival_ns,
                 long double prompt_tokens, long double output_tokens, size_t block_count,
                 struct wt_error *err);

#endif
