/* NCCL, for communicators of one rank. Every collective then comes down to a copy, as it does in NCCL itself.
 */
#include "base/memory.h"
#include "sim/device/device.h"

#include <nccl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct ncclComm {
    int device;
};

static _Thread_local int group_depth;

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
    return "warptime's NCCL has only communicators of one rank, and only their basic operations";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    if (!id)
        return ncclInvalidArgument;
    return getrandom(id, sizeof *id, 0) == sizeof *id ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank)
{
    if (!comm || rank < 0 || rank >= ranks)
        return ncclInvalidArgument;
    if (ranks > 1) {
        wt_unsupported("NCCL communicators of more than one rank");
        return ncclInvalidUsage;
    }
    *comm = wt_alloc(1, sizeof **comm);
    (*comm)->device = wt_context_current() ? wt_context_current()->device : 0;
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    return ncclCommInitRank(comm, ranks, id, rank);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *part, ncclConfig_t *config)
{
    if (!comm || !part)
        return ncclInvalidArgument;
    *part = color == NCCL_SPLIT_NOCOLOR ? NULL : wt_duplicate(comm, sizeof *comm);
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    return comm ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    free(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    return ncclCommDestroy(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error)
{
    return give((int *)error, ncclSuccess);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    return give(count, 1);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return give(rank, 0);
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    return comm ? give(device, comm->device) : ncclInvalidArgument;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (!group_depth)
        return ncclInvalidUsage;
    group_depth--;
    return ncclSuccess;
}

static size_t element_bytes(ncclDataType_t type)
{
    static const size_t bytes[ncclNumTypes] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,    [ncclFloat8e4m3] = 1, [ncclFloat8e5m2] = 1,
        [ncclFloat16] = 2, [ncclBfloat16] = 2, [ncclInt32] = 4,      [ncclUint32] = 4,
        [ncclFloat32] = 4, [ncclInt64] = 8,    [ncclUint64] = 8,     [ncclFloat64] = 8};
    return type < ncclNumTypes ? bytes[type] : 0;
}

static ncclResult_t deliver(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                            ncclComm_t comm, cudaStream_t stream)
{
    if (!comm || root || !element_bytes(type))
        return ncclInvalidArgument;
    if (from != to && cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, count * element_bytes(type), stream))
        return ncclUnhandledCudaError;
    return ncclSuccess;
}

#define COLLECTIVE(name, root, ...)                                                                          \
    ncclResult_t name(const void *from, void *to, size_t count, ncclDataType_t type, __VA_ARGS__,            \
                      cudaStream_t stream)                                                                   \
    {                                                                                                        \
        return deliver(from, to, count, type, root, comm, stream);                                           \
    }

COLLECTIVE(ncclAllReduce, 0, ncclRedOp_t op, ncclComm_t comm)
COLLECTIVE(ncclReduceScatter, 0, ncclRedOp_t op, ncclComm_t comm)
COLLECTIVE(ncclReduce, root, ncclRedOp_t op, int root, ncclComm_t comm)
COLLECTIVE(ncclAllGather, 0, ncclComm_t comm)
COLLECTIVE(ncclAlltoAll, 0, ncclComm_t comm)
COLLECTIVE(ncclBroadcast, root, int root, ncclComm_t comm)
COLLECTIVE(ncclGather, root, int root, ncclComm_t comm)
COLLECTIVE(ncclScatter, root, int root, ncclComm_t comm)

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    return deliver(buffer, buffer, count, type, root, comm, stream);
}
