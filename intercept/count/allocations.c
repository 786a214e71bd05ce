/* Counts a program's allocations, and passes them to the allocator that it would have used. Only runs that
 * count host time preload this. */
#include "sim/emulator/clock/counts.h"

#include <dlfcn.h>
#include <stdlib.h>

/* A larger block is fresh pages, which cost nothing until they are touched. */
enum { MOST_BYTES = 1 << 17 };

/* Calls come before any constructor. Since glibc 2.34, a dlsym that succeeds allocates nothing. */
#define NEXT(name)                                                                                           \
    static __typeof__(name) *next;                                                                           \
    if (!next)                                                                                               \
    next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

static void count(size_t bytes)
{
    wt_count(WT_COUNT_ALLOCATIONS, 1);
    wt_count(WT_COUNT_ALLOCATED_BYTES, bytes < MOST_BYTES ? (int64_t)bytes : MOST_BYTES);
}

void *malloc(size_t size)
{
    NEXT(malloc);
    count(size);
    return next(size);
}

void *calloc(size_t nmemb, size_t size)
{
    NEXT(calloc);
    count(nmemb * size);
    return next(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    NEXT(realloc);
    count(size);
    return next(ptr, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    NEXT(posix_memalign);
    count(size);
    return next(memptr, alignment, size);
}
