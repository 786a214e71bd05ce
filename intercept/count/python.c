/* Counts Python's objects, through the hooks of its C interface. It is not linked with any one Python. */
#include "intercept/count/arenas.h"
#include "sim/emulator/clock/clock.h"
#include "sim/emulator/clock/counts.h"

#include <dlfcn.h>
#include <stddef.h>

/* PYMEM_DOMAIN_OBJ and PyMemAllocatorEx. */
enum { OBJECTS = 2 };
static struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t bytes);
    void *(*calloc)(void *context, size_t count, size_t bytes);
    void *(*realloc)(void *context, void *block, size_t bytes);
    void (*free)(void *context, void *block);
} original;

typedef int pending_call(void *);
static pending_call *at_each_warp;
static int (*add_pending_call)(pending_call *, void *);

static void notice_warp(void)
{
    static int last_warp;
    int warp = wt_clock_warps();
    if (warp && warp != last_warp) {
        last_warp = warp;
        add_pending_call(at_each_warp, NULL);
    }
}

/* Objects of one size in a row mostly come from a loop in C, with little other work for each. */
static void count(size_t bytes)
{
    enum { NUMBER_BYTES = 32 };
    static _Thread_local size_t last_bytes __attribute__((tls_model("initial-exec")));
    bytes = bytes < NUMBER_BYTES ? NUMBER_BYTES : bytes; /* Whatever a number's value. */
    if (at_each_warp && wt_clock_pending.counts[WT_COUNT_PYTHON_OBJECTS] == 0)
        notice_warp();
    wt_count(bytes == last_bytes ? WT_COUNT_PYTHON_REPEATS : WT_COUNT_PYTHON_OBJECTS, 1);
    last_bytes = bytes;
}

static void *counted_malloc(void *context, size_t bytes)
{
    count(bytes);
    return original.malloc(context, bytes);
}

static void *counted_calloc(void *context, size_t items, size_t bytes)
{
    count(items * bytes);
    return original.calloc(context, items, bytes);
}

static void *counted_realloc(void *context, void *block, size_t bytes)
{
    count(bytes);
    return original.realloc(context, block, bytes);
}

/* For warptime_start.py. Python's main thread makes the call. */
void wt_count_call_at_each_warp(pending_call *call);
void wt_count_call_at_each_warp(pending_call *call)
{
    add_pending_call = (__typeof__(add_pending_call))dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
    at_each_warp = add_pending_call ? call : NULL;
}

/* For sitecustomize.py, which holds the interpreter's lock. */
void wt_count_python(void);
void wt_count_python(void)
{
    typedef void accessor(int domain, struct allocator *);
    accessor *get = (accessor *)dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    accessor *set = (accessor *)dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    if (!get || !set || original.malloc)
        return;
    wt_quicken_arenas();
    get(OBJECTS, &original);
    /* The context stays the original's, so that a free goes straight there. */
    set(OBJECTS, &(struct allocator){original.context, counted_malloc, counted_calloc, counted_realloc,
                                     original.free});
}
