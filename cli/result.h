/* Results: their JSON, and the lines for people that several commands share. */
#ifndef WT_CLI_RESULT_H
#define WT_CLI_RESULT_H

#include "base/json.h"
#include "cli/options.h"

#include <jansson.h>

/* Fails now for an output file that could not be written later. */
int wt_check_outputs(const struct wt_options *options, struct wt_error *err);
bool wt_json_takes_stdout(const struct wt_options *options);
/* Where a table for people goes: standard output, unless the JSON does. */
FILE *wt_table_stream(const struct wt_options *options);

json_t *wt_result_new(void);
/* `expected` ends the message about a file that is no JSON. NULL on failure. */
json_t *wt_result_read(const char *path, const char *expected, struct wt_error *err);
/* Does nothing without --json. */
int wt_result_write(const json_t *result, const struct wt_options *options, struct wt_error *err);

/* The time and the GPU work of a run. */
void wt_print_span(FILE *out, const json_t *result);
/* Its last lines: where the prices came from, and the power. */
void wt_print_prices_and_power(FILE *out, const json_t *result);
/* On standard error: unsupported calls, stale outputs and warnings. */
void wt_print_warnings(const json_t *result);

#endif
