# Writes NAME.inc, with an X(...) for each match of `pattern` in one of NVIDIA's headers.
function(wt_header_list name header pattern arguments)
  file(READ ${WT_CUDA_HEADER_DIR}/${header} text)
  string(REGEX MATCHALL "${pattern}" rows "${text}")
  list(TRANSFORM rows REPLACE "${pattern}" "X(${arguments})")
  list(REMOVE_DUPLICATES rows)
  list(JOIN rows "\n" rows)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${rows}\n")
endfunction()

wt_header_list(driver_versions cudaTypedefs.h "\\*PFN_(cu[A-Za-z0-9]+)_v([0-9]+)\\)" "\\1, \\2")
wt_header_list(driver_errors cuda.h "\n +(CUDA_SUCCESS|CUDA_ERROR_[A-Z0-9_]+) +=" "\\1")
wt_header_list(blas_errors cublas_api.h "\n +(CUBLAS_STATUS_[A-Z_]+) +=" "\\1")
wt_header_list(nccl_errors nccl.h " (ncclSuccess|nccl[A-Za-z]+Error|ncclInvalid[A-Za-z]+|ncclInProgress|ncclTimeout|ncclNumResults) +=" "\\1")
include_directories(${CMAKE_CURRENT_BINARY_DIR})

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.c)
wt_stand_in(wt_cuda SONAME libcuda.so.1 HEADERS cuda.h STATUS CUresult REFUSAL CUDA_ERROR_NOT_SUPPORTED
            EXPORTS "cu*" SOURCES ${driver_sources} LINK warptime-device ${CMAKE_DL_LIBS})

# Each major version of CUDA is these same sources under its sonames. cuBLAS's interface is the same in both.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
function(wt_toolkit major suffix folder)
  set(WT_CUDA_HEADER_DIR ${folder})
  wt_header_list(${major}/runtime_errors driver_types.h "[\n,] +(cudaSuccess|cudaError[A-Za-z0-9]+) *=" "\\1")
  wt_stand_in(wt_cudart${suffix} SONAME libcudart.so.${major}
              HEADERS cuda_runtime_api.h cuda_profiler_api.h STATUS cudaError_t REFUSAL cudaErrorNotSupported
              EXPORTS "cuda*" "__cuda*" SOURCES ${runtime_sources} LINK wt_cuda warptime-device)
  target_include_directories(wt_cudart${suffix} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${major})
  wt_stand_in(wt_cublas${suffix} SONAME libcublas.so.${major} HEADERS cublas_api.h STATUS cublasStatus_t
              REFUSAL CUBLAS_STATUS_NOT_SUPPORTED EXPORTS "cublas*" SOURCES blas/cublas.c blas/product.c blas/shape.c
              ALSO cublasSetEnvironmentMode LINK wt_cudart${suffix} warptime-device)
  wt_stand_in(wt_cublas_lt${suffix} SONAME libcublasLt.so.${major} HEADERS cublasLt.h
              STATUS cublasStatus_t REFUSAL CUBLAS_STATUS_NOT_SUPPORTED EXPORTS "cublasLt*"
              SOURCES blas/cublas_lt.c blas/product.c blas/shape.c LINK warptime-device)
endfunction()
wt_toolkit(13 "" ${WT_CUDA_HEADER_DIR})
if(TARGET wt_cuda12_headers)
  wt_toolkit(12 12 ${WT_CUDA12_HEADER_DIR})
endif()

file(GLOB nccl_sources CONFIGURE_DEPENDS nccl/*.c)
wt_stand_in(wt_nccl SONAME libnccl.so.2 HEADERS nccl.h STATUS ncclResult_t REFUSAL ncclInvalidUsage
            ALSO ncclDevCommCreate ncclDevCommDestroy ncclGetLsaMultimemDevicePointer ncclGetPeerDevicePointer
            EXPORTS "nccl*" SOURCES ${nccl_sources} LINK wt_cudart wt_cuda warptime-device m)

# Programs that are compiled during a run, such as Triton's launchers, link with -lcuda.
file(MAKE_DIRECTORY ${WT_PRIVATE_BUILD_DIR})
file(CREATE_LINK libcuda.so.1 ${WT_PRIVATE_BUILD_DIR}/libcuda.so SYMBOLIC)
install(FILES ${WT_PRIVATE_BUILD_DIR}/libcuda.so DESTINATION ${WT_PRIVATE_DIR})
