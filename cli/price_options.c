#include "cli/option.h"

const struct wt_option wt_price_options[] = {
    {"--prices", "FILE", WT_FORM_COST | WT_FORM_PLAN, TEXT, FIELD(price.prices),
     "a price list (the built-in one)", ANY},
    {0},
};
