/* A fitted model's file; docs/internals/cost-model.md has the format. */
#include "base/hash.h"
#include "base/memory.h"
#include "model/learned/stage.h"

#include <errno.h>
#include <math.h>
#include <msgpack.h>
#include <stdio.h>

static const char FORMAT[] = "warptime-cost-model";
/* The trees correct one particular analytical model, so a change to its formulas needs a new version too.
 * Version 2 added the tables from WT_TABLE_LINEAR on. */
enum { VERSION = 2 };
enum { LEAF_MARK = 255, NODE_BYTES = 3, MAX_DEPTH = 1024, MAX_FILE_BYTES = 64 << 20 };
/* The throttling exponent, then the constants, which are all doubles. */
enum { NUMBERS = 1 + WT_ARCHITECTURE_COUNT * sizeof(struct wt_constants) / sizeof(double) };

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

static void pack_series(msgpack_packer *packer, const struct wt_series *series)
{
    msgpack_pack_array(packer, 4 + 2 * WT_ROW_SHAPE_FIELDS);
    msgpack_pack_bin_with_body(packer, series->tags, sizeof series->tags);
    msgpack_pack_int(packer, series->lineage);
    msgpack_pack_int(packer, series->sustained);
    msgpack_pack_int64(packer, series->rows);
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++) {
        msgpack_pack_int64(packer, series->least[i]);
        msgpack_pack_int64(packer, series->most[i]);
    }
}

static void pack_forest(msgpack_packer *packer, const struct wt_forest *forest)
{
    msgpack_pack_bin(packer, NODE_BYTES * forest->nodes.count);
    WT_EACH(node, forest->nodes) {
        uint8_t split[] = {node->input, node->low, node->span};
        uint8_t leaf[] = {LEAF_MARK, (uint16_t)node->value & 255, (uint16_t)node->value >> 8};
        msgpack_pack_bin_body(packer, node->inside ? split : leaf, NODE_BYTES);
    }
}

static void pack_stage(msgpack_packer *packer, const struct wt_stage *stage)
{
    msgpack_pack_array(packer, 6);
    pack_text(packer, wt_table_name(stage->table));
    msgpack_pack_array(packer, WT_TAG_COUNT);
    for (int tag = 0; tag < WT_TAG_COUNT; tag++) {
        msgpack_pack_array(packer, stage->names[tag].count);
        WT_EACH(name, stage->names[tag])
            pack_text(packer, *name);
    }
    msgpack_pack_array(packer, WT_FEATURE_COUNT);
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++) {
        msgpack_pack_array(packer, stage->edges[feature].count);
        WT_EACH(edge, stage->edges[feature])
            msgpack_pack_float(packer, *edge);
    }
    msgpack_pack_array(packer, stage->series.count);
    WT_EACH(series, stage->series)
        pack_series(packer, series);
    for (int which = 0; which < WT_FOREST_COUNT; which++)
        pack_forest(packer, &stage->forests[which]);
}

void *wt_model_encode(const struct wt_model *model, size_t *size)
{
    msgpack_sbuffer body = {0}, file = {0};
    msgpack_packer packer;
    msgpack_packer_init(&packer, &body, msgpack_sbuffer_write);
    double numbers[NUMBERS] = {model->throttle_exponent};
    memcpy(numbers + 1, model->constants, sizeof model->constants);
    msgpack_pack_array(&packer, 2);
    msgpack_pack_array(&packer, NUMBERS);
    for (int i = 0; i < NUMBERS; i++)
        msgpack_pack_double(&packer, numbers[i]);
    msgpack_pack_array(&packer, model->stages.count);
    WT_EACH(stage, model->stages)
        pack_stage(&packer, stage);

    msgpack_packer_init(&packer, &file, msgpack_sbuffer_write);
    pack_text(&packer, FORMAT);
    msgpack_pack_int(&packer, VERSION);
    msgpack_pack_uint64(&packer, wt_digest(WT_DIGEST_START, body.data, body.size));
    msgpack_sbuffer_write(&file, body.data, body.size);
    msgpack_sbuffer_destroy(&body);
    *size = file.size;
    return msgpack_sbuffer_release(&file);
}

static bool is_array(const msgpack_object *value, size_t least, size_t most)
{
    return value->type == MSGPACK_OBJECT_ARRAY && value->via.array.size >= least &&
           value->via.array.size <= most;
}

static bool is_text(const msgpack_object *value, const char *text)
{
    return value->type == MSGPACK_OBJECT_STR && value->via.str.size == strlen(text) &&
           !memcmp(value->via.str.ptr, text, strlen(text));
}

static bool is_whole(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
}

#define ITEM(value, index) (&(value)->via.array.ptr[index])
#define EACH_ITEM(item, value)                                                                               \
    for (const msgpack_object *item = ITEM(value, 0); item < ITEM(value, (value)->via.array.size); item++)

static bool read_series(struct wt_stage *stage, const msgpack_object *value)
{
    enum { FIELDS = 4 + 2 * WT_ROW_SHAPE_FIELDS };
    if (!is_array(value, FIELDS, FIELDS) || ITEM(value, 0)->type != MSGPACK_OBJECT_BIN ||
        ITEM(value, 0)->via.bin.size != WT_TAG_COUNT)
        return false;
    for (int i = 1; i < FIELDS; i++)
        if (!is_whole(ITEM(value, i)) || ITEM(value, i)->via.i64 < 0)
            return false;
    struct wt_series series = {.lineage = (uint16_t)ITEM(value, 1)->via.u64,
                               .sustained = ITEM(value, 2)->via.u64,
                               .rows = ITEM(value, 3)->via.i64};
    memcpy(series.tags, ITEM(value, 0)->via.bin.ptr, WT_TAG_COUNT);
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++) {
        series.least[i] = ITEM(value, 4 + 2 * i)->via.i64;
        series.most[i] = ITEM(value, 5 + 2 * i)->via.i64;
    }
    for (int tag = 0; tag < WT_TAG_COUNT; tag++)
        if (series.tags[tag] >= stage->names[tag].count)
            return false;
    WT_PUSH(stage->series, series);
    return true;
}

/* Reads the subtree that starts at the forest's next node. The forest has room for all the bytes. */
static bool read_subtree(struct wt_forest *forest, const msgpack_object_bin *bytes, int depth)
{
    size_t index = forest->nodes.count;
    if (depth > MAX_DEPTH || (index + 1) * NODE_BYTES > bytes->size)
        return false;
    const uint8_t *at = (const uint8_t *)bytes->ptr + index * NODE_BYTES;
    if (at[0] == LEAF_MARK) {
        forest->nodes.items[forest->nodes.count++] = (struct wt_node){.value = (int16_t)(at[1] | at[2] << 8)};
        return true;
    }
    forest->nodes.items[forest->nodes.count++] = (struct wt_node){at[0], at[1], at[2], .inside = 1};
    if (at[0] >= WT_INPUT_COUNT || (at[0] < WT_FEATURE_COUNT && at[1]) ||
        !read_subtree(forest, bytes, depth + 1))
        return false;
    forest->nodes.items[index].skip = forest->nodes.count - index;
    return read_subtree(forest, bytes, depth + 1);
}

static bool read_inputs(struct wt_stage *stage, const msgpack_object *names, const msgpack_object *edges)
{
    if (!is_array(names, WT_TAG_COUNT, WT_TAG_COUNT) || !is_array(edges, WT_FEATURE_COUNT, WT_FEATURE_COUNT))
        return false;
    for (int tag = 0; tag < WT_TAG_COUNT; tag++) {
        if (!is_array(ITEM(names, tag), 1, WT_UNSEEN))
            return false;
        EACH_ITEM(name, ITEM(names, tag)) {
            if (name->type != MSGPACK_OBJECT_STR)
                return false;
            WT_PUSH(stage->names[tag], wt_format("%.*s", (int)name->via.str.size, name->via.str.ptr));
        }
    }
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++) {
        if (!is_array(ITEM(edges, feature), 0, UINT8_MAX))
            return false;
        EACH_ITEM(edge, ITEM(edges, feature)) {
            if (edge->type != MSGPACK_OBJECT_FLOAT32)
                return false;
            WT_PUSH(stage->edges[feature], (float)edge->via.f64);
        }
    }
    return true;
}

static bool read_forest(struct wt_forest *forest, const msgpack_object *value)
{
    if (value->type != MSGPACK_OBJECT_BIN)
        return false;
    forest->nodes.items = wt_reserve(NULL, &forest->nodes.capacity, value->via.bin.size / NODE_BYTES + 1,
                                     sizeof(struct wt_node));
    while (forest->nodes.count * NODE_BYTES < value->via.bin.size) {
        uint32_t root = forest->nodes.count;
        WT_PUSH(forest->roots, root);
        if (!read_subtree(forest, &value->via.bin, 0) || forest->nodes.count - root > UINT16_MAX)
            return false;
    }
    return true;
}

static bool read_stage(struct wt_stage *stage, const msgpack_object *value)
{
    if (!is_array(value, 6, 6) || !read_inputs(stage, ITEM(value, 1), ITEM(value, 2)) ||
        !is_array(ITEM(value, 3), 1, SIZE_MAX))
        return false;
    while (stage->table < WT_TABLE_COUNT && !is_text(ITEM(value, 0), wt_table_name(stage->table)))
        stage->table++;
    EACH_ITEM(series, ITEM(value, 3))
        if (!read_series(stage, series))
            return false;
    return stage->table < WT_TABLE_COUNT && read_forest(&stage->forests[WT_FOREST_GENERAL], ITEM(value, 4)) &&
           read_forest(&stage->forests[WT_FOREST_OWN], ITEM(value, 5));
}

static bool read_numbers(struct wt_model *model, const msgpack_object *value)
{
    double numbers[NUMBERS];
    if (!is_array(value, NUMBERS, NUMBERS))
        return false;
    for (int i = 0; i < NUMBERS; i++) {
        numbers[i] = ITEM(value, i)->via.f64;
        if (ITEM(value, i)->type != MSGPACK_OBJECT_FLOAT64 || !(numbers[i] >= 0 && numbers[i] < 1e6))
            return false;
    }
    model->throttle_exponent = numbers[0];
    memcpy(model->constants, numbers + 1, sizeof model->constants);
    for (int architecture = 0; architecture < WT_ARCHITECTURE_COUNT; architecture++) {
        for (int family = 0; family < WT_KERNEL_FAMILIES; family++) {
            const struct wt_kernel_constants *k = &model->constants[architecture].kernels[family];
            if (k->math_efficiency < 0.01 || k->dram_efficiency < 0.01 || k->sm_bytes_per_clock < 1 ||
                k->overlap < 1)
                return false;
        }
    }
    return model->throttle_exponent <= 1;
}

static int read_body(struct wt_model *model, const msgpack_object *body, const char *name,
                     struct wt_error *err)
{
    if (!is_array(body, 2, 2) || !read_numbers(model, ITEM(body, 0)) || !is_array(ITEM(body, 1), 0, SIZE_MAX))
        return wt_bad_input(err, "%s: the constants of the cost model are malformed", name);
    EACH_ITEM(stage, ITEM(body, 1)) {
        WT_PUSH(model->stages, (struct wt_stage){0});
        if (!read_stage(&model->stages.items[model->stages.count - 1], stage))
            return wt_bad_input(err, "%s: stage %zu of the cost model is malformed", name,
                                model->stages.count);
    }
    return 0;
}

static int read_file(struct wt_model *model, msgpack_unpacked *value, const char *bytes, size_t size,
                     const char *name, struct wt_error *err)
{
    size_t offset = 0;
#define NEXT() (msgpack_unpack_next(value, bytes, size, &offset) == MSGPACK_UNPACK_SUCCESS)
    if (size <= sizeof FORMAT || memcmp(bytes + 1, FORMAT, strlen(FORMAT)) != 0 || !NEXT())
        return wt_bad_input(err, "%s is not a cost model; `warptime fit` makes one", name);
    if (NEXT() && is_whole(&value->data) && value->data.via.u64 > VERSION)
        return wt_bad_input(err,
                            "%s has format version %llu, and this warptime reads up to %d: upgrade warptime",
                            name, (unsigned long long)value->data.via.u64, VERSION);
    if (!is_whole(&value->data) || !value->data.via.u64 || !NEXT() || !is_whole(&value->data) ||
        value->data.via.u64 != wt_digest(WT_DIGEST_START, bytes + offset, size - offset) || !NEXT())
        return wt_bad_input(err, "%s is damaged or cut short: its checksum does not match", name);
#undef NEXT
    return read_body(model, &value->data, name, err);
}

struct wt_model *wt_model_decode(const void *bytes, size_t size, const char *name, struct wt_error *err)
{
    struct wt_model *model = wt_alloc(1, sizeof *model);
    msgpack_unpacked value;
    msgpack_unpacked_init(&value);
    int failed = read_file(model, &value, bytes, size, name, err);
    msgpack_unpacked_destroy(&value);
    if (failed)
        wt_model_free(model);
    return failed ? NULL : model;
}

static bool has_table(const struct wt_model *model, enum wt_table_kind table)
{
    WT_EACH(stage, model->stages)
        if (stage->table == table)
            return true;
    return false;
}

/* A refinement of an earlier built-in model has the same constants, so the later tables' trees hold for it.
 */
static void add_later_tables(struct wt_model *model)
{
    if (has_table(model, WT_TABLE_LINEAR) && has_table(model, WT_TABLE_SPARSE) &&
        has_table(model, WT_TABLE_ALL_TO_ALL))
        return;
    struct wt_model *shipped = wt_model_copy_of_shipped();
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): they are copies, if they are equal at all.
    bool refines = memcmp(model->constants, shipped->constants, sizeof model->constants) == 0;
    WT_EACH(stage, shipped->stages) {
        if (refines && stage->table >= WT_TABLE_LINEAR && !has_table(model, stage->table)) {
            WT_PUSH(model->stages, *stage);
            *stage = (struct wt_stage){0};
        }
    }
    wt_model_free(shipped);
}

struct wt_model *wt_model_load_fitted(const char *path, struct wt_error *err)
{
    struct wt_model *model = NULL;
    char *bytes = wt_alloc(MAX_FILE_BYTES, 1);
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(bytes, 1, MAX_FILE_BYTES, file) : 0;
    if (!file || ferror(file))
        wt_error_set(err, WT_BAD_INPUT, "cannot read the cost model %s: %s", path, strerror(errno));
    else if (size == MAX_FILE_BYTES)
        wt_error_set(err, WT_BAD_INPUT, "%s is too large for a cost model: the limit is 64 MiB", path);
    else
        model = wt_model_decode(bytes, size, path, err);
    if (model)
        add_later_tables(model);
    if (file)
        fclose(file);
    free(bytes);
    return model;
}
