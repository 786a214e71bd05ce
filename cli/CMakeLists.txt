# Apart from main, so that the tests can link it.
add_library(wt_options STATIC options.c)
target_link_libraries(wt_options PUBLIC wt_serving)

add_executable(warptime main.c bench.c doctor.c lists.c model_folder.c probe.c result.c run.c)
target_link_libraries(warptime PRIVATE wt_options wt_cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(warptime PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS warptime RUNTIME DESTINATION bin)
