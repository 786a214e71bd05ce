/* Finding entry points, refusals, cuBLASLt and NCCL. */
#include "tests/programs/cuda_check.h"

#include <cublasLt.h>
#include <dlfcn.h>
#include <nccl.h>

static void *entry_point(const char *name, int version, CUdriverProcAddressQueryResult expected)
{
    void *function;
    CUdriverProcAddressQueryResult status;
    OK(cuGetProcAddress(name, &function, version, 0, &status));
    assert_int_equal(status, expected);
    return function;
}

static void entry_points_are_found_by_version(void **state)
{
    (void)state;
    assert_ptr_equal(entry_point("cuMemAlloc", 12000, CU_GET_PROC_ADDRESS_SUCCESS), cuMemAlloc);
    assert_ptr_equal(entry_point("cuCtxGetDevice", 12080, CU_GET_PROC_ADDRESS_SUCCESS), cuCtxGetDevice);
    assert_ptr_equal(entry_point("cuCtxGetDevice", 13000, CU_GET_PROC_ADDRESS_SUCCESS), cuCtxGetDevice_v2);
    assert_ptr_equal(entry_point("cuStreamGetCaptureInfo", 13000, CU_GET_PROC_ADDRESS_SUCCESS),
                     cuStreamGetCaptureInfo);
    assert_null(entry_point("cuMemCreate", 9000, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT));
    assert_null(entry_point("cuNoSuchThing", 13000, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND));
}

static void a_library_asked_for_by_any_path_is_ours(void **state)
{
    (void)state;
    static const char *const paths[] = {"libcudart.so", "/usr/local/cuda/lib64/libcudart.so.13",
                                        "/no/such/folder/libcudart.so.13.0.96"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
        assert_non_null(library);
        assert_ptr_equal(dlsym(library, "cudaMalloc"), cudaMalloc);
    }
}

static void what_is_missing_is_refused(void **state)
{
    (void)state;
    void *memory;
    assert_int_equal(cudaMallocManaged(&memory, 1, cudaMemAttachGlobal), cudaErrorNotSupported);
    assert_int_equal(cuTexObjectDestroy(0), CUDA_ERROR_NOT_SUPPORTED);
    assert_string_equal(cudaGetErrorName(cudaErrorNotSupported), "cudaErrorNotSupported");
}

static void both_blas_libraries_agree(void **state)
{
    (void)state;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t description;
    cublasLtMatrixLayout_t square;
    const float one = 1;
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixLayoutCreate(&square, CUDA_R_16BF, 8192, 8192, 8192));
    multiply(NULL, 8192);
    cudaEvent_t start = stamp(NULL);
    OK(cublasLtMatmul(handle, description, &one, NULL, square, NULL, square, &one, NULL, square, NULL, square,
                      NULL, NULL, 0, NULL));
    double lt_ms = between_ms(start, stamp(NULL));
    assert_float_equal(lt_ms, multiply_ms(8192), 0.01);
}

static void one_rank_gets_its_own_data(void **state)
{
    (void)state;
    ncclUniqueId id;
    ncclComm_t comm;
    uint32_t *from = new_cell(), *to = new_cell();
    OK(append_digit(NULL, from, 2));
    OK(ncclGetUniqueId(&id));
    assert_int_equal(ncclCommInitRank(&comm, 2, id, 2), ncclInvalidArgument);
    OK(ncclCommInitRank(&comm, 1, id, 0));
    OK(ncclAllReduce(from, to, 1, ncclUint32, ncclSum, comm, NULL));
    assert_int_equal(read_cell(to), 2);
    assert_int_equal(ncclBroadcast(from, to, 1, ncclUint32, 1, comm, NULL), ncclInvalidArgument);
    OK(ncclCommDestroy(comm));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entry_points_are_found_by_version),
        cmocka_unit_test(a_library_asked_for_by_any_path_is_ours),
        cmocka_unit_test(what_is_missing_is_refused),
        cmocka_unit_test(both_blas_libraries_agree),
        cmocka_unit_test(one_rank_gets_its_own_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
