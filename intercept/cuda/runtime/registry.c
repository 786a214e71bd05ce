/* The signatures are those of crt/host_runtime.h, which only nvcc's own output can include. */
#include "intercept/cuda/runtime/registry.h"

#include "intercept/cuda/runtime/runtime.h"
#include "sim/emulator/launch/module.h"

#include <search.h>
#include <stdlib.h>

struct symbol {
    const void *host_address;
    const char *name; /* In the program's own memory. */
    CUmodule module;
    CUfunction function; /* Found at the first use. */
};

struct fatbin {
    CUmodule module;
    WT_ARRAY(struct symbol *) symbols;
};

static void *symbols;              /* A tsearch tree. */
static struct symbol *recent[509]; /* A cache of the tree, by address. */

static int compare(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct symbol *)left)->host_address;
    uintptr_t b = (uintptr_t)((const struct symbol *)right)->host_address;
    return (a > b) - (a < b);
}

static struct symbol **recent_slot(const void *host_address)
{
    return &recent[(uintptr_t)host_address % WT_COUNT(recent)];
}

static struct symbol *find(const void *host_address)
{
    struct symbol **slot = recent_slot(host_address);
    if (*slot && (*slot)->host_address == host_address)
        return *slot;
    struct symbol **found = tfind(&(struct symbol){.host_address = host_address}, &symbols, compare);
    return found ? *slot = *found : NULL;
}

/* A template kernel is registered by every file that uses it. The first stands. */
static void add(void **handle, const void *host_address, const char *name)
{
    WT_LOCKED(0);
    struct fatbin *fatbin = (struct fatbin *)handle;
    if (find(host_address))
        return;
    struct symbol *symbol =
        wt_duplicate(&(struct symbol){host_address, name, fatbin->module, NULL}, sizeof *symbol);
    WT_PUSH(fatbin->symbols, symbol);
    tsearch(symbol, &symbols, compare);
}

void **__cudaRegisterFatBinary(void *image)
{
    return wt_duplicate(&(struct fatbin){.module = wt_module_register(image)}, sizeof(struct fatbin));
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

/* The module itself stays: this is mostly called at exit, when other threads may still be launching. */
void __cudaUnregisterFatBinary(void **handle)
{
    WT_LOCKED(0);
    struct fatbin *fatbin = (struct fatbin *)handle;
    WT_EACH(symbol, fatbin->symbols) {
        *recent_slot((*symbol)->host_address) = NULL;
        tdelete(*symbol, &symbols, compare);
        free(*symbol);
    }
    free(fatbin->symbols.items);
    free(fatbin);
}

char __cudaInitModule(void **handle)
{
    return handle != NULL;
}

/* Each has further parameters, which nvcc fills with placeholders or with facts that the image also has. */
void __cudaRegisterFunction(void **handle, const char *host_function, char *device_function, const char *name)
{
    (void)device_function;
    add(handle, host_function, name);
}

void __cudaRegisterVar(void **handle, char *host_variable, char *device_address, const char *name)
{
    (void)device_address;
    add(handle, host_variable, name);
}

void __cudaRegisterManagedVar(void **handle)
{
    (void)handle;
    wt_unsupported("__managed__ variables");
}

CUresult wt_registry_function(const void *handle, CUfunction *function)
{
    WT_CALL(0);
    WT_TRY(handle ? CUDA_SUCCESS : (CUresult)cudaErrorInvalidDeviceFunction);
    struct symbol *symbol = find(handle);
    if (symbol && !symbol->function)
        WT_TRY(wt_module_function(symbol->module, symbol->name, &symbol->function));
    *function = symbol ? symbol->function : (CUfunction)handle;
    return CUDA_SUCCESS;
}

CUresult wt_registry_variable(const void *host_address, CUdeviceptr *pointer, size_t *bytes)
{
    WT_CALL(0);
    const struct symbol *symbol = find(host_address);
    WT_TRY(symbol ? CUDA_SUCCESS : (CUresult)cudaErrorInvalidSymbol);
    return cuModuleGetGlobal(pointer, bytes, symbol->module, symbol->name);
}
