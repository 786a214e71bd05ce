/* The GPU's ops, which the benchmarks time and the decoder is made of, and the CPU's, which check them. */
#ifndef WT_KERNELS_OPS_CUH
#define WT_KERNELS_OPS_CUH

#include "rig.cuh"

constexpr int HEAD_DIM = 128;
constexpr float NORM_EPSILON = 1e-5F;

/* A cache is [sequence][token][KV head][HEAD_DIM]. */
struct Heads {
    int queries, kv, context;
    constexpr size_t kv_width() const
    {
        return (size_t)kv * HEAD_DIM;
    }
};

/* Widths and counts are multiples of 8. */
void add(const Lane &lane, __half *out, const __half *a, const __half *b, size_t count);
void rms_norm(const Lane &lane, __half *out, const __half *in, const __half *weights, int tokens, int width);
/* An m x k input by n x k weights. The output's rows are `out_stride` apart. */
void linear(const Lane &lane, __half *out, int out_stride, const __half *in, const __half *weights, int m,
            int n, int k);
void attend(const Lane &lane, __half *out, const __half *queries, const __half *keys, const __half *values,
            int batch, Heads heads);

/* Each is of one token. */
namespace cpu
{
float dot(const float *a, const float *b, size_t count);
Floats add(Floats a, const Floats &b);
Floats rms_norm(Floats in, const Floats &weights);
Floats softmax(Floats in);
Floats attend(const Floats &queries, const Floats &keys, const Floats &values, Heads heads);
} // namespace cpu

__device__ inline float warp_sum(float value)
{
    for (int offset = 16; offset; offset /= 2)
        value += __shfl_xor_sync(~0U, value, offset);
    return value;
}

/* So many values in one access. */
template <int N>
struct alignas(2 * N) Packed {
    __half values[N];
};

void bench_streaming();
void bench_cublas();
void bench_own_gemms();
void bench_attention();
void bench_copies();
void bench_overheads();
void bench_decoder();

#endif
