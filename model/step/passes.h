/* The element-wise work between two products, as a compiler fuses it. Activations are 16 bits wide. */
#ifndef WT_MODEL_STEP_PASSES_H
#define WT_MODEL_STEP_PASSES_H

#include "model/price/op.h"

/* Arithmetic per value, as counted in the compiled kernels. */
enum { WT_NORM_FLOPS = 7, WT_ROTARY_FLOPS = 3, WT_ACTIVATION_FLOPS = 14, WT_SAMPLING_FLOPS = 75 };

/* Reads and writes so many tensors of `values` each. */
static inline struct wt_elementwise wt_pointwise(int64_t values, double reads, double writes, int flops_each)
{
    enum { BLOCK_VALUES = 1024 };
    return (struct wt_elementwise){(int64_t)(2 * reads * (double)values),
                                   (int64_t)(2 * writes * (double)values), flops_each * values,
                                   (values + BLOCK_VALUES - 1) / BLOCK_VALUES};
}

/* A block takes a whole row, and reads the norm's weights as well. */
static inline struct wt_elementwise wt_norm(int64_t rows, int64_t width, double reads, double writes)
{
    struct wt_elementwise work = wt_pointwise(rows * width, reads, writes, WT_NORM_FLOPS);
    work.read_bytes += 2 * width;
    work.blocks = rows;
    return work;
}

#endif
