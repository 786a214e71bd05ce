#include "intercept/cuda/blas/product.h"

#include "sim/launch/launch.h"

/* WT_DTYPE_COUNT for a type that the cost model does not have. */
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

static CUresult launch(const struct wt_gemm *gemm, const char *name, cudaStream_t stream)
{
    WT_CALL(WT_COST_BLAS_NS);
    return wt_launch_op(&(struct wt_op){.kind = WT_OP_GEMM, .impl = WT_IMPL_CUBLAS, .gemm = *gemm}, name,
                        stream);
}

cublasStatus_t wt_product_launch(const struct wt_product *product, const char *name, cudaStream_t stream)
{
    struct wt_gemm gemm = {.m = product->n,
                           .n = product->m,
                           .k = product->k,
                           .batch = product->batch,
                           .dtype = dtype_of(product->input),
                           .out_dtype = dtype_of(product->output),
                           .weights = product->weights};
    if (gemm.m < 0 || gemm.n < 0 || gemm.k < 0 || gemm.batch < 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (gemm.dtype == WT_DTYPE_COUNT || gemm.out_dtype == WT_DTYPE_COUNT) {
        wt_unsupported("cuBLAS products of this data type");
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if (gemm.dtype == WT_DTYPE_FP32 && product->compute == CUBLAS_COMPUTE_32F_FAST_TF32)
        gemm.dtype = WT_DTYPE_TF32;
    if (!gemm.m || !gemm.n || !gemm.batch)
        return CUBLAS_STATUS_SUCCESS;
    return launch(&gemm, name, stream) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}
