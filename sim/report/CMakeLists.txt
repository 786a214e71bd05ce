wt_folder_library(wt_report wt_cost)
