foreach(program cuda_memory cuda_streams cuda_libraries cuda_properties)
  wt_test_program(${program} PkgConfig::CMOCKA wt_cuda_headers wt_cuda wt_cudart wt_cublas wt_cublas_lt wt_nccl m
                  ${CMAKE_DL_LIBS})
endforeach()
