wt_folder_library(wt_model wt_base PkgConfig::JANSSON)
target_link_libraries(wt_model PUBLIC PkgConfig::MSGPACK Threads::Threads)
set(shipped ${CMAKE_CURRENT_SOURCE_DIR}/shipped.model)
set_source_files_properties(shipped.c PROPERTIES COMPILE_DEFINITIONS WT_SHIPPED_MODEL="${shipped}"
                                                 OBJECT_DEPENDS ${shipped})
add_subdirectory(training)
