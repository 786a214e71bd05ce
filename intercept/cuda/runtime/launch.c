/* Runtime API: kernels and device variables, which programs name by their host addresses. */
#include "intercept/cuda/runtime/registry.h"
#include "intercept/cuda/runtime/runtime.h"

enum { MAX_NESTED_LAUNCHES = 16 };

/* Between <<< >>> and the launch, the arguments are evaluated, and may launch kernels themselves. */
static _Thread_local cudaLaunchConfig_t configurations[MAX_NESTED_LAUNCHES];
static _Thread_local int configuration_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
{
    if (configuration_count == MAX_NESTED_LAUNCHES)
        return wt_runtime_result(CUDA_ERROR_INVALID_VALUE);
    configurations[configuration_count++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream)
{
    if (!configuration_count)
        return wt_runtime_result((CUresult)cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *configuration = &configurations[--configuration_count];
    *grid = configuration->gridDim;
    *block = configuration->blockDim;
    *shared_bytes = configuration->dynamicSmemBytes;
    *(cudaStream_t *)stream = configuration->stream;
    return cudaSuccess;
}

/* Evaluates `call` with `function` standing for the kernel. */
#define WITH_FUNCTION(kernel, call)                                                                          \
    __extension__({                                                                                          \
        CUfunction function;                                                                                 \
        CUresult found = wt_registry_function(kernel, &function);                                            \
        found ? found : (call);                                                                              \
    })

static CUresult launch(const void *kernel, dim3 grid, dim3 block, void **params, size_t shared_bytes,
                       cudaStream_t stream)
{
    WT_CALL(WT_COST_LAUNCH_NS);
    return WITH_FUNCTION(kernel, cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                                shared_bytes, stream, params, NULL));
}

static int attribute(CUfunction function, CUfunction_attribute which)
{
    int value = 0;
    cuFuncGetAttribute(&value, which, function);
    return value;
}

static CUresult get_attributes(struct cudaFuncAttributes *out, CUfunction function)
{
    WT_REQUIRE(out);
#define GET(name) attribute(function, CU_FUNC_ATTRIBUTE_##name)
    *out = (struct cudaFuncAttributes){.sharedSizeBytes = GET(SHARED_SIZE_BYTES),
                                       .localSizeBytes = GET(LOCAL_SIZE_BYTES),
                                       .maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK),
                                       .numRegs = GET(NUM_REGS),
                                       .ptxVersion = GET(PTX_VERSION),
                                       .binaryVersion = GET(BINARY_VERSION),
                                       .maxDynamicSharedSizeBytes = GET(MAX_DYNAMIC_SHARED_SIZE_BYTES),
                                       .preferredShmemCarveout = GET(PREFERRED_SHARED_MEMORY_CARVEOUT)};
#undef GET
    return CUDA_SUCCESS;
}

static CUresult max_clusters(int *clusters, CUfunction function, const cudaLaunchConfig_t *c)
{
    WT_REQUIRE(c);
    CUlaunchConfig config = {c->gridDim.x,        c->gridDim.y,  c->gridDim.z,
                             c->blockDim.x,       c->blockDim.y, c->blockDim.z,
                             c->dynamicSmemBytes, c->stream,     (CUlaunchAttribute *)c->attrs,
                             c->numAttrs};
    return cuOccupancyMaxActiveClusters(clusters, function, &config);
}

static CUresult copy_symbol(const void *symbol, void *other, size_t bytes, size_t offset, bool to_symbol)
{
    CUdeviceptr pointer;
    size_t size;
    WT_TRY(wt_registry_variable(symbol, &pointer, &size));
    WT_REQUIRE(offset <= size && bytes <= size - offset);
    return to_symbol ? cuMemcpy(pointer + offset, (CUdeviceptr)other, bytes)
                     : cuMemcpy((CUdeviceptr)other, pointer + offset, bytes);
}

/* Generated code calls this once, ignores the result and launches the handle, so errors are left to the
 * launch. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_address)
{
    *kernel = (cudaKernel_t)host_address;
    return cudaSuccess;
}

#define LAUNCHER(name, handle_type)                                                                          \
    WT_RUNTIME(                                                                                              \
        name,                                                                                                \
        (handle_type kernel, dim3 grid, dim3 block, void **params, size_t shared, cudaStream_t stream),      \
        launch(kernel, grid, block, params, shared, stream))

/* clang-format off */
LAUNCHER(__cudaLaunchKernel, cudaKernel_t)
LAUNCHER(cudaLaunchKernel, const void *)
LAUNCHER(cudaLaunchCooperativeKernel, const void *)
WT_RUNTIME(__cudaLaunchKernel_ptsz, (void), wt_unsupported("__cudaLaunchKernel_ptsz"))
WT_RUNTIME(cudaLaunchKernelExC, (const cudaLaunchConfig_t *c, const void *kernel, void **params),
           c ? launch(kernel, c->gridDim, c->blockDim, params, c->dynamicSmemBytes, c->stream)
             : CUDA_ERROR_INVALID_VALUE)

WT_RUNTIME(cudaGetKernel, (cudaKernel_t *out, const void *kernel), wt_registry_function(kernel, (CUfunction *)out))
WT_RUNTIME(cudaGetFuncBySymbol, (cudaFunction_t *out, const void *kernel), wt_registry_function(kernel, out))
WT_RUNTIME(cudaFuncGetAttributes, (struct cudaFuncAttributes *out, const void *kernel),
           WITH_FUNCTION(kernel, get_attributes(out, function)))
WT_RUNTIME(cudaFuncSetAttribute, (const void *kernel, enum cudaFuncAttribute which, int value),
           WITH_FUNCTION(kernel, cuFuncSetAttribute(function, (CUfunction_attribute)which, value)))
WT_RUNTIME(cudaFuncSetCacheConfig, (const void *kernel, enum cudaFuncCache config),
           WITH_FUNCTION(kernel, cuFuncSetCacheConfig(function, (CUfunc_cache)config)))
WT_RUNTIME(cudaKernelSetAttributeForDevice, (cudaKernel_t kernel, enum cudaFuncAttribute which, int value, int device),
           cuKernelSetAttribute((CUfunction_attribute)which, value, kernel, device))
WT_RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, const void *kernel, int threads, size_t shared),
           WITH_FUNCTION(kernel, cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared)))
WT_RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
           (int *blocks, const void *kernel, int threads, size_t shared, unsigned flags),
           WITH_FUNCTION(kernel,
                         cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, flags)))
WT_RUNTIME(cudaOccupancyMaxActiveClusters, (int *clusters, const void *kernel, const cudaLaunchConfig_t *config),
           WITH_FUNCTION(kernel, max_clusters(clusters, function, config)))

WT_RUNTIME(cudaLibraryLoadData,
           (cudaLibrary_t *library, const void *image, enum cudaJitOption *jit_options, void **jit_values,
            unsigned jit_count, enum cudaLibraryOption *options, void **values, unsigned count),
           cuLibraryLoadData(library, image, (CUjit_option *)jit_options, jit_values, jit_count,
                             (CUlibraryOption *)options, values, count))
WT_RUNTIME(cudaLibraryGetKernel, (cudaKernel_t *kernel, cudaLibrary_t library, const char *name),
           cuLibraryGetKernel(kernel, library, name))
WT_RUNTIME(cudaLibraryGetKernelCount, (unsigned *count, cudaLibrary_t library), cuLibraryGetKernelCount(count, library))
WT_RUNTIME(cudaLibraryEnumerateKernels, (cudaKernel_t *kernels, unsigned most, cudaLibrary_t library),
           cuLibraryEnumerateKernels(kernels, most, library))
WT_RUNTIME(cudaLibraryGetGlobal, (void **pointer, size_t *bytes, cudaLibrary_t library, const char *name),
           cuLibraryGetGlobal((CUdeviceptr *)pointer, bytes, library, name))
WT_RUNTIME(cudaLibraryUnload, (cudaLibrary_t library), cuLibraryUnload(library))

WT_RUNTIME(cudaGetSymbolAddress, (void **pointer, const void *symbol),
           wt_registry_variable(symbol, (CUdeviceptr *)pointer, NULL))
WT_RUNTIME(cudaGetSymbolSize, (size_t *bytes, const void *symbol), wt_registry_variable(symbol, NULL, bytes))
WT_RUNTIME(cudaMemcpyToSymbol,
           (const void *symbol, const void *from, size_t bytes, size_t offset, enum cudaMemcpyKind kind),
           ((void)kind, copy_symbol(symbol, (void *)from, bytes, offset, true)))
WT_RUNTIME(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t bytes, size_t offset, enum cudaMemcpyKind kind),
           ((void)kind, copy_symbol(symbol, to, bytes, offset, false)))
/* clang-format on */
