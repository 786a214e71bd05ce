#include "cli/calibration_options.h"
#include "cli/option.h"

#include "base/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPTIONS = 128,
    TAKES_OPERANDS = WT_FORM_PREDICT | WT_FORM_FIT | WT_FORM_COST | WT_FORM_COMPARE,
    TAKES_ENGINE_FLAGS =
        WT_FORM_BENCH | WT_FORM_STEP | WT_FORM_ESTIMATE | WT_FORM_PLAN | WT_FORM_LEARN | WT_FORM_CALIBRATE,
};

/* One command's options. */
struct offer {
    const struct wt_option *items[MOST_OPTIONS];
    size_t count;
};

static struct offer offer_of(unsigned forms)
{
    static const struct wt_option *const tables[] = {wt_common_options, wt_plan_options, wt_price_options,
                                                     wt_calibration_options};
    struct offer offer = {0};
    for (size_t i = 0; i < WT_COUNT(tables); i++)
        for (const struct wt_option *option = tables[i]; option->name; option++)
            if ((option->forms & forms || (forms & WT_FORM_CALIBRATE && wt_describes_deployment(option))) &&
                offer.count < MOST_OPTIONS)
                offer.items[offer.count++] = option;
    return offer;
}

static int parse_integer(const struct wt_option *option, const char *text, int64_t *value,
                         struct wt_error *err)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *value < option->least || *value > option->most)
        return wt_bad_input(err, "%s '%s': expected a whole number from %" PRId64 " to %" PRId64,
                            option->name, text, option->least, option->most);
    return 0;
}

static int store_integer(const struct wt_option *option, const char *text, void *field, struct wt_error *err)
{
    int64_t value;
    if (parse_integer(option, text, &value, err))
        return -1;
    if (option->size == sizeof(int32_t))
        *(int32_t *)field = (int32_t)value;
    else
        *(int64_t *)field = value;
    return 0;
}

static int store_positive(const struct wt_option *option, const char *text, double *field,
                          struct wt_error *err)
{
    char *end;
    errno = 0;
    *field = strtod(text, &end);
    if (*end || errno || !(*field > 0))
        return wt_bad_input(err, "%s '%s': expected a number above 0, or inf", option->name, text);
    return 0;
}

static int store_rates(const struct wt_option *option, const char *text, struct wt_options *options,
                       struct wt_error *err)
{
    enum { MOST_RATES = 100 };
    char *list = wt_format("%s", text), *rest = list;
    int status = 0;
    options->rates.count = 0;
    while (rest && status == 0) {
        WT_PUSH(options->rates, 0);
        status =
            store_positive(option, strsep(&rest, ","), &options->rates.items[options->rates.count - 1], err);
        if (options->rates.count > MOST_RATES)
            status = wt_bad_input(err, "%s lists more than %d rates", option->name, MOST_RATES);
    }
    free(list);
    return status;
}

static int store_amount(const struct wt_option *option, const char *text, struct wt_amount *field,
                        struct wt_error *err)
{
    char *end;
    *field = (struct wt_amount){true, strtod(text, &end)};
    if (*end || !(field->value >= (double)option->least && field->value <= (double)option->most))
        return wt_bad_input(err, "%s '%s': expected a number from %" PRId64 " to %" PRId64, option->name,
                            text, option->least, option->most);
    return 0;
}

static int store(struct wt_options *options, const struct wt_option *option, const char *text,
                 struct wt_error *err)
{
    void *field = (char *)options + option->offset;
    struct wt_slo slo;
    switch (option->type) {
    case SWITCH:
    case VARY:
        *(bool *)field = true;
        return 0;
    case TEXT:
        *(const char **)field = text;
        return 0;
    case INTEGER:
        return store_integer(option, text, field, err);
    case POSITIVE:
        return store_positive(option, text, field, err);
    case RATES:
        return store_rates(option, text, options, err);
    case AMOUNT:
        return store_amount(option, text, field, err);
    case LENGTHS:
        return wt_length_range_parse(field, option->name, text, err);
    case SLO:
        if (wt_slo_parse(&slo, text, err))
            return -1;
        WT_PUSH(options->slos, slo);
        return 0;
    case FLAG_NAME:
        options->waived_flags.count -= options->waived_flags.count > 0;
        WT_PUSH(options->waived_flags, (char *)text);
        WT_PUSH(options->waived_flags, NULL);
        return 0;
    case LEARNED:
        WT_PUSH(options->learned, text);
        break;
    }
    return 0;
}

static void refuse_unknown(const char *name, const char *command, unsigned forms, struct wt_error *err)
{
    struct offer offer = offer_of(forms);
    const char *names[MOST_OPTIONS];
    size_t count = 0;
    WT_EACH(option, offer)
        names[count++] = (*option)->name;
    char near[256];
    wt_suggest(near, sizeof near, name, names, count);
    wt_error_set(err, WT_BAD_INPUT, "%s has no option %s.%s%s%s%s See `warptime %s --help`", command, name,
                 *near ? " Did you mean " : "", near, *near ? "?" : "",
                 forms & TAKES_ENGINE_FLAGS ? " The engine's own flags go after `--`." : "", command);
}

const struct wt_option *wt_option_named(const char *name, unsigned forms)
{
    struct offer offer = offer_of(forms);
    WT_EACH(option, offer)
        if (strcmp((*option)->name, name) == 0)
            return *option;
    return NULL;
}

/* Names are matched whole: an abbreviation that works today would break when an option is added. */
static const struct wt_option *find_option(const char *argument, const char *command, unsigned forms,
                                           struct wt_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    if (strcmp(argument, "-h") == 0)
        strcpy(name, "--help");
    const struct wt_option *option = wt_option_named(name, forms);
    if (!option)
        refuse_unknown(name, command, forms, err);
    return option;
}

/* Finds the value of the option at **cursor, and moves the cursor past both. */
static int take_value(const struct wt_option *option, char *const **cursor, const char **value,
                      struct wt_error *err)
{
    const char *equals = strchr(*(*cursor)++, '='), *next = **cursor;
    bool takes_flags =
        option->type == FLAG_NAME || option->offset == offsetof(struct wt_options, prefill_flags);
    *value = equals ? equals + 1 : "";
    if (!option->value_name)
        return equals && option->type == SWITCH ? wt_bad_input(err, "%s takes no value", option->name) : 0;
    if (!equals && next && (strncmp(next, "--", 2) != 0 || (takes_flags && next[2])))
        *value = *(*cursor)++;
    return **value
               ? 0
               : wt_bad_input(err, "%s needs a value: %s %s", option->name, option->name, option->value_name);
}

static int check_url_form(const struct wt_options *options, const char *needs_engine, struct wt_error *err)
{
    if (needs_engine)
        return wt_bad_input(err, "%s cannot go with --url, which loads a server as it is", needs_engine);
    if (*options->rest)
        return wt_bad_input(err, "engine flags cannot go with --url, which loads a server as it is");
    return 0;
}

int wt_options_parse(struct wt_options *options, const char *command, unsigned forms, char *const *arguments,
                     struct wt_error *err)
{
    *options =
        (struct wt_options){.gpus = 1, .tp = 1, .pp = 1, .dp = 1, .ep = 1, .replicas = 1, .host_speed = 1};
    const char *needs_engine = NULL;
    while (*arguments && (**arguments == '-' || forms & (TAKES_OPERANDS | WT_FORM_CALIBRATE)) &&
           strcmp(*arguments, "--") != 0 && !options->help) {
        if (**arguments != '-') {
            WT_PUSH(options->operands, *arguments++);
            continue;
        }
        const struct wt_option *option = find_option(*arguments, command, forms, err);
        const char *value;
        if (!option || take_value(option, &arguments, &value, err) || store(options, option, value, err))
            return -1;
        WT_PUSH(options->given, (struct wt_given_option){option->name, value});
        if (!(option->forms & WT_FORM_BENCH_URL))
            needs_engine = option->name;
    }
    options->workload.adapters = options->features.lora_adapters;
    bool separated = *arguments && strcmp(*arguments, "--") == 0;
    options->rest = arguments + separated;
    if (forms & TAKES_OPERANDS) {
        do
            WT_PUSH(options->operands, *options->rest);
        while (*options->rest++);
        options->rest = options->operands.items;
    }
    if (!options->help && wt_options_calibrate(options, forms, err))
        return -1;
    if (options->help || forms & TAKES_OPERANDS)
        return 0;
    if (*options->rest && !(forms & (WT_FORM_RUN | WT_FORM_RECORD)) &&
        !(separated && (forms & TAKES_ENGINE_FLAGS)))
        return wt_bad_input(err, "unexpected argument '%s'. See `warptime %s --help`", *options->rest,
                            command);
    return options->url ? check_url_form(options, needs_engine, err) : 0;
}

void wt_options_release(struct wt_options *options)
{
    free(options->given.items);
    free(options->rates.items);
    free(options->slos.items);
    free(options->learned.items);
    free(options->waived_flags.items);
    free(options->operands.items);
}

void wt_options_print_help(FILE *out, unsigned forms)
{
    struct offer offer = offer_of(forms);
    size_t width = 0;
    WT_EACH(option, offer)
        width = WT_MAX(width, strlen((*option)->name) + 1 +
                                  ((*option)->value_name ? strlen((*option)->value_name) : 0));
    for (size_t i = 0; i < offer.count; i++) {
        const struct wt_option *option = offer.items[i];
        fprintf(out, "  %s %-*s %s\n", option->name, (int)(width - strlen(option->name)),
                option->value_name ? option->value_name : "", option->help);
    }
}

void wt_options_visit(unsigned forms,
                      void (*visit)(const char *name, const char *value_name, const char *help))
{
    struct offer offer = offer_of(forms);
    WT_EACH(option, offer)
        visit((*option)->name, (*option)->value_name ? (*option)->value_name : "", (*option)->help);
}
