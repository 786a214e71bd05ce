/* Numbers as people and spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234, 1.2E+3. */
#ifndef WT_BASE_NUMBER_H
#define WT_BASE_NUMBER_H

#include "base/error.h"

#include <stdbool.h>

/* How one file writes its numbers. It is learned from them as they are read. */
struct wt_number_style {
    char usual_mark;   /* The decimal mark that goes with the file's delimiter. */
    char decimal_mark; /* What a number has shown it to be, or 0. */
};

/* `whole` rejects a fraction. The message starts with the quoted text, for the caller to say where it was. A
 * long double holds nanoseconds since 1970 exactly. */
int wt_number_parse(struct wt_number_style *style, const char *text, bool whole, long double *value,
                    struct wt_error *err);

/* A number that the user may have left out. */
struct wt_amount {
    bool given;
    double value;
};

#endif
