/* Memory that two processes share, on h100-sxm cards of which 0 and 1 are one node and 2 is another. */
#include "tests/programs/cuda_partner.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

static size_t free_bytes(int device)
{
    size_t available, total;
    int current;
    OK(cudaGetDevice(&current));
    OK(cudaSetDevice(device));
    OK(cudaMemGetInfo(&available, &total));
    OK(cudaSetDevice(current));
    return available;
}

static size_t resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    return strtoull(strchr(text, ' '), NULL, 10) * getpagesize();
}

static int open_shares(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[64] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "warptime-share");
    }
    assert_true(folder && !closedir(folder));
    return count;
}

static const size_t LARGE_BYTES = 16 * GIB, FAR_CELL = 15 * GIB / sizeof(uint32_t);

static void a_handle_shares_an_allocation(void **state)
{
    (void)state;
    uint32_t *memory;
    size_t before = free_bytes(0), resident = resident_bytes();
    start_partner(__func__);
    OK(cudaMalloc((void **)&memory, LARGE_BYTES));
    write_cell(memory + FAR_CELL, 7);
    send_memory(memory + 100); /* A handle is to the whole allocation. */
    meet();
    assert_int_equal(read_cell(memory + FAR_CELL), 3 * 7 + 2);
    assert_int_equal(before - free_bytes(0), LARGE_BYTES);
    OK(cudaMemset(memory, 0, LARGE_BYTES));
    OK(cudaDeviceSynchronize());
    assert_true(resident_bytes() < resident + 64 * MIB);
    meet();
    meet();
    assert_int_equal(open_shares(), 1);
    OK(cudaFree(memory));
    assert_int_equal(open_shares(), 0);
    assert_int_equal(free_bytes(0), before);
    OK(join_partner());
}

static void a_handle_shares_an_allocation_partner(void)
{
    OK(cudaSetDevice(1));
    size_t before = free_bytes(1);
    uint32_t *memory = receive_memory();
    assert_int_equal(free_bytes(1), before);
    struct cudaPointerAttributes where;
    OK(cudaPointerGetAttributes(&where, memory));
    assert_true(where.type == cudaMemoryTypeDevice && where.device == 0);
    OK(append_digit(NULL, memory + FAR_CELL, 2));
    OK(cudaDeviceSynchronize());
    meet();
    meet();
    assert_int_equal(read_cell(memory + FAR_CELL), 0);
    OK(cudaIpcCloseMemHandle(memory));
    meet();
}

static void handles_are_checked(void **state)
{
    (void)state;
    cudaIpcMemHandle_t handle, again;
    void *memory = new_cell(), *pinned, *opened;
    OK(cudaMallocHost(&pinned, 1));
    assert_int_equal(cudaIpcGetMemHandle(&handle, pinned), cudaErrorInvalidValue);
    assert_int_equal(cudaIpcGetMemHandle(&handle, &handle), cudaErrorInvalidValue);
    OK(cudaIpcGetMemHandle(&handle, memory));
    OK(cudaIpcGetMemHandle(&again, memory));
    assert_memory_equal(&handle, &again, sizeof handle);
    assert_int_equal(open_memory(&opened, handle), cudaErrorDeviceUninitialized);
    assert_int_equal(open_memory(&opened, (cudaIpcMemHandle_t){0}), cudaErrorInvalidResourceHandle);
    assert_int_equal(cudaIpcCloseMemHandle(memory), cudaErrorInvalidValue);
    start_partner(__func__);
    SEND(handle);
    meet();
    OK(cudaFree(memory));
    OK(cudaIpcGetMemHandle(&again, new_cell()));
    assert_memory_not_equal(&handle, &again, sizeof handle);
    meet();
    OK(join_partner());
}

static void handles_are_checked_partner(void)
{
    cudaIpcMemHandle_t handle;
    void *first, *second;
    RECEIVE(handle);
    OK(cudaSetDevice(2));
    assert_int_equal(open_memory(&first, handle), cudaErrorPeerAccessUnsupported);
    OK(cudaSetDevice(0));
    assert_int_equal(cudaIpcOpenMemHandle(&first, handle, 2), cudaErrorInvalidValue);
    OK(open_memory(&first, handle));
    OK(open_memory(&second, handle));
    assert_ptr_equal(first, second);
    assert_int_equal(cudaFree(first), cudaErrorInvalidValue);
    assert_int_equal(cudaIpcGetMemHandle(&(cudaIpcMemHandle_t){0}, first), cudaErrorInvalidValue);
    OK(cudaIpcCloseMemHandle(first));
    assert_int_equal(read_cell(first), 0);
    OK(cudaIpcCloseMemHandle(first));
    assert_int_equal(cudaIpcCloseMemHandle(first), cudaErrorInvalidValue);
    meet();
    meet();
    assert_int_equal(open_memory(&first, handle), cudaErrorInvalidResourceHandle);
}

static void a_killed_owner_leaves_nothing(void **state)
{
    (void)state;
    cudaIpcMemHandle_t handle;
    void *memory;
    size_t before = free_bytes(0);
    start_partner(__func__);
    RECEIVE(handle);
    OK(open_memory(&memory, handle));
    assert_true(before - free_bytes(0) >= GIB);
    kill(partner, SIGKILL);
    assert_true(WIFSIGNALED(join_partner()));
    assert_int_equal(free_bytes(0), before);
    OK(cudaIpcCloseMemHandle(memory));
    assert_int_equal(open_memory(&memory, handle), cudaErrorInvalidResourceHandle);
}

static void a_killed_owner_leaves_nothing_partner(void)
{
    void *memory;
    OK(cudaMalloc(&memory, GIB));
    send_memory(memory);
    meet();
}

#define POSIX_FD CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static CUmemGenericAllocationHandle new_physical(int device, CUmemAllocationHandleType type)
{
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, type,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    OK(cuMemCreate(&handle, GIB, &properties, 0));
    return handle;
}

static CUresult give_access(uint32_t *memory, int device)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return cuMemSetAccess((CUdeviceptr)memory, GIB, &access, 1);
}

static uint32_t *map(CUmemGenericAllocationHandle handle, int device)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, GIB, 0, 0, 0));
    OK(cuMemMap(address, GIB, 0, handle, 0));
    OK(give_access((uint32_t *)address, device));
    return (uint32_t *)address;
}

static void send_handle(CUmemGenericAllocationHandle handle)
{
    int fd;
    OK(cuMemExportToShareableHandle(&fd, handle, POSIX_FD, 0));
    close(pass_fd(fd));
}

static CUresult import(CUmemGenericAllocationHandle *handle, int fd)
{
    return cuMemImportFromShareableHandle(handle, (void *)(intptr_t)fd, POSIX_FD);
}

static void physical_memory_is_shared_by_descriptor(void **state)
{
    (void)state;
    CUmemGenericAllocationHandle private = new_physical(0, CU_MEM_HANDLE_TYPE_NONE);
    size_t before = free_bytes(0);
    CUmemGenericAllocationHandle handle = new_physical(0, POSIX_FD), next = new_physical(0, POSIX_FD);
    uint32_t *memory = map(handle, 0), *neighbour = map(next, 0);
    write_cell(memory + MIB, 5);
    write_cell(neighbour, 9);
    assert_int_equal(cuMemExportToShareableHandle(&(int){0}, private, POSIX_FD, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(import(&private, STDERR_FILENO), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(give_access(memory, 2), CUDA_ERROR_INVALID_DEVICE);
    start_partner(__func__);
    send_handle(handle);
    meet();
    assert_int_equal(read_cell(memory + MIB), 3 * 5 + 1);
    assert_int_equal(read_cell(neighbour), 9);
    assert_int_equal(before - free_bytes(0), 2 * GIB);
    OK(cuMemUnmap((CUdeviceptr)memory, GIB));
    OK(cuMemRelease(handle));
    meet();
    OK(join_partner());
    assert_int_equal(before - free_bytes(0), GIB);
}

static void physical_memory_is_shared_by_descriptor_partner(void)
{
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties;
    int fd = pass_fd(-1);
    OK(cudaSetDevice(2));
    assert_int_equal(import(&handle, fd), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    OK(cudaSetDevice(1));
    OK(import(&handle, fd));
    close(fd);
    OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
    assert_int_equal(properties.location.id, 0);
    uint32_t *memory = map(handle, 1);
    OK(cuMemRelease(handle));
    OK(append_digit(NULL, memory + MIB, 1));
    OK(cudaDeviceSynchronize());
    meet();
    meet();
    assert_int_equal(read_cell(memory + MIB), 3 * 5 + 1);
    OK(cuMemUnmap((CUdeviceptr)memory, GIB));
}

static void a_multicast_team_is_on_one_node(void **state)
{
    (void)state;
    CUmemGenericAllocationHandle team, memory = new_physical(0, POSIX_FD);
    size_t before = free_bytes(0);
    assert_int_equal(cuMulticastCreate(&team, &(CUmulticastObjectProp){2, MIB, POSIX_FD, 0}),
                     CUDA_ERROR_INVALID_VALUE);
    OK(cuMulticastCreate(&team, &(CUmulticastObjectProp){2, GIB, POSIX_FD, 0}));
    assert_int_equal(free_bytes(0), before);
    assert_int_equal(cuMulticastAddDevice(memory, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMulticastBindMem(team, 0, memory, 0, GIB, 0), CUDA_ERROR_INVALID_DEVICE);
    OK(cuMulticastAddDevice(team, 0));
    assert_int_equal(cuMulticastAddDevice(team, 2), CUDA_ERROR_INVALID_DEVICE);
    start_partner(__func__);
    send_handle(team);
    OK(join_partner());
    assert_int_equal(cuMulticastAddDevice(team, 1), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMulticastBindMem(team, 2 * MIB, memory, 0, GIB, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMulticastBindMem(team, 0, memory, 0, GIB, 0));
    assert_int_equal(cudaMemcpy(map(team, 0), new_cell(), 4, cudaMemcpyDefault), cudaErrorNotSupported);
    OK(cuMulticastUnbind(team, 0, 0, GIB));
    OK(cuMemRelease(team));
}

static void a_multicast_team_is_on_one_node_partner(void)
{
    CUmemGenericAllocationHandle team;
    OK(cudaSetDevice(1));
    OK(import(&team, pass_fd(-1)));
    OK(cuMulticastAddDevice(team, 1));
    OK(cuMulticastBindAddr(team, 0, (CUdeviceptr)map(new_physical(1, POSIX_FD), 1), GIB, 0));
}

#define CHECKS(X)                                                                                            \
    X(a_handle_shares_an_allocation)                                                                         \
    X(handles_are_checked)                                                                                   \
    X(a_killed_owner_leaves_nothing)                                                                         \
    X(physical_memory_is_shared_by_descriptor)                                                               \
    X(a_multicast_team_is_on_one_node)

int main(int argc, char **argv)
{
    CHECKS(AS_PART)
    const struct CMUnitTest tests[] = {CHECKS(AS_TEST)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
