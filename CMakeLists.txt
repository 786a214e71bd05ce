cmake_minimum_required(VERSION 3.22)
project(warptime VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
option(WT_WERROR "Treat compiler warnings as errors" OFF)
set(WT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(WT_STATIC_GLIB "Link GLib into the command" OFF)
option(WT_TESTS "Build the tests (needs cmocka)" OFF)

add_compile_definitions(_GNU_SOURCE WT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> -Wstrict-prototypes
                    $<$<BOOL:${WT_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})
if(WT_SANITIZE)
  add_compile_options(-fsanitize=${WT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WT_SANITIZE})
endif()

# The build tree has the layout of an installation, so the command finds its files the same way in both.
set(WT_PRIVATE_DIR lib/warptime)
set(WT_PRIVATE_BUILD_DIR ${PROJECT_BINARY_DIR}/${WT_PRIVATE_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)
if(WT_STATIC_GLIB)
  list(TRANSFORM GLIB_STATIC_LIBRARIES REPLACE "^glib-2.0$" ${GLIB_LIBDIR}/libglib-2.0.a)
  set_target_properties(PkgConfig::GLIB PROPERTIES INTERFACE_LINK_LIBRARIES "${GLIB_STATIC_LIBRARIES}")
endif()
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc)
find_library(CSV_LIBRARY csv REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(GSL REQUIRED IMPORTED_TARGET gsl)
pkg_check_modules(CUBIN REQUIRED IMPORTED_TARGET libelf liblz4 libzstd)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
include(cmake/CudaHeaders.cmake)
include(cmake/Targets.cmake)
include(cmake/StandIn.cmake)

foreach(folder base model traces
               sim/emulator/clock sim/emulator/ptx sim/emulator/device sim/emulator/launch sim/emulator/run
               sim/serving sim/bench sim/learn sim/estimate sim/engines sim/planner/cost sim/planner/report sim/planner/plan
               intercept/libc intercept/count intercept/loader intercept/cuda intercept/nvml intercept/torch intercept/record cli)
  add_subdirectory(${folder})
endforeach()

include(cmake/Packages.cmake)

if(WT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
