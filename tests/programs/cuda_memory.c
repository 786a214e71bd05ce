/* Device memory, pinned memory and virtual memory management, on an h100-sxm. */
#include "tests/programs/cuda_check.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t free_bytes(void)
{
    size_t available, total;
    OK(cudaMemGetInfo(&available, &total));
    assert_int_equal(total, 84929216512);
    return available;
}

static void memory_runs_out_at_the_last_page(void **state)
{
    (void)state;
    size_t before = free_bytes(), pages = before / (2 * MIB);
    void *all, *more;
    OK(cudaMalloc(&all, pages * 2 * MIB));
    assert_int_equal(free_bytes(), before % (2 * MIB));
    assert_int_equal(cudaMalloc(&more, 1), cudaErrorMemoryAllocation);
    assert_int_equal(cudaGetLastError(), cudaErrorMemoryAllocation);
    assert_int_equal(cudaGetLastError(), cudaSuccess);
    OK(cudaMemset(all, 0, pages * 2 * MIB));
    OK(cudaFree(all));
    assert_int_equal(free_bytes(), before);
    assert_int_equal(cudaMalloc(&more, SIZE_MAX), cudaErrorMemoryAllocation);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    assert_in_range(usage.ru_maxrss, 0, 200 * 1024);
}

static void small_allocations_share_a_page(void **state)
{
    (void)state;
    size_t before = free_bytes();
    void *small[100], *large;
    for (int i = 0; i < 100; i++)
        OK(cudaMalloc(&small[i], 1000));
    assert_int_equal(before - free_bytes(), 2 * MIB);
    OK(cudaMalloc(&large, 2 * MIB + 1));
    assert_int_equal(before - free_bytes(), 6 * MIB);
    assert_int_equal(cudaFree((char *)large + 512), cudaErrorInvalidValue);
    OK(cudaFree(large));
    assert_int_equal(cudaFree(large), cudaErrorInvalidValue);
    for (int i = 0; i < 100; i++)
        OK(cudaFree(small[i]));
    assert_int_equal(free_bytes(), before);
}

static void copies_move_bytes_and_respect_bounds(void **state)
{
    (void)state;
    char *a, *b, back[13] = "";
    OK(cudaMalloc((void **)&a, 12));
    OK(cudaMalloc((void **)&b, 12));
    OK(cudaMemcpy(a, "abcdefghijkl", 12, cudaMemcpyHostToDevice));
    OK(cudaMemset(b, '.', 12));
    OK(cudaMemcpy2D(b, 6, a + 1, 4, 2, 2, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(back, b, 12, cudaMemcpyDeviceToHost));
    assert_string_equal(back, "bc....fg....");
    assert_int_equal(cudaMemcpy(back, b + 1, 12, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    assert_int_equal(cudaMemset(b, 0, 13), cudaErrorInvalidValue);
}

static void a_large_copy_takes_the_time_of_the_link(void **state)
{
    (void)state;
    void *pinned, *device;
    OK(cudaMallocHost(&pinned, GIB));
    OK(cudaMalloc(&device, GIB));
    double start_ms = now_ms();
    OK(cudaMemcpy(device, pinned, GIB, cudaMemcpyHostToDevice));
    double gb_per_s = (double)GIB / 1e6 / (now_ms() - start_ms);
    assert_true(gb_per_s > 32 && gb_per_s < 64);
    OK(cudaFree(device));
    OK(cudaFreeHost(pinned));
}

static void pointers_are_classified(void **state)
{
    (void)state;
    static char plain[4096];
    void *pinned, *alias;
    struct cudaPointerAttributes found;
    OK(cudaPointerGetAttributes(&found, new_cell()));
    assert_int_equal(found.type, cudaMemoryTypeDevice);
    OK(cudaHostAlloc(&pinned, 64, cudaHostAllocMapped));
    OK(cudaHostGetDevicePointer(&alias, pinned, 0));
    OK(cudaPointerGetAttributes(&found, (char *)pinned + 63));
    assert_int_equal(found.type, cudaMemoryTypeHost);
    assert_ptr_equal(found.devicePointer, (char *)alias + 63);
    OK(cudaPointerGetAttributes(&found, plain));
    assert_int_equal(found.type, cudaMemoryTypeUnregistered);
    OK(cudaHostRegister(plain, sizeof plain, 0));
    assert_int_equal(cudaHostRegister(plain + 1, 1, 0), cudaErrorHostMemoryAlreadyRegistered);
    OK(cudaHostUnregister(plain));
    assert_int_equal(cudaHostUnregister(plain), cudaErrorHostMemoryNotRegistered);
}

static void physical_memory_keeps_its_contents_between_mappings(void **state)
{
    (void)state;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle, too_much;
    CUdeviceptr range;
    size_t before = free_bytes();
    OK(cuMemAddressReserve(&range, 200 * GIB, 0, 0, 0));
    OK(cuMemCreate(&handle, 4 * MIB, &properties, 0));
    assert_int_equal(before - free_bytes(), 4 * MIB);
    assert_int_equal(cuMemCreate(&too_much, 100 * GIB, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);

    OK(cuMemMap(range, 4 * MIB, 0, handle, 0));
    assert_int_equal(cuMemMap(range + 2 * MIB, 4 * MIB, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemsetD32(range + 3 * MIB, 77, 1));
    OK(cuMemUnmap(range, 4 * MIB));
    assert_int_equal(cuMemsetD32(range, 1, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemMap(range + GIB, 4 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    assert_int_equal(read_cell((uint32_t *)(range + GIB + 3 * MIB)), 77);
    OK(cuMemsetD8(range + GIB, 0, 4 * MIB));
    assert_int_equal(read_cell((uint32_t *)(range + GIB + 3 * MIB)), 0);
    assert_int_equal(cuMemAddressFree(range, 200 * GIB), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(range + GIB, 4 * MIB));
    assert_int_equal(free_bytes(), before);
    OK(cuMemAddressFree(range, 200 * GIB));
}

static void processes_share_the_card_and_the_dead_give_it_back(void **state)
{
    (void)state;
    int ready[2];
    char byte;
    size_t before = free_bytes();
    OK(pipe(ready));
    pid_t child = fork();
    if (!child) {
        dup2(ready[1], STDOUT_FILENO);
        if (cudaMalloc(&(void *){0}, 1) == cudaErrorInitializationError)
            execl("/proc/self/exe", "holder", "hold", NULL);
        _exit(1);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 1);
    assert_in_range(before - free_bytes(), 10 * GIB, 11 * GIB);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_equal(free_bytes(), before);
}

static void a_reset_frees_everything(void **state)
{
    (void)state;
    void *memory;
    OK(cudaDeviceReset());
    size_t before = free_bytes();
    OK(cudaMalloc(&memory, GIB));
    OK(cudaDeviceReset());
    assert_int_equal(free_bytes(), before);
}

static void a_wild_pointer_is_an_error_that_stays(void **state)
{
    (void)state;
    OK(append_digit(NULL, (void *)4096, 1));
    assert_int_equal(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    assert_int_equal(cudaMalloc(&(void *){0}, 1), cudaErrorIllegalAddress);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return cudaMalloc(&(void *){0}, 10 * GIB) || write(STDOUT_FILENO, argv[1], 1) != 1 || pause();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_runs_out_at_the_last_page),
        cmocka_unit_test(small_allocations_share_a_page),
        cmocka_unit_test(copies_move_bytes_and_respect_bounds),
        cmocka_unit_test(a_large_copy_takes_the_time_of_the_link),
        cmocka_unit_test(pointers_are_classified),
        cmocka_unit_test(physical_memory_keeps_its_contents_between_mappings),
        cmocka_unit_test(processes_share_the_card_and_the_dead_give_it_back),
        cmocka_unit_test(a_reset_frees_everything),
        cmocka_unit_test(a_wild_pointer_is_an_error_that_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
