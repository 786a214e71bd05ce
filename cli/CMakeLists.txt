# The options are apart from the commands, so that the tests can link them.
file(GLOB options CONFIGURE_DEPENDS *options.c)
file(GLOB commands CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM commands ${options})
add_library(wt_options STATIC ${options})
target_link_libraries(wt_options PUBLIC wt_serving)

add_executable(warptime ${commands})
target_link_libraries(warptime PRIVATE wt_options wt_learn wt_plan wt_report wt_training wt_cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(warptime PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS warptime RUNTIME DESTINATION bin)

add_custom_command(OUTPUT warptime.1 COMMAND warptime --internal-manual > warptime.1 DEPENDS warptime)
add_custom_target(man_page ALL DEPENDS warptime.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warptime.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME warptime)
