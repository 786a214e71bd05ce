/* The dynamic linker's audit hook (rtld-audit(7)) of `record`. Whoever binds to a hooked function of NVIDIA's
 * libraries, by linking or by dlsym, gets its wrapper.
 *
 * This library is loaded twice. The auditor lives apart from the program, with a libc of its own, so it hands
 * out the wrappers of the copy that is preloaded, which are at the same offsets. */
#include "intercept/record/hook.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static uintptr_t preloaded_cookie, to_preloaded;

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie)
{
    const char *file = basename(map->l_name);
    Dl_info self;
    if (space != LM_ID_BASE)
        return 0;
    if (!to_preloaded && dladdr(&to_preloaded, &self) && !strcmp(file, basename(self.dli_fname))) {
        to_preloaded = map->l_addr - (uintptr_t)self.dli_fbase;
        preloaded_cookie = *cookie;
    }
    bool hooked = !strncmp(file, "libcuda.so", strlen("libcuda.so")) ||
                  !strncmp(file, "libcublas", strlen("libcublas"));
    return LA_FLG_BINDFROM | (hooked ? LA_FLG_BINDTO : 0);
}

static const struct wt_hook *find(const struct wt_hook *hook, const char *symbol)
{
    while (hook->symbol && strcmp(hook->symbol, symbol) != 0)
        hook++;
    return hook->symbol ? hook : NULL;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                       const char *name)
{
    (void)index, (void)flags;
    const struct wt_hook *hook = find(wt_driver_hooks, name);
    hook = hook ? hook : find(wt_blas_hooks, name);
    if (!hook || !to_preloaded || *from == *to || *from == preloaded_cookie)
        return symbol->st_value;
    void *_Atomic *real = (void *_Atomic *)((uintptr_t)hook->real + to_preloaded);
    if (!*real)
        *real = (void *)symbol->st_value;
    /* A process has one driver, but may have a second cuBLAS. That one's products are recorded as kernels. */
    return hook->name || *real == (void *)symbol->st_value ? (uintptr_t)hook->wrapper + to_preloaded
                                                           : symbol->st_value;
}
