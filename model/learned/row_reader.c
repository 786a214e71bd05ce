#include "model/learned/row_reader.h"

#include "base/table.h"
#include "model/learned/row_ops.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* These follow a table's shape columns in its layout. The labels come first, in their own order. */
enum { GPU = WT_LABEL_COUNT, LATENCY, POWER, BEATS_DRAM, OTHER_COLUMNS };
/* A recording has the header of a table of GEMMs with these too, and rows of several families. */
enum { RECORDED_OP = OTHER_COLUMNS, RECORDED_BYTES };

struct wt_row_strings {
    void *tree;
};

struct range {
    int64_t least, most;
    bool optional; /* An empty cell is 0. */
};

struct wt_row_reader {
    struct wt_row_source source;
    struct wt_row_strings *strings;
    struct wt_text *text;
    struct wt_table *table;
    struct wt_table_layout layouts[WT_TABLE_COUNT];
    enum wt_table_kind kind;
    bool is_recording;
    size_t fields;
    struct range ranges[WT_ROW_SHAPE_FIELDS];
    struct wt_row row; /* The latest. Most rows have the GPU and labels of the one before. */
};

static void describe(enum wt_table_kind kind, struct wt_table_layout *layout)
{
    const char *variant = kind == WT_TABLE_MOE                              ? "routing"
                          : kind == WT_TABLE_MLA || kind == WT_TABLE_LINEAR ? "phase"
                                                                            : "op";
    const char *form = kind == WT_TABLE_LINEAR ? "family" : kind == WT_TABLE_SPARSE ? "scores" : "kv_dtype";
    const char *const others[OTHER_COLUMNS] = {
        "source", "engine", "engine_version", "timing",  "kernel",    "dtype", form,
        variant,  "gpu",    "latency_us",     "power_w", "beats_dram"};
    *layout = (struct wt_table_layout){.name = wt_table_name(kind)};
    for (const char *name; (name = wt_table_shape_name(kind, (int)layout->required));)
        layout->columns[layout->required++] = name;
    for (size_t i = 0; i < OTHER_COLUMNS; i++)
        layout->columns[layout->required + i] = others[i];
    if (kind == WT_TABLE_GEMM) {
        layout->columns[layout->required + RECORDED_OP] = "recorded_op";
        layout->columns[layout->required + RECORDED_BYTES] = "message_bytes";
    }
}

static struct range range_of(enum wt_table_kind kind, const char *column)
{
    if (strcmp(column, "gated") == 0)
        return (struct range){0, 1, false};
    if (strcmp(column, "message_bytes") == 0)
        return (struct range){1, INT64_C(1) << 50, false};
    bool optional = strcmp(column, "sms") == 0 ||
                    (kind == WT_TABLE_SPARSE && strcmp(column, "batch") != 0 && !strstr(column, "tokens"));
    bool may_be_zero = optional || strcmp(column, "window_tokens") == 0 ||
                       strcmp(column, "cached_tokens") == 0 ||
                       (kind == WT_TABLE_MIXED && !strstr(column, "head"));
    return (struct range){!may_be_zero, INT64_C(1) << 31, optional};
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const char *intern(struct wt_row_strings *strings, const char *text)
{
    char *lower = wt_format("%s", text);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    char *const *node = tsearch(lower, &strings->tree, compare_strings);
    if (!node)
        abort();
    if (*node != lower)
        free(lower);
    return *node;
}

static const char *cell(const struct wt_row_reader *reader, size_t other_column)
{
    return wt_table_cell(reader->table, reader->fields + other_column);
}

static bool has(const struct wt_row_reader *reader, size_t other_column)
{
    return wt_table_has(reader->table, reader->fields + other_column);
}

static void read_labels(struct wt_row_reader *reader)
{
    enum wt_table_kind kind = reader->row.table;
    bool typed = kind != WT_TABLE_COLLECTIVES && kind != WT_TABLE_COPIES;
    bool cached = kind >= WT_TABLE_PREFILL && kind <= WT_TABLE_MLA;
    bool varied = kind == WT_TABLE_MOE || kind == WT_TABLE_MLA || kind == WT_TABLE_COLLECTIVES ||
                  kind >= WT_TABLE_LINEAR;
    bool formed = kind == WT_TABLE_LINEAR || kind == WT_TABLE_SPARSE;
    bool dispatches = kind == WT_TABLE_ALL_TO_ALL && wt_same_name(cell(reader, WT_LABEL_VARIANT), "dispatch");
    const char **labels = reader->row.labels;
    for (size_t i = 0; i < WT_LABEL_COUNT; i++) {
        const char *text = cell(reader, i);
        if (i == WT_LABEL_DTYPE)
            text = !typed ? "" : *text ? text : dispatches ? "fp8" : "bf16";
        else if (i == WT_LABEL_KV_DTYPE && !formed)
            text = !cached ? "" : *text ? text : labels[WT_LABEL_DTYPE];
        else if (i == WT_LABEL_VARIANT && !varied)
            text = "";
        if (!labels[i] || strcasecmp(labels[i], text) != 0)
            labels[i] = intern(reader->strings, text);
    }
}

static int read_gpu(struct wt_row_reader *reader, struct wt_error *err)
{
    const char *id = cell(reader, GPU);
    const struct wt_gpu *extra = reader->source.extra_gpu, **gpu = &reader->row.gpu;
    if (extra && (reader->source.only_extra_gpu || !*id || wt_gpu_is(extra, id))) {
        *gpu = extra;
        return 0;
    }
    for (size_t i = 0; !*gpu || !wt_gpu_is(*gpu, id); i++) {
        struct wt_gpu unused;
        if (i == wt_gpu_count())
            return *id ? wt_gpu_find(id, &unused, err) : wt_bad_input(err, "gpu is empty");
        *gpu = wt_gpu_at(i);
    }
    return 0;
}

/* Plain digits, which nearly every cell is, are read here: the general parser is several times slower. */
static int read_whole(struct wt_row_reader *reader, size_t column, struct range range, int64_t *whole,
                      struct wt_error *err)
{
    const char *text = wt_table_cell(reader->table, column);
    int64_t digits_value = 0;
    int length = 0;
    for (; length < 18 && text[length] >= '0' && text[length] <= '9'; length++)
        digits_value = 10 * digits_value + (text[length] - '0');
    long double value = digits_value;
    if ((text[length] || (!length && !range.optional)) &&
        wt_table_number(reader->table, column, true, &value, err))
        return -1;
    if (!(value >= range.least && value <= range.most)) {
        wt_error_set(err, WT_BAD_INPUT, "%s is %s, but must be from %lld to %lld",
                     wt_table_layout(reader->table)->columns[column], text, (long long)range.least,
                     (long long)range.most);
        return wt_text_blame(reader->text, err);
    }
    *whole = (int64_t)value;
    return 0;
}

static int read_measure(struct wt_row_reader *reader, size_t other_column, bool needed, double *measure,
                        struct wt_error *err)
{
    size_t column = reader->fields + other_column;
    long double value = 0;
    if ((needed || *cell(reader, other_column)) && wt_table_number(reader->table, column, false, &value, err))
        return -1;
    *measure = (double)value;
    if (*measure < 1e15 && (needed ? *measure > 0 : *measure >= 0))
        return 0;
    wt_error_set(err, WT_BAD_INPUT, "%s is %s, but must be above 0 and below 1e15",
                 wt_table_layout(reader->table)->columns[column], cell(reader, other_column));
    return wt_text_blame(reader->text, err);
}

/* A boosting card can beat its rated floor, but not by this much. */
static int check_possible(const struct wt_row *row, struct wt_error *err)
{
    double floor_us = wt_row_floor_ns(row) / 1e3;
    if (row->latency_us >= floor_us / 2)
        return 0;
    return wt_bad_input(err,
                        "latency_us is %g, but %s needs at least %.4g for this work. Check the unit, the GPU "
                        "and the dtype, and that the timing waited for the GPU",
                        row->latency_us, row->gpu->id, floor_us);
}

/* Of a recording's rows, only those count that a table has and that were timed without the host. */
static bool is_wanted(struct wt_row_reader *reader)
{
    if (!reader->is_recording)
        return true;
    const char *op = cell(reader, RECORDED_OP);
    enum wt_table_kind kind =
        wt_same_name(op, wt_table_name(WT_TABLE_COPIES)) ? WT_TABLE_COPIES : WT_TABLE_GEMM;
    reader->row.table = kind;
    return wt_same_name(op, wt_table_name(kind)) && (!reader->source.family || kind == reader->kind) &&
           wt_same_name(cell(reader, WT_LABEL_TIMING), WT_TIMING_OF_RECORDINGS);
}

static int read_shape(struct wt_row_reader *reader, struct wt_error *err)
{
    int64_t *shape = reader->row.shape;
    if (reader->is_recording && reader->row.table == WT_TABLE_COPIES) {
        memset(shape, 0, sizeof reader->row.shape);
        return read_whole(reader, reader->fields + RECORDED_BYTES, range_of(WT_TABLE_COPIES, "message_bytes"),
                          shape, err);
    }
    for (size_t i = 0; i < reader->fields; i++)
        if (read_whole(reader, i, reader->ranges[i], &shape[i], err))
            return -1;
    return 0;
}

int wt_row_reader_next(struct wt_row_reader *reader, struct wt_row *row, struct wt_error *err)
{
    int status;
    while ((status = wt_table_next(reader->table, err)) > 0 && !is_wanted(reader))
        continue;
    if (status <= 0)
        return status;
    struct wt_row *next = &reader->row;
    if (read_shape(reader, err))
        return -1;
    int64_t beats_dram = 0;
    if (read_measure(reader, LATENCY, reader->source.measured, &next->latency_us, err) ||
        read_measure(reader, POWER, false, &next->power_w, err) ||
        (*cell(reader, BEATS_DRAM) &&
         read_whole(reader, reader->fields + BEATS_DRAM, (struct range){0, 1, false}, &beats_dram, err)))
        return -1;
    next->beats_dram = beats_dram;
    read_labels(reader);
    if (read_gpu(reader, err) || wt_row_check(next, err) ||
        (reader->source.measured && check_possible(next, err)))
        return wt_text_blame(reader->text, err);
    *row = *next;
    return 1;
}

static bool has_heading(const struct wt_table *table, const char *name)
{
    for (size_t i = 0; i < wt_table_width(table); i++)
        if (wt_same_name(wt_table_heading_at(table, i), name))
            return true;
    return false;
}

/* The first shape column of such a table that the header lacks, or NULL. */
static const char *missing_column(const struct wt_table *table, enum wt_table_kind kind)
{
    const char *name;
    for (int i = 0; (name = wt_table_shape_name(kind, i)) && has_heading(table, name);)
        i++;
    return name;
}

static int check_header(const struct wt_row_reader *reader, struct wt_error *err)
{
    enum wt_table_kind kind = reader->kind;
    /* A table of collectives that lacks a column still has the one that copies need. */
    if (kind == WT_TABLE_COPIES && has(reader, WT_LABEL_VARIANT))
        return wt_bad_input(err, "the header has no column '%s', which collectives need",
                            missing_column(reader->table, WT_TABLE_COLLECTIVES));
    const enum wt_table_kind *family = reader->source.family;
    if (family && *family != kind) {
        const char *missing = missing_column(reader->table, *family);
        return wt_bad_input(err, "the header is that of %s, not %s%s%s", wt_table_name(kind),
                            wt_table_name(*family), missing ? ", which needs the column " : "",
                            missing ? missing : "");
    }
    if (!has(reader, GPU) && !reader->source.extra_gpu)
        return wt_bad_input(err, "the header has no column 'gpu'; add one, or give --gpu");
    if (!has(reader, LATENCY) && reader->source.measured)
        return wt_bad_input(err, "the header has no column 'latency_us'");
    return 0;
}

static int read_header(struct wt_row_reader *reader, struct wt_error *err)
{
    for (int kind = 0; kind < WT_TABLE_COUNT; kind++)
        describe(kind, &reader->layouts[kind]);
    reader->text = wt_text_open(reader->source.path, err);
    reader->table = reader->text ? wt_table_open(reader->text, reader->layouts, WT_TABLE_COUNT, err) : NULL;
    if (!reader->table)
        return -1;
    const struct wt_table_layout *layout = wt_table_layout(reader->table);
    reader->kind = reader->row.table = (enum wt_table_kind)(layout - reader->layouts);
    reader->fields = layout->required;
    reader->is_recording = reader->kind == WT_TABLE_GEMM && has(reader, RECORDED_OP);
    if (reader->is_recording && reader->source.family && *reader->source.family == WT_TABLE_COPIES)
        reader->kind = WT_TABLE_COPIES;
    for (size_t i = 0; i < reader->fields; i++)
        reader->ranges[i] = range_of(reader->row.table, layout->columns[i]);
    return check_header(reader, err) ? wt_text_blame(reader->text, err) : 0;
}

struct wt_row_reader *wt_row_reader_open(struct wt_rows *owner, struct wt_row_source source,
                                         struct wt_error *err)
{
    if (!owner->strings)
        owner->strings = wt_alloc(1, sizeof *owner->strings);
    struct wt_row_reader *reader = wt_alloc(1, sizeof *reader);
    reader->source = source;
    reader->strings = owner->strings;
    if (read_header(reader, err) == 0)
        return reader;
    wt_row_reader_close(reader);
    return NULL;
}

enum wt_table_kind wt_row_reader_kind(const struct wt_row_reader *reader)
{
    return reader->kind;
}

const struct wt_table *wt_row_reader_table(const struct wt_row_reader *reader)
{
    return reader->table;
}

void wt_row_reader_close(struct wt_row_reader *reader)
{
    if (!reader)
        return;
    wt_table_close(reader->table);
    wt_text_close(reader->text);
    free(reader);
}

int wt_rows_read(struct wt_rows *rows, const char *path, const struct wt_gpu *extra_gpu, bool measured,
                 struct wt_error *err)
{
    struct wt_row_source source = {.path = path, .extra_gpu = extra_gpu, .measured = measured};
    struct wt_row_reader *reader = wt_row_reader_open(rows, source, err);
    struct wt_row row;
    int status = -1;
    while (reader && (status = wt_row_reader_next(reader, &row, err)) > 0)
        WT_PUSH(rows->rows, row);
    wt_row_reader_close(reader);
    return status;
}

void wt_rows_release(struct wt_rows *rows)
{
    if (rows->strings)
        tdestroy(rows->strings->tree, free);
    free(rows->strings);
    free(rows->rows.items);
    *rows = (struct wt_rows){0};
}
