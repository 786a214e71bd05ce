/* Request traces, in any of the known formats. A reader for each kind of file turns it into records, and each
 * record becomes a row. The unit of time and the size of blocks are settled at the end, from all rows. */
#ifndef WT_TRACES_TRACE_H
#define WT_TRACES_TRACE_H

#include "base/memory.h"
#include "traces/trace_blocks.h"
#include "traces/trace_fields.h"
#include "traces/trace_sessions.h"

struct wt_trace_row {
    long double time; /* In the file's unit, from its origin. */
    int32_t prompt_tokens, output_tokens;
    size_t first_block;
    uint32_t block_count;
    int32_t turn; /* Its number among the sessions' turns, or 0. */
    size_t ordinal;
};

struct wt_trace {
    const char *format;
    struct wt_trace_reading reading;
    WT_ARRAY(struct wt_trace_row) rows;
    int64_t unit_ns;
    WT_ARRAY(int64_t) block_ids;
    int32_t block_tokens;
    double request_rate, burstiness; /* What a file with no times says that it was sent with, or 0. */

    /* The rest is for reading. */
    const struct wt_workload_options *options;
    char *column_list; /* What `named` points into. */
    const char *named[WT_NAMED_FIELDS];
    WT_ARRAY(char *) paths; /* The file, or those of the folder. */
    const char *path, *first_left_out_path;
    size_t line; /* Where the current record starts. */
    size_t requests, first_left_out_line;
    bool order_is_free; /* The format does not list requests as they came. */
    struct wt_trace_times times;
    struct wt_block_evidence blocks;
    int32_t usual_block_tokens;
    struct wt_trace_sessions sessions;
};

/* Keeps the earliest `options->num_prompts` requests, or all, in order of arrival. There is at least one.
 * `err` must not be NULL. */
int wt_trace_read(struct wt_trace *trace, const struct wt_workload_options *options, struct wt_error *err);
/* Gives the workload its requests, with their blocks and sessions. */
void wt_trace_give(struct wt_trace *trace, struct wt_workload *workload);
void wt_trace_free(struct wt_trace *trace);

/* The reader of each kind of file. */
int wt_trace_read_table(struct wt_trace *trace, struct wt_text *text, struct wt_error *err);
int wt_trace_read_json(struct wt_trace *trace, struct wt_text *text, struct wt_error *err);
/* The result of `vllm bench serve --save-detailed`, or of SGLang's `bench_serving --output-details`. */
int wt_trace_read_benchmark(struct wt_trace *trace, json_t *result, struct wt_error *err);
/* One session, of an agent or as text. The messages are NULL if the object is no conversation. */
int wt_trace_read_agent(struct wt_trace *trace, const json_t *agent, struct wt_error *err);
const json_t *wt_conversation_messages(const json_t *object);
int wt_trace_read_conversation(struct wt_trace *trace, const json_t *messages, struct wt_error *err);

/* For those readers. Messages are without the place, which wt_trace_blame puts before them. */
int wt_trace_take(struct wt_trace *trace, const struct wt_record *record, const struct wt_fields *fields,
                  struct wt_number_style *numbers, struct wt_error *err);
int wt_trace_add(struct wt_trace *trace, struct wt_trace_row row, struct wt_error *err);
void wt_trace_leave_out(struct wt_trace *trace);
/* The row's blocks start at `first_block`, which is the end of the trace's. */
int wt_trace_take_ids(struct wt_trace *trace, json_t *ids, struct wt_trace_row *row, struct wt_error *err);
int wt_trace_take_block_size(struct wt_trace *trace, int32_t tokens, struct wt_error *err);
/* For a format that has no times, and cannot be mixed with others. */
int wt_trace_begin_format(struct wt_trace *trace, const char *format, const char *columns,
                          struct wt_error *err);
int wt_trace_blame(const struct wt_trace *trace, struct wt_error *err);

#endif
