pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_custom_target(unit_tests)

# unit/NAME.c as a cmocka program that ctest runs. Further arguments are what it links.
function(wt_unit_test name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tests/unit/${name}.c)
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${ARGN})
  target_compile_definitions(${name} PRIVATE WT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
endfunction()

# programs/NAME.c as build/tests/NAME, for the Python tests to start under `warptime run`.
function(wt_test_program name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tests/programs/${name}.c)
  target_link_libraries(${name} PRIVATE Threads::Threads ${ARGN})
endfunction()

file(GLOB areas CONFIGURE_DEPENDS targets/*.cmake)
foreach(area ${areas})
  include(${area})
endforeach()
