add_library(wt_serving STATIC slo.c vllm.c)
target_link_libraries(wt_serving PUBLIC wt_run PkgConfig::CURL)
