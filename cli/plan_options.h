#ifndef WT_CLI_PLAN_OPTIONS_H
#define WT_CLI_PLAN_OPTIONS_H

#include "base/number.h"

struct wt_plan_options {
    const char *report;
};

#endif
