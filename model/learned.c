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

/* Each criterion outranks all that follow it. The last two prefer the newest version, then the most rows. */
static int64_t likeness(const struct wt_series *series, const struct wt_row *row, const uint8_t *tags)
{
    static const int software[] = {WT_LABEL_KERNEL, WT_LABEL_ENGINE,  WT_LABEL_DTYPE,
                                   WT_LABEL_TIMING, WT_LABEL_VERSION, WT_LABEL_SOURCE};
    int distance = abs(series->capability - 10 * row->gpu->compute_major - row->gpu->compute_minor);
    int64_t score = 2 * (series->tags[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE]) +
                    (series->tags[WT_LABEL_VARIANT] == tags[WT_LABEL_VARIANT]);
    score = 2 * score + (series->tags[WT_TAG_GPU] == tags[WT_TAG_GPU]);
    for (size_t i = 0; i < WT_COUNT(software); i++)
        score = 2 * score + (row->labels[software[i]][0] && series->tags[software[i]] == tags[software[i]]);
    score = 256 * score + 255 - WT_MIN(distance, 255);
    score = 256 * score + series->tags[WT_LABEL_VERSION];
    return (score << 32) + WT_MIN(series->rows, INT32_MAX);
}

static const struct wt_series *nearest_series(const struct wt_stage *stage, const struct wt_row *row,
                                              const uint8_t *tags)
{
    const struct wt_series *best = NULL;
    int64_t best_score = -1;
    WT_EACH(series, stage->series) {
        if (!stage->general && series->tags[WT_TAG_GPU] != tags[WT_TAG_GPU])
            continue;
        if (!memcmp(series->tags, tags, WT_TAG_COUNT))
            return series;
        int64_t score = same_work(stage, series, row, tags) ? likeness(series, row, tags) : -1;
        if (score > best_score) {
            best = series;
            best_score = score;
        }
    }
    return best;
}

static bool covers(const struct wt_series *series, const struct wt_row *row, const uint8_t *tags)
{
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++)
        if (row->shape[i] < series->least[i] || row->shape[i] > series->most[i])
            return false;
    return series->tags[WT_TAG_GPU] == tags[WT_TAG_GPU] &&
           series->tags[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE];
}

struct wt_correction wt_model_correction(const struct wt_model *model, const struct wt_row *row,
                                         const struct wt_row_analysis *analysis)
{
    float features[WT_FEATURE_COUNT];
    wt_row_features(row, analysis, features);
    double sum = 0;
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
            provenance = covers(series, row, tags) ? WT_PROVENANCE_LEARNED : WT_PROVENANCE_EXTRAPOLATED;
        memcpy(tags, series->tags, WT_TAG_COUNT);
        wt_stage_bins(stage, features, inputs);
        sum += wt_forest_sum(&stage->forest, inputs);
    }
    /* The bound only keeps a file of nonsense from giving infinities. */
    return (struct wt_correction){exp(fmin(fmax(sum, -20), 20)), provenance};
}

struct wt_prediction wt_predict_row(const struct wt_model *model, const struct wt_row *row)
{
    struct wt_row_analysis analysis = wt_row_analyse(row);
    struct wt_correction correction = wt_model_correction(model, row, &analysis);
    double time_ns = (analysis.main_ns + analysis.others_ns) * correction.factor;
    return (struct wt_prediction){fmax(time_ns, analysis.floor_ns), analysis.floor_ns, correction.provenance};
}
