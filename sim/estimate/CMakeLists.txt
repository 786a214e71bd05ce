wt_folder_library(wt_estimate wt_serving PkgConfig::GSL)
