/* Driver API: batches of copies. Their attributes only allow a driver more freedom, so they are not read. */
#include "sim/emulator/device/transfer.h"

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *first_copies, size_t attribute_count,
                            CUstream stream)
{
    WT_STREAM_CALL(WT_COST_COPY_NS, stream);
    WT_REQUIRE(to && from && bytes && count && attributes && first_copies && attribute_count);
    return wt_transfer_batch(stream, to, from, bytes, count);
}

/* CUDA 12's. */
#undef cuMemcpyBatchAsync
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *first_copies, size_t attribute_count,
                            size_t *failed, CUstream stream)
{
    if (failed)
        *failed = SIZE_MAX;
    return cuMemcpyBatchAsync_v2(to, from, bytes, count, attributes, first_copies, attribute_count, stream);
}
