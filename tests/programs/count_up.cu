/* What a first CUDA program does. */
#include <cstdio>

__global__ void count_up(int *numbers, int start)
{
    numbers[threadIdx.x] = start + threadIdx.x;
}

int main()
{
    int *numbers, last = 0;
    cudaMalloc(&numbers, 32 * sizeof *numbers);
    int start = 100;
    void *arguments[] = {&numbers, &start};
    cudaLaunchKernel((const void *)count_up, 1, 32, arguments, 0, nullptr);
    cudaMemcpy(&last, numbers + 31, sizeof last, cudaMemcpyDeviceToHost);
    printf("%d\n", last);
    return cudaGetLastError();
}
