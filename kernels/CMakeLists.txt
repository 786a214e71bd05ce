# A project of its own, so that it builds on a GPU machine that has nothing but nvcc and CMake.
cmake_minimum_required(VERSION 3.24)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES native)
endif()
project(warptime-kernels LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

set(CMAKE_CUDA_STANDARD 17)
# The same binaries run under warptime, which cannot stand in for a static runtime.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
add_compile_options(-O2 -Xcompiler=-Wall,-Wextra)

add_executable(reference-kernels attention.cu copies.cu cpu.cu decoder.cu gemm.cu main.cu overheads.cu rig.cu
                                 streaming.cu)
target_link_libraries(reference-kernels PRIVATE CUDA::cublas)

add_executable(driver-probe probe.cu)
target_link_libraries(driver-probe PRIVATE CUDA::cuda_driver)
