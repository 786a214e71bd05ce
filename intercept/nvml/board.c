#include "intercept/nvml/board.h"

#include "base/memory.h"

#include <math.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

int wt_board_count(void)
{
    return wt_ledger_setup(wt_ledger_attached())->gpus;
}

const struct wt_gpu *wt_board_spec(void)
{
    return &wt_ledger_setup(wt_ledger_attached())->gpu;
}

struct wt_board_text wt_board_uuid(int gpu)
{
    unsigned char bytes[16];
    wt_gpu_uuid(gpu, bytes);
    struct wt_board_text uuid = {"GPU"};
    size_t used = 3;
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        used += (size_t)snprintf(uuid.text + used, sizeof uuid.text - used, "%s%02x", starts_group ? "-" : "",
                                 bytes[i]);
    }
    return uuid;
}

struct wt_board_text wt_board_bus_id(int gpu)
{
    struct wt_board_text id;
    snprintf(id.text, sizeof id.text, NVML_DEVICE_PCI_BUS_ID_FMT, 0, wt_gpu_pci_bus(gpu), 0);
    return id;
}

int wt_board_with_uuid(const char *uuid)
{
    for (int gpu = 0; gpu < wt_board_count(); gpu++)
        if (strcasecmp(uuid, wt_board_uuid(gpu).text) == 0)
            return gpu;
    return -1;
}

int wt_board_with_bus_id(const char *bus_id)
{
    unsigned long parts[3];
    int count = 0;
    char *end;
    do {
        parts[count++] = strtoul(bus_id, &end, 16);
        if (end == bus_id)
            return -1;
        bus_id = end + 1;
    } while (*end == ':' && count < 3);
    if (count < 2 || (*end && strcasecmp(end, ".0") != 0) || parts[count - 1] || (count == 3 && parts[0]))
        return -1;
    for (int gpu = 0; gpu < wt_board_count(); gpu++)
        if (parts[count - 2] == (unsigned long)wt_gpu_pci_bus(gpu))
            return gpu;
    return -1;
}

struct wt_board_memory wt_board_memory(int gpu)
{
    const struct wt_gpu *spec = wt_board_spec();
    int64_t total = spec->nvidia_smi_memory_mib << 20,
            used = wt_ledger_used_memory(wt_ledger_attached(), gpu);
    return (struct wt_board_memory){total, total - spec->cuda_memory_bytes, used,
                                    spec->cuda_memory_bytes - used};
}

size_t wt_board_holders(int gpu, struct wt_holder holders[WT_BOARD_MAX_HOLDERS])
{
    size_t count = wt_ledger_holders(wt_ledger_attached(), gpu, holders, WT_BOARD_MAX_HOLDERS);
    return WT_MIN(count, (size_t)WT_BOARD_MAX_HOLDERS);
}

int wt_board_nvlinks(void)
{
    const struct wt_gpu *spec = wt_board_spec();
    bool ga102 = spec->compute_major == 8 && spec->compute_minor == 6;
    double link_gb_per_s = spec->compute_major >= 10 ? 50 : ga102 ? 14.0625 : 25;
    return (int)fmin(ceil(spec->nvlink_one_way_gb_per_s / link_gb_per_s), NVML_NVLINK_MAX_LINKS);
}

bool wt_board_process_name(pid_t pid, char *name, size_t size)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    FILE *file = fopen(path, "re");
    name[file ? fread(name, 1, size - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return file != NULL;
}
