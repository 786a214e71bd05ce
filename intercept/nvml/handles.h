/* What NVML's entry points have in common: handles, and the checks that each starts with. */
#ifndef WT_INTERCEPT_NVML_HANDLES_H
#define WT_INTERCEPT_NVML_HANDLES_H

/* Each version of a function is defined under its own name. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "intercept/nvml/board.h"

nvmlDevice_t wt_nvml_handle(int gpu);
/* -1 for something that is not a handle. */
int wt_nvml_index(nvmlDevice_t device);
bool wt_nvml_initialised(void);
nvmlReturn_t wt_nvml_copy_text(const char *text, char *out, unsigned size);

/* These return from the caller unless NVML is initialised and the arguments are valid. */
#define WT_NVML_REQUIRE(valid)                                                                               \
    do {                                                                                                     \
        if (!wt_nvml_initialised())                                                                          \
            return NVML_ERROR_UNINITIALIZED;                                                                 \
        if (!(valid))                                                                                        \
            return NVML_ERROR_INVALID_ARGUMENT;                                                              \
    } while (0)
#define WT_NVML_REQUIRE_DEVICE(device, valid) WT_NVML_REQUIRE(wt_nvml_index(device) >= 0 && (valid))

#endif
