/* Copies between pinned memory and the GPU. */
#include "ops.cuh"

static void measure(Table &table, const Lane &lane, size_t bytes)
{
    size_t count = bytes / sizeof(float);
    Tensor<float> source(count, 1), target(count);
    Pinned<float> host(count);
    auto copy = [&](const char *name, float *to, const float *from) {
        table.add(name, "graph", cells({bytes}), graph_us(lane.stream, [&](int) {
                      TRY(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, lane.stream));
                  }));
    };
    copy("device_to_pinned_host", host.data, source.data);
    copy("pinned_host_to_device", target.data, host.data);
    for (size_t i : checked_indexes(count))
        expect_close("a copy there and back", target.read(i, 1), source.read(i, 1), 0);
}

void bench_copies()
{
    Table table("host_copies", "message_bytes");
    Lane lane;
    for (size_t bytes = 1 << 10; bytes <= (settings.small ? 1 << 10 : 256 << 20); bytes *= 8)
        measure(table, lane, bytes);
    table.save();
}
