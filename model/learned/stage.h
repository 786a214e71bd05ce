/* What a fitted model is made of. A stage is the result of one fit to one table. The stages that apply to a
 * row add up to the logarithm of its measured time over its analytical one. */
#ifndef WT_MODEL_LEARNED_STAGE_H
#define WT_MODEL_LEARNED_STAGE_H

#include "model/learned/features.h"
#include "model/learned/learned.h"
#include "model/learned/pruned.h"

/* The trees' inputs: each feature's bin, then each tag's index. The tags are the row's labels and its GPU. */
enum {
    WT_TAG_GPU = WT_LABEL_COUNT,
    WT_TAG_COUNT,
    WT_INPUT_COUNT = WT_FEATURE_COUNT + WT_TAG_COUNT,
    WT_UNSEEN = 255, /* The index of a tag that a stage does not know. */
};

enum {
    WT_FOREST_GENERAL, /* It never sees which GPU a row is of, and applies to all. Empty in a refinement. */
    WT_FOREST_OWN,     /* What is left over on the GPUs that the stage has rows of. */
    WT_FOREST_COUNT
};

/* One benchmark on one GPU: the rows that share all their tags. */
struct wt_series {
    uint8_t tags[WT_TAG_COUNT];
    int lineage;
    bool sustained; /* It has power readings, so it ran long enough to meet the power limit. */
    int64_t rows;
    int64_t least[WT_ROW_SHAPE_FIELDS], most[WT_ROW_SHAPE_FIELDS];
    struct wt_pruned
        *pruned[WT_FOREST_COUNT]; /* For these tags. Made at the first use, and set atomically. */
};

struct wt_stage {
    enum wt_table_kind table;
    WT_ARRAY(char *) names[WT_TAG_COUNT];    /* Each tag's values, in version order. */
    WT_ARRAY(float) edges[WT_FEATURE_COUNT]; /* A feature's bin is the number of edges below it. */
    WT_ARRAY(struct wt_series) series;
    struct wt_forest forests[WT_FOREST_COUNT];
};

struct wt_model {
    struct wt_constants constants[WT_ARCHITECTURE_COUNT];
    WT_ARRAY(struct wt_stage) stages;
    /* A kernel in a busy server is slower than in a short benchmark by its analytical throttling to this
     * power. */
    double throttle_exponent;
    struct wt_own_conditions own;
    const char *version; /* Of the engine whose ops it prices; NULL for the newest that was measured. */
};

static inline const char *wt_row_tag(const struct wt_row *row, int tag)
{
    return tag == WT_TAG_GPU ? row->gpu->id : row->labels[tag];
}

static inline bool wt_stage_is_general(const struct wt_stage *stage)
{
    return stage->forests[WT_FOREST_GENERAL].roots.count > 0;
}

void wt_stage_tags(const struct wt_stage *stage, const struct wt_row *row, uint8_t tags[WT_TAG_COUNT]);
void wt_stage_bins(const struct wt_stage *stage, const float *features, uint8_t bins[WT_FEATURE_COUNT]);
void wt_stage_release(struct wt_stage *stage);

struct wt_correction {
    double factor;
    bool sustained;
    enum wt_provenance provenance;
};

static inline const struct wt_constants *wt_model_constants(const struct wt_model *model,
                                                            const struct wt_gpu *gpu)
{
    return &model->constants[wt_architecture_of(gpu)];
}

static inline struct wt_row_analysis wt_model_analyse(const struct wt_model *model, const struct wt_row *row)
{
    return wt_row_analyse(row, wt_model_constants(model, row->gpu));
}

/* Fills the empty labels that name software, from the most similar series, since the analysis depends on
 * them. A row with a power reading is likened to others that have one. */
void wt_model_complete_labels(const struct wt_model *model, struct wt_row *row);
struct wt_correction wt_model_correction(const struct wt_model *model, const struct wt_row *row,
                                         const struct wt_row_analysis *analysis);

/* The file's bytes. `name` is for errors. */
struct wt_model *wt_model_decode(const void *bytes, size_t size, const char *name, struct wt_error *err);
void *wt_model_encode(const struct wt_model *model, size_t *size);

#endif
