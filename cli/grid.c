#include "cli/grid.h"

#include "base/json.h"
#include "base/suggest.h"
#include "cli/option.h"
#include "model/gpu/spec.h"
#include "sim/engines/list.h"
#include "sim/serving/secrets.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 10000 };

/* Options of the sweep as a whole. */
static const char *const OF_THE_SWEEP[] = {"--vary",     "--json",   "--csv",  "--report",
                                           "--executor", "--prices", "--help", "--rent-usd-per-gpu-hour",
                                           NULL};
static const char *const OF_ONE_RUN[] = {"--timeline", "--engine-log", NULL};
/* Options that a server which is up can take another value of. */
static const char *const OF_THE_LOAD[] = {
    "--request-rate", "--max-concurrency", "--users",    "--burstiness", "--num-prompts", "--input-len",
    "--output-len",   "--prefix-len",      "--workload", "--trace",      "--slo",         NULL};

struct axis {
    char *name;                     /* With its dashes. */
    const struct wt_option *option; /* NULL for an engine's flag. */
    bool was_dashed;                /* Then it goes to the engine even if no table has it. */
    WT_ARRAY(char *) values;
    size_t at;
};
typedef WT_ARRAY(struct axis) axis_list;

/* A comma inside brackets is part of a JSON value. */
static void split_values(struct axis *axis, const char *list)
{
    int depth = 0;
    for (const char *start = list, *at = list;; at++) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        if (*at && (*at != ',' || depth > 0))
            continue;
        WT_PUSH(axis->values, g_strstrip(wt_format("%.*s", (int)(at - start), start)));
        if (!*at)
            return;
        start = at + 1;
    }
}

static int add_axis(axis_list *axes, const char *text, unsigned forms, struct wt_error *err)
{
    const char *name = text + strspn(text, "-"), *equals = strchr(name, '=');
    if (!equals || equals == name)
        return wt_bad_input(err, "--vary '%s': expected NAME=A,B,... such as tp=1,2", text);
    WT_PUSH(*axes, (struct axis){g_strdelimit(wt_format("--%.*s", (int)(equals - name), name), "_", '-'),
                                 .was_dashed = name > text});
    struct axis *axis = &axes->items[axes->count - 1];
    axis->option = wt_option_named(axis->name, forms);
    split_values(axis, equals + 1);
    WT_EACH(value, axis->values)
        if (!**value)
            return wt_bad_input(err, "--vary '%s' has an empty value", text);
    for (const struct axis *other = axes->items; other < axis; other++)
        if (strcmp(other->name, axis->name) == 0)
            return wt_bad_input(err, "%s is varied twice", axis->name + 2);
    if (g_strv_contains(OF_THE_SWEEP, axis->name) || g_strv_contains(OF_ONE_RUN, axis->name))
        return wt_bad_input(err, "%s cannot be varied", axis->name);
    return 0;
}

static int read_axes(axis_list *axes, unsigned forms, const struct wt_options *options, struct wt_error *err)
{
    const char *rates = NULL;
    WT_EACH(given, options->given) {
        if (g_strv_contains(OF_ONE_RUN, given->name))
            return wt_bad_input(err, "%s cannot go with --vary: it holds one run", given->name);
        if (strcmp(given->name, "--vary") == 0 && add_axis(axes, given->value, forms, err))
            return -1;
        rates = strcmp(given->name, "--request-rate") == 0 ? given->value : rates;
    }
    char *text = options->rates.count > 1 ? wt_format("request-rate=%s", rates) : NULL;
    int status = text ? add_axis(axes, text, forms, err) : 0;
    free(text);
    double count = 1;
    WT_EACH(axis, *axes)
        count *= (double)axis->values.count;
    if (status == 0 && count > MOST_POINTS)
        return wt_bad_input(err, "--vary makes %.0f points, and the most is %d", count, MOST_POINTS);
    return status;
}

/* 1, 0, or -1 for any other text. */
static int truth_of(const char *text)
{
    return !strcasecmp(text, "true") || !strcasecmp(text, "on")     ? 1
           : !strcasecmp(text, "false") || !strcasecmp(text, "off") ? 0
                                                                    : -1;
}

static int read_truth(const struct axis *axis, bool *is_on, struct wt_error *err)
{
    int truth = truth_of(axis->values.items[axis->at]);
    *is_on = truth > 0;
    return truth < 0 ? wt_bad_input(err, "--vary %s: '%s' is neither true nor false", axis->name + 2,
                                    axis->values.items[axis->at])
                     : 0;
}

static json_t *value_json(const char *text)
{
    json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    if (json_is_number(number))
        return number;
    json_decref(number);
    return truth_of(text) < 0 ? wt_json_text(text) : json_boolean(truth_of(text));
}

static void add_option(struct wt_words *words, const char *name, const char *value)
{
    WT_PUSH(words->list, *value ? wt_format("%s=%s", name, value) : wt_format("%s", name));
}

static bool is_varied(const axis_list *axes, const char *name)
{
    WT_EACH(axis, *axes)
        if (strcmp(axis->name, name) == 0)
            return true;
    return false;
}

static int add_options(struct wt_words *words, const axis_list *axes, const struct wt_options *options,
                       struct wt_error *err)
{
    WT_EACH(given, options->given)
        if (!g_strv_contains(OF_THE_SWEEP, given->name) && !is_varied(axes, given->name))
            add_option(words, given->name, given->value);
    WT_EACH(axis, *axes) {
        bool is_on = axis->option, is_switch = axis->option && axis->option->type == SWITCH;
        if (is_switch && read_truth(axis, &is_on, err))
            return -1;
        if (is_on)
            add_option(words, axis->name, is_switch ? "" : axis->values.items[axis->at]);
    }
    return 0;
}

static const struct wt_flag *flag_of(const struct wt_engine *engine, const char *word, bool *opposite)
{
    struct wt_spelling spelling = {0};
    if (engine->flags && wt_is_flag(word))
        wt_flag_find(engine->flags, word, &spelling, NULL);
    *opposite = spelling.opposite;
    return spelling.flag;
}

/* A switch is off only where it is absent. */
static int add_switch(struct wt_words *words, const struct axis *axis, const struct wt_engine *engine,
                      char *const *rest, struct wt_error *err)
{
    bool is_on, opposite, ignored;
    const struct wt_flag *flag = flag_of(engine, axis->name, &opposite);
    if (read_truth(axis, &is_on, err))
        return -1;
    for (; flag->form == WT_SWITCH && *rest; rest++)
        if (flag_of(engine, *rest, &ignored) == flag)
            return wt_bad_input(err, "%s is varied, so leave it out of the engine's flags", axis->name);
    char *name = wt_flag_name(flag);
    if (is_on)
        wt_words_add(words, axis->name);
    else if (flag->form == WT_TOGGLE)
        WT_PUSH(words->list, wt_format("--%s%s", opposite ? "" : "no-", name + 2));
    free(name);
    return 0;
}

static int add_flag(struct wt_words *words, const struct axis *axis, const struct wt_engine *engine,
                    char *const *rest, struct wt_error *err)
{
    bool opposite;
    const struct wt_flag *flag = flag_of(engine, axis->name, &opposite);
    char *value = axis->values.items[axis->at];
    if (!flag && engine->flags && !axis->was_dashed)
        return wt_bad_input(
            err,
            "--vary %s: that is neither an option of this command nor a flag of %s. To give it "
            "to the engine all the same, write --vary=%s=...",
            axis->name + 2, engine->title, axis->name);
    if (flag && (flag->form == WT_SWITCH || flag->form == WT_TOGGLE))
        return add_switch(words, axis, engine, rest, err);
    json_t *masked = wt_masked_json(engine, (char *[]){axis->name, value, NULL});
    bool is_secret = strcmp(json_string_value(json_array_get(masked, 1)), "***") == 0;
    json_decref(masked);
    if (is_secret)
        return wt_bad_input(err, "%s cannot be varied, as the result would show it", axis->name);
    g_auto(GStrv) parts = g_strsplit(value, " ", flag && flag->form == WT_VALUES ? -1 : 1);
    wt_words_add(words, axis->name);
    wt_words_add_all(words, parts);
    return 0;
}

static int add_flags(struct wt_words *words, const axis_list *axes, const struct wt_options *options,
                     struct wt_error *err)
{
    const char *name = options->engine;
    WT_EACH(axis, *axes)
        name = strcmp(axis->name, "--engine") == 0 ? axis->values.items[axis->at] : name;
    const struct wt_engine *engine = wt_engine_find(name, err);
    wt_words_add(words, "--");
    wt_words_add_all(words, options->rest);
    WT_EACH(axis, *axes)
        if (engine && !axis->option && add_flag(words, axis, engine, options->rest, err))
            return -1;
    return engine ? 0 : -1;
}

/* The usual router of several replicas depends on whether the load has sessions. */
static bool is_of_the_load(const char *name, const struct wt_options *options)
{
    bool chooses_router = !options->router && options->replicas + options->prefill_replicas > 1 &&
                          (strcmp(name, "--workload") == 0 || strcmp(name, "--trace") == 0);
    return g_strv_contains(OF_THE_LOAD, name) && !chooses_router;
}

static int add_point(struct wt_grid *grid, const axis_list *axes, const char *command, unsigned forms,
                     const struct wt_options *options, struct wt_error *err)
{
    struct wt_words words = {0};
    int status = add_options(&words, axes, options, err) ? -1 : add_flags(&words, axes, options, err);
    WT_PUSH(grid->points,
            (struct wt_sweep_point){wt_words_end(&words), json_object(), .setup = json_object()});
    struct wt_sweep_point *point = &grid->points.items[grid->points.count - 1];
    if (status || wt_options_parse(&point->options, command, forms, point->words, err))
        return -1;
    WT_EACH(axis, *axes) {
        json_t *value = value_json(axis->values.items[axis->at]);
        if (!is_of_the_load(axis->name, &point->options))
            json_object_set(point->setup, axis->name + 2, value);
        json_object_set_new(point->varied, axis->name + 2, value);
    }
    struct wt_gpu gpu;
    return point->options.gpu ? wt_gpu_resolve(point->options.gpu, &gpu, err) : 0;
}

/* False after the last combination. */
static bool advance(axis_list *axes)
{
    for (size_t i = axes->count; i-- > 0;) {
        if (++axes->items[i].at < axes->items[i].values.count)
            return true;
        axes->items[i].at = 0;
    }
    return false;
}

int wt_grid_make(struct wt_grid *grid, const char *command, unsigned forms, const struct wt_options *options,
                 struct wt_error *err)
{
    *grid = (struct wt_grid){0};
    axis_list axes = {0};
    int status = read_axes(&axes, forms, options, err);
    for (bool more = true; status == 0 && more; more = advance(&axes))
        status = add_point(grid, &axes, command, forms, options, err);
    WT_EACH(axis, axes) {
        WT_EACH(value, axis->values)
            free(*value);
        free(axis->values.items);
        free(axis->name);
    }
    free(axes.items);
    return status;
}

void wt_grid_release(struct wt_grid *grid)
{
    WT_EACH(point, grid->points) {
        wt_options_release(&point->options);
        wt_words_free(point->words);
        json_decref(point->varied);
        json_decref(point->setup);
        json_decref(point->outcome);
    }
    free(grid->points.items);
}

json_t *wt_point_refusal(const struct wt_error *why)
{
    const char *status = why->status == WT_INFEASIBLE  ? "does not fit"
                         : why->status == WT_BAD_INPUT ? "refused"
                                                       : "failed";
    return json_pack("{ss so}", "status", status, "error", wt_json_text(why->message));
}
