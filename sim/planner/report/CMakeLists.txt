wt_folder_library(wt_report wt_cost)
target_link_libraries(wt_report PUBLIC PkgConfig::GLIB PRIVATE PkgConfig::GSL)
set(style ${CMAKE_CURRENT_SOURCE_DIR}/report.css)
set_source_files_properties(document.c PROPERTIES COMPILE_DEFINITIONS WT_REPORT_STYLE="${style}"
                                                OBJECT_DEPENDS ${style})
