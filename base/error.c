#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void wt_error_set(struct wt_error *err, enum wt_status status, const char *format, ...)
{
    if (!err)
        return;
    /* An argument may be the previous message, when a caller adds context to it. */
    struct wt_error next = {.status = status};
    va_list args;
    va_start(args, format);
    vsnprintf(next.message, sizeof next.message, format, args);
    va_end(args);
    *err = next;
}

void wt_say(const char *format, ...)
{
    char line[8192];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    fprintf(stderr, "warptime: %s\n", line);
}
