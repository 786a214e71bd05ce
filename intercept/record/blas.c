/* Wrappers of cuBLAS's products, which give their shapes. Any other call is recorded as its kernels. */
#include "intercept/cuda/blas/product.h"
#include "intercept/record/hook.h"
#include "intercept/record/timer.h"

#include <cublasLt.h>
#include <dlfcn.h>

/* A function of the library that has `neighbour`. */
static void *beside(void *neighbour, const char *symbol)
{
    Dl_info library;
    return dladdr(neighbour, &library) ? dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol)
                                       : NULL;
}

#define CALL_BESIDE(neighbour, symbol, ...)                                                                  \
    __extension__({                                                                                          \
        __typeof__(&symbol) found = beside(neighbour, #symbol);                                              \
        found ? found(__VA_ARGS__) : CUBLAS_STATUS_NOT_SUPPORTED;                                            \
    })

static struct wt_timer *begin_product(const struct wt_product *product, const char *name, CUstream stream)
{
    struct wt_gemm gemm = wt_product_shape(product);
    bool known = gemm.dtype != WT_DTYPE_COUNT && gemm.m > 0 && gemm.n > 0 && gemm.k > 0 && gemm.batch > 0;
    return known ? wt_timer_begin(stream, (struct wt_recorded_call){WT_CALL_GEMM, .gemm = gemm}, name) : NULL;
}

static struct wt_timer *begin_with_handle(void *real, cublasHandle_t handle, struct wt_product product)
{
    cudaStream_t stream;
    if (CALL_BESIDE(real, cublasGetStream_v2, handle, &stream) ||
        CALL_BESIDE(real, cublasGetMathMode, handle, &product.math))
        return NULL;
    return begin_product(&product, "cublas", stream);
}

#define SHAPE cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
#define FORWARD(symbol, count, in, out, arithmetic, ...)                                                     \
    {                                                                                                        \
        struct wt_product product = {m, n, k, count, in, out, .compute = arithmetic};                        \
        struct wt_timer *timer = begin_with_handle(real_##symbol, handle, product);                          \
        return wt_timer_end(timer, WT_REAL(symbol)(handle, transa, transb, m, n, k, __VA_ARGS__));           \
    }

/* clang-format off */
WT_WRAPPER(cublasStatus_t, cublasGemmEx, SHAPE, void *alpha, void *a, cudaDataType a_type, int lda, void *b,
           cudaDataType b_type, int ldb, void *beta, void *c, cudaDataType c_type, int ldc, cublasComputeType_t compute,
           cublasGemmAlgo_t algo)
FORWARD(cublasGemmEx, 1, a_type, c_type, compute, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute,
        algo)

WT_WRAPPER(cublasStatus_t, cublasGemmStridedBatchedEx, SHAPE, void *alpha, void *a, cudaDataType a_type, int lda,
           long long a_stride, void *b, cudaDataType b_type, int ldb, long long b_stride, void *beta, void *c,
           cudaDataType c_type, int ldc, long long c_stride, int batch, cublasComputeType_t compute,
           cublasGemmAlgo_t algo)
FORWARD(cublasGemmStridedBatchedEx, batch, a_type, c_type, compute, alpha, a, a_type, lda, a_stride, b, b_type, ldb,
        b_stride, beta, c, c_type, ldc, c_stride, batch, compute, algo)

#define TYPED_GEMM(symbol, type, compute)                                                                              \
    WT_WRAPPER(cublasStatus_t, symbol, SHAPE, void *alpha, void *a, int lda, void *b, int ldb, void *beta, void *c,    \
               int ldc)                                                                                                \
    FORWARD(symbol, 1, type, type, compute, alpha, a, lda, b, ldb, beta, c, ldc)

TYPED_GEMM(cublasSgemm_v2, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED_GEMM(cublasHgemm, CUDA_R_16F, CUBLAS_COMPUTE_16F)
/* clang-format on */

static struct wt_timer *begin_described(void *real, cublasLtMatmulDesc_t description,
                                        cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t d, CUstream stream)
{
#define OF_LAYOUT(layout, name, value)                                                                       \
    CALL_BESIDE(real, cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_##name, &(value),     \
                sizeof(value), &(size_t){0})
#define OF_PRODUCT(name, value)                                                                              \
    CALL_BESIDE(real, cublasLtMatmulDescGetAttribute, description, CUBLASLT_MATMUL_DESC_##name, &(value),    \
                sizeof(value), &(size_t){0})
    struct wt_product product = {0};
    int32_t batch, transpose, scale_mode;
    if (OF_PRODUCT(TRANSA, transpose) || OF_PRODUCT(COMPUTE_TYPE, product.compute) ||
        OF_LAYOUT(d, ROWS, product.m) || OF_LAYOUT(d, COLS, product.n) || OF_LAYOUT(d, BATCH_COUNT, batch) ||
        OF_LAYOUT(d, TYPE, product.output) || OF_LAYOUT(a, TYPE, product.input) ||
        (transpose == CUBLAS_OP_N ? OF_LAYOUT(a, COLS, product.k) : OF_LAYOUT(a, ROWS, product.k)))
        return NULL;
    product.batch = batch;
    /* Versions before 12.8 have no block scales. */
    product.scale_mode = OF_PRODUCT(A_SCALE_MODE, scale_mode) ? 0 : scale_mode;
    return begin_product(&product, "cublaslt", stream);
}

WT_WRAPPER(cublasStatus_t, cublasLtMatmul, void *handle, cublasLtMatmulDesc_t description, void *alpha,
           void *a, cublasLtMatrixLayout_t a_layout, void *b, void *b_layout, void *beta, void *c,
           void *c_layout, void *d, cublasLtMatrixLayout_t d_layout, void *algo, void *workspace,
           size_t bytes, cudaStream_t stream)
{
    struct wt_timer *timer = begin_described(real_cublasLtMatmul, description, a_layout, d_layout, stream);
    return wt_timer_end(timer,
                        WT_REAL(cublasLtMatmul)(handle, description, alpha, a, a_layout, b, b_layout, beta, c,
                                                c_layout, d, d_layout, algo, workspace, bytes, stream));
}

#define ROW(name)                                                                                            \
    {                                                                                                        \
        .symbol = #name, .wrapper = (void *)wrap_##name, .real = &real_##name                                \
    }
const struct wt_hook wt_blas_hooks[] = {ROW(cublasGemmEx),   ROW(cublasGemmStridedBatchedEx),
                                        ROW(cublasSgemm_v2), ROW(cublasHgemm),
                                        ROW(cublasLtMatmul), {0}};
