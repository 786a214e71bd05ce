/* Gives bytes to one of the parsers, and uses what it makes of them. */
#ifndef WT_TESTS_FUZZ_PARSERS_H
#define WT_TESTS_FUZZ_PARSERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `name` is a folder of inputs/. Returns whether the bytes were accepted. */
bool parse_with(const char *name, const uint8_t *bytes, size_t size);

#endif
