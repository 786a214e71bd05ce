/* Host memory that takes copies of a KV cache can stay untouched, as that cache holds no values. */
#ifndef WT_BASE_HOLLOW_H
#define WT_BASE_HOLLOW_H

#include <stdbool.h>
#include <stdlib.h>

#define WT_HOLLOW_VARIABLE "WARPTIME_HOLLOW_HOST_MEMORY"

static inline bool wt_host_memory_is_hollow(void)
{
    const char *value = getenv(WT_HOLLOW_VARIABLE);
    return value && *value == '1';
}

#endif
