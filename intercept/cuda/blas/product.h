/* What cuBLAS and cuBLASLt share: one matrix product, in their terms, becomes a GEMM op. */
#ifndef WT_INTERCEPT_CUDA_BLAS_PRODUCT_H
#define WT_INTERCEPT_CUDA_BLAS_PRODUCT_H

#include "model/op.h"

#include <cublas_v2.h>
#include <stdbool.h>
#include <stdint.h>

/* Column-major, so the result is m x n. For a linear layer, m is the width of the output and n counts tokens.
 */
struct wt_product {
    int64_t m, n, k, batch;
    cudaDataType input, output;
    cublasComputeType_t compute;
    enum wt_weights weights;
};

cublasStatus_t wt_product_launch(const struct wt_product *product, const char *name, cudaStream_t stream);

#endif
