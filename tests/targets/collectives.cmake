foreach(program nccl_ranks nccl_absent)
  wt_test_program(${program} PkgConfig::CMOCKA wt_cuda_headers wt_cuda wt_cudart wt_cublas wt_nccl m)
endforeach()
wt_test_program(nccl_causality PkgConfig::CMOCKA wt_cuda_headers wt_cuda wt_cudart wt_cublas wt_nccl warptime-device
                warptime-clock m)
