wt_folder_library(wt_traces wt_model wt_base PkgConfig::JANSSON PkgConfig::MSGPACK)
target_link_libraries(wt_traces PRIVATE PkgConfig::GLIB)
