foreach(program cuda_memory cuda_streams cuda_libraries cuda_properties)
  wt_test_program(${program} PkgConfig::CMOCKA wt_cuda_headers wt_cuda wt_cudart wt_cublas wt_cublas_lt wt_nccl m
                  ${CMAKE_DL_LIBS})
endforeach()
wt_test_program(cuda_bound PkgConfig::CMOCKA wt_cuda_headers wt_cuda wt_cudart wt_cublas)

if(TARGET wt_cudart12)
  set(cuda12 wt_cuda12_headers PkgConfig::CMOCKA wt_cuda wt_cudart12 wt_cublas12 m ${CMAKE_DL_LIBS})
  wt_test_program(cuda_twelve ${cuda12})
  foreach(program cuda_memory cuda_streams)
    add_executable(${program}12 ${PROJECT_SOURCE_DIR}/tests/programs/${program}.c)
    target_link_libraries(${program}12 PRIVATE Threads::Threads ${cuda12})
  endforeach()
endif()
