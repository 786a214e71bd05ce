/* Attention of one new token for each sequence, with grouped queries and a running softmax. */
#include "ops.cuh"

#include <cmath>

constexpr int WARPS = 8;
using Four = Packed<HEAD_DIM / 32>;

/* A block takes one head of one sequence. Its warps take the tokens in turn, and a lane has 4 dimensions. */
__global__ void attend_to_cache(__half *out, const Four *queries, const Four *keys, const Four *values,
                                Heads heads)
{
    __shared__ float maxima[WARPS], totals[WARPS], sums[WARPS][HEAD_DIM];
    unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    size_t head = (size_t)blockIdx.y * heads.queries + blockIdx.x;
    size_t cached = (size_t)blockIdx.y * heads.context * heads.kv + blockIdx.x / (heads.queries / heads.kv);
    Four query = queries[head * 32 + lane];
    float largest = -INFINITY, total = 0, sum[4] = {};
    for (int token = (int)warp; token < heads.context; token += WARPS) {
        size_t at = (cached + (size_t)token * heads.kv) * 32 + lane;
        Four key = keys[at], value = values[at];
        float score = 0;
        for (int i = 0; i < 4; i++)
            score += (float)query.values[i] * (float)key.values[i];
        score = warp_sum(score) / sqrtf(HEAD_DIM);
        float kept = expf(fminf(largest - score, 0));
        largest = fmaxf(largest, score);
        float share = expf(score - largest);
        total = total * kept + share;
        for (int i = 0; i < 4; i++)
            sum[i] = sum[i] * kept + share * (float)value.values[i];
    }
    if (lane == 0) {
        maxima[warp] = largest;
        totals[warp] = total;
    }
    for (int i = 0; i < 4; i++)
        sums[warp][4 * lane + i] = sum[i];
    __syncthreads();
    if (threadIdx.x >= HEAD_DIM)
        return;
    float weighted = 0;
    total = 0;
    for (float maximum : maxima)
        largest = fmaxf(largest, maximum);
    for (int other = 0; other < WARPS; other++) {
        float kept = expf(maxima[other] - largest);
        total += kept * totals[other];
        weighted += kept * sums[other][threadIdx.x];
    }
    out[head * HEAD_DIM + threadIdx.x] = weighted / total;
}

void attend(const Lane &lane, __half *out, const __half *queries, const __half *keys, const __half *values,
            int batch, Heads heads)
{
    launch(attend_to_cache, dim3(heads.queries, batch), 32 * WARPS, lane.stream, out, (const Four *)queries,
           (const Four *)keys, (const Four *)values, heads);
}

static void measure(Table &table, const Lane &lane, size_t batch, Heads heads)
{
    size_t width = (size_t)heads.queries * HEAD_DIM, cached = heads.context * heads.kv_width();
    Halves queries(batch * width, 3), keys(batch * cached, 2), values(batch * cached, 1), out(batch * width);
    double us = graph_us(lane.stream, [&](int) {
        attend(lane, out.data, queries.data, keys.data, values.data, (int)batch, heads);
    });
    std::string shape =
        cells({batch, (size_t)heads.context, (size_t)heads.queries, (size_t)heads.kv, HEAD_DIM, 0});
    table.add("plain", "graph", "fp16," + shape, us);
    for (size_t i : checked_indexes(batch))
        expect_close("attention at " + shape, out.read(i * width, width),
                     cpu::attend(queries.read(i * width, width), keys.read(i * cached, cached),
                                 values.read(i * cached, cached), heads));
}

void bench_attention()
{
    Table table("own-attention_decode", "dtype,batch,context_tokens,heads,kv_heads,head_dim,window_tokens");
    Lane lane;
    if (settings.small)
        measure(table, lane, 2, {4, 2, 21});
    else
        for (size_t batch : {1, 16, 128})
            for (int context : {512, 4096})
                measure(table, lane, batch, {32, 8, context});
    table.save();
}
