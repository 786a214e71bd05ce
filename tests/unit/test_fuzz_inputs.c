/* The fuzzer's seeds are accepted, and the inputs that once broke a parser no longer do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "tests/fuzz/parsers.h"

#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void each_input_is_parsed_or_refused(void **state)
{
    (void)state;
    static uint8_t buffer[1 << 16];
    glob_t paths;
    assert_int_equal(glob(WT_SOURCE_DIR "/tests/fuzz/inputs/*/*", 0, NULL, &paths), 0);
    for (char **path = paths.gl_pathv; *path; path++) {
        FILE *file = fopen(*path, "rb");
        assert_non_null(file);
        size_t size = fread(buffer, 1, sizeof buffer, file);
        fclose(file);
        uint8_t *bytes = wt_duplicate(buffer, size); /* Of the exact size, for the sanitizer. */
        char *folder = wt_format("%s", *path);
        print_message("%s\n", *path);
        bool accepted = parse_with(basename(dirname(folder)), bytes, size);
        assert_true(accepted || !strstr(*path, "/seed"));
        free(folder);
        free(bytes);
    }
    globfree(&paths);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_input_is_parsed_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
