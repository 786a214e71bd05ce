#include "rig.cuh"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>

Settings settings;

void fail(const std::string &message)
{
    fprintf(stderr, "reference-kernels: %s\n", message.c_str());
    exit(1);
}

void require(cudaError_t status, const char *call)
{
    if (status != cudaSuccess)
        fail(std::string(call) + ": " + cudaGetErrorString(status));
}

void require(cublasStatus_t status, const char *call)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(std::string(call) + ": " + cublasGetStatusString(status));
}

Lane::Lane() : stream(), blas()
{
    TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    TRY(cublasCreate(&blas));
    TRY(cublasSetStream(blas, stream));
}

Lane::~Lane()
{
    cublasDestroy(blas);
    cudaStreamDestroy(stream);
}

/* Uniform from -scale to scale. Constant inputs would draw less power, and so run at a higher clock. */
template <class T>
__global__ void randomise(T *data, size_t count, uint64_t seed, float scale)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    uint64_t bits = (i + (seed << 40)) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    if (i < count)
        data[i] = T(((float)(uint32_t)(bits >> 40) / (1 << 23) - 1) * scale);
}

template <class T>
Tensor<T>::Tensor(size_t count, float scale) : data()
{
    static uint64_t seed;
    TRY(cudaMalloc(&data, count * sizeof(T)));
    if (scale != 0)
        launch(randomise<T>, (unsigned)((count + 255) / 256), 256, nullptr, data, count, ++seed, scale);
    else
        TRY(cudaMemset(data, 0xff, count * sizeof(T)));
    TRY(cudaDeviceSynchronize());
}

template <class T>
Tensor<T>::~Tensor()
{
    cudaFree(data);
}

template <class T>
Floats Tensor<T>::read(size_t first, size_t count) const
{
    std::vector<T> values(count);
    TRY(cudaMemcpy(values.data(), data + first, count * sizeof(T), cudaMemcpyDeviceToHost));
    return Floats(values.begin(), values.end());
}

template struct Tensor<__half>;
template struct Tensor<float>;

Graph::Graph(cudaStream_t stream, const std::function<void()> &work) : exec()
{
    cudaGraph_t graph;
    TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    TRY(cudaStreamEndCapture(stream, &graph));
    TRY(cudaGraphInstantiateWithFlags(&exec, graph, 0));
    TRY(cudaGraphDestroy(graph));
}

Graph::~Graph()
{
    cudaGraphExecDestroy(exec);
}

double median(const std::function<double()> &sample)
{
    std::vector<double> samples(settings.small ? 1 : 7);
    sample();
    std::generate(samples.begin(), samples.end(), sample);
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

double host_us(const std::function<void()> &work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double graph_us(cudaStream_t stream, const std::function<void(int)> &call)
{
    call(0); /* Code is loaded and workspaces are made outside the capture. */
    TRY(cudaStreamSynchronize(stream));
    Graph graph(stream, [&] {
        for (int i = 0; i < GRAPH_CALLS; i++)
            call(i);
    });
    cudaEvent_t start, end;
    TRY(cudaEventCreate(&start));
    TRY(cudaEventCreate(&end));
    int replays = 1;
    auto replay_us = [&] {
        float ms;
        TRY(cudaGraphLaunch(graph.exec, stream)); /* The GPU is busy while the rest is queued. */
        TRY(cudaEventRecord(start, stream));
        for (int i = 0; i < replays; i++)
            TRY(cudaGraphLaunch(graph.exec, stream));
        TRY(cudaEventRecord(end, stream));
        TRY(cudaEventSynchronize(end));
        TRY(cudaEventElapsedTime(&ms, start, end));
        return 1e3 * ms / replays;
    };
    /* Samples of 50 ms let a large product reach the power limit, as it does in a server. */
    replays = settings.small ? 1 : (int)std::clamp(50e3 / replay_us(), 1.0, 200.0);
    double us = median(replay_us) / GRAPH_CALLS;
    TRY(cudaEventDestroy(start));
    TRY(cudaEventDestroy(end));
    return us;
}

std::vector<size_t> checked_indexes(size_t count)
{
    std::vector<size_t> indexes;
    for (size_t i = 0, samples = std::min<size_t>(count, 12); settings.checks && i < samples; i++)
        indexes.push_back(i ? i * (count - 1) / (samples - 1) : 0);
    return indexes;
}

void expect_close(const std::string &what, const Floats &got, const Floats &wanted, double tolerance)
{
    double squares = 0;
    for (float value : wanted)
        squares += (double)value * value / (double)wanted.size();
    for (size_t i = 0; i < wanted.size(); i++)
        if (!(std::abs(got[i] - wanted[i]) <= tolerance * (std::abs(wanted[i]) + std::sqrt(squares))))
            fail(what + " is wrong: the GPU has " + std::to_string(got[i]) + " and the CPU " +
                 std::to_string(wanted[i]));
}

Table::Table(const std::string &name, const std::string &columns)
    : path(settings.folder + "/" + name + ".csv"),
      text("gpu,source,kernel,timing," + columns + ",latency_us\n")
{
}

void Table::add(const std::string &kernel, const char *timing, const std::string &cells, double latency_us)
{
    text += settings.gpu + ",reference-kernels," + kernel + "," + timing + "," + cells + "," +
            std::to_string(latency_us) + "\n";
}

void Table::save() const
{
    std::string part = path + ".part";
    if (!(std::ofstream(part) << text << std::flush) || rename(part.c_str(), path.c_str()) != 0)
        fail("cannot write " + path + ": " + strerror(errno));
    fprintf(stderr, "wrote %s\n", path.c_str());
}

std::string cells(const std::vector<size_t> &sizes)
{
    std::string text;
    for (size_t size : sizes)
        text += (text.empty() ? "" : ",") + std::to_string(size);
    return text;
}
