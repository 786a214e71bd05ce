add_executable(step_errors ${PROJECT_SOURCE_DIR}/validation/step_errors.c)
target_link_libraries(step_errors PRIVATE wt_model)
