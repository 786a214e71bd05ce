add_library(wt_keeper STATIC keeper.c)
target_link_libraries(wt_keeper PUBLIC wt_base Threads::Threads)
