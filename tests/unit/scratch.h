/* A scratch folder for tests that read and write files, and checks of error messages. */
#ifndef WT_TESTS_SCRATCH_H
#define WT_TESTS_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/file.h"
#include "base/memory.h"

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHARED_DATA WT_SOURCE_DIR "/../shared/data"

static char *scratch_folder;

/* A group's set-up and tear-down: its tests run in an empty folder. */
static inline int enter_scratch(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    scratch_folder = wt_format("%s/warptime-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(scratch_folder) ? chdir(scratch_folder) : -1;
}

static inline int leave_scratch(void **state)
{
    (void)state;
    int result = wt_folder_remove(scratch_folder, NULL);
    free(scratch_folder);
    return result;
}

static inline void write_text(const char *path, const char *text)
{
    assert_int_equal(wt_file_write(path, text, strlen(text), NULL), 0);
}

static inline void assert_ok(int result, const struct wt_error *err)
{
    if (result)
        fail_msg("%s", err->message);
}

static inline void assert_bad_input(int result, const struct wt_error *err, const char *part)
{
    if (result != -1)
        fail_msg("no error, where one with \"%s\" was due", part);
    else if (err->status != WT_BAD_INPUT || !strstr(err->message, part))
        fail_msg("status %d and \"%s\", where bad input with \"%s\" was due", err->status, err->message,
                 part);
}

static inline void need_shared_data(void)
{
    if (access(SHARED_DATA, F_OK))
        skip();
}

#endif
