add_library(warptime-clock SHARED ${PROJECT_SOURCE_DIR}/sim/clock/clock.c)
wt_private_library(warptime-clock)
