#include "model/stage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void wt_stage_tags(const struct wt_stage *stage, const struct wt_row *row, uint8_t tags[WT_TAG_COUNT])
{
    for (int tag = 0; tag < WT_TAG_COUNT; tag++) {
        tags[tag] = WT_UNSEEN;
        for (size_t i = 0; i < stage->names[tag].count && tags[tag] == WT_UNSEEN; i++)
            if (!strcmp(stage->names[tag].items[i], wt_row_tag(row, tag)))
                tags[tag] = i;
    }
}

void wt_stage_bins(const struct wt_stage *stage, const float *features, uint8_t bins[WT_FEATURE_COUNT])
{
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++) {
        size_t below = 0, count = stage->edges[feature].count;
        for (size_t step = 128; step; step /= 2)
            if (step <= count - below)
                below += step * (stage->edges[feature].items[below + step - 1] < features[feature]);
        bins[feature] = below;
    }
}

void wt_stage_release(struct wt_stage *stage)
{
    for (int tag = 0; tag < WT_TAG_COUNT; tag++) {
        WT_EACH(name, stage->names[tag])
            free(*name);
        free(stage->names[tag].items);
    }
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++)
        free(stage->edges[feature].items);
    free(stage->series.items);
    free(stage->forest.nodes.items);
    free(stage->forest.roots.items);
}

void wt_model_free(struct wt_model *model)
{
    if (!model)
        return;
    WT_EACH(stage, model->stages)
        wt_stage_release(stage);
    free(model->stages.items);
    free(model);
}

static bool is_16_bit(const char *dtype)
{
    return !strcmp(dtype, "bf16") || !strcmp(dtype, "fp16");
}

/* Whether a series timed the same computation, whatever the software. fp16 and bf16 run at one rate. */
static bool same_work(const struct wt_stage *stage, const struct wt_series *series, const struct wt_row *row,
                      const uint8_t *tags)
{
    const uint8_t *own = series->tags;
    if (stage->table == WT_TABLE_ELEMENTWISE || stage->table == WT_TABLE_COPIES
            ? own[WT_LABEL_KERNEL] != tags[WT_LABEL_KERNEL]
            : stage->table != WT_TABLE_MOE && own[WT_LABEL_VARIANT] != tags[WT_LABEL_VARIANT])
        return false;
    return own[WT_LABEL_DTYPE] == tags[WT_LABEL_DTYPE] ||
           (is_16_bit(row->labels[WT_LABEL_DTYPE]) &&
            is_16_bit(stage->names[WT_LABEL_DTYPE].items[own[WT_LABEL_DTYPE]]));
}

/* How many of the words between a name's underscores another name contains, out of 15. */
static int shared_words(const char *name, const char *other)
{
    int words = 0, shared = 0;
    for (size_t length; *name; name += length + (name[length] == '_'), words++) {
        length = strcspn(name, "_");
        shared += memmem(other, strlen(other), name, length) != NULL;
    }
    return words ? 15 * shared / words : 0;
}

static bool spans(const struct wt_series *series, const struct wt_row *row)
{
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++)
        if (row->shape[i] < series->least[i] || row->shape[i] > series->most[i])
            return false;
    return true;
}

/* Each criterion outranks all that follow it. */
static int64_t likeness(const struct wt_stage *stage, const struct wt_series *series,
                        const struct wt_row *row, const uint8_t *tags)
{
    static const int software[] = {WT_LABEL_ENGINE, WT_LABEL_DTYPE, WT_LABEL_TIMING, WT_LABEL_VERSION,
                                   WT_LABEL_SOURCE};
    const uint8_t *own = series->tags;
    const char *kernel = row->labels[WT_LABEL_KERNEL];
    int distance = abs(series->lineage - wt_lineage_of(row->gpu));
    /* A correction is relative to one architecture's constants and tiles, so a like GPU comes before like
     * software. */
    int64_t score = distance < WT_LINEAGE_SAME_KERNELS;
    score = 2 * score + (own[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE]);
    score = 2 * score + (own[WT_LABEL_VARIANT] == tags[WT_LABEL_VARIANT]);
    score = 2 * score + (distance <= WT_LINEAGE_SAME_ARCHITECTURE);
    score = 2 * score + (own[WT_TAG_GPU] == tags[WT_TAG_GPU]);
    score =
        32 * score + (*kernel && own[WT_LABEL_KERNEL] == tags[WT_LABEL_KERNEL]
                          ? 16
                          : shared_words(kernel, stage->names[WT_LABEL_KERNEL].items[own[WT_LABEL_KERNEL]]));
    for (size_t i = 0; i < WT_COUNT(software); i++)
        score = 2 * score + (row->labels[software[i]][0] && own[software[i]] == tags[software[i]]);
    score = 256 * score + 255 - WT_MIN(distance, 255);
    score = 2 * score + (series->sustained == (row->power_w > 0));
    score = 256 * score + own[WT_LABEL_VERSION]; /* The newest. */
    score = 2 * score + spans(series, row);
    return (score << 24) + WT_MIN(series->rows, (1 << 24) - 1);
}

static const struct wt_series *nearest_series(const struct wt_stage *stage, const struct wt_row *row,
                                              const uint8_t *tags)
{
    WT_EACH(series, stage->series)
        if (!memcmp(series->tags, tags, WT_TAG_COUNT))
            return series;
    /* Element-wise kernels all stream bytes, so any of them says something of another. */
    bool any_will_do = stage->general && stage->table == WT_TABLE_ELEMENTWISE;
    const struct wt_series *best = NULL;
    int64_t best_score = -1;
    WT_EACH(series, stage->series) {
        if (!stage->general && series->tags[WT_TAG_GPU] != tags[WT_TAG_GPU])
            continue;
        bool same = same_work(stage, series, row, tags);
        int64_t score = same || any_will_do ? likeness(stage, series, row, tags) + ((int64_t)same << 62) : -1;
        if (score > best_score) {
            best = series;
            best_score = score;
        }
    }
    return best;
}

static bool covers(const struct wt_stage *stage, const struct wt_series *series, const struct wt_row *row,
                   const uint8_t *tags)
{
    return spans(series, row) && same_work(stage, series, row, tags) &&
           series->tags[WT_TAG_GPU] == tags[WT_TAG_GPU] &&
           series->tags[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE];
}

void wt_model_complete_labels(const struct wt_model *model, struct wt_row *row)
{
    WT_EACH(stage, model->stages) {
        uint8_t tags[WT_TAG_COUNT];
        if (stage->table != row->table || !stage->general)
            continue;
        wt_stage_tags(stage, row, tags);
        const struct wt_series *series = nearest_series(stage, row, tags);
        for (int label = WT_LABEL_SOURCE; series && label <= WT_LABEL_KERNEL; label++)
            if (!row->labels[label][0])
                row->labels[label] = stage->names[label].items[series->tags[label]];
    }
}

struct wt_correction wt_model_correction(const struct wt_model *model, const struct wt_row *row,
                                         const struct wt_row_analysis *analysis)
{
    float features[WT_FEATURE_COUNT];
    wt_row_features(row, analysis, features);
    double sum = 0;
    bool sustained = false;
    enum wt_provenance provenance = WT_PROVENANCE_ANALYTICAL;
    WT_EACH(stage, model->stages) {
        uint8_t inputs[WT_INPUT_COUNT], *tags = inputs + WT_FEATURE_COUNT;
        if (stage->table != row->table)
            continue;
        wt_stage_tags(stage, row, tags);
        const struct wt_series *series = nearest_series(stage, row, tags);
        if (!series)
            continue;
        if (provenance != WT_PROVENANCE_LEARNED)
            provenance =
                covers(stage, series, row, tags) ? WT_PROVENANCE_LEARNED : WT_PROVENANCE_EXTRAPOLATED;
        sustained |= series->sustained;
        memcpy(tags, series->tags, WT_TAG_COUNT);
        wt_stage_bins(stage, features, inputs);
        sum += wt_forest_sum(&stage->forest, inputs);
    }
    /* The bound only keeps a file of nonsense from giving infinities. */
    return (struct wt_correction){exp(fmin(fmax(sum, -20), 20)), sustained, provenance};
}

struct wt_prediction wt_predict_row(const struct wt_model *model, const struct wt_row *given)
{
    struct wt_row row = *given;
    wt_model_complete_labels(model, &row);
    struct wt_row_analysis analysis = wt_model_analyse(model, &row);
    struct wt_correction correction = wt_model_correction(model, &row, &analysis);
    double time_ns = (analysis.main_ns + analysis.others_ns) * correction.factor;
    return (struct wt_prediction){fmax(time_ns, analysis.floor_ns), analysis.floor_ns, correction.provenance};
}
