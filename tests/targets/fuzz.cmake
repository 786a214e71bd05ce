add_library(fuzzed_parsers STATIC ${PROJECT_SOURCE_DIR}/tests/fuzz/parsers.c)
target_link_libraries(fuzzed_parsers PUBLIC wt_engines wt_plan wt_ptx)
wt_unit_test(test_fuzz_inputs fuzzed_parsers)

# Only clang can link it.
add_executable(fuzzer EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzzer.c)
target_link_libraries(fuzzer PRIVATE fuzzed_parsers -fsanitize=fuzzer)
