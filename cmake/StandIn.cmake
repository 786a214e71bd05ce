# wt_stand_in(TARGET SONAME name HEADERS ... STATUS type REFUSAL value EXPORTS pattern... SOURCES ... LINK ...)
#
# A library that takes the place of one of NVIDIA's. Its table of entry points is read from NVIDIA's headers: each
# function that returns STATUS and that SOURCES do not define becomes a stub that names itself in the run's result
# and returns REFUSAL. So does each name after ALSO: those that other libraries need in order to load.
function(wt_stand_in target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SONAME;STATUS;REFUSAL" "HEADERS;ALSO;EXPORTS;SOURCES;LINK")
  set(names ${arg_ALSO})
  set(includes "")
  foreach(header ${arg_HEADERS})
    string(APPEND includes "#include <${header}>\n")
    file(READ ${WT_CUDA_HEADER_DIR}/${header} text)
    string(REGEX MATCHALL "${arg_STATUS}[ \n]+([A-Z]+[ \n]+)?[a-z][A-Za-z0-9_]+ *\\(" declared "${text}")
    list(TRANSFORM declared REPLACE ".*[ \n]([A-Za-z0-9_]+) *\\($" "\\1")
    # Later versions of a function, and its per-thread-stream twin, are reached through macros.
    string(REGEX MATCHALL "#define +[a-z][A-Za-z0-9_]+ +[a-z][A-Za-z0-9_]+_v[0-9]\n" renamed "${text}")
    list(TRANSFORM renamed REPLACE ".* ([A-Za-z0-9_]+)\n" "\\1")
    string(REGEX MATCHALL "_API_PT(DS|SZ)\\(cu[A-Za-z0-9_]+" per_thread "${text}")
    set(twins ${per_thread})
    list(TRANSFORM per_thread REPLACE ".*\\(" "")
    list(TRANSFORM twins REPLACE "_API_PTDS\\((.*)" "\\1_ptds")
    list(TRANSFORM twins REPLACE "_API_PTSZ\\((.*)" "\\1_ptsz")
    list(APPEND names ${declared} ${renamed} ${per_thread} ${twins})
  endforeach()
  list(REMOVE_DUPLICATES names)
  list(TRANSFORM names REPLACE "(.+)" "STUB(stub_\\1, \"\\1\")")
  list(JOIN names "\n" stubs)
  list(JOIN arg_EXPORTS "; " exports)

  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/stubs.c.in ${stem}-stubs.c @ONLY)
  # Programs import names such as cudaMalloc@libcudart.so.13, so the version node is named like the library.
  string(REPLACE "-" "_" node ${arg_SONAME})
  file(CONFIGURE OUTPUT ${stem}.map CONTENT "${node} { global: ${exports}; local: *; };\n")

  add_library(${target} SHARED ${arg_SOURCES} ${stem}-stubs.c)
  string(REGEX MATCH "^lib(.*)(\\.so.*)$" parts ${arg_SONAME})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${CMAKE_MATCH_1} SUFFIX ${CMAKE_MATCH_2}
                                             LINK_DEPENDS ${stem}.map)
  target_include_directories(${target} SYSTEM PRIVATE ${WT_CUDA_HEADER_DIR})
  target_link_libraries(${target} PRIVATE ${arg_LINK})
  target_link_options(${target} PRIVATE LINKER:--version-script=${stem}.map LINKER:-Bsymbolic)
  wt_private_library(${target})
endfunction()
