/* What differs for a program that is built for CUDA 12. */
#include "tests/programs/cuda_check.h"

#include <dlfcn.h>

static void the_libraries_say_twelve(void **state)
{
    (void)state;
    int version;
    OK(cudaRuntimeGetVersion(&version));
    assert_int_equal(version, 12090);
    OK(cublasGetProperty(MAJOR_VERSION, &version));
    assert_int_equal(version, 12);
    assert_ptr_equal(dlsym(dlopen("/no/such/libcudart.so.12.9.79", RTLD_NOW), "cudaMalloc"), cudaMalloc);
}

static void properties_have_its_layout(void **state)
{
    (void)state;
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    assert_int_equal(sizeof properties, 1032);
    assert_int_equal(properties.clockRate, 1980000);
    assert_int_equal(properties.multiProcessorCount, 132);
}

static void a_capture_is_described_without_edges(void **state)
{
    (void)state;
    cudaStream_t stream = new_stream();
    enum cudaStreamCaptureStatus status;
    const cudaGraphNode_t *frontier;
    cudaGraph_t graph;
    size_t count;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    multiply(stream, 64);
    multiply(stream, 64);
    OK(cudaStreamGetCaptureInfo(stream, &status, NULL, NULL, &frontier, &count));
    assert_int_equal(count, 1);
    count = 0;
    OK(cudaGraphNodeGetDependencies(frontier[0], NULL, &count));
    assert_int_equal(count, 1);
    OK(cudaStreamEndCapture(stream, &graph));
}

static void the_driver_has_its_entry_points(void **state)
{
    (void)state;
    CUresult (*elapsed)(float *, CUevent, CUevent);
    cudaEvent_t start = stamp(NULL);
    multiply(NULL, 8192);
    cudaEvent_t end = stamp(NULL);
    double expected_ms = between_ms(start, end);
    float ms;
    OK(cudaGetDriverEntryPointByVersion("cuEventElapsedTime", (void **)&elapsed, 12000, 0, NULL));
    OK(elapsed(&ms, start, end));
    assert_true(ms > 1 && ms == expected_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_libraries_say_twelve),
        cmocka_unit_test(properties_have_its_layout),
        cmocka_unit_test(a_capture_is_described_without_edges),
        cmocka_unit_test(the_driver_has_its_entry_points),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
