/* What every benchmark uses: checked calls, tensors, timing and tables. Any failure ends the program. */
#ifndef WT_KERNELS_RIG_CUH
#define WT_KERNELS_RIG_CUH

#include <cstdio>
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <functional>
#include <string>
#include <vector>

using Floats = std::vector<float>;

[[noreturn]] void fail(const std::string &message);
void require(cudaError_t status, const char *call);
void require(cublasStatus_t status, const char *call);
#define TRY(call) require(call, #call)

struct Settings {
    std::string folder, gpu;
    bool small;  /* Sizes that only show that everything works. */
    bool checks; /* Results are compared with the CPU's. */
};
extern Settings settings;

/* A stream with a cuBLAS handle of its own. */
struct Lane {
    cudaStream_t stream;
    cublasHandle_t blas;
    Lane();
    Lane(const Lane &) = delete;
    ~Lane();
};

#ifdef __CUDACC__
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, unsigned threads, cudaStream_t stream,
            Arguments... arguments)
{
    kernel<<<grid, threads, 0, stream>>>(arguments...);
    TRY(cudaGetLastError());
}
#endif

/* Device memory. Without a scale it holds NaNs, so that an element which is never written fails its check. */
template <class T>
struct Tensor {
    T *data;
    explicit Tensor(size_t count, float scale = 0);
    Tensor(const Tensor &) = delete;
    ~Tensor();
    Floats read(size_t first, size_t count) const;
};
using Halves = Tensor<__half>;

template <class T>
struct Pinned {
    T *data = nullptr;
    explicit Pinned(size_t count)
    {
        TRY(cudaMallocHost(&data, count * sizeof(T)));
    }
    Pinned(const Pinned &) = delete;
    ~Pinned()
    {
        cudaFreeHost(data);
    }
};

struct Graph {
    cudaGraphExec_t exec;
    Graph(cudaStream_t stream, const std::function<void()> &work);
    Graph(const Graph &) = delete;
    ~Graph();
};

/* The median of several samples, after one that is thrown away. */
double median(const std::function<double()> &sample);
double host_us(const std::function<void()> &work);
/* The time of one call among back-to-back replays of a graph. Calls are numbered from 0 to GRAPH_CALLS - 1.
 */
constexpr int GRAPH_CALLS = 6;
double graph_us(cudaStream_t stream, const std::function<void(int)> &call);

/* The first, the last and some between. None if results are not checked. */
std::vector<size_t> checked_indexes(size_t count);
/* Each error must be within `tolerance` times the wanted value plus the wanted values' root mean square. */
void expect_close(const std::string &what, const Floats &got, const Floats &wanted, double tolerance = 0.005);

/* FOLDER/NAME.csv, which appears once it is complete. */
class Table
{
  public:
    Table(const std::string &name, const std::string &columns);
    void add(const std::string &kernel, const char *timing, const std::string &cells, double latency_us);
    void save() const;

  private:
    std::string path, text;
};

std::string cells(const std::vector<size_t> &sizes);

#endif
