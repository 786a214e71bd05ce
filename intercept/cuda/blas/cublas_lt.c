/* cuBLASLt: descriptors and the one product. There is one algorithm, and it needs no workspace. */
#include "base/memory.h"
#include "intercept/cuda/blas/product.h"

#include <cublasLt.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* These live in the header's opaque structs. Attributes that they lack (epilogues, strides) do not
 * change the price, and are accepted without being kept. */
struct description {
    cublasComputeType_t compute;
    int32_t transpose_a, a_scale_mode;
};

struct layout {
    cudaDataType type;
    int32_t batch;
    uint64_t rows, columns;
};

_Static_assert(sizeof(struct description) <= sizeof(cublasLtMatmulDescOpaque_t), "fits");
_Static_assert(sizeof(struct layout) <= sizeof(cublasLtMatrixLayoutOpaque_t), "fits");

#define REQUIRE(condition)                                                                                   \
    if (!(condition))                                                                                        \
    return CUBLAS_STATUS_INVALID_VALUE

static cublasStatus_t create(void *out, size_t opaque_bytes, const void *contents, size_t bytes)
{
    REQUIRE(out);
    *(void **)out = memcpy(wt_alloc(1, opaque_bytes), contents, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

/* `member` is NULL for an attribute that is not kept. */
static cublasStatus_t set(void *member, size_t member_bytes, const void *value, size_t bytes)
{
    REQUIRE(value && (!member || bytes == member_bytes));
    if (member)
        memcpy(member, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

#define DESTROYER(name, type)                                                                                \
    cublasStatus_t name(type object)                                                                         \
    {                                                                                                        \
        free(object);                                                                                        \
        return CUBLAS_STATUS_SUCCESS;                                                                        \
    }

DESTROYER(cublasLtDestroy, cublasLtHandle_t)
DESTROYER(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t)
DESTROYER(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t)
DESTROYER(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t)

size_t cublasLtGetVersion(void)
{
    return WT_BLAS_VERSION;
}

size_t cublasLtGetCudartVersion(void)
{
    return CUDART_VERSION;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    return create(handle, 1, "", 0);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *out, cublasComputeType_t compute,
                                        cudaDataType scale)
{
    return create(out, sizeof **out, &(struct description){.compute = compute}, sizeof(struct description));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t object,
                                              cublasLtMatmulDescAttributes_t attribute, const void *value,
                                              size_t bytes)
{
    REQUIRE(object);
    struct description *description = (struct description *)object;
    switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
        return set(&description->transpose_a, sizeof description->transpose_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE:
        return set(&description->compute, sizeof description->compute, value, bytes);
    case CUBLASLT_MATMUL_DESC_A_SCALE_MODE:
        return set(&description->a_scale_mode, sizeof description->a_scale_mode, value, bytes);
    default:
        return set(NULL, 0, value, bytes);
    }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *out, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading)
{
    return create(out, sizeof **out, &(struct layout){type, 1, rows, columns}, sizeof(struct layout));
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t object,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t bytes)
{
    REQUIRE(object);
    struct layout *layout = (struct layout *)object;
    switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_TYPE:
        return set(&layout->type, sizeof layout->type, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
        return set(&layout->batch, sizeof layout->batch, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_ROWS:
        return set(&layout->rows, sizeof layout->rows, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_COLS:
        return set(&layout->columns, sizeof layout->columns, value, bytes);
    default:
        return set(NULL, 0, value, bytes);
    }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *out)
{
    return create(out, sizeof **out, "", 0);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t object,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t bytes)
{
    REQUIRE(object);
    return set(NULL, 0, value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *count)
{
    REQUIRE(wanted > 0 && results && count);
    results[0] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
}

/* A is a linear layer's weights. */
static enum wt_weights weights_of(const struct description *description, cudaDataType type)
{
    switch (description->a_scale_mode) {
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

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t object, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspace_bytes,
                              cudaStream_t stream)
{
    REQUIRE(object && a_layout && d_layout);
    const struct description *description = (struct description *)object;
    const struct layout *input = (struct layout *)a_layout, *output = (struct layout *)d_layout;
    struct wt_product product = {
        .m = (int64_t)output->rows,
        .n = (int64_t)output->columns,
        .k = (int64_t)(description->transpose_a == CUBLAS_OP_N ? input->columns : input->rows),
        .batch = output->batch,
        .input = input->type,
        .output = output->type,
        .compute = description->compute,
        .weights = weights_of(description, input->type)};
    return wt_product_launch(&product, __func__, stream);
}
