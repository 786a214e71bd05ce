/* One decode step of a Llama-shaped model, from token ids on the host to token ids on the host. Keys and
 * values are projected on a second stream. Every step is at the same position, so all take as long. */
#include "ops.cuh"

#include <algorithm>
#include <cmath>
#include <deque>

constexpr int THREADS = 256;
constexpr float ROPE_BASE = 500000;

__global__ void look_up(__half *out, const __half *table, const int *tokens, int width)
{
    for (int i = (int)threadIdx.x; i < width; i += THREADS)
        out[(size_t)blockIdx.x * width + i] = table[(size_t)tokens[blockIdx.x] * width + i];
}

/* A block takes one head of one sequence. */
__global__ void turn_pairs(__half *heads, size_t sequence_stride, int position)
{
    __half *first = heads + blockIdx.y * sequence_stride + blockIdx.x * HEAD_DIM + threadIdx.x;
    float angle = (float)position * powf(ROPE_BASE, -2.0F * (float)threadIdx.x / HEAD_DIM);
    float x = first[0], y = first[HEAD_DIM / 2];
    first[0] = x * cosf(angle) - y * sinf(angle);
    first[HEAD_DIM / 2] = x * sinf(angle) + y * cosf(angle);
}

__global__ void apply_gates(__half *out, const __half *gates_and_ups, int width)
{
    size_t i = blockIdx.x * THREADS + threadIdx.x, row = (size_t)blockIdx.y * width;
    float gate = gates_and_ups[2 * row + i], up = gates_and_ups[2 * row + width + i];
    out[row + i] = gate / (1 + expf(-gate)) * up;
}

__global__ void pick_largest(int *tokens, const __half *logits, int vocabulary)
{
    __shared__ int best[THREADS];
    const __half *row = logits + (size_t)blockIdx.x * vocabulary;
    int own = (int)threadIdx.x;
    for (int i = own; i < vocabulary; i += THREADS)
        own = (float)row[i] > (float)row[own] ? i : own;
    best[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x)
        return;
    for (int other : best)
        own = (float)row[other] > (float)row[own] ? other : own;
    tokens[blockIdx.x] = own;
}

namespace
{

/* The inner width and the vocabulary are multiples of THREADS. */
struct Sizes {
    int layers, inner, vocabulary, batch;
    Heads heads;
    int hidden = heads.queries * HEAD_DIM;
    size_t cached = heads.context * heads.kv_width();
};

struct Matrix : Halves {
    int n, k;
    Matrix(size_t rows, int columns)
        : Halves(rows * columns, 1 / std::sqrt((float)columns)), n((int)rows), k(columns)
    {
    }
    Floats on_cpu(const Floats &in) const
    {
        Floats out(n), weights = read(0, (size_t)n * k);
        for (int i = 0; i < n; i++)
            out[i] = cpu::dot(in.data(), &weights[(size_t)i * k], k);
        return out;
    }
};

struct Layer {
    Halves first_norm, second_norm, keys, values;
    Matrix query, key, value, output, gate_and_up, down;
    explicit Layer(const Sizes &s)
        : first_norm(s.hidden, 2), second_norm(s.hidden, 2), keys(s.batch * s.cached, 2),
          values(s.batch * s.cached, 2), query(s.hidden, s.hidden), key(s.heads.kv_width(), s.hidden),
          value(s.heads.kv_width(), s.hidden), output(s.hidden, s.hidden), gate_and_up(2 * s.inner, s.hidden),
          down(s.hidden, s.inner)
    {
    }
};

class Decoder
{
  public:
    explicit Decoder(const Sizes &sizes) : s(sizes)
    {
        for (int i = 0; i < s.layers; i++)
            layers.emplace_back(s);
        for (int i = 0; i < s.batch; i++)
            given.data[i] = (i + 1) * 7919 % s.vocabulary;
        TRY(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
    Decoder(const Decoder &) = delete;
    ~Decoder()
    {
        cudaEventDestroy(event);
    }
    void measure(Table &table);

  private:
    Sizes s;
    size_t batch = s.batch;
    Lane lane, side;
    cudaEvent_t event = nullptr;
    std::deque<Layer> layers;
    Matrix embeddings{(size_t)s.vocabulary, s.hidden};
    Halves last_norm{(size_t)s.hidden, 2}, state{batch * s.hidden}, normed{batch * s.hidden},
        queries{batch * s.hidden}, attended{batch * s.hidden}, wide{batch * 2 * s.inner},
        gated{batch * s.inner}, logits{batch * s.vocabulary};
    Tensor<float> token_memory{batch};
    Pinned<int> given{batch}, picked{batch};

    void project(const Lane &on, __half *out, const Halves &in, const Matrix &matrix,
                 size_t out_stride = 0) const
    {
        linear(on, out, out_stride ? (int)out_stride : matrix.n, in.data, matrix.data, s.batch, matrix.n,
               matrix.k);
    }
    void follow(const Lane &later, const Lane &earlier) const
    {
        TRY(cudaEventRecord(event, earlier.stream));
        TRY(cudaStreamWaitEvent(later.stream, event, 0));
    }
    void run_layer(const Layer &layer) const;
    void step() const;
    Floats rotated(Floats heads) const;
    Floats logits_on_cpu(size_t sequence) const;
};

void Decoder::run_layer(const Layer &layer) const
{
    size_t newest = s.cached - s.heads.kv_width();
    int position = s.heads.context - 1;
    rms_norm(lane, normed.data, state.data, layer.first_norm.data, s.batch, s.hidden);
    follow(side, lane);
    project(side, layer.keys.data + newest, normed, layer.key, s.cached);
    launch(turn_pairs, dim3(s.heads.kv, s.batch), HEAD_DIM / 2, side.stream, layer.keys.data + newest,
           s.cached, position);
    project(side, layer.values.data + newest, normed, layer.value, s.cached);
    project(lane, queries.data, normed, layer.query);
    launch(turn_pairs, dim3(s.heads.queries, s.batch), HEAD_DIM / 2, lane.stream, queries.data,
           (size_t)s.hidden, position);
    follow(lane, side);
    attend(lane, attended.data, queries.data, layer.keys.data, layer.values.data, s.batch, s.heads);
    project(lane, normed.data, attended, layer.output);
    add(lane, state.data, state.data, normed.data, batch * s.hidden);

    rms_norm(lane, normed.data, state.data, layer.second_norm.data, s.batch, s.hidden);
    project(lane, wide.data, normed, layer.gate_and_up);
    launch(apply_gates, dim3(s.inner / THREADS, s.batch), THREADS, lane.stream, gated.data, wide.data,
           s.inner);
    project(lane, normed.data, gated, layer.down);
    add(lane, state.data, state.data, normed.data, batch * s.hidden);
}

void Decoder::step() const
{
    int *tokens = (int *)token_memory.data;
    TRY(cudaMemcpyAsync(tokens, given.data, batch * sizeof(int), cudaMemcpyHostToDevice, lane.stream));
    launch(look_up, s.batch, THREADS, lane.stream, state.data, embeddings.data, tokens, s.hidden);
    for (const Layer &layer : layers)
        run_layer(layer);
    rms_norm(lane, normed.data, state.data, last_norm.data, s.batch, s.hidden);
    project(lane, logits.data, normed, embeddings);
    launch(pick_largest, s.batch, THREADS, lane.stream, tokens, logits.data, s.vocabulary);
    TRY(cudaMemcpyAsync(picked.data, tokens, batch * sizeof(int), cudaMemcpyDeviceToHost, lane.stream));
}

Floats Decoder::rotated(Floats heads) const
{
    for (size_t i = 0; i < heads.size(); i++) {
        if (i % HEAD_DIM >= HEAD_DIM / 2)
            continue;
        double angle = (s.heads.context - 1) * std::pow(ROPE_BASE, -2.0 * (double)(i % HEAD_DIM) / HEAD_DIM);
        double x = heads[i], y = heads[i + HEAD_DIM / 2];
        heads[i] = (float)(x * std::cos(angle) - y * std::sin(angle));
        heads[i + HEAD_DIM / 2] = (float)(x * std::sin(angle) + y * std::cos(angle));
    }
    return heads;
}

Floats Decoder::logits_on_cpu(size_t sequence) const
{
    auto with_newest = [&](const Halves &cache, const Floats &newest) {
        Floats all = cache.read(sequence * s.cached, s.cached - newest.size());
        all.insert(all.end(), newest.begin(), newest.end());
        return all;
    };
    Floats x = embeddings.read((size_t)given.data[sequence] * s.hidden, s.hidden);
    for (const Layer &layer : layers) {
        Floats in = cpu::rms_norm(x, layer.first_norm.read(0, s.hidden));
        Floats seen = cpu::attend(rotated(layer.query.on_cpu(in)),
                                  with_newest(layer.keys, rotated(layer.key.on_cpu(in))),
                                  with_newest(layer.values, layer.value.on_cpu(in)), s.heads);
        x = cpu::add(x, layer.output.on_cpu(seen));
        Floats both = layer.gate_and_up.on_cpu(cpu::rms_norm(x, layer.second_norm.read(0, s.hidden)));
        for (int i = 0; i < s.inner; i++)
            both[i] *= both[s.inner + i] / (1 + std::exp(-both[i]));
        x = cpu::add(x, layer.down.on_cpu(both));
    }
    return embeddings.on_cpu(cpu::rms_norm(x, last_norm.read(0, s.hidden)));
}

void Decoder::measure(Table &table)
{
    size_t last = batch - 1;
    Floats wanted = settings.checks ? logits_on_cpu(last) : Floats();
    auto time = [&](const char *timing, auto start_step) {
        double us =
            median([&] { return host_us([&] { start_step(), TRY(cudaStreamSynchronize(lane.stream)); }); });
        table.add("decode_step", timing, cells({(size_t)s.layers, batch, (size_t)s.heads.context}), us);
        if (!settings.checks)
            return;
        Floats got = logits.read(last * s.vocabulary, s.vocabulary);
        expect_close("the decoder", got, wanted, 0.03);
        expect_close("the decoder's choice", {got.at(picked.data[last])},
                     {*std::max_element(got.begin(), got.end())}, 0);
        TRY(cudaMemsetAsync(logits.data, 0xff, batch * s.vocabulary * sizeof(__half), lane.stream));
    };
    time("eager", [&] { step(); });
    Graph graph(lane.stream, [&] { step(); });
    time("graph", [&] { TRY(cudaGraphLaunch(graph.exec, lane.stream)); });
}

} // namespace

void bench_decoder()
{
    Table table("decoder", "layers,batch,context_tokens");
    if (settings.small)
        Decoder({2, 256, 512, 2, {2, 1, 9}}).measure(table);
    else /* Eight layers of Llama-3.2-3B. */
        for (int batch : {1, 32})
            Decoder({8, 8192, 128256, batch, {24, 8, 1024}}).measure(table);
    table.save();
}
