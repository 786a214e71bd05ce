#ifndef WT_CLI_PRICE_OPTIONS_H
#define WT_CLI_PRICE_OPTIONS_H

#include "base/number.h"

struct wt_price_options {
    const char *prices;
};

#endif
