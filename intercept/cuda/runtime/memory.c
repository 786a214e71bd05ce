/* Runtime API: memory. */
#include "intercept/cuda/runtime/runtime.h"

#define ADDRESS(pointer) ((CUdeviceptr)(pointer))

static CUresult allocate(void **pointer, size_t bytes)
{
    WT_REQUIRE(pointer);
    *pointer = NULL;
    return bytes ? cuMemAlloc((CUdeviceptr *)pointer, bytes) : CUDA_SUCCESS;
}

static CUresult describe(struct cudaPointerAttributes *out, const void *pointer)
{
    WT_REQUIRE(out);
    *out = (struct cudaPointerAttributes){0};
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&out->type, &out->device, &out->devicePointer, &out->hostPointer};
    return cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, ADDRESS(pointer));
}

static CUDA_MEMCPY2D rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                          size_t height)
{
    return (CUDA_MEMCPY2D){.dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = ADDRESS(to),
                           .dstPitch = to_pitch,
                           .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = ADDRESS(from),
                           .srcPitch = from_pitch,
                           .WidthInBytes = width,
                           .Height = height};
}

/* The pointers give the direction of a copy, so its kind is only checked. */
#define OF_KIND(kind, copy) ((kind) > cudaMemcpyDefault ? (CUresult)cudaErrorInvalidMemcpyDirection : (copy))

/* clang-format off */
WT_RUNTIME(cudaMemGetInfo, (size_t *available, size_t *total), cuMemGetInfo(available, total))
WT_RUNTIME(cudaMalloc, (void **pointer, size_t bytes), allocate(pointer, bytes))
WT_RUNTIME(cudaFree, (void *pointer), cuMemFree(ADDRESS(pointer)))
WT_RUNTIME(cudaMallocAsync, (void **pointer, size_t bytes, cudaStream_t stream),
           cuMemAllocAsync((CUdeviceptr *)pointer, bytes, stream))
WT_RUNTIME(cudaFreeAsync, (void *pointer, cudaStream_t stream), cuMemFreeAsync(ADDRESS(pointer), stream))
WT_RUNTIME(cudaHostAlloc, (void **pointer, size_t bytes, unsigned flags), cuMemHostAlloc(pointer, bytes, flags))
WT_RUNTIME(cudaMallocHost, (void **pointer, size_t bytes), cuMemAllocHost(pointer, bytes))
WT_RUNTIME(cudaFreeHost, (void *pointer), cuMemFreeHost(pointer))
WT_RUNTIME(cudaHostRegister, (void *pointer, size_t bytes, unsigned flags), cuMemHostRegister(pointer, bytes, flags))
WT_RUNTIME(cudaHostUnregister, (void *pointer), cuMemHostUnregister(pointer))
WT_RUNTIME(cudaHostGetDevicePointer, (void **device_pointer, void *pointer, unsigned flags),
           cuMemHostGetDevicePointer((CUdeviceptr *)device_pointer, pointer, flags))
WT_RUNTIME_QUERY(cudaPointerGetAttributes, (struct cudaPointerAttributes *out, const void *pointer),
                 describe(out, pointer))

WT_RUNTIME(cudaMemset, (void *to, int value, size_t bytes), cuMemsetD8(ADDRESS(to), value, bytes))
WT_RUNTIME(cudaMemsetAsync, (void *to, int value, size_t bytes, cudaStream_t stream),
           cuMemsetD8Async(ADDRESS(to), value, bytes, stream))
WT_RUNTIME(cudaMemcpy, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind),
           OF_KIND(kind, cuMemcpy(ADDRESS(to), ADDRESS(from), bytes)))
WT_RUNTIME(cudaMemcpyAsync, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream),
           OF_KIND(kind, cuMemcpyAsync(ADDRESS(to), ADDRESS(from), bytes, stream)))
WT_RUNTIME(cudaMemcpy2D,
           (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
            enum cudaMemcpyKind kind),
           OF_KIND(kind, cuMemcpy2D((CUDA_MEMCPY2D[]){rows(to, to_pitch, from, from_pitch, width, height)})))
WT_RUNTIME(cudaMemcpy2DAsync,
           (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
            enum cudaMemcpyKind kind, cudaStream_t stream),
           OF_KIND(kind, cuMemcpy2DAsync((CUDA_MEMCPY2D[]){rows(to, to_pitch, from, from_pitch, width, height)},
                                         stream)))
/* clang-format on */
