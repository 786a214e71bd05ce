/* NCCL's element types, and reductions over them. */
#ifndef WT_INTERCEPT_CUDA_NCCL_ELEMENTS_H
#define WT_INTERCEPT_CUDA_NCCL_ELEMENTS_H

#include <nccl.h>
#include <stdbool.h>

struct wt_nccl_type {
    const char *name;
    size_t bytes;
    bool is_signed;
    int exponent_bits; /* 0 for an integer. */
};

extern const struct wt_nccl_type wt_nccl_types[ncclNumTypes];

/* Reduces `count` elements from `offset_bytes` on in each part. Floats are rounded once, at the end. */
void wt_nccl_reduce(void *to, const void *const parts[], int ranks, size_t offset_bytes, size_t count,
                    ncclDataType_t type, ncclRedOp_t op);

#endif
