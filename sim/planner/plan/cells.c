#include "sim/planner/plan/cells.h"

#include "base/memory.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

/* A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe keeps it text. */
void wt_csv_write_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " \t\r\n")];
    char *cell = wt_format("%s%s", first && strchr("=+-@", first) ? "'" : "", text);
    csv_fwrite(out, cell, strlen(cell));
    free(cell);
}

void wt_csv_write_value(FILE *out, const json_t *value)
{
    if (json_is_string(value))
        wt_csv_write_text(out, json_string_value(value));
    else if (json_is_number(value))
        fprintf(out, "%.10g", json_number_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", out);
}
