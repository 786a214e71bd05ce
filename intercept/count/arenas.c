/* Where Python's own allocator gets its memory. Python maps and unmaps a block whenever its stack of frames
 * crosses the end of one, and faults each page of a new arena in by itself. */
#include "intercept/count/arenas.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum { FRAME_BLOCK_BYTES = 16 << 10, ARENA_BYTES = 1 << 20, HUGE_PAGE_BYTES = 2 << 20, SPARE_BLOCKS = 64 };

/* PyObjectArenaAllocator. Its calls are made under the interpreter's lock. */
static struct source {
    void *context;
    void *(*take)(void *context, size_t bytes);
    void (*give_back)(void *context, void *block, size_t bytes);
} original;

static void *spare_blocks[SPARE_BLOCKS], *spare_arena;
static int spare_count;

/* The original gives any mapping back, so each half of the page may go by itself. */
static void *take_arena(void)
{
    char *arena = spare_arena;
    spare_arena = NULL;
    if (arena)
        return arena;
    char *wide = original.take(original.context, 2 * (size_t)HUGE_PAGE_BYTES);
    if (!wide)
        return NULL;
    size_t before = -(uintptr_t)wide % HUGE_PAGE_BYTES;
    arena = wide + before;
    if (before)
        munmap(wide, before);
    munmap(arena + HUGE_PAGE_BYTES, HUGE_PAGE_BYTES - before);
    madvise(arena, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    spare_arena = arena + ARENA_BYTES;
    return arena;
}

static void *take(void *context, size_t bytes)
{
    if (bytes == FRAME_BLOCK_BYTES && spare_count)
        return spare_blocks[--spare_count];
    return bytes == ARENA_BYTES ? take_arena() : original.take(context, bytes);
}

static void give_back(void *context, void *block, size_t bytes)
{
    if (bytes == FRAME_BLOCK_BYTES && spare_count < SPARE_BLOCKS)
        spare_blocks[spare_count++] = block;
    else
        original.give_back(context, block, bytes);
}

void wt_quicken_arenas(void)
{
    typedef void accessor(struct source *);
    accessor *get = (accessor *)dlsym(RTLD_DEFAULT, "PyObject_GetArenaAllocator");
    accessor *set = (accessor *)dlsym(RTLD_DEFAULT, "PyObject_SetArenaAllocator");
    if (!get || !set || original.take)
        return;
    get(&original);
    set(&(struct source){original.context, take, give_back});
}
