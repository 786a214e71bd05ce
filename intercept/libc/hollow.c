/* An engine that offloads its KV cache maps hundreds of gigabytes of /dev/shm, and touches all of it as it
 * starts. No values go there on a virtual GPU. With the variable set, the folder seems to have room, and
 * pages stay uncommitted until they are really used. */
#include "intercept/libc/real.h"

#include "base/hollow.h"

#include <string.h>

enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which older headers lack. */

int madvise(void *address, size_t bytes, int advice)
{
    wt_start();
    return advice == POPULATE_WRITE && wt_host_memory_is_hollow() ? 0
                                                                  : wt_real.madvise(address, bytes, advice);
}

int statvfs(const char *path, struct statvfs *system)
{
    static const uint64_t ROOM_BYTES = (uint64_t)1 << 50;
    wt_start();
    int result = wt_real.statvfs(path, system);
    if (result == 0 && system->f_frsize && strcmp(path, "/dev/shm") == 0 && wt_host_memory_is_hollow()) {
        system->f_blocks += ROOM_BYTES / system->f_frsize;
        system->f_bfree += ROOM_BYTES / system->f_frsize;
        system->f_bavail += ROOM_BYTES / system->f_frsize;
    }
    return result;
}

int statvfs64(const char *path, struct statvfs64 *system)
{
    return statvfs(path, (struct statvfs *)system);
}
