# NVIDIA's headers, the source of every signature, struct and enum that we answer to. They come from folders that
# are given, or else from NVIDIA's packages on PyPI, fetched once. Defines wt_cuda_headers, for CUDA 13, and
# wt_cuda12_headers, the same with CUDA 12's runtime.
set(WT_CUDA_INCLUDE "" CACHE PATH "A folder with the CUDA 13, cuBLAS, NCCL and NVML headers")
set(WT_CUDA12_INCLUDE "" CACHE PATH "A folder with the headers of CUDA 12.9's runtime")

# Sets `out` to a Python that has pip. An engine's environment, which may come first on PATH, often has none.
function(wt_find_pip out)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST others)
  list(TRANSFORM others APPEND /python3)
  foreach(python ${Python3_EXECUTABLE} ${others})
    execute_process(COMMAND ${python} -m pip --version RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
      set(${out} ${python} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "No Python on PATH has pip, which fetches NVIDIA's headers. Install it, or give a folder that "
                      "has them: -DWT_CUDA_INCLUDE=FOLDER")
endfunction()

# Sets `out` to a folder in the cache with the headers of the PyPI packages in ARGN.
function(wt_fetch_headers out)
  if(DEFINED ENV{WARPTIME_CACHE})
    set(cache $ENV{WARPTIME_CACHE})
  elseif(DEFINED ENV{XDG_CACHE_HOME})
    set(cache $ENV{XDG_CACHE_HOME}/warptime)
  else()
    set(cache $ENV{HOME}/.cache/warptime)
  endif()
  string(SHA1 key "${ARGN}")
  string(SUBSTRING ${key} 0 8 key)
  set(folder ${cache}/cuda-headers/${key})
  set(${out} ${folder} PARENT_SCOPE)
  if(NOT EXISTS ${folder})
    file(LOCK ${folder}.lock GUARD FUNCTION) # Another build may be fetching them.
  endif()
  if(EXISTS ${folder})
    return()
  endif()
  message(STATUS "Fetching NVIDIA's headers from PyPI into ${folder}")
  wt_find_pip(python)
  string(RANDOM suffix)
  set(scratch ${folder}.${suffix})
  execute_process(COMMAND ${python} -m pip install --quiet --no-deps --no-cache-dir --target ${scratch} ${ARGN}
                  RESULT_VARIABLE failed)
  if(failed)
    file(REMOVE_RECURSE ${scratch})
    message(FATAL_ERROR "pip could not fetch NVIDIA's headers. Give a folder that has them: -DWT_CUDA_INCLUDE=FOLDER")
  endif()
  file(GLOB headers ${scratch}/nvidia/*/include/*)
  file(COPY ${headers} DESTINATION ${scratch}/include)
  file(RENAME ${scratch}/include ${folder})
  file(REMOVE_RECURSE ${scratch})
endfunction()

function(wt_require_headers folder)
  foreach(header ${ARGN})
    if(NOT EXISTS ${folder}/${header})
      message(FATAL_ERROR "${header} is not in ${folder}")
    endif()
  endforeach()
endfunction()

set(WT_CUDA_HEADER_DIR ${WT_CUDA_INCLUDE})
if(NOT WT_CUDA_INCLUDE)
  wt_fetch_headers(WT_CUDA_HEADER_DIR nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88
                   nvidia-cuda-profiler-api==13.0.85 nvidia-cublas==13.1.1.3 nvidia-nccl-cu13==2.30.7
                   nvidia-nvml-dev==13.0.87 nvidia-cuda-cccl==13.0.85)
endif()
wt_require_headers(${WT_CUDA_HEADER_DIR} cuda.h cudaTypedefs.h cuda_runtime_api.h cuda_profiler_api.h cublas_api.h
                   cublasLt.h nccl.h nvml.h)
file(CREATE_LINK ${WT_CUDA_HEADER_DIR} ${PROJECT_BINARY_DIR}/cuda-headers SYMBOLIC) # For tools outside the build.
add_library(wt_cuda_headers INTERFACE)
target_include_directories(wt_cuda_headers SYSTEM INTERFACE ${WT_CUDA_HEADER_DIR})

set(cuda12 ${WT_CUDA12_INCLUDE})
if(NOT cuda12 AND NOT WT_CUDA_INCLUDE)
  wt_fetch_headers(cuda12 nvidia-cuda-runtime-cu12==12.9.79)
endif()
if(cuda12)
  # Headers look for each other in their own folder first, so all go into one. The driver and cuBLAS stay 13's.
  wt_require_headers(${cuda12} cuda_runtime_api.h)
  file(GLOB runtime RELATIVE ${cuda12} ${cuda12}/*.h ${cuda12}/*.hpp)
  list(REMOVE_ITEM runtime cuda.h cudaTypedefs.h library_types.h)
  file(GLOB others RELATIVE ${WT_CUDA_HEADER_DIR} ${WT_CUDA_HEADER_DIR}/*.h ${WT_CUDA_HEADER_DIR}/crt
       ${WT_CUDA_HEADER_DIR}/nv)
  list(REMOVE_ITEM others ${runtime})
  list(TRANSFORM others PREPEND ${WT_CUDA_HEADER_DIR}/)
  list(TRANSFORM runtime PREPEND ${cuda12}/)
  set(WT_CUDA12_HEADER_DIR ${PROJECT_BINARY_DIR}/cuda12)
  file(COPY ${runtime} ${others} DESTINATION ${WT_CUDA12_HEADER_DIR})
  add_library(wt_cuda12_headers INTERFACE)
  target_include_directories(wt_cuda12_headers SYSTEM INTERFACE ${WT_CUDA12_HEADER_DIR})
else()
  message(WARNING "Without -DWT_CUDA12_INCLUDE=FOLDER, programs that were built for CUDA 12 will not run")
endif()
