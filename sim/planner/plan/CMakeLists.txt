# GLPK comes with no pkg-config file.
find_library(GLPK_LIBRARY glpk REQUIRED)
find_path(GLPK_INCLUDE_DIR glpk.h REQUIRED)

wt_folder_library(wt_plan wt_engines wt_cost Threads::Threads PkgConfig::GSL PkgConfig::YAML ${GLPK_LIBRARY})
target_include_directories(wt_plan SYSTEM PRIVATE ${GLPK_INCLUDE_DIR})
