wt_folder_library(wt_report wt_base PkgConfig::JANSSON)
