/* Which of a record's columns or keys holds what, going by the names that tools give them. */
#ifndef WT_TRACES_TRACE_FIELDS_H
#define WT_TRACES_TRACE_FIELDS_H

#include "base/table.h"
#include "traces/trace_times.h"

#include <jansson.h>

/* One request as its file has it: a row of a table, or the members of a JSON object. */
struct wt_record {
    size_t count;
    const char *const *names; /* Those of nested members are joined with dots. */
    const struct wt_table *table;
    json_t *const *values; /* If there is no table. */
};

#define WT_ABSENT SIZE_MAX
enum { WT_SCALAR_BYTES = 96 };

/* Values go through text, so that JSON's are read as a table's are. "" for WT_ABSENT. */
const char *wt_record_text(const struct wt_record *record, size_t at, char buffer[WT_SCALAR_BYTES]);
/* Whether it has an error, or a status other than success. */
bool wt_record_failed(const struct wt_record *record);

/* The first three are in the order of --trace-columns. */
enum wt_field {
    WT_FIELD_TIME,
    WT_FIELD_PROMPT,
    WT_FIELD_OUTPUT,
    WT_FIELD_CACHE_READ, /* With the next, the parts of a prompt that Anthropic's usage counts apart. */
    WT_FIELD_CACHE_WRITE,
    WT_FIELD_BLOCK_IDS,
    WT_FIELD_BLOCK_TOKENS,
    WT_FIELD_REQUESTS, /* How many requests the record sums. */
    WT_FIELD_SESSION,
    WT_FIELD_WAIT,
    WT_FIELD_TURN_ID, /* With the next, Bailian's. */
    WT_FIELD_PARENT_ID,
    WT_FIELD_AWAITED, /* A list of requests. */
    WT_FIELD_COUNT,
    WT_NAMED_FIELDS = WT_FIELD_OUTPUT + 1,
};

struct wt_fields {
    const char *format;
    size_t at[WT_FIELD_COUNT]; /* In the record, or WT_ABSENT. */
    struct wt_time_column time;
    int32_t usual_block_tokens;
    const struct wt_time_unit *wait_unit; /* If its name has one. */
};

/* `named` has the names from --trace-columns, or NULLs. Only names are looked at. Returns 0, 1 or 2. */
int wt_fields_count_lengths(const struct wt_record *record, const char *const named[WT_NAMED_FIELDS]);
/* Says which length is not there, and what is. Returns -1. */
int wt_fields_lack_lengths(const struct wt_record *record, const char *const named[WT_NAMED_FIELDS],
                           struct wt_error *err);

/* For a record with both lengths. Fails if two columns could be the same field, or if one that may hold the
 * times would go unused. */
int wt_fields_choose(struct wt_fields *fields, const struct wt_record *record,
                     const char *const named[WT_NAMED_FIELDS], struct wt_error *err);

#endif
