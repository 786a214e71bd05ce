/* Times in data files: dates with a time of day, counts since 1970, and counts from any other origin. */
#ifndef WT_BASE_TIMESTAMP_H
#define WT_BASE_TIMESTAMP_H

#include "base/number.h"

#include <stdint.h>

enum wt_time_form { WT_TIME_UNSEEN, WT_TIME_RELATIVE, WT_TIME_EPOCH, WT_TIME_LOCAL_DATE, WT_TIME_ZONED_DATE };

/* How one column writes its times. The first time decides, and the others must agree. */
struct wt_time_style {
    int64_t unit_ns; /* Of a plain number; the caller sets it. The size of an epoch time overrides it. */
    enum wt_time_form form;
    char date_order; /* 'd' or 'm', once a date such as 16/11/2023 has shown which comes first. */
};

/* Nanoseconds from the column's origin. A date with no zone is taken as UTC. The message starts with the
 * quoted text. */
int wt_timestamp_parse(struct wt_time_style *style, struct wt_number_style *numbers, const char *text,
                       int64_t *time_ns, struct wt_error *err);

#endif
