/* How an option is declared. Tables of these drive both parsing and --help. */
#ifndef WT_CLI_OPTION_H
#define WT_CLI_OPTION_H

#include "cli/options.h"

enum wt_value_type {
    SWITCH,
    TEXT,
    INTEGER,  /* From `least` to `most`. */
    POSITIVE, /* A real number, or inf. */
    RATES,    /* Several of those, separated by commas. */
    AMOUNT,   /* A struct wt_amount: a real number from `least` to `most`. */
    LENGTHS,
    SLO,
    FLAG_NAME, /* Of an engine. */
    LEARNED,
    VARY, /* Only noted here: see grid.h. */
};

/* Two may have one name if they share no form. */
struct wt_option {
    const char *name, *value_name;
    unsigned forms;
    enum wt_value_type type;
    size_t offset, size;
    const char *help;
    int64_t least, most;
};

/* NULL if those forms have none such. */
const struct wt_option *wt_option_named(const char *name, unsigned forms);

#define FIELD(member) offsetof(struct wt_options, member), sizeof(((struct wt_options *)0)->member)
#define NO_FIELD 0, 0
#define ANY 0, 0

/* Each ends with one that has no name. */
extern const struct wt_option wt_common_options[], wt_plan_options[], wt_price_options[];

#endif
