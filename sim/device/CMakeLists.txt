add_library(wt_ledger STATIC ledger.c meeting.c simulation.c timetable.c)
target_link_libraries(wt_ledger PUBLIC wt_base Threads::Threads)

# The core that every stand-in calls into: this folder, sim/launch, and what they use.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(warptime-device SHARED ${sources})
target_link_libraries(warptime-device PRIVATE wt_model wt_ptx wt_base wt_cuda_headers warptime-clock
                                              Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(warptime-device PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                            LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
wt_private_library(warptime-device)
