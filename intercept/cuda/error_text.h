/* The descriptions of errors that programs search their messages for. The driver and the runtime number
 * alike. */
#ifndef WT_INTERCEPT_CUDA_ERROR_TEXT_H
#define WT_INTERCEPT_CUDA_ERROR_TEXT_H

#include <cuda.h>

/* The others are described by their `name`. */
static inline const char *wt_error_text(CUresult error, const char *name)
{
    switch (error) {
    case CUDA_SUCCESS:
        return "no error";
    case CUDA_ERROR_INVALID_VALUE:
        return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "out of memory";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
        return "an illegal memory access was encountered";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
        return "no kernel image is available for execution on the device";
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
        return "peer access is not supported between these two devices";
    case CUDA_ERROR_NOT_SUPPORTED:
        return "operation not supported (by warptime's virtual GPU)";
    default:
        return name;
    }
}

#endif
