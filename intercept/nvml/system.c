/* NVML's life cycle, its handles, and queries about the whole machine. */
#include "intercept/nvml/handles.h"

#include <stdatomic.h>
#include <string.h>

struct nvmlDevice_st {
    char unused;
};

static struct nvmlDevice_st devices[WT_MAX_GPUS];
static atomic_int initialisations;

bool wt_nvml_initialised(void)
{
    return initialisations > 0;
}

nvmlDevice_t wt_nvml_handle(int gpu)
{
    return &devices[gpu];
}

int wt_nvml_index(nvmlDevice_t device)
{
    uintptr_t index = ((uintptr_t)device - (uintptr_t)devices) / sizeof *devices;
    return index < (uintptr_t)wt_board_count() ? (int)index : -1;
}

nvmlReturn_t wt_nvml_copy_text(const char *text, char *out, unsigned size)
{
    WT_NVML_REQUIRE(out);
    if (strlen(text) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(out, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    if (!wt_ledger_attached())
        return NVML_ERROR_DRIVER_NOT_LOADED;
    initialisations++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void)
{
    return nvmlInit_v2();
}

/* The flags only tolerate GPUs that are absent or failing, which ours never are. */
nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
    int count = initialisations;
    while (count > 0)
        if (atomic_compare_exchange_weak(&initialisations, &count, count - 1))
            return NVML_SUCCESS;
    return NVML_ERROR_UNINITIALIZED;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    static const char *const messages[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    bool known = (size_t)result < sizeof messages / sizeof *messages && messages[result];
    return known ? messages[result] : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return wt_nvml_copy_text(WT_DRIVER_VERSION, version, length);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    return wt_nvml_copy_text(NVML_API_VERSION_STR "." WT_DRIVER_VERSION, version, length);
}

/* Unlike the rest, this needs no initialisation. */
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    if (!version)
        return NVML_ERROR_INVALID_ARGUMENT;
    *version = WT_CUDA_VERSION;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version)
{
    return nvmlSystemGetCudaDriverVersion_v2(version);
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *name, unsigned length)
{
    WT_NVML_REQUIRE(name && length);
    return wt_board_process_name((pid_t)pid, name, length) ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlSystemGetConfComputeState(nvmlConfComputeSystemState_t *state)
{
    WT_NVML_REQUIRE(state);
    *state = (nvmlConfComputeSystemState_t){.ccFeature = NVML_CC_SYSTEM_FEATURE_DISABLED};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetConfComputeSettings(nvmlSystemConfComputeSettings_t *settings)
{
    WT_NVML_REQUIRE(settings);
    if (settings->version != nvmlSystemConfComputeSettings_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *settings = (nvmlSystemConfComputeSettings_t){.version = settings->version,
                                                  .ccFeature = NVML_CC_SYSTEM_FEATURE_DISABLED};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    WT_NVML_REQUIRE(count);
    *count = (unsigned)wt_board_count();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count)
{
    return nvmlDeviceGetCount_v2(count);
}

static nvmlReturn_t give_handle(int gpu, nvmlDevice_t *device)
{
    if (gpu < 0)
        return NVML_ERROR_NOT_FOUND;
    *device = wt_nvml_handle(gpu);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    WT_NVML_REQUIRE(device && index < (unsigned)wt_board_count());
    return give_handle((int)index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    WT_NVML_REQUIRE(uuid && device);
    return give_handle(wt_board_with_uuid(uuid), device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    WT_NVML_REQUIRE(bus_id && device);
    return give_handle(wt_board_with_bus_id(bus_id), device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *bus_id, nvmlDevice_t *device)
{
    return nvmlDeviceGetHandleByPciBusId_v2(bus_id, device);
}
