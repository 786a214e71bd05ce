/* "Did you mean": the known names nearest to a mistyped one. */
#ifndef WT_BASE_SUGGEST_H
#define WT_BASE_SUGGEST_H

#include <stddef.h>

/* Writes the few nearest names, separated by ", ", or "" if none is near. Case and punctuation do not count.
 * A name that does not fit in `size` bytes is left out whole. */
void wt_suggest(char *out, size_t size, const char *typed, const char *const *names, size_t count);

#endif
