/* Counts a program's allocations, and passes them to the allocator that it would have used. Only runs that
 * count host time preload this. */
#include "sim/emulator/clock/clock.h"
#include "sim/emulator/clock/counts.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The first of a run are free. Their number varies with addresses, as hash tables grow, and the code around
 * them is counted in other ways. */
enum { FREE_ALLOCATIONS = 64 };
/* A tokenizer makes no other call for milliseconds, during which the engine could go on. */
enum { REPORTED_WORK_PS = 200000000 };

/* Calls come before any constructor. Since glibc 2.34, a dlsym that succeeds allocates nothing. */
#define NEXT(name)                                                                                           \
    static __typeof__(name) *next;                                                                           \
    if (!next)                                                                                               \
    next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

/* A run is a thread's allocations with no look and no Python object between them. */
static void count(void)
{
    static _Thread_local struct {
        int64_t others, length;
    } run __attribute__((tls_model("initial-exec")));
    const int64_t *counts = wt_clock_pending.counts;
    int64_t others =
        counts[WT_COUNT_LOOKS] + counts[WT_COUNT_PYTHON_OBJECTS] + counts[WT_COUNT_PYTHON_REPEATS];
    run.length = others == run.others ? run.length + 1 : 0;
    run.others = others;
    if (run.length < FREE_ALLOCATIONS)
        return;
    wt_count(WT_COUNT_ALLOCATIONS, 1);
    if (wt_clock_pending.price_ps > REPORTED_WORK_PS)
        wt_clock_report();
}

void *malloc(size_t size)
{
    NEXT(malloc);
    count();
    return next(size);
}

void *calloc(size_t nmemb, size_t size)
{
    NEXT(calloc);
    count();
    return next(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    NEXT(realloc);
    count();
    return next(ptr, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    NEXT(posix_memalign);
    count();
    return next(memptr, alignment, size);
}
