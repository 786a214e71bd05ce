/* What nvcc's generated code registers when a program is loaded: its fatbins, and the host addresses that
 * stand for their kernels and variables. */
#ifndef WT_INTERCEPT_CUDA_RUNTIME_REGISTRY_H
#define WT_INTERCEPT_CUDA_RUNTIME_REGISTRY_H

#include <cuda.h>

/* `handle` is a kernel's host address, or already a cudaKernel_t. */
CUresult wt_registry_function(const void *handle, CUfunction *function);
CUresult wt_registry_variable(const void *symbol, CUdeviceptr *pointer, size_t *bytes);

#endif
