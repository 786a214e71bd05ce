add_library(warptime-count SHARED allocations.c arenas.c python.c)
target_link_libraries(warptime-count PRIVATE warptime-clock ${CMAKE_DL_LIBS})
target_link_options(warptime-count PRIVATE LINKER:-z,now LINKER:-z,nodelete)
wt_private_library(warptime-count)
