add_library(warptime-audit SHARED audit.c)
wt_private_library(warptime-audit)
