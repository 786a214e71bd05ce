# Only text.c uses zlib. Preloaded libraries do not call it, so they come to need neither.
wt_folder_library(wt_base m PkgConfig::ZLIB)
