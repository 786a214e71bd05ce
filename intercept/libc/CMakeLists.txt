file(GLOB sources CONFIGURE_DEPENDS *.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_library(warptime-clock SHARED ${sources})
target_link_libraries(warptime-clock PRIVATE wt_clock wt_base)
target_compile_options(warptime-clock PRIVATE -fno-semantic-interposition)
target_link_options(warptime-clock PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions
                                           LINKER:-z,now LINKER:-z,nodelete)
set_target_properties(warptime-clock PROPERTIES LINK_DEPENDS ${exports})
wt_private_library(warptime-clock)
