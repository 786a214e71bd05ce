/* Matrix products: cuBLAS at a server's shapes, a tiled kernel in fp32, and one for the tensor cores. */
#include "ops.cuh"

#include <cmath>
#ifdef __CUDACC__
#include <mma.h>
#endif

/* Both kernels take whole tiles: m and n are multiples of TILE, and k of DEPTH. */
constexpr int TILE = 64, DEPTH = 32;

/* Each of 16 x 16 threads keeps 4 x 4 sums. */
__global__ void tiled_product(float *out, const float *in, const float *weights, int n, int k)
{
    __shared__ float rows[DEPTH][TILE + 1], columns[DEPTH][TILE + 1];
    size_t top = (size_t)blockIdx.y * TILE, left = (size_t)blockIdx.x * TILE;
    unsigned y = threadIdx.x / 16, x = threadIdx.x % 16;
    float sums[4][4] = {};
    for (int start = 0; start < k; start += DEPTH) {
        for (unsigned i = threadIdx.x; i < TILE * DEPTH; i += 256) {
            rows[i % DEPTH][i / DEPTH] = in[(top + i / DEPTH) * k + start + i % DEPTH];
            columns[i % DEPTH][i / DEPTH] = weights[(left + i / DEPTH) * k + start + i % DEPTH];
        }
        __syncthreads();
        for (int depth = 0; depth < DEPTH; depth++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sums[i][j] += rows[depth][y + 16 * i] * columns[depth][x + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            out[(top + y + 16 * i) * n + left + x + 16 * j] = sums[i][j];
}

/* Each of 4 warps keeps 16 rows of the tile. */
__global__ void tensor_core_product(__half *out, const __half *in, const __half *weights, int n, int k)
{
    using namespace nvcuda::wmma;
    constexpr int PITCH = DEPTH + 16; /* A fragment starts on a multiple of 32 bytes. */
    alignas(32) __shared__ __half rows[TILE][PITCH];
    alignas(32) __shared__ __half columns[TILE][PITCH];
    alignas(32) __shared__ float tile[TILE][TILE];
    size_t top = (size_t)blockIdx.y * TILE, left = (size_t)blockIdx.x * TILE;
    unsigned own = threadIdx.x / 32 * 16;
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sums[TILE / 16];
    for (auto &sum : sums)
        fill_fragment(sum, 0.0F);
    for (int start = 0; start < k; start += DEPTH) {
        for (unsigned i = 8 * threadIdx.x; i < TILE * DEPTH; i += 8 * 128) {
            unsigned row = i / DEPTH, depth = i % DEPTH;
            *(Packed<8> *)&rows[row][depth] = *(const Packed<8> *)&in[(top + row) * k + start + depth];
            *(Packed<8> *)&columns[row][depth] =
                *(const Packed<8> *)&weights[(left + row) * k + start + depth];
        }
        __syncthreads();
        for (int depth = 0; depth < DEPTH; depth += 16) {
            load_matrix_sync(a, &rows[own][depth], PITCH);
            for (int j = 0; j < TILE / 16; j++) {
                load_matrix_sync(b, &columns[16 * j][depth], PITCH);
                mma_sync(sums[j], a, b, sums[j]);
            }
        }
        __syncthreads();
    }
    for (int j = 0; j < TILE / 16; j++)
        store_matrix_sync(&tile[own][16 * j], sums[j], TILE, mem_row_major);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < TILE * TILE; i += 128)
        out[(top + i / TILE) * n + left + i % TILE] = tile[i / TILE][i % TILE];
}

void linear(const Lane &lane, __half *out, int out_stride, const __half *in, const __half *weights, int m,
            int n, int k)
{
    const float one = 1, zero = 0;
    TRY(cublasGemmEx(lane.blas, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, weights, CUDA_R_16F, k, in,
                     CUDA_R_16F, k, &zero, out, CUDA_R_16F, out_stride, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT));
}

struct Shape {
    size_t m, n, k;
};

/* Each call of the graph has weights of its own, as a model's layers have, so that L2 does not keep them. */
template <class T, class Product>
static void measure(Table &table, const Lane &lane, const std::string &name, Shape shape, Product product)
{
    auto [m, n, k] = shape;
    Tensor<T> in(m * k, 1), weights(GRAPH_CALLS * n * k, 1 / std::sqrt((float)k)), out(m * n);
    size_t each = n * k;
    double us =
        graph_us(lane.stream, [&](int call) { product(out.data, in.data, weights.data + call * each); });
    table.add(name, "graph", (sizeof(T) == 2 ? "fp16," : "fp32,") + cells({m, n, k}), us);
    Floats got, wanted;
    for (size_t row : checked_indexes(m)) {
        for (size_t column : checked_indexes(n)) {
            Floats last_weights = weights.read((GRAPH_CALLS - 1) * each + column * k, k);
            got.push_back(out.read(row * n + column, 1)[0]);
            wanted.push_back(cpu::dot(in.read(row * k, k).data(), last_weights.data(), k));
        }
    }
    expect_close(name + " at " + cells({m, n, k}), got, wanted);
}

/* The four products of a layer of Llama-3.1-8B, and of the 70B on one of four GPUs. */
static std::vector<Shape> layer_shapes()
{
    std::vector<Shape> shapes;
    for (size_t m : {1, 8, 32, 128, 512, 2048, 8192})
        shapes.insert(shapes.end(), {{m, 6144, 4096},
                                     {m, 4096, 4096},
                                     {m, 28672, 4096},
                                     {m, 4096, 14336},
                                     {m, 2560, 8192},
                                     {m, 8192, 2048},
                                     {m, 14336, 8192},
                                     {m, 8192, 7168}});
    return shapes;
}

void bench_cublas()
{
    Table table("gemm", "dtype,m,n,k");
    Lane lane;
    for (Shape shape : settings.small ? std::vector<Shape>{{3, 128, 64}} : layer_shapes())
        measure<__half>(
            table, lane, "cublas", shape, [&](__half *out, const __half *in, const __half *weights) {
                linear(lane, out, (int)shape.n, in, weights, (int)shape.m, (int)shape.n, (int)shape.k);
            });
    table.save();
}

void bench_own_gemms()
{
    Table table("own-gemm", "dtype,m,n,k");
    Lane lane;
    const std::vector<Shape> small = {{128, 192, 64}},
                             usual = {{64, 4096, 4096}, {1024, 1024, 1024}, {4096, 4096, 4096}};
    for (Shape shape : settings.small ? small : usual) {
        dim3 grid(shape.n / TILE, shape.m / TILE);
        int n = (int)shape.n, k = (int)shape.k;
        measure<float>(table, lane, "tiled", shape, [&](auto... matrices) {
            launch(tiled_product, grid, 256, lane.stream, matrices..., n, k);
        });
        measure<__half>(table, lane, "tensor_core", shape, [&](auto... matrices) {
            launch(tensor_core_product, grid, 128, lane.stream, matrices..., n, k);
        });
    }
    table.save();
}
