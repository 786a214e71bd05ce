set(scheduler board.c calibrate.c lineup.c links.c lock.c scheduler.c spin.c stamps.c system.c)

add_library(wt_keeper STATIC ${scheduler} keeper.c outlook.c stall.c watchdog.c)
target_link_libraries(wt_keeper PUBLIC wt_base Threads::Threads)

# The side that lives in a run's processes, as part of warptime-clock.
add_library(wt_clock OBJECT ${scheduler} clock.c events.c lifecycle.c outside.c park.c thread.c wait.c)
target_compile_options(wt_clock PRIVATE -fno-semantic-interposition)
