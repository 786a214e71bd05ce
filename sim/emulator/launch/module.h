/* Loaded device code. CUDA's libraries are the same as its modules here, and its kernels as its functions. */
#ifndef WT_SIM_EMULATOR_LAUNCH_MODULE_H
#define WT_SIM_EMULATOR_LAUNCH_MODULE_H

#include "base/memory.h"
#include "sim/emulator/device/device.h"
#include "sim/emulator/ptx/image.h"

struct wt_global {
    char *name;
    uintptr_t address;
    size_t bytes;
};

struct CUmod_st {
    const void *fatbin; /* Registered by the runtime, and opened at first use: programs have hundreds. */
    struct wt_image *image;
    WT_ARRAY(CUfunction) functions;
    WT_ARRAY(struct wt_global) globals;
};

struct CUfunc_st {
    CUmodule module;
    char *name;
    char *readable_name; /* Demangled; made when it is first needed. */
    struct wt_image_kernel resources;
    int attributes[CU_FUNC_ATTRIBUTE_MAX]; /* Those that a program may set. */
    const struct wt_rule *rule;            /* NULL if no family knows its name. */
    const struct wt_rule *op_rule;         /* That of the op around its first launch, or NULL. */
    bool launched;
    struct wt_analysis *analysis; /* Of its PTX; made at the first launch that needs it. */
};

/* `size` is SIZE_MAX where the program gives none. */
CUresult wt_module_load(const void *image, size_t size, CUmodule *module);
/* Needs no lock, and no initialised device. */
CUmodule wt_module_register(const void *fatbin);
void wt_module_unload(CUmodule module);
CUresult wt_module_function(CUmodule module, const char *name, CUfunction *function);
/* Variables start as zeros: their initialisers are not loaded. */
CUresult wt_module_global(CUmodule module, const char *name, uintptr_t *address, size_t *bytes);

int wt_function_attribute(CUfunction function, CUfunction_attribute attribute);
CUresult wt_function_set_attribute(CUfunction function, CUfunction_attribute attribute, int value);
int wt_function_blocks_per_sm(CUfunction function, int threads, size_t dynamic_shared_bytes);

#endif
