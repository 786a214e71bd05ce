add_library(wt_board STATIC board.c)
target_link_libraries(wt_board PUBLIC wt_ledger wt_cuda_headers)

wt_stand_in(nvidia-ml SONAME libnvidia-ml.so.1 HEADERS nvml.h STATUS nvmlReturn_t REFUSAL NVML_ERROR_NOT_SUPPORTED
            EXPORTS "nvml*" SOURCES system.c device.c topology.c LINK wt_board)

add_executable(nvidia-smi smi.c smi_query.c smi_tables.c)
target_link_libraries(nvidia-smi PRIVATE wt_board)
set_target_properties(nvidia-smi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${WT_PRIVATE_BUILD_DIR}/bin)
install(TARGETS nvidia-smi RUNTIME DESTINATION ${WT_PRIVATE_DIR}/bin)
