/* Errors that a user can act on: filled where the cause is known, printed once at the top. */
#ifndef WT_BASE_ERROR_H
#define WT_BASE_ERROR_H

/* The values are the command's exit statuses. */
enum wt_status { WT_OK = 0, WT_FAILED = 1, WT_BAD_INPUT = 2, WT_INFEASIBLE = 3 };

struct wt_error {
    enum wt_status status;
    char message[4096];
};

/* Fills `err`, which may be NULL. */
void wt_error_set(struct wt_error *err, enum wt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Each fills `err` and yields -1. Functions that take an error return 0 when they succeed. */
#define wt_fail(err, ...) (wt_error_set(err, WT_FAILED, __VA_ARGS__), -1)
#define wt_bad_input(err, ...) (wt_error_set(err, WT_BAD_INPUT, __VA_ARGS__), -1)
#define wt_infeasible(err, ...) (wt_error_set(err, WT_INFEASIBLE, __VA_ARGS__), -1)

/* One line on standard error, after "warptime: ", in a single write so that processes do not interleave. */
void wt_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
