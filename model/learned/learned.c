#include "model/learned/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void wt_stage_tags(const struct wt_stage *stage, const struct wt_row *row, uint8_t tags[WT_TAG_COUNT])
{
    for (int tag = 0; tag < WT_TAG_COUNT; tag++) {
        const char *wanted = wt_row_tag(row, tag);
        char *const *names = stage->names[tag].items;
        size_t i = 0, count = stage->names[tag].count;
        while (i < count && (*names[i] != *wanted || strcmp(names[i], wanted) != 0))
            i++;
        tags[tag] = i < count ? i : WT_UNSEEN;
    }
}

void wt_stage_bins(const struct wt_stage *stage, const float *features, uint8_t bins[WT_FEATURE_COUNT])
{
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++) {
        size_t below = 0, count = stage->edges[feature].count;
        const float *edges = stage->edges[feature].items;
        for (size_t half; (half = count / 2); count -= half)
            below += half * (edges[below + half - 1] < features[feature]);
        below += count && edges[below] < features[feature];
        bins[feature] = below;
    }
}

/* Much of a forest is about other GPUs and other software. */
static const struct wt_pruned *forest_of(const struct wt_stage *stage, struct wt_series *series, int which)
{
    struct wt_pruned *known = __atomic_load_n(&series->pruned[which], __ATOMIC_ACQUIRE);
    if (known)
        return known;
    uint8_t inputs[WT_INPUT_COUNT] = {0};
    memcpy(inputs + WT_FEATURE_COUNT, series->tags, WT_TAG_COUNT);
    struct wt_pruned *made = wt_pruned_new(&stage->forests[which], inputs, WT_FEATURE_COUNT);
    if (__atomic_compare_exchange_n(&series->pruned[which], &known, made, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return made;
    wt_pruned_free(made);
    return known;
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
    for (int which = 0; which < WT_FOREST_COUNT; which++) {
        WT_EACH(series, stage->series)
            wt_pruned_free(series->pruned[which]);
        free(stage->forests[which].nodes.items);
        free(stage->forests[which].roots.items);
    }
    free(stage->series.items);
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

struct wt_model *wt_model_view(const struct wt_model *model, const char *version)
{
    struct wt_model *view = wt_duplicate(model, sizeof *model);
    view->version = version;
    return view;
}

void wt_model_calibrate(struct wt_model *model, const struct wt_own_conditions *own)
{
    model->own = *own;
}

const struct wt_own_conditions *wt_model_own(const struct wt_model *model, const struct wt_gpu *gpu)
{
    return model->own.gpu[0] && !strcmp(model->own.gpu, gpu->id) ? &model->own : NULL;
}

const struct wt_conditions *wt_model_conditions(const struct wt_model *model, const struct wt_gpu *gpu)
{
    const struct wt_own_conditions *own = wt_model_own(model, gpu);
    return own ? &own->conditions : &wt_usual_conditions;
}

void wt_model_complete_labels(const struct wt_model *model, struct wt_row *row)
{
    WT_EACH(stage, model->stages) {
        uint8_t tags[WT_TAG_COUNT];
        if (stage->table != row->table || !wt_stage_is_general(stage))
            continue;
        wt_stage_tags(stage, row, tags);
        const struct wt_series *series = wt_nearest_series(stage, row, tags);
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
        uint8_t bins[WT_FEATURE_COUNT], tags[WT_TAG_COUNT];
        if (stage->table != row->table)
            continue;
        wt_stage_tags(stage, row, tags);
        struct wt_series *series = wt_nearest_series(stage, row, tags);
        if (!series)
            continue;
        if (provenance != WT_PROVENANCE_LEARNED)
            provenance = wt_series_covers(stage, series, row, tags) ? WT_PROVENANCE_LEARNED
                                                                    : WT_PROVENANCE_EXTRAPOLATED;
        sustained |= series->sustained;
        wt_stage_bins(stage, features, bins);
        sum += wt_pruned_sum(forest_of(stage, series, WT_FOREST_GENERAL), bins);
        if (series->tags[WT_TAG_GPU] == tags[WT_TAG_GPU])
            sum += wt_pruned_sum(forest_of(stage, series, WT_FOREST_OWN), bins);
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
