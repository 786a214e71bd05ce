/* Does work that is bound by what its argument names. */
#include "tests/programs/cuda_check.h"

#include <string.h>
#include <unistd.h>

enum { ROUNDS = 50 };

int main(int count, char **arguments)
{
    const char *bound = arguments[count - 1];
    cudaStream_t streams[] = {new_stream(), new_stream()};
    void *from, *to, *pinned;
    OK(cudaMalloc(&from, GIB));
    OK(cudaMalloc(&to, GIB));
    OK(cudaMallocHost(&pinned, 64 * MIB));
    for (int round = 0; round < ROUNDS; round++) {
        if (!strcmp(bound, "memory"))
            OK(cudaMemcpyAsync(to, from, GIB, cudaMemcpyDefault, streams[0]));
        else if (!strcmp(bound, "links"))
            OK(cudaMemcpyAsync(to, pinned, 64 * MIB, cudaMemcpyDefault, streams[0]));
        else
            multiply(streams[0], 8192);
        if (!strcmp(bound, "overlapped"))
            OK(cudaMemcpyAsync(to, pinned, 32 * MIB, cudaMemcpyDefault, streams[1]));
        if (!strcmp(bound, "host"))
            usleep(10000);
    }
    OK(cudaDeviceSynchronize());
    return 0;
}
