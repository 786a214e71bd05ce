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

/* A wheel renames the libraries that it bundles: libcudart.3eda8113.so.13, or with a dash. */
static bool is_bundled(const char *file, const char *soname)
{
    enum { HASH_DIGITS = 8 };
    size_t stem = strcspn(soname, ".");
    if (strncmp(file, soname, stem) != 0 || (file[stem] != '.' && file[stem] != '-'))
        return false;
    const char *hash = file + stem + 1;
    return strspn(hash, "0123456789abcdef") == HASH_DIGITS && asks_for(hash + HASH_DIGITS, soname + stem);
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static char path[PATH_MAX]; /* The linker holds its lock until it has opened the file. */
    (void)cookie;
    for (size_t i = 0; i < sizeof stand_ins / sizeof *stand_ins; i++) {
        Dl_info self;
        /* A renamed one is replaced only as a path, so that the linker keeps its name for checking versions.
         */
        bool replaced = (flag == LA_SER_ORIG && asks_for(basename(name), stand_ins[i])) ||
                        (strchr(name, '/') && is_bundled(basename(name), stand_ins[i]));
        if (!replaced || !dladdr(stand_ins, &self))
            continue;
        int folder_length = (int)(basename(self.dli_fname) - self.dli_fname);
        snprintf(path, sizeof path, "%.*s%s", folder_length, self.dli_fname, stand_ins[i]);
        return path;
    }
    return (char *)name;
}
