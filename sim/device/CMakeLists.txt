add_library(wt_ledger STATIC ledger.c)
target_link_libraries(wt_ledger PUBLIC wt_base Threads::Threads)
