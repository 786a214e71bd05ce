/* Kernels that are bound by memory: a sum, which shows the bandwidth, a norm and a softmax. */
#include "ops.cuh"

#include <cmath>

constexpr int THREADS = 256, WARPS = THREADS / 32;
using Eight = Packed<8>;

__global__ void sum_arrays(Eight *out, const Eight *a, const Eight *b, size_t count)
{
    size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= count)
        return;
    Eight sum = a[i], other = b[i];
    for (int j = 0; j < 8; j++)
        sum.values[j] = (float)sum.values[j] + (float)other.values[j];
    out[i] = sum;
}

template <bool MAXIMUM>
__device__ float over_block(float value)
{
    __shared__ float partial[WARPS];
    for (int offset = 16; offset; offset /= 2) {
        float other = __shfl_xor_sync(~0U, value, offset);
        value = MAXIMUM ? fmaxf(value, other) : value + other;
    }
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = value;
    __syncthreads();
    value = partial[0];
    for (int warp = 1; warp < WARPS; warp++)
        value = MAXIMUM ? fmaxf(value, partial[warp]) : value + partial[warp];
    return value;
}

/* A block takes a row, which its later passes find in the cache. */
__global__ void normalise_rows(Eight *out, const Eight *in, const Eight *weights, int eights)
{
    size_t row = (size_t)blockIdx.x * eights;
    float squares = 0;
    for (int i = (int)threadIdx.x; i < eights; i += THREADS) {
        Eight part = in[row + i];
        for (__half value : part.values)
            squares += (float)value * (float)value;
    }
    float scale = 1 / sqrtf(over_block<false>(squares) / (8.0F * (float)eights) + NORM_EPSILON);
    for (int i = (int)threadIdx.x; i < eights; i += THREADS) {
        Eight part = in[row + i], weight = weights[i];
        for (int j = 0; j < 8; j++)
            part.values[j] = (float)part.values[j] * scale * (float)weight.values[j];
        out[row + i] = part;
    }
}

__global__ void exponentiate_rows(Eight *out, const Eight *in, int eights)
{
    size_t row = (size_t)blockIdx.x * eights;
    float largest = -INFINITY, sum = 0;
    for (int i = (int)threadIdx.x; i < eights; i += THREADS) {
        Eight part = in[row + i];
        for (__half value : part.values)
            largest = fmaxf(largest, value);
    }
    largest = over_block<true>(largest);
    for (int i = (int)threadIdx.x; i < eights; i += THREADS) {
        Eight part = in[row + i];
        for (__half value : part.values)
            sum += expf((float)value - largest);
    }
    float scale = 1 / over_block<false>(sum);
    for (int i = (int)threadIdx.x; i < eights; i += THREADS) {
        Eight part = in[row + i];
        for (__half &value : part.values)
            value = expf((float)value - largest) * scale;
        out[row + i] = part;
    }
}

void add(const Lane &lane, __half *out, const __half *a, const __half *b, size_t count)
{
    launch(sum_arrays, (unsigned)((count / 8 + THREADS - 1) / THREADS), THREADS, lane.stream, (Eight *)out,
           (const Eight *)a, (const Eight *)b, count / 8);
}

void rms_norm(const Lane &lane, __half *out, const __half *in, const __half *weights, int tokens, int width)
{
    launch(normalise_rows, tokens, THREADS, lane.stream, (Eight *)out, (const Eight *)in,
           (const Eight *)weights, width / 8);
}

static void bench_size(Table &table, const Lane &lane, size_t tokens, size_t width)
{
    Halves a(tokens * width, 2), b(tokens * width, 2), out(tokens * width);
    auto measure = [&](const char *name, auto on_gpu, auto on_cpu) {
        table.add(name, "graph", "fp16," + cells({tokens, width}), graph_us(lane.stream, on_gpu));
        for (size_t token : checked_indexes(tokens))
            expect_close(name, out.read(token * width, width), on_cpu(a.read(token * width, width), token));
    };
    measure(
        "add", [&](int) { add(lane, out.data, a.data, b.data, tokens * width); },
        [&](const Floats &row, size_t token) { return cpu::add(row, b.read(token * width, width)); });
    measure(
        "rms_norm", [&](int) { rms_norm(lane, out.data, a.data, b.data, (int)tokens, (int)width); },
        [&](const Floats &row, size_t) { return cpu::rms_norm(row, b.read(0, width)); });
    measure(
        "softmax",
        [&](int) {
            launch(exponentiate_rows, (unsigned)tokens, THREADS, lane.stream, (Eight *)out.data,
                   (const Eight *)a.data, (int)width / 8);
        },
        [&](const Floats &row, size_t) { return cpu::softmax(row); });
}

void bench_streaming()
{
    Table table("own-elementwise", "dtype,tokens,width");
    Lane lane;
    if (settings.small)
        bench_size(table, lane, 3, 2200);
    else
        for (size_t tokens : {1, 64, 1024, 8192, 65536})
            bench_size(table, lane, tokens, 4096);
    table.save();
}
