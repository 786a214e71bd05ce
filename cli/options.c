#include "cli/options.h"

#include "base/suggest.h"
#include "sim/device/ledger.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum value_type {
    SWITCH,
    TEXT,
    INTEGER,  /* From `least` to `most`. */
    POSITIVE, /* A real number, or inf. */
    LENGTHS,
    SLO,
    ONLY_ONE, /* A degree of parallelism, of which only 1 is supported. */
    RESERVED, /* A name that is taken, for something that is not supported. */
};

struct option {
    const char *name, *value_name;
    unsigned forms;
    enum value_type type;
    size_t offset, size;
    const char *help;
    int64_t least, most;
};

#define FIELD(member) offsetof(struct wt_options, member), sizeof(((struct wt_options *)0)->member)
#define NO_FIELD 0, 0
#define ANY 0, 0
enum {
    RUN = WT_FORM_RUN,
    ENGINE = WT_FORM_BENCH,
    BENCH = WT_FORM_BENCH | WT_FORM_BENCH_URL,
    ALL = RUN | BENCH | WT_FORM_LIST | WT_FORM_DOCTOR | WT_FORM_FOLDER,
    MOST_REQUESTS = 10000000,
};

static const struct option OPTIONS[] = {
    {"--model", "M", BENCH | WT_FORM_FOLDER, TEXT, FIELD(model),
     "a preset, a Hugging Face name, a config.json or its folder", ANY},
    {"--gpu", "ID", RUN | ENGINE, TEXT, FIELD(gpu), "an id from `warptime gpus`, or a JSON spec file", ANY},
    {"--gpus", "N", RUN, INTEGER, FIELD(gpus), "how many GPUs the command sees (1)", 1, WT_MAX_GPUS},
    {"--engine", "NAME", ENGINE, TEXT, FIELD(engine), "the engine, found on PATH (vllm)", ANY},
    {"--url", "URL", BENCH, TEXT, FIELD(url), "load a server that is already up; --model is its name there",
     ANY},
    {"--trace", "FILE", BENCH, TEXT, FIELD(workload.trace),
     "replay an Azure, Vidur, BurstGPT or Mooncake trace", ANY},
    {"--workload", "PRESET", BENCH, TEXT, FIELD(workload.preset), "chat, code or summarize", ANY},
    {"--input-len", "N", BENCH, LENGTHS, FIELD(workload.input_len), "prompt tokens; LO:HI draws uniformly",
     ANY},
    {"--output-len", "N", BENCH, LENGTHS, FIELD(workload.output_len), "output tokens; LO:HI draws uniformly",
     ANY},
    {"--prefix-len", "N", BENCH, INTEGER, FIELD(workload.prefix_len),
     "tokens that all prompts start with, on top of their length (0)", 0, WT_MAX_REQUEST_TOKENS},
    {"--num-prompts", "N", BENCH, INTEGER, FIELD(workload.num_prompts),
     "requests to send (all of a trace, or else 1000)", 1, MOST_REQUESTS},
    {"--request-rate", "R", BENCH, POSITIVE, FIELD(workload.request_rate),
     "requests a second; inf sends all at once (a trace's own, or inf)", ANY},
    {"--burstiness", "X", BENCH, POSITIVE, FIELD(workload.burstiness),
     "below 1 is burstier than Poisson, inf is even (1)", ANY},
    {"--max-concurrency", "N", BENCH, INTEGER, FIELD(max_concurrency),
     "the most requests in flight (no limit)", 1, MOST_REQUESTS},
    {"--slo", "M:S:MS", BENCH, SLO, NO_FIELD, "an objective such as ttft:p99:1000; repeatable", ANY},
    {"--host-speed", "X", RUN | ENGINE, POSITIVE, FIELD(host_speed),
     "the host's CPU against the reference; inf removes host time (1)", ANY},
    {"--realtime", NULL, RUN, SWITCH, FIELD(realtime), "follow the wall clock, for clients outside the run",
     ANY},
    {"--seed", "N", RUN | BENCH, INTEGER, FIELD(workload.seed), "for all that is drawn at random (0)", 0,
     INT64_MAX},
    {"--timeline", "FILE", RUN | ENGINE, TEXT, FIELD(timeline),
     "write every GPU op: msgpack, or for Perfetto if FILE ends in .json", ANY},
    {"--engine-log", "FILE", ENGINE, TEXT, FIELD(engine_log),
     "where the engine's output goes (a file in the cache)", ANY},
    {"--json", "FILE", ALL, TEXT, FIELD(json), "write the full result; - for standard output", ANY},
    {"--help", NULL, ALL, SWITCH, FIELD(help), "show this", ANY},
    {"--tp", "N", ENGINE, ONLY_ONE, NO_FIELD, NULL, 1, INT32_MAX},
    {"--pp", "N", ENGINE, ONLY_ONE, NO_FIELD, NULL, 1, INT32_MAX},
    {"--dp", "N", ENGINE, ONLY_ONE, NO_FIELD, NULL, 1, INT32_MAX},
    {"--ep", "N", ENGINE, ONLY_ONE, NO_FIELD, NULL, 1, INT32_MAX},
    {"--replicas", "N", ENGINE, ONLY_ONE, NO_FIELD, NULL, 1, INT32_MAX},
    {"--prefill-replicas", NULL, ENGINE, RESERVED, NO_FIELD, NULL, ANY},
    {"--prefill-tp", NULL, ENGINE, RESERVED, NO_FIELD, NULL, ANY},
    {"--gpus-per-node", NULL, RUN | ENGINE, RESERVED, NO_FIELD, NULL, ANY},
    {"--cost-model", NULL, ALL, RESERVED, NO_FIELD, NULL, ANY},
};
enum { OPTION_COUNT = WT_COUNT(OPTIONS) };

static int parse_integer(const struct option *option, const char *text, int64_t *value, struct wt_error *err)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *value < option->least || *value > option->most)
        return wt_bad_input(err, "%s '%s': expected a whole number from %" PRId64 " to %" PRId64,
                            option->name, text, option->least, option->most);
    return 0;
}

static int store_integer(const struct option *option, const char *text, void *field, struct wt_error *err)
{
    int64_t value;
    if (parse_integer(option, text, &value, err))
        return -1;
    if (option->type == ONLY_ONE)
        return value == 1 ? 0
                          : wt_bad_input(err, "%s %s is not supported yet: bench runs one replica on one GPU",
                                         option->name, text);
    if (option->size == sizeof(int32_t))
        *(int32_t *)field = (int32_t)value;
    else
        *(int64_t *)field = value;
    return 0;
}

static int store_positive(const struct option *option, const char *text, double *field, struct wt_error *err)
{
    char *end;
    errno = 0;
    *field = strtod(text, &end);
    if (*end || errno || !(*field > 0))
        return wt_bad_input(err, "%s '%s': expected a number above 0, or inf", option->name, text);
    return 0;
}

static int store(struct wt_options *options, const struct option *option, const char *text,
                 struct wt_error *err)
{
    void *field = (char *)options + option->offset;
    struct wt_slo slo;
    switch (option->type) {
    case SWITCH:
        *(bool *)field = true;
        return 0;
    case TEXT:
        *(const char **)field = text;
        return 0;
    case INTEGER:
    case ONLY_ONE:
        return store_integer(option, text, field, err);
    case POSITIVE:
        return store_positive(option, text, field, err);
    case LENGTHS:
        return wt_length_range_parse(field, option->name, text, err);
    case SLO:
        if (wt_slo_parse(&slo, text, err))
            return -1;
        WT_PUSH(options->slos, slo);
        return 0;
    case RESERVED:
        break;
    }
    return wt_bad_input(err, "%s is not supported yet", option->name);
}

static void refuse_unknown(const char *name, const char *command, unsigned forms, struct wt_error *err)
{
    const char *names[OPTION_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if ((OPTIONS[i].forms & forms) && OPTIONS[i].help)
            names[count++] = OPTIONS[i].name;
    char near[256];
    wt_suggest(near, sizeof near, name, names, count);
    wt_error_set(err, WT_BAD_INPUT, "%s has no option %s.%s%s%s%s See `warptime %s --help`", command, name,
                 *near ? " Did you mean " : "", near, *near ? "?" : "",
                 forms & ENGINE ? " The engine's own flags go after `--`." : "", command);
}

/* Names are matched whole: an abbreviation that works today would break when an option is added. */
static const struct option *find_option(const char *argument, const char *command, unsigned forms,
                                        struct wt_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    if (strcmp(argument, "-h") == 0)
        strcpy(name, "--help");
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if ((OPTIONS[i].forms & forms) && strcmp(OPTIONS[i].name, name) == 0)
            return &OPTIONS[i];
    refuse_unknown(name, command, forms, err);
    return NULL;
}

/* Finds the value of the option at **cursor, and moves the cursor past both. */
static int take_value(const struct option *option, char *const **cursor, const char **value,
                      struct wt_error *err)
{
    const char *equals = strchr(*(*cursor)++, '='), *next = **cursor;
    *value = equals ? equals + 1 : "";
    if (!option->value_name)
        return equals && option->type == SWITCH ? wt_bad_input(err, "%s takes no value", option->name) : 0;
    if (!equals && next && strncmp(next, "--", 2) != 0)
        *value = *(*cursor)++;
    return **value
               ? 0
               : wt_bad_input(err, "%s needs a value: %s %s", option->name, option->name, option->value_name);
}

static int check_url_form(const struct wt_options *options, const bool *given, struct wt_error *err)
{
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (given[i] && !(OPTIONS[i].forms & WT_FORM_BENCH_URL))
            return wt_bad_input(err, "%s cannot go with --url, which loads a server as it is",
                                OPTIONS[i].name);
    if (*options->rest)
        return wt_bad_input(err, "engine flags cannot go with --url, which loads a server as it is");
    return 0;
}

int wt_options_parse(struct wt_options *options, const char *command, unsigned forms, char *const *arguments,
                     struct wt_error *err)
{
    *options = (struct wt_options){.gpus = 1, .host_speed = 1, .engine = "vllm"};
    bool given[OPTION_COUNT] = {0};
    while (*arguments && **arguments == '-' && strcmp(*arguments, "--") != 0 && !options->help) {
        const struct option *option = find_option(*arguments, command, forms, err);
        const char *value;
        if (!option || take_value(option, &arguments, &value, err) || store(options, option, value, err))
            return -1;
        given[option - OPTIONS] = true;
    }
    bool separated = *arguments && strcmp(*arguments, "--") == 0;
    options->rest = arguments + separated;
    if (options->help)
        return 0;
    if (*options->rest && !(forms & RUN) && !(separated && (forms & ENGINE)))
        return wt_bad_input(err, "unexpected argument '%s'. See `warptime %s --help`", *options->rest,
                            command);
    return options->url ? check_url_form(options, given, err) : 0;
}

void wt_options_release(struct wt_options *options)
{
    free(options->slos.items);
}

void wt_options_print_help(FILE *out, unsigned forms)
{
    for (const struct option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++) {
        if (!(option->forms & forms) || !option->help)
            continue;
        char usage[64];
        snprintf(usage, sizeof usage, "%s %s", option->name, option->value_name ? option->value_name : "");
        fprintf(out, "  %-21s%s\n", usage, option->help);
    }
}
