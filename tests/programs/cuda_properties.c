/* Prints what the runtime says of each visible GPU, a JSON object a line. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    int count;
    cudaGetDeviceCount(&count);
    for (int device = 0; device < count; device++) {
        struct cudaDeviceProp p;
        if (cudaGetDeviceProperties(&p, device))
            return 1;
        printf("{\"name\": \"%s\", \"sm\": \"%d.%d\", \"sms\": %d, \"bytes\": %zu, \"bus\": %d, \"optin\": "
               "%zu}\n",
               p.name, p.major, p.minor, p.multiProcessorCount, p.totalGlobalMem, p.pciBusID,
               p.sharedMemPerBlockOptin);
    }
    return 0;
}
