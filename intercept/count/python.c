/* Counts Python's allocations, through the hooks of its C interface. It is not linked with any one Python. */
#include "intercept/count/arenas.h"
#include "sim/emulator/clock/counts.h"

#include <dlfcn.h>
#include <stddef.h>

/* PyMemAllocatorDomain and PyMemAllocatorEx. */
enum domain { MEMORY = 1, OBJECTS, DOMAINS };
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t bytes);
    void *(*calloc)(void *context, size_t count, size_t bytes);
    void *(*realloc)(void *context, void *block, size_t bytes);
    void (*free)(void *context, void *block);
};

static struct allocator originals[DOMAINS];

static void count_buffer(size_t bytes)
{
    (void)bytes;
    wt_count(WT_COUNT_PYTHON_BUFFERS, 1);
}

/* Objects of one size in a row mostly come from a loop in C, with little other work for each. */
static void count_object(size_t bytes)
{
    enum { NUMBER_BYTES = 32 };
    static _Thread_local size_t last_bytes __attribute__((tls_model("initial-exec")));
    wt_count(bytes == last_bytes     ? WT_COUNT_PYTHON_REPEATS
             : bytes <= NUMBER_BYTES ? WT_COUNT_PYTHON_NUMBERS
                                     : WT_COUNT_PYTHON_OBJECTS,
             1);
    last_bytes = bytes;
}

/* The context stays the original's, so that a free goes straight there. */
#define COUNTING(name, domain, count)                                                                        \
    static void *name##_malloc(void *context, size_t bytes)                                                  \
    {                                                                                                        \
        count(bytes);                                                                                        \
        return originals[domain].malloc(context, bytes);                                                     \
    }                                                                                                        \
    static void *name##_calloc(void *context, size_t items, size_t bytes)                                    \
    {                                                                                                        \
        count(items *bytes);                                                                                 \
        return originals[domain].calloc(context, items, bytes);                                              \
    }                                                                                                        \
    static void *name##_realloc(void *context, void *block, size_t bytes)                                    \
    {                                                                                                        \
        count(bytes);                                                                                        \
        return originals[domain].realloc(context, block, bytes);                                             \
    }
COUNTING(memory, MEMORY, count_buffer)
COUNTING(object, OBJECTS, count_object)

/* For sitecustomize.py, which holds the interpreter's lock. */
void wt_count_python(void);
void wt_count_python(void)
{
    typedef void accessor(enum domain, struct allocator *);
    accessor *get = (accessor *)dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    accessor *set = (accessor *)dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    if (!get || !set || originals[OBJECTS].malloc)
        return;
    wt_quicken_arenas();
    get(MEMORY, &originals[MEMORY]);
    get(OBJECTS, &originals[OBJECTS]);
    set(MEMORY, &(struct allocator){originals[MEMORY].context, memory_malloc, memory_calloc, memory_realloc,
                                    originals[MEMORY].free});
    set(OBJECTS, &(struct allocator){originals[OBJECTS].context, object_malloc, object_calloc, object_realloc,
                                     originals[OBJECTS].free});
}
