#include "sim/emulator/device/transfer.h"

#include "base/hollow.h"
#include "sim/emulator/device/blank.h"
#include "sim/emulator/device/fold.h"
#include "sim/emulator/device/peer.h"
#include "sim/emulator/device/topology.h"
#include "sim/emulator/device/vmm.h"

#include <stdlib.h>
#include <string.h>

/* A pageable upload of up to this size is staged, and the call returns before the GPU has it. */
enum { STAGED_BYTES = 64 << 10 };

struct copy {
    struct wt_work work;
    struct wt_transfer shape;
    bool to_known, from_known; /* In CUDA's memory, which may be gone by the time a graph replays. */
    void *staged;
};

struct fill {
    struct wt_work work;
    uintptr_t to;
    uint32_t value;
    size_t value_bytes, count;
};

static size_t span(const struct wt_transfer *shape, size_t pitch)
{
    return (shape->rows - 1) * pitch + shape->width;
}

static bool in_bounds(const struct copy *copy)
{
    const struct wt_transfer *shape = &copy->shape;
    return (!copy->to_known || wt_memory_covers(shape->to, span(shape, shape->to_pitch))) &&
           (!copy->from_known || wt_memory_covers(shape->from, span(shape, shape->from_pitch)));
}

static void move_rows(const struct wt_transfer *shape)
{
    for (size_t row = 0; row < shape->rows; row++)
        memmove((char *)shape->to + row * shape->to_pitch, (char *)shape->from + row * shape->from_pitch,
                shape->width);
}

static bool moves_only_zeros(const struct copy *copy)
{
    const struct wt_transfer *shape = &copy->shape;
    return copy->to_known && shape->rows == 1 && shape->width >= WT_LAZY_ZERO_BYTES &&
           wt_memory_is_blank(shape->from, shape->width);
}

static bool is_symmetric(uintptr_t address)
{
    const struct wt_region *region = wt_memory_find(address);
    return region && region->kind == WT_REGION_MAPPED && region->physical->share;
}

/* What a folded rank passes through symmetric memory in bulk is activations, which mean nothing here. */
static bool is_for_mirrors(const struct wt_transfer *shape)
{
    return shape->width >= WT_LAZY_ZERO_BYTES && wt_fold() > 1 &&
           (is_symmetric(shape->to) || is_symmetric(shape->from));
}

static void perform_copy(struct wt_work *work)
{
    const struct copy *copy = (struct copy *)work;
    if (!in_bounds(copy))
        wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    else if (is_for_mirrors(&copy->shape))
        return;
    else if (moves_only_zeros(copy))
        wt_memory_zero(copy->shape.to, copy->shape.width);
    else
        move_rows(&copy->shape);
}

static void release_copy(struct wt_work *work)
{
    free(((struct copy *)work)->staged);
}

/* The program may reuse a pageable source as soon as the call returns. */
static void stage(struct copy *copy)
{
    struct wt_transfer *shape = &copy->shape;
    copy->staged = wt_alloc(shape->rows, shape->width);
    move_rows(&(struct wt_transfer){(uintptr_t)copy->staged, shape->from, shape->width, shape->rows,
                                    shape->width, shape->from_pitch});
    shape->from = (uintptr_t)copy->staged;
    shape->from_pitch = shape->width;
}

static enum wt_copy_route route_between(const struct wt_region *to, const struct wt_region *from)
{
    if (!wt_region_on_device(from))
        return WT_COPY_TO_DEVICE;
    if (!wt_region_on_device(to))
        return WT_COPY_TO_HOST;
    if (to->gpu == from->gpu)
        return WT_COPY_ON_DEVICE;
    bool granted = to->kind != WT_REGION_DEVICE || from->kind != WT_REGION_DEVICE ||
                   wt_peer_is_enabled(to->context, from->context) ||
                   wt_peer_is_enabled(from->context, to->context);
    enum wt_gpu_link best = wt_gpu_has_nvlink(wt_device_spec()) ? WT_LINK_NVLINK : WT_LINK_PCIE;
    /* Otherwise it passes the host at PCIe's rate, in pieces whose two legs overlap. */
    return granted && wt_gpu_link_between(to->gpu, from->gpu) == best ? WT_COPY_PEER : WT_COPY_TO_HOST;
}

static CUresult check_route(const struct wt_region *to, const struct wt_region *from)
{
    if ((to && to->gpu == WT_EVERY_GPU) || (from && from->gpu == WT_EVERY_GPU))
        return wt_unsupported("copies of multicast memory");
    if (wt_region_on_device(to) && wt_region_on_device(from) &&
        wt_gpu_link_between(to->gpu, from->gpu) == WT_LINK_NETWORK) {
        wt_ledger_note(WT_ENTRY_WARNING, "a copy between GPUs of different nodes was refused");
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    return CUDA_SUCCESS;
}

static const char *const names[] = {[WT_COPY_TO_DEVICE] = "copy to device",
                                    [WT_COPY_TO_HOST] = "copy to host",
                                    [WT_COPY_ON_DEVICE] = "copy on device",
                                    [WT_COPY_PEER] = "copy to peer"};

CUresult wt_transfer_copy(CUstream stream, struct wt_transfer shape, bool wait)
{
    size_t bytes = shape.width * shape.rows;
    if (!bytes)
        return CUDA_SUCCESS;
    WT_REQUIRE(shape.to && shape.from);
    const struct wt_region *to = wt_memory_find(shape.to), *from = wt_memory_find(shape.from);
    struct copy checked = {.shape = shape, .to_known = to, .from_known = from};
    WT_REQUIRE(in_bounds(&checked));
    WT_TRY(check_route(to, from));
    bool between_devices = wt_region_on_device(to) && wt_region_on_device(from);
    bool on_host = !wt_region_on_device(to) && !wt_region_on_device(from);
    struct wt_op op = {.kind = WT_OP_COPY, .copy = {(int64_t)bytes, route_between(to, from), !to || !from}};
    bool through_host = between_devices && op.copy.route == WT_COPY_TO_HOST;
    const char *name = through_host ? "copy to peer through host" : names[op.copy.route];

    struct copy *copy =
        on_host ? wt_work_new(sizeof *copy, WT_WORK_INSTANT) : wt_work_new_op(sizeof *copy, &op, name);
    checked.work = copy->work;
    *copy = checked;
    copy->work.release = release_copy;
    if (bytes <= WT_TRANSFER_LIMIT_BYTES || on_host)
        copy->work.perform = perform_copy;
    bool returns_early = !from && !on_host && bytes <= STAGED_BYTES;
    if (returns_early && !stream->capture)
        stage(copy);

    WT_TRY(wt_stream_submit(stream, &copy->work));
    if (stream->capture || returns_early || between_devices)
        return CUDA_SUCCESS;
    return wait || op.copy.pageable ? wt_stream_synchronize(stream) : CUDA_SUCCESS;
}

/* The region of one end of a batch's copy, which is often that of the copy before. */
static const struct wt_region *region_after(const struct wt_region *last, uintptr_t address)
{
    return last && address - last->begin < last->bytes ? last : wt_memory_find(address);
}

static CUresult take_time(CUstream stream, struct wt_op *op)
{
    if (!op->copy.bytes)
        return CUDA_SUCCESS;
    struct wt_work *work = wt_work_new_op(sizeof *work, op, names[op->copy.route]);
    op->copy.bytes = 0;
    return wt_stream_submit(stream, work);
}

CUresult wt_transfer_batch(CUstream stream, const CUdeviceptr *to, const CUdeviceptr *from,
                           const size_t *bytes, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count && total <= WT_TRANSFER_LIMIT_BYTES; i++)
        total += WT_MIN(bytes[i], WT_TRANSFER_LIMIT_BYTES + 1);
    bool moves = total <= WT_TRANSFER_LIMIT_BYTES && !wt_host_memory_is_hollow();
    struct wt_op op = {.kind = WT_OP_COPY};
    const struct wt_region *target = NULL, *source = NULL;
    for (size_t i = 0; i < count; i++) {
        target = region_after(target, to[i]);
        source = region_after(source, from[i]);
        if (moves || !target || !source || !(wt_region_on_device(target) || wt_region_on_device(source))) {
            WT_TRY(
                wt_transfer_copy(stream, (struct wt_transfer){to[i], from[i], bytes[i], .rows = 1}, false));
            target = source = NULL;
            continue;
        }
        WT_TRY(check_route(target, source));
        enum wt_copy_route route = route_between(target, source);
        if (route != op.copy.route)
            WT_TRY(take_time(stream, &op));
        op.copy.route = route;
        op.copy.bytes += (int64_t)bytes[i];
    }
    return take_time(stream, &op);
}

static void perform_fill(struct wt_work *work)
{
    const struct fill *fill = (struct fill *)work;
    size_t bytes = fill->count * fill->value_bytes;
    if (!wt_memory_covers(fill->to, bytes))
        wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    else if (fill->value == 0)
        wt_memory_zero(fill->to, bytes);
    else if (bytes > WT_TRANSFER_LIMIT_BYTES)
        wt_ledger_note(WT_ENTRY_UNCOMPUTED, "a memset of more than 4 MiB to a value other than zero");
    else if (fill->value_bytes == 1)
        memset((void *)fill->to, (int)fill->value, bytes);
    else
        for (size_t offset = 0; offset < bytes; offset += fill->value_bytes)
            memcpy((char *)fill->to + offset, &fill->value, fill->value_bytes);
}

CUresult wt_transfer_fill(CUstream stream, uintptr_t to, uint32_t value, size_t value_bytes, size_t count)
{
    if (!count)
        return CUDA_SUCCESS;
    WT_REQUIRE(to % value_bytes == 0 && count <= SIZE_MAX / value_bytes &&
               wt_memory_covers(to, count * value_bytes));
    struct wt_op op = {.kind = WT_OP_COPY, .copy = {(int64_t)(count * value_bytes), WT_COPY_FILL, false}};
    struct fill *fill = wt_work_new_op(sizeof *fill, &op, "memset");
    *fill = (struct fill){fill->work, to, value, value_bytes, count};
    fill->work.perform = perform_fill;
    return wt_stream_submit(stream, &fill->work);
}
