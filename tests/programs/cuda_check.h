/* For programs that check the virtual GPU through CUDA's own interfaces. tests/test_device.py starts them. */
#ifndef WT_TESTS_PROGRAMS_CUDA_CHECK_H
#define WT_TESTS_PROGRAMS_CUDA_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <time.h>

#define OK(call) assert_int_equal((call), 0)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* From the first call, since assert_float_equal rounds its first term to a float. */
static inline double now_ms(void)
{
    static time_t origin;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    origin = origin ? origin : now.tv_sec;
    return (double)(now.tv_sec - origin) * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline cudaStream_t new_stream(void)
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static inline cudaEvent_t stamp(cudaStream_t stream)
{
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event, stream));
    return event;
}

static inline double between_ms(cudaEvent_t start, cudaEvent_t end)
{
    float ms;
    OK(cudaEventSynchronize(start));
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&ms, start, end));
    return ms;
}

/* A bf16 product of squares. At a side of 8192 it fills an H100 for between one and two milliseconds. */
static inline void multiply(cudaStream_t stream, int side)
{
    static cublasHandle_t handle;
    const float one = 1;
    if (!handle)
        OK(cublasCreate(&handle));
    OK(cublasSetStream(handle, stream));
    OK(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &one, NULL, CUDA_R_16BF, side, NULL,
                    CUDA_R_16BF, side, &one, NULL, CUDA_R_16BF, side, CUBLAS_COMPUTE_32F,
                    CUBLAS_GEMM_DEFAULT));
}

static inline double multiply_ms(int side)
{
    cudaStream_t stream = new_stream();
    multiply(stream,
             8192); /* Keeps the GPU busy, so that the host's time between the calls does not count. */
    cudaEvent_t start = stamp(stream);
    multiply(stream, side);
    return between_ms(start, stamp(stream));
}

/* Launches a kernel that does *cell = *cell * 3 + digit, so that a cell's value spells out the order of
 * launches. */
static inline CUresult append_digit(cudaStream_t stream, void *cell, uint32_t digit)
{
    static const char text[] = ".version 8.0\n.target sm_70\n.address_size 64\n"
                               ".visible .entry append(.param .u64 cell, .param .u32 digit)\n{\n"
                               ".reg .b32 %r<4>;\n.reg .b64 %rd<2>;\n"
                               "ld.param.u64 %rd1, [cell];\nld.param.u32 %r1, [digit];\n"
                               "ld.global.u32 %r2, [%rd1];\nmad.lo.s32 %r3, %r2, 3, %r1;\n"
                               "st.global.u32 [%rd1], %r3;\nret;\n}\n";
    static CUfunction function;
    if (!function) {
        CUmodule module;
        OK(cuModuleLoadData(&module, text));
        OK(cuModuleGetFunction(&function, module, "append"));
    }
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&cell, &digit}, NULL);
}

static inline uint32_t *new_cell(void)
{
    uint32_t *cell;
    OK(cudaMalloc((void **)&cell, sizeof *cell));
    OK(cudaMemset(cell, 0, sizeof *cell));
    OK(cudaDeviceSynchronize());
    return cell;
}

static inline uint32_t read_cell(const uint32_t *cell)
{
    uint32_t value;
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

#endif
