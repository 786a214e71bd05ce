/* cuBLAS: handles and matrix products. Only shapes and types matter, so most parameters go unused. */
#include "base/memory.h"
#include "intercept/cuda/blas/product.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct cublasContext {
    cudaStream_t stream;
    cublasMath_t math;
    cublasPointerMode_t pointer_mode;
    cublasAtomicsMode_t atomics_mode;
    int sm_count;
};

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (!handle || cudaFree(NULL))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = wt_alloc(1, sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    free(handle);
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

#define SETTING(setter, getter, type, member)                                                                \
    cublasStatus_t setter(cublasHandle_t handle, type value)                                                 \
    {                                                                                                        \
        if (!handle)                                                                                         \
            return CUBLAS_STATUS_NOT_INITIALIZED;                                                            \
        handle->member = value;                                                                              \
        return CUBLAS_STATUS_SUCCESS;                                                                        \
    }                                                                                                        \
    cublasStatus_t getter(cublasHandle_t handle, type *value)                                                \
    {                                                                                                        \
        if (!handle || !value)                                                                               \
            return CUBLAS_STATUS_NOT_INITIALIZED;                                                            \
        *value = handle->member;                                                                             \
        return CUBLAS_STATUS_SUCCESS;                                                                        \
    }

SETTING(cublasSetStream, cublasGetStream, cudaStream_t, stream)
SETTING(cublasSetMathMode, cublasGetMathMode, cublasMath_t, math)
SETTING(cublasSetPointerMode, cublasGetPointerMode, cublasPointerMode_t, pointer_mode)
SETTING(cublasSetAtomicsMode, cublasGetAtomicsMode, cublasAtomicsMode_t, atomics_mode)
SETTING(cublasSetSmCountTarget, cublasGetSmCountTarget, int, sm_count)

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes)
{
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = WT_BLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {[MAJOR_VERSION] = WT_BLAS_VERSION / 10000,
                                [MINOR_VERSION] = WT_BLAS_VERSION / 100 % 100,
                                [PATCH_LEVEL] = WT_BLAS_VERSION % 100};
    if (!value || type >= WT_COUNT(parts))
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    switch (status) {
#define X(id)                                                                                                \
    case id:                                                                                                 \
        return #id;
#include "blas_errors.inc"
#undef X
    }
    return "unknown status";
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return cublasGetStatusName(status);
}

static cublasStatus_t multiply(cublasHandle_t handle, const char *name, struct wt_product product)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    product.math = handle->math;
    return wt_product_launch(&product, name, handle->stream);
}

#define SHAPE cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
#define MULTIPLY(batch, input, output, compute)                                                              \
    {                                                                                                        \
        return multiply(handle, __func__,                                                                    \
                        (struct wt_product){m, n, k, batch, input, output, compute, .scale_mode = 0});       \
    }

/* clang-format off */
cublasStatus_t cublasGemmEx(SHAPE, const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algo)
MULTIPLY(1, a_type, c_type, compute)

cublasStatus_t cublasGemmBatchedEx(SHAPE, const void *alpha, const void *const a[], cudaDataType a_type, int lda,
                                   const void *const b[], cudaDataType b_type, int ldb, const void *beta,
                                   void *const c[], cudaDataType c_type, int ldc, int batch,
                                   cublasComputeType_t compute, cublasGemmAlgo_t algo)
MULTIPLY(batch, a_type, c_type, compute)

cublasStatus_t cublasGemmStridedBatchedEx(SHAPE, const void *alpha, const void *a, cudaDataType a_type, int lda,
                                          long long a_stride, const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algo)
MULTIPLY(batch, a_type, c_type, compute)

cublasStatus_t cublasSgemmEx(SHAPE, const float *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                             cudaDataType b_type, int ldb, const float *beta, void *c, cudaDataType c_type, int ldc)
MULTIPLY(1, a_type, c_type, CUBLAS_COMPUTE_32F)

#define TYPED_GEMM(plain, strided, scalar, type, compute)                                                              \
    cublasStatus_t plain(SHAPE, const scalar *alpha, const scalar *a, int lda, const scalar *b, int ldb,               \
                         const scalar *beta, scalar *c, int ldc)                                                       \
    MULTIPLY(1, type, type, compute)                                                                                   \
    cublasStatus_t strided(SHAPE, const scalar *alpha, const scalar *a, int lda, long long a_stride, const scalar *b,  \
                           int ldb, long long b_stride, const scalar *beta, scalar *c, int ldc, long long c_stride,    \
                           int batch)                                                                                  \
    MULTIPLY(batch, type, type, compute)

TYPED_GEMM(cublasSgemm, cublasSgemmStridedBatched, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED_GEMM(cublasDgemm, cublasDgemmStridedBatched, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
/* The header declares these for C++ only. */
TYPED_GEMM(cublasHgemm, cublasHgemmStridedBatched, uint16_t, CUDA_R_16F, CUBLAS_COMPUTE_16F)

#define TYPED_VECTOR(gemv, dot, scalar, type, compute)                                                                 \
    cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t trans, int rows, int columns, const scalar *alpha,    \
                        const scalar *a, int lda, const scalar *x, int incx, const scalar *beta, scalar *y, int incy)  \
    {                                                                                                                  \
        int m = trans == CUBLAS_OP_N ? rows : columns, n = 1, k = trans == CUBLAS_OP_N ? columns : rows;               \
        MULTIPLY(1, type, type, compute)                                                                               \
    }                                                                                                                  \
    cublasStatus_t dot(cublasHandle_t handle, int k, const scalar *x, int incx, const scalar *y, int incy,             \
                       scalar *result)                                                                                 \
    {                                                                                                                  \
        int m = 1, n = 1;                                                                                              \
        MULTIPLY(1, type, type, compute)                                                                               \
    }

TYPED_VECTOR(cublasSgemv, cublasSdot, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED_VECTOR(cublasDgemv, cublasDdot, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
    /* clang-format on */
