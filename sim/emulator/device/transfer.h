/* Copies and fills. Small ones really happen, in stream order; large ones only take time. */
#ifndef WT_SIM_EMULATOR_DEVICE_TRANSFER_H
#define WT_SIM_EMULATOR_DEVICE_TRANSFER_H

#include "sim/emulator/device/stream.h"

#define WT_TRANSFER_LIMIT_BYTES ((size_t)4 << 20)

/* `rows` runs of `width` bytes, each a pitch after the last. */
struct wt_transfer {
    uintptr_t to, from;
    size_t width, rows, to_pitch, from_pitch;
};

/* `wait` is for the entry points without "Async", which still return early in the cases that CUDA documents.
 */
CUresult wt_transfer_copy(CUstream stream, struct wt_transfer shape, bool wait);
/* Copies in a row that take one route are priced as one of all their bytes, if the batch is large. */
CUresult wt_transfer_batch(CUstream stream, const CUdeviceptr *to, const CUdeviceptr *from,
                           const size_t *bytes, size_t count);
CUresult wt_transfer_fill(CUstream stream, uintptr_t to, uint32_t value, size_t value_bytes, size_t count);

#endif
