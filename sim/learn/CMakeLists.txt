wt_folder_library(wt_learn wt_bench)
