#include "intercept/cuda/blas/product.h"

#include <cublasLt.h>

static enum wt_dtype dtype_of(cudaDataType type)
{
    switch (type) {
    case CUDA_R_16BF:
        return WT_DTYPE_BF16;
    case CUDA_R_16F:
        return WT_DTYPE_FP16;
    case CUDA_R_32F:
    case CUDA_R_32I:
        return WT_DTYPE_FP32;
    case CUDA_R_64F:
        return WT_DTYPE_FP64;
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return WT_DTYPE_FP8;
    case CUDA_R_4F_E2M1:
        return WT_DTYPE_FP4;
    case CUDA_R_8I:
        return WT_DTYPE_INT8;
    default:
        return WT_DTYPE_COUNT;
    }
}

/* A is a linear layer's weights. */
static enum wt_weights weights_of(int32_t scale_mode, cudaDataType type)
{
    switch (scale_mode) {
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3:
        return WT_WEIGHTS_NVFP4;
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0:
        return type == CUDA_R_4F_E2M1 ? WT_WEIGHTS_MXFP4 : WT_WEIGHTS_FP8_BLOCK;
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F:
    case CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
        return WT_WEIGHTS_FP8_BLOCK;
    default:
        return WT_WEIGHTS_PLAIN;
    }
}

struct wt_gemm wt_product_shape(const struct wt_product *product)
{
    bool tf32 =
        product->compute == CUBLAS_COMPUTE_32F_FAST_TF32 ||
        (product->math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == CUBLAS_TF32_TENSOR_OP_MATH;
    enum wt_dtype dtype = dtype_of(product->input);
    return (struct wt_gemm){.m = product->n,
                            .n = product->m,
                            .k = product->k,
                            .batch = product->batch,
                            .dtype = dtype == WT_DTYPE_FP32 && tf32 ? WT_DTYPE_TF32 : dtype,
                            .out_dtype = dtype_of(product->output),
                            .weights = weights_of(product->scale_mode, product->input)};
}
