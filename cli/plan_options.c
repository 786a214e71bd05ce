#include "cli/option.h"

const struct wt_option wt_plan_options[] = {
    {"--gpu", "A,B", WT_FORM_PLAN, TEXT, FIELD(gpu), "the GPUs to try (all that have a price)", ANY},
    {0},
};
