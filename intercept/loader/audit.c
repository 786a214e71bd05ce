/* The dynamic linker's audit hook (rtld-audit(7)). Whenever a process asks for one of NVIDIA's libraries that
 * we stand in for, whether by name, through an RPATH or by its full path, it gets ours. So a run cannot reach
 * a real driver either. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* The clock is listed so that it is still found by a script that has replaced LD_LIBRARY_PATH. */
static const char *const stand_ins[] = {
    "libcuda.so.1",    "libcudart.so.13",   "libcublas.so.13", "libcublasLt.so.13", "libcudart.so.12",
    "libcublas.so.12", "libcublasLt.so.12", "libnccl.so.2",    "libnvidia-ml.so.1", "libwarptime-clock.so"};

/* libcudart.so, libcudart.so.13 and libcudart.so.13.0.96 all ask for libcudart.so.13. */
static bool asks_for(const char *file, const char *soname)
{
    size_t i = 0;
    while (file[i] && file[i] == soname[i])
        i++;
    if (!soname[i])
        return !file[i] || file[i] == '.';
    return !file[i] && soname[i] == '.' && strstr(file, ".so");
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static char path[PATH_MAX]; /* The linker holds its lock until it has opened the file. */
    (void)cookie;
    for (size_t i = 0; flag == LA_SER_ORIG && i < sizeof stand_ins / sizeof *stand_ins; i++) {
        Dl_info self;
        if (!asks_for(basename(name), stand_ins[i]) || !dladdr(stand_ins, &self))
            continue;
        int folder_length = (int)(basename(self.dli_fname) - self.dli_fname);
        snprintf(path, sizeof path, "%.*s%s", folder_length, self.dli_fname, stand_ins[i]);
        return path;
    }
    return (char *)name;
}
