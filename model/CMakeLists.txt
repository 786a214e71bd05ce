wt_folder_library(wt_model wt_base PkgConfig::JANSSON)
