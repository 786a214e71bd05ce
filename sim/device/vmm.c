/* Physical memory keeps its contents between mappings and may be mapped twice, so it is a slice of a sparse
 * file. One file serves all of it, as allocators make thousands of handles and descriptors are scarce. */
#include "sim/device/vmm.h"

#include "base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct reservation {
    uintptr_t begin;
    size_t bytes;
};

static WT_ARRAY(struct reservation) reservations;
static int backing_fd = -1;
static off_t backing_bytes;

static struct reservation *reservation_at(uintptr_t address)
{
    WT_EACH(range, reservations)
        if (address >= range->begin && address - range->begin < range->bytes)
            return range;
    return NULL;
}

CUresult wt_vmm_reserve(size_t bytes, size_t alignment, uintptr_t *address)
{
    WT_REQUIRE(bytes && bytes % getpagesize() == 0 && !(alignment & (alignment - 1)));
    *address = wt_memory_map_lazily(bytes, WT_MAX(alignment, WT_PAGE_BYTES), PROT_NONE);
    if (!*address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    WT_PUSH(reservations, (struct reservation){*address, bytes});
    return CUDA_SUCCESS;
}

CUresult wt_vmm_unreserve(uintptr_t address, size_t bytes)
{
    struct reservation *range = reservation_at(address);
    WT_REQUIRE(range && range->begin == address && range->bytes == bytes);
    for (size_t offset = 0; offset < bytes; offset += WT_PAGE_BYTES)
        WT_REQUIRE(!wt_memory_find(address + offset));
    munmap((void *)address, bytes);
    *range = reservations.items[--reservations.count];
    return CUDA_SUCCESS;
}

static bool account(const CUmemAllocationProp *properties, int64_t bytes)
{
    return wt_ledger_take_memory(wt_ledger_attached(), wt_context_primary(properties->location.id)->gpu,
                                 bytes);
}

CUresult wt_vmm_create(size_t bytes, const CUmemAllocationProp *properties, struct wt_physical **physical)
{
    WT_REQUIRE(bytes && bytes % WT_PAGE_BYTES == 0);
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return wt_unsupported("cuMemCreate in host memory");
    if (!wt_context_primary(properties->location.id))
        return CUDA_ERROR_INVALID_DEVICE;
    /* Programs probe for this, and a machine without a multi-node fabric refuses it too. */
    if (properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC)
        return CUDA_ERROR_NOT_PERMITTED;
    if (bytes > INT64_MAX || !account(properties, (int64_t)bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (backing_fd < 0)
        backing_fd = memfd_create("warptime-memory", MFD_CLOEXEC);
    if (ftruncate(backing_fd, backing_bytes + (off_t)bytes)) {
        account(properties, -(int64_t)bytes);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    *physical = wt_duplicate(&(struct wt_physical){*properties, bytes, backing_bytes, 1}, sizeof **physical);
    backing_bytes += (off_t)bytes;
    return CUDA_SUCCESS;
}

void wt_vmm_release(struct wt_physical *physical)
{
    if (--physical->refs)
        return;
    fallocate(backing_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, physical->offset,
              (off_t)physical->bytes);
    account(&physical->properties, -(int64_t)physical->bytes);
    free(physical);
}

CUresult wt_vmm_map(uintptr_t address, size_t bytes, struct wt_physical *physical)
{
    WT_REQUIRE(bytes && bytes <= physical->bytes && (address | bytes) % WT_PAGE_BYTES == 0);
    for (size_t offset = 0; offset < bytes; offset += WT_PAGE_BYTES)
        WT_REQUIRE(reservation_at(address + offset));
    struct wt_region *region =
        wt_memory_track((struct wt_region){.begin = address,
                                           .bytes = bytes,
                                           .kind = WT_REGION_MAPPED,
                                           .context = wt_context_primary(physical->properties.location.id),
                                           .physical = physical});
    WT_REQUIRE(region);
    if (mmap((void *)address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE,
             backing_fd, physical->offset) == MAP_FAILED) {
        wt_memory_untrack(region);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    physical->refs++;
    return CUDA_SUCCESS;
}

/* The range must consist of whole mappings. */
CUresult wt_vmm_unmap(uintptr_t address, size_t bytes)
{
    uintptr_t end = address + bytes;
    for (uintptr_t at = address; at != end;) {
        const struct wt_region *region = wt_memory_find(at);
        WT_REQUIRE(region && region->kind == WT_REGION_MAPPED && region->begin == at &&
                   region->bytes <= end - at);
        at += region->bytes;
    }
    if (mmap((void *)address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
             0) == MAP_FAILED)
        return CUDA_ERROR_INVALID_VALUE;
    while (address != end) {
        struct wt_region *region = wt_memory_find(address);
        address += region->bytes;
        wt_vmm_release(region->physical);
        wt_memory_untrack(region);
    }
    return CUDA_SUCCESS;
}
