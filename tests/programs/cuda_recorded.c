/* Reaches the driver in each of the ways that programs do, for `record` to see. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRY(call)                                                                                            \
    if (call)                                                                                                \
    exit(fprintf(stderr, "failed: %s\n", #call))

static const char PTX[] = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry idle() { ret; }\n";
enum { MIB = 1 << 20 };

static void launch_kernels(CUstream stream)
{
    CUmodule module;
    CUfunction idle;
    __typeof__(&cuLaunchKernel) by_name, by_version;
    TRY(cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&idle, module, "idle"));
    *(void **)&by_name = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    TRY(cuGetProcAddress("cuLaunchKernel", (void **)&by_version, 7000, 0, NULL));
    TRY(cuLaunchKernel(idle, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
    TRY(by_name(idle, 2, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
    TRY(by_version(idle, 3, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
    TRY(cuLaunchKernelEx(&(CUlaunchConfig){4, 1, 1, 32, 1, 1, 64, .hStream = stream}, idle, NULL, NULL));
    TRY(cuLaunchKernel(idle, 5, 1, 1, 4096, 1, 1, 0, stream, NULL, NULL) != CUDA_ERROR_INVALID_VALUE);
}

static void multiply(cublasHandle_t blas, void *memory, int tokens)
{
    const float one = 1;
    TRY(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, 6144, tokens, 4096, &one, memory, CUDA_R_16BF, 4096,
                     memory, CUDA_R_16BF, 4096, &one, memory, CUDA_R_16BF, 6144, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT));
}

static void multiply_fp8(void *memory, cudaStream_t stream)
{
    cublasLtHandle_t lt;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a, b, d;
    const float one = 1;
    TRY(cublasLtCreate(&lt) || cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    TRY(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &(int){CUBLAS_OP_T},
                                       sizeof(int)));
    TRY(cublasLtMatrixLayoutCreate(&a, CUDA_R_8F_E4M3, 4096, 1024, 4096) ||
        cublasLtMatrixLayoutCreate(&b, CUDA_R_8F_E4M3, 4096, 64, 4096) ||
        cublasLtMatrixLayoutCreate(&d, CUDA_R_16BF, 1024, 64, 1024));
    TRY(cublasLtMatmul(lt, product, &one, memory, a, memory, b, &one, memory, d, memory, d, NULL, NULL, 0,
                       stream));
}

static void replay(cublasHandle_t blas, void *memory, int tokens, cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    multiply(blas, memory, tokens);
    multiply(blas, memory, tokens);
    TRY(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&exec, graph, 0));
    TRY(cudaGraphLaunch(exec, stream) || cudaGraphExecDestroy(exec));
}

int main(int argc, char **argv)
{
    static char pageable[MIB];
    void *memory, *pinned;
    cudaStream_t stream;
    cublasHandle_t blas;
    TRY(cudaMalloc(&memory, 64L * MIB) || cudaMallocHost(&pinned, MIB) || cudaStreamCreate(&stream));
    TRY(cublasCreate(&blas) || cublasSetStream(blas, stream));
    launch_kernels(stream);
    for (int i = 0; i < 3; i++)
        multiply(blas, memory, 16);
    multiply(blas, memory, 2048);
    multiply_fp8(memory, stream);
    replay(blas, memory, 16, stream);
    replay(blas, memory, 2048, stream);
    memset(pinned, 7, MIB);
    TRY(cudaMemcpyAsync(memory, pinned, MIB, cudaMemcpyDefault, stream));
    TRY(cudaMemcpy(pageable, memory, MIB, cudaMemcpyDefault) || pageable[MIB - 1] != 7);
    TRY(cudaDeviceSynchronize());
    if (argc > 1)
        multiply(blas, memory, 4096);
    _exit(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0);
}
