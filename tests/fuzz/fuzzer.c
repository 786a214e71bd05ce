/* libFuzzer's entry point, for the parser that FUZZ_PARSER names. `./dev fuzz` runs it. */
#include "tests/fuzz/parsers.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *name = getenv("FUZZ_PARSER");
    parse_with(name ? name : "", bytes, size);
    return 0;
}
