wt_folder_library(wt_plan wt_estimate wt_cost wt_report)
