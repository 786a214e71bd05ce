/* Virtual memory management: address ranges, physical memory and the mappings between them. */
#ifndef WT_SIM_DEVICE_VMM_H
#define WT_SIM_DEVICE_VMM_H

#include "sim/device/memory.h"

struct wt_physical {
    CUmemAllocationProp properties;
    size_t bytes;
    off_t offset; /* In the file that backs all physical memory. */
    int refs;     /* The program's handles, plus mappings. */
};

CUresult wt_vmm_reserve(size_t bytes, size_t alignment, uintptr_t *address);
CUresult wt_vmm_unreserve(uintptr_t address, size_t bytes);
CUresult wt_vmm_create(size_t bytes, const CUmemAllocationProp *properties, struct wt_physical **physical);
void wt_vmm_release(struct wt_physical *physical);
CUresult wt_vmm_map(uintptr_t address, size_t bytes, struct wt_physical *physical);
CUresult wt_vmm_unmap(uintptr_t address, size_t bytes);

#endif
