/* NCCL's version, its errors, and what a communicator can be asked. */
#include "intercept/cuda/nccl/comm.h"

#include <stdarg.h>
#include <stdio.h>

/* One for the process, as in NCCL, since watchdogs ask from other threads. Its last byte stays 0. */
static char last_error[256];

ncclResult_t wt_nccl_fail(ncclResult_t result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error - 1, format, arguments);
    va_end(arguments);
    return result;
}

ncclResult_t wt_nccl_from_cuda(CUresult result)
{
    const char *name = NULL;
    if (!result)
        return ncclSuccess;
    cuGetErrorName(result, &name);
    return wt_nccl_fail(ncclUnhandledCudaError, "CUDA failed with %s", name ? name : "an unknown error");
}

static ncclResult_t give(int *out, int value)
{
    if (!out)
        return ncclInvalidArgument;
    *out = value;
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    return give(version, NCCL_VERSION_CODE);
}

const char *ncclGetErrorString(ncclResult_t result)
{
    switch (result) {
#define X(id)                                                                                                \
    case id:                                                                                                 \
        return #id;
#include "nccl_errors.inc"
#undef X
    }
    return "unknown result code";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    return comm ? give(count, comm->ranks) : ncclInvalidArgument;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return comm ? give(rank, comm->rank) : ncclInvalidArgument;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    return comm ? give(device, comm->context->device) : ncclInvalidArgument;
}
