#include "ops.cuh"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> benchmarks = {
        {"attention", bench_attention}, {"copies", bench_copies},       {"cublas", bench_cublas},
        {"decoder", bench_decoder},     {"overheads", bench_overheads}, {"products", bench_own_gemms},
        {"streaming", bench_streaming}};
    /* A virtual GPU computes no floats. */
    settings.checks = !getenv("WARPTIME_DEVICE");
    std::vector<std::string> chosen;
    bool understood = argc > 1 && argv[1][0] != '-';
    for (int i = 2; i < argc; i++) {
        std::string word = argv[i];
        if (word == "--small")
            settings.small = true;
        else if (word == "--check")
            settings.checks = true;
        else if (benchmarks.count(word))
            chosen.push_back(word);
        else
            understood = false;
    }
    if (!understood) {
        fprintf(stderr,
                "usage: reference-kernels FOLDER [--small] [--check] [NAME...], where a name is one of:");
        for (const auto &benchmark : benchmarks)
            fprintf(stderr, " %s", benchmark.first.c_str());
        fprintf(stderr, "\n");
        return 2;
    }
    std::error_code error;
    std::filesystem::create_directories(settings.folder = argv[1], error);
    if (error)
        fail("cannot make " + settings.folder + ": " + error.message());
    cudaDeviceProp properties;
    TRY(cudaGetDeviceProperties(&properties, 0));
    settings.gpu = properties.name;
    for (const auto &[name, run] : benchmarks)
        if (chosen.empty() || std::count(chosen.begin(), chosen.end(), name))
            run();
    fprintf(stderr, "%s: %s\n", properties.name,
            settings.checks ? "every result agrees with the CPU"
                            : "results were NOT checked, as the GPU is virtual");
}
