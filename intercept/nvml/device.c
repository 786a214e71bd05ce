/* NVML's queries about one GPU. Readings that warptime does not model (temperature, power draw, utilisation,
 * current clocks) are left to the generated stubs, which answer "not supported". */
#include "intercept/nvml/handles.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
    WT_NVML_REQUIRE_DEVICE(device, index);
    *index = (unsigned)wt_nvml_index(device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    return nvmlDeviceGetIndex(device, minor);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    WT_NVML_REQUIRE_DEVICE(device, name);
    return wt_nvml_copy_text(wt_board_spec()->name, name, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    WT_NVML_REQUIRE_DEVICE(device, uuid);
    return wt_nvml_copy_text(wt_board_uuid(wt_nvml_index(device)).text, uuid, length);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    WT_NVML_REQUIRE_DEVICE(device, major && minor);
    *major = wt_board_spec()->compute_major;
    *minor = wt_board_spec()->compute_minor;
    return NVML_SUCCESS;
}

/* The specification has no PCI device id, so only the vendor's half of it is filled. */
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    enum { NVIDIA_VENDOR_ID = 0x10de };
    WT_NVML_REQUIRE_DEVICE(device, pci);
    int gpu = wt_nvml_index(device);
    *pci = (nvmlPciInfo_t){.bus = (unsigned)wt_gpu_pci_bus(gpu), .pciDeviceId = NVIDIA_VENDOR_ID};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT,
             NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
    return wt_nvml_copy_text(wt_board_bus_id(gpu).text, pci->busId, sizeof pci->busId);
}

/* This first version counts reserved memory as used. */
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    WT_NVML_REQUIRE_DEVICE(device, memory);
    struct wt_board_memory now = wt_board_memory(wt_nvml_index(device));
    *memory = (nvmlMemory_t){
        .total = now.total_bytes, .free = now.free_bytes, .used = now.used_bytes + now.reserved_bytes};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    WT_NVML_REQUIRE_DEVICE(device, memory);
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    struct wt_board_memory now = wt_board_memory(wt_nvml_index(device));
    *memory =
        (nvmlMemory_v2_t){nvmlMemory_v2, now.total_bytes, now.reserved_bytes, now.free_bytes, now.used_bytes};
    return NVML_SUCCESS;
}

/* `count` comes in as the caller's room and goes out as the number of processes. */
static nvmlReturn_t list_holders(nvmlDevice_t device, unsigned *count, bool has_list,
                                 struct wt_holder *holders)
{
    WT_NVML_REQUIRE_DEVICE(device, count && (has_list || *count == 0));
    unsigned room = *count;
    *count = (unsigned)wt_board_holders(wt_nvml_index(device), holders);
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *infos)
{
    struct wt_holder holders[WT_BOARD_MAX_HOLDERS];
    nvmlReturn_t result = list_holders(device, count, infos, holders);
    for (unsigned i = 0; result == NVML_SUCCESS && infos && i < *count; i++)
        infos[i] = (nvmlProcessInfo_v1_t){(unsigned)holders[i].pid, holders[i].bytes};
    return result;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *infos)
{
    const unsigned no_mig_instance = UINT_MAX;
    struct wt_holder holders[WT_BOARD_MAX_HOLDERS];
    nvmlReturn_t result = list_holders(device, count, infos, holders);
    for (unsigned i = 0; result == NVML_SUCCESS && infos && i < *count; i++)
        infos[i] =
            (nvmlProcessInfo_t){(unsigned)holders[i].pid, holders[i].bytes, no_mig_instance, no_mig_instance};
    return result;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_v2_t *infos)
{
    return nvmlDeviceGetComputeRunningProcesses_v3(device, count, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_t *infos)
{
    (void)infos;
    WT_NVML_REQUIRE_DEVICE(device, count);
    *count = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    WT_NVML_REQUIRE_DEVICE(device, mode);
    *mode = NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    WT_NVML_REQUIRE_DEVICE(device, current && pending);
    *current = *pending = NVML_DEVICE_MIG_DISABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock_mhz)
{
    WT_NVML_REQUIRE_DEVICE(device, clock_mhz && (unsigned)type < NVML_CLOCK_COUNT);
    if (type != NVML_CLOCK_SM && type != NVML_CLOCK_GRAPHICS) {
        wt_ledger_note(WT_ENTRY_UNSUPPORTED, "nvmlDeviceGetMaxClockInfo (memory or video clock)");
        return NVML_ERROR_NOT_SUPPORTED;
    }
    *clock_mhz = (unsigned)lround(wt_board_spec()->boost_clock_mhz);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit_mw)
{
    WT_NVML_REQUIRE_DEVICE(device, limit_mw);
    *limit_mw = (unsigned)lround(wt_board_spec()->tdp_w * 1000);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *limit_mw)
{
    return nvmlDeviceGetEnforcedPowerLimit(device, limit_mw);
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned *limit_mw)
{
    return nvmlDeviceGetEnforcedPowerLimit(device, limit_mw);
}
