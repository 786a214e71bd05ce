#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/suggest.h"

#include <string.h>

static const char *const names[] = {"a100-sxm-80gb", "h100-pcie",     "h100-nvl",
                                    "h100-sxm",      "h200-sxm",      "l4",
                                    "llama-3.1-8b",  "llama-3.1-70b", "llama-3-8b"};

static const char *near(const char *typed, size_t room)
{
    static char out[256];
    wt_suggest(out, room, typed, names, WT_COUNT(names));
    return out;
}

static void finds_parts_typos_and_other_spellings(void **state)
{
    (void)state;
    assert_string_equal(near("H100", 256), "h100-pcie, h100-nvl, h100-sxm");
    assert_string_equal(near("lama-3.1-8b", 256), "llama-3.1-8b");
    assert_string_equal(near("h100-smx", 256), "h100-sxm");
    assert_string_equal(near("H100_SXM", 256), "h100-sxm");
    assert_string_equal(near("Meta-Llama-3.1-70B-Instruct", 256), "llama-3.1-70b");
    assert_string_equal(near("llamma", 256), "llama-3.1-8b, llama-3.1-70b, llama-3-8b");
}

static void offers_nothing_when_nothing_is_near(void **state)
{
    (void)state;
    char long_name[5000] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    assert_string_equal(near("banana", 256), "");
    assert_string_equal(near("", 256), "");
    assert_string_equal(near(long_name, 256), "");
}

static void never_cuts_a_name(void **state)
{
    (void)state;
    assert_string_equal(near("h100", 20), "h100-pcie, h100-nvl");
    assert_string_equal(near("h100", 19), "h100-pcie");
    assert_string_equal(near("h100", 1), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_parts_typos_and_other_spellings),
        cmocka_unit_test(offers_nothing_when_nothing_is_near),
        cmocka_unit_test(never_cuts_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
