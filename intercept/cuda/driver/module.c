/* Driver API: modules, libraries and the attributes of their functions. */
#include "sim/emulator/launch/module.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    WT_CALL(WT_COST_ALLOCATE_NS);
    WT_REQUIRE(module && image);
    return wt_module_load(image, SIZE_MAX, module);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

/* The options steer a compiler, and nothing is compiled. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values)
{
    WT_REQUIRE(!count || (options && values));
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    WT_CALL(WT_COST_ALLOCATE_NS);
    WT_REQUIRE(module && path);
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    size_t size = fstat(fd, &file) ? 0 : file.st_size;
    char *image = wt_alloc(size + 1, 1);
    bool whole = pread(fd, image, size, 0) == (ssize_t)size;
    close(fd);
    CUresult result = whole ? wt_module_load(image, size, module) : CUDA_ERROR_FILE_NOT_FOUND;
    free(image);
    return result;
}

CUresult cuModuleUnload(CUmodule module)
{
    WT_CALL(WT_COST_ALLOCATE_NS);
    WT_REQUIRE(module);
    wt_module_unload(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    WT_REQUIRE(mode);
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    WT_CALL(WT_COST_LOOKUP_NS);
    WT_REQUIRE(function && module && name);
    return wt_module_function(module, name, function);
}

CUresult cuModuleGetGlobal(CUdeviceptr *pointer, size_t *bytes, CUmodule module, const char *name)
{
    WT_CONTEXT_CALL(WT_COST_LOOKUP_NS);
    WT_REQUIRE(module && name);
    return wt_module_global(module, name, pointer ? (uintptr_t *)pointer : &(uintptr_t){0},
                            bytes ? bytes : &(size_t){0});
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                           unsigned count)
{
    WT_REQUIRE(!count || (options && values));
    return cuModuleLoadDataEx((CUmodule *)library, image, jit_count, jit_options, jit_values);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                               unsigned count)
{
    WT_REQUIRE((!jit_count || (jit_options && jit_values)) && (!count || (options && values)));
    return cuModuleLoad((CUmodule *)library, path);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name);
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    WT_CALL(WT_COST_LOOKUP_NS);
    WT_REQUIRE(count && module);
    *count = (unsigned)wt_image_kernel_count(module->image);
    return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned most, CUmodule module)
{
    unsigned count;
    WT_CALL(WT_COST_LOOKUP_NS);
    WT_REQUIRE(functions);
    WT_TRY(cuModuleGetFunctionCount(&count, module));
    for (unsigned i = 0; i < WT_MIN(count, most); i++)
        WT_TRY(wt_module_function(module, wt_image_kernel_name(module->image, i), &functions[i]));
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library)
{
    return cuModuleGetFunctionCount(count, (CUmodule)library);
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned most, CUlibrary library)
{
    return cuModuleEnumerateFunctions((CUfunction *)kernels, most, (CUmodule)library);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *pointer, size_t *bytes, CUlibrary library, const char *name)
{
    return cuModuleGetGlobal(pointer, bytes, (CUmodule)library, name);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    WT_REQUIRE(module && library);
    *module = (CUmodule)library;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    WT_REQUIRE(function && kernel);
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    WT_REQUIRE(name && function);
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    return cuFuncGetName(name, (CUfunction)kernel);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    WT_CALL(WT_COST_LOOKUP_NS);
    WT_REQUIRE(value && function);
    *value = wt_function_attribute(function, attribute);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    WT_CALL(WT_COST_EVENT_NS);
    WT_REQUIRE(function);
    return wt_function_set_attribute(function, attribute, value);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device)
{
    WT_TRY(wt_context_primary(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE);
    return cuFuncGetAttribute(value, attribute, (CUfunction)kernel);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device)
{
    WT_TRY(wt_context_primary(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE);
    return cuFuncSetAttribute((CUfunction)kernel, attribute, value);
}

/* Only a preference, which the driver is free to ignore. */
CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    WT_REQUIRE(function && config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}
