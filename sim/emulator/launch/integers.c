/* Integers in device memory that a family reads or stores as a kernel runs. */
#include "sim/emulator/device/memory.h"
#include "sim/emulator/launch/family.h"

struct wt_integers wt_bracket_integers(const struct wt_bracket *bracket, const char *name)
{
    const struct wt_operand *tensor = wt_bracket_tensor(bracket, name);
    if (!tensor || tensor->element != WT_ELEMENT_INTEGER || tensor->element_bytes < 4 || tensor->rank < 1)
        return (struct wt_integers){0};
    return (struct wt_integers){tensor->data, tensor->sizes[0], tensor->strides[0], tensor->element_bytes};
}

bool wt_integers_are_there(const struct wt_integers *integers)
{
    int64_t span = ((integers->count - 1) * integers->stride + 1) * integers->bytes;
    if (!integers->count || wt_memory_covers((uintptr_t)integers->data, span))
        return true;
    wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    return false;
}

void *wt_integer_place(const struct wt_integers *integers, int64_t index)
{
    return (char *)integers->data + index * integers->stride * integers->bytes;
}

int64_t wt_integer_at(const struct wt_integers *integers, int64_t index)
{
    const void *place = wt_integer_place(integers, index);
    return integers->bytes == sizeof(int64_t) ? *(const int64_t *)place : *(const int32_t *)place;
}

void wt_integer_set(const struct wt_integers *integers, int64_t index, int64_t value)
{
    if (integers->bytes == sizeof(int64_t))
        *(int64_t *)wt_integer_place(integers, index) = value;
    else
        *(int32_t *)wt_integer_place(integers, index) = (int32_t)value;
}
