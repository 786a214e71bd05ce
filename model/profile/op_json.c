#include "model/profile/op_json.h"

#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define X(id, name) name,
static const char *const KINDS[] = {WT_OP_KINDS(X)}, *const SIZES[] = {WT_STEP_SIZES(X)},
                         *const STEPS[] = {WT_STEP_KINDS(X)}, *const SELECTIONS[] = {WT_SELECTIONS(X)};
#undef X

static const double MOST_SLOPE = 1e15, MOST_LAUNCHES = 1e6;

static json_t *number_json(double number)
{
    return number == floor(number) ? json_integer((json_int_t)number) : json_real(number);
}

/* NULL for a formula that is 0. */
static json_t *formula_json(const struct wt_formula *formula)
{
    json_t *terms = json_object();
    for (int size = 0; size < WT_SIZE_COUNT; size++)
        if (formula->slopes[size] > 0)
            json_object_set_new(terms, SIZES[size], number_json(formula->slopes[size]));
    if (json_object_size(terms))
        return terms;
    json_decref(terms);
    return NULL;
}

static json_t *fixed_json(const struct wt_op *op, const struct wt_op_field *field)
{
    int64_t value = wt_field_get(op, field);
    if (field->names)
        return value > field->most    ? json_integer(value)
               : *field->names[value] ? json_string(field->names[value])
                                      : NULL;
    return !value ? NULL : field->most == 1 ? json_true() : json_integer(value);
}

static bool are_alike(struct wt_launches a, struct wt_launches b)
{
    return a.count == b.count && (a.count == 0 || a.factor == b.factor);
}

/* Rows of [least size, count] or [least size, count, factor], or one count for all sizes. NULL for none. */
static json_t *launches_json(const struct wt_launches launches[WT_BRACKETS])
{
    json_t *rows = json_array();
    for (int i = 0; i < WT_BRACKETS; i++) {
        if (are_alike(launches[i], i ? launches[i - 1] : (struct wt_launches){0}))
            continue;
        bool plain = launches[i].factor == 1 || launches[i].count == 0;
        json_array_append_new(rows, json_pack("[i o o*]", i ? (1 << (i - 1)) + 1 : 1,
                                              number_json(launches[i].count),
                                              plain ? NULL : number_json(launches[i].factor)));
    }
    bool even = json_array_size(rows) == 1 && launches[0].count > 0 && launches[0].factor == 1;
    if (json_array_size(rows) && !even)
        return rows;
    json_decref(rows);
    return even ? number_json(launches[0].count) : NULL;
}

static void put(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(object, key, value);
}

json_t *wt_profiled_op_json(const struct wt_profiled_op *op)
{
    json_t *json = json_pack("{so ss}", "name", wt_json_text(op->name), "kind", KINDS[op->op.kind]);
    put(json, wt_impl_field.name, fixed_json(&op->op, &wt_impl_field));
    const struct wt_op_field *fields = wt_op_fields(op->op.kind);
    for (size_t i = 0; fields[i].name; i++)
        put(json, fields[i].name,
            fields[i].grain ? formula_json(&op->formulas[i]) : fixed_json(&op->op, &fields[i]));
    put(json, "takes", op->op.kind == WT_OP_ATTENTION ? json_string(SELECTIONS[op->selection]) : NULL);
    put(json, "needs", op->needs ? json_string(SIZES[op->needs]) : NULL);
    put(json, "samples", op->samples ? json_true() : NULL);
    for (int kind = 0; kind < WT_STEP_KIND_COUNT; kind++)
        put(json, STEPS[kind], launches_json(op->launches[kind]));
    return json;
}

/* The index of a name, or -1. */
static int read_name(const char *key, const char *name, const char *const *names, size_t count,
                     struct wt_error *err)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return (int)i;
    return name ? wt_bad_input(err, "\"%s\" has the unknown name '%s'", key, name)
                : wt_bad_input(err, "\"%s\" must be a text", key);
}

static bool is_amount(const json_t *value, double most)
{
    return json_is_number(value) && json_number_value(value) >= 0 && json_number_value(value) <= most;
}

static int read_formula(struct wt_formula *formula, const char *key, json_t *terms, struct wt_error *err)
{
    const char *name;
    json_t *slope;
    if (!json_is_object(terms))
        return wt_bad_input(err, "\"%s\" must be an object such as {\"tokens\": 2}", key);
    json_object_foreach(terms, name, slope) {
        int size = read_name(key, name, SIZES, WT_SIZE_COUNT, err);
        if (size < 0)
            return -1;
        if (!is_amount(slope, MOST_SLOPE))
            return wt_bad_input(err, "\"%s\" needs numbers from 0 to %g", key, MOST_SLOPE);
        formula->slopes[size] = json_number_value(slope);
    }
    return 0;
}

static int read_fixed(struct wt_op *op, const struct wt_op_field *field, const json_t *json,
                      struct wt_error *err)
{
    int64_t value = json_is_integer(json) ? json_integer_value(json) : -1;
    if (field->names) {
        if ((value = read_name(field->name, json_string_value(json), field->names, field->most + 1, err)) < 0)
            return -1;
    } else if (field->most == 1) {
        if (!json_is_boolean(json))
            return wt_bad_input(err, "\"%s\" must be true or false", field->name);
        value = json_is_true(json);
    } else if (value < field->least || value > field->most) {
        return wt_bad_input(err, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, field->name,
                            field->least, field->most);
    }
    wt_field_set(op, field, value);
    return 0;
}

static int read_launches(struct wt_launches launches[WT_BRACKETS], const char *key, const json_t *rows,
                         double most, struct wt_error *err)
{
    bool even = is_amount(rows, most), valid = even || json_is_array(rows);
    for (int i = 0; even && i < WT_BRACKETS; i++)
        launches[i] = (struct wt_launches){json_number_value(rows), 1};
    int earlier = -1;
    for (size_t i = 0; valid && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *count = json_array_get(row, 1),
                     *factor = json_array_get(row, 2);
        int64_t least = json_integer_value(json_array_get(row, 0));
        int first = wt_bracket_of(least);
        valid = first > earlier && least == (first ? (1 << (first - 1)) + 1 : 1) &&
                json_array_size(row) <= 3 && is_amount(count, most) &&
                (!factor || is_amount(factor, MOST_LAUNCHES));
        for (int bracket = earlier = first; bracket < WT_BRACKETS; bracket++)
            launches[bracket] =
                (struct wt_launches){json_number_value(count), factor ? json_number_value(factor) : 1};
    }
    return valid ? 0
                 : wt_bad_input(
                       err,
                       "\"%s\" must be a count, or rows of a size, a count and perhaps a factor, whose "
                       "sizes rise through 1, 2, 3, 5, 9 and so on",
                       key);
}

static int read_member(struct wt_profiled_op *op, const char *key, json_t *value, struct wt_error *err)
{
    const struct wt_op_field *fields = wt_op_fields(op->op.kind);
    for (size_t i = 0; fields[i].name; i++)
        if (strcmp(key, fields[i].name) == 0)
            return fields[i].grain ? read_formula(&op->formulas[i], key, value, err)
                                   : read_fixed(&op->op, &fields[i], value, err);
    for (int kind = 0; kind < WT_STEP_KIND_COUNT; kind++)
        if (strcmp(key, STEPS[kind]) == 0)
            return read_launches(op->launches[kind], key, value, MOST_LAUNCHES, err);
    if (strcmp(key, wt_impl_field.name) == 0)
        return read_fixed(&op->op, &wt_impl_field, value, err);
    int index = 0;
    if (strcmp(key, "takes") == 0 && op->op.kind == WT_OP_ATTENTION)
        op->selection = index = read_name(key, json_string_value(value), SELECTIONS, WT_SELECTION_COUNT, err);
    else if (strcmp(key, "needs") == 0)
        op->needs = index = read_name(key, json_string_value(value), SIZES, WT_SIZE_COUNT, err);
    else if (strcmp(key, "samples") == 0 && json_is_boolean(value))
        op->samples = json_is_true(value);
    else if (strcmp(key, "name") != 0 && strcmp(key, "kind") != 0)
        return wt_bad_input(err, "an op of this kind has no such \"%s\"", key);
    return index < 0 ? -1 : 0;
}

static int check_whole(const struct wt_op *op, const json_t *json, struct wt_error *err)
{
    for (const struct wt_op_field *field = wt_op_fields(op->kind); field->name; field++)
        if (field->least && !json_object_get(json, field->name))
            return wt_bad_input(err, "it has no \"%s\"", field->name);
    if (op->kind == WT_OP_ATTENTION && op->attention.kv_heads > op->attention.heads)
        return wt_bad_input(err, "\"kv_heads\" is above \"heads\"");
    if (op->kind == WT_OP_MOE && WT_MAX(op->moe.top_k, op->moe.ep) > op->moe.experts)
        return wt_bad_input(err, "\"top_k\" or \"ep\" is above \"experts\"");
    return 0;
}

int wt_profiled_op_read(struct wt_profiled_op *op, json_t *json, struct wt_error *err)
{
    *op = (struct wt_profiled_op){.name = json_string_value(json_object_get(json, "name"))};
    if (!op->name)
        return wt_bad_input(err, "it must be an object with a \"name\"");
    int kind =
        read_name("kind", json_string_value(json_object_get(json, "kind")), KINDS, WT_OP_KIND_COUNT, err);
    if (kind < 0)
        return -1;
    if (!wt_op_fields(op->op.kind = kind))
        return wt_bad_input(err, "a learned file cannot have an op of the kind '%s'", KINDS[kind]);
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value)
        if (read_member(op, key, value, err))
            return -1;
    return check_whole(&op->op, json, err);
}

json_t *wt_bracket_times_json(const double times_ns[WT_BRACKETS])
{
    struct wt_launches rows[WT_BRACKETS];
    for (int i = 0; i < WT_BRACKETS; i++)
        rows[i] = (struct wt_launches){round(times_ns[i]), 1};
    json_t *json = launches_json(rows);
    return json ? json : json_integer(0);
}

int wt_bracket_times_read(double times_ns[WT_BRACKETS], const char *key, const json_t *json, double most_ns,
                          struct wt_error *err)
{
    struct wt_launches rows[WT_BRACKETS] = {0};
    int status = read_launches(rows, key, json, most_ns, err);
    for (int i = 0; i < WT_BRACKETS; i++)
        times_ns[i] = fmin(rows[i].count * rows[i].factor, most_ns);
    return status;
}
