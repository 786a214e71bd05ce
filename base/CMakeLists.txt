wt_folder_library(wt_base m)
