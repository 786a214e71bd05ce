/* Included before each file of kernels/, this lets a C++ compiler build them, so that their arithmetic can be
 * tested with no GPU. The program runs under warptime, whose device memory the CPU can reach. A copy or a
 * launch runs at once, even in a capture: a block at a time, and each of its threads is a coroutine that
 * gives way at barriers. */
#ifndef WT_TESTS_KERNELS_ON_CPU_HPP
#define WT_TESTS_KERNELS_ON_CPU_HPP

#include <cmath>
#include <cstring>
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <functional>
#include <type_traits>
#include <ucontext.h>
#include <vector>

#undef __shared__
#define __shared__ static

inline uint3 threadIdx, blockIdx;
inline dim3 blockDim;

namespace on_cpu
{

struct Barrier {
    unsigned waiting, round;
};
inline Barrier block_barrier, warp_barriers[32];
inline ucontext_t scheduler, threads[1024];
inline bool ended[1024];
inline std::function<void()> body;

inline void meet(Barrier &barrier, unsigned members)
{
    unsigned round = barrier.round;
    if (++barrier.waiting == members)
        barrier = {0, round + 1};
    while (barrier.round == round)
        swapcontext(&threads[threadIdx.x], &scheduler);
}

inline void run_thread()
{
    body();
    ended[threadIdx.x] = true;
}

inline void run_block()
{
    static char stacks[1024][1 << 15];
    for (unsigned i = 0; i < blockDim.x; i++) {
        getcontext(&threads[i]);
        threads[i].uc_stack = {stacks[i], 0, sizeof *stacks};
        threads[i].uc_link = &scheduler;
        makecontext(&threads[i], run_thread, 0);
        ended[i] = false;
    }
    for (bool busy = true; busy;) {
        busy = false;
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) {
            if (!ended[threadIdx.x])
                swapcontext(&scheduler, &threads[threadIdx.x]);
            busy |= !ended[threadIdx.x];
        }
    }
}

/* Column-major, as cuBLAS is. */
inline cublasStatus_t gemm(cublasHandle_t, cublasOperation_t turn_a, cublasOperation_t turn_b, int m, int n,
                           int k, const float *alpha, const __half *a, cudaDataType, int lda, const __half *b,
                           cudaDataType, int ldb, const float *, __half *c, cudaDataType, int ldc,
                           cublasComputeType_t, cublasGemmAlgo_t)
{
    for (int i = 0; i < m * n; i++) {
        int row = i % m, column = i / m;
        float sum = 0;
        for (int j = 0; j < k; j++)
            sum += (float)a[turn_a ? row * lda + j : j * lda + row] *
                   (float)b[turn_b ? j * ldb + column : column * ldb + j];
        c[column * ldc + row] = *alpha * sum;
    }
    return CUBLAS_STATUS_SUCCESS;
}

} // namespace on_cpu

#define cublasGemmEx on_cpu::gemm
#define cudaMemcpyAsync(to, from, bytes, kind, stream) (memcpy(to, from, bytes), cudaSuccess)

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, unsigned threads, cudaStream_t, Arguments... arguments)
{
    on_cpu::body = [&] { kernel(arguments...); };
    blockDim = threads;
    for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++)
            on_cpu::run_block();
    on_cpu::body = nullptr;
}

inline void __syncthreads()
{
    on_cpu::meet(on_cpu::block_barrier, blockDim.x);
}

inline float __shfl_xor_sync(unsigned, float value, int offset)
{
    static float offered[1024];
    offered[threadIdx.x] = value;
    on_cpu::meet(on_cpu::warp_barriers[threadIdx.x / 32], 32);
    value = offered[threadIdx.x ^ offset];
    on_cpu::meet(on_cpu::warp_barriers[threadIdx.x / 32], 32);
    return value;
}

/* The first lane of a warp holds the whole fragment. */
namespace nvcuda::wmma
{

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
    float cells[16][16];
};
using Sums = fragment<accumulator, 16, 16, 16, float>;

template <class Visit>
void each_cell(Visit visit)
{
    for (unsigned i = 0; threadIdx.x % 32 == 0 && i < 16 * 16; i++)
        visit(i / 16, i % 16);
}

inline void fill_fragment(Sums &sums, float value)
{
    each_cell([&](unsigned i, unsigned j) { sums.cells[i][j] = value; });
}

template <class Use, class Layout>
void load_matrix_sync(fragment<Use, 16, 16, 16, __half, Layout> &to, const __half *from, unsigned pitch)
{
    each_cell([&](unsigned i, unsigned j) {
        to.cells[i][j] = from[std::is_same_v<Layout, row_major> ? i * pitch + j : j * pitch + i];
    });
}

template <class A, class B>
void mma_sync(Sums &to, const A &a, const B &b, const Sums &from)
{
    each_cell([&](unsigned i, unsigned j) {
        to.cells[i][j] = from.cells[i][j];
        for (int k = 0; k < 16; k++)
            to.cells[i][j] += a.cells[i][k] * b.cells[k][j];
    });
}

inline void store_matrix_sync(float *to, const Sums &from, unsigned pitch, layout_t)
{
    each_cell([&](unsigned i, unsigned j) { to[i * pitch + j] = from.cells[i][j]; });
}

} // namespace nvcuda::wmma

#endif
