#include "model/training/fit.h"

#include "model/training/boost.h"

#include <gsl/gsl_fit.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { EDGE_SAMPLE = 100000, ROWS_PER_TREE = 250000, FEWEST_SUSTAINED_ROWS = 100 };

/* One table's part of a fit. */
struct job {
    const struct wt_model *base;
    enum wt_table_kind table;
    enum wt_fit_kind kind;
    uint64_t seed;
    WT_ARRAY(const struct wt_row *) rows;
    WT_ARRAY(struct wt_stage) stages;
    pthread_t thread;
    bool threaded, failed;
    struct wt_error err;
};

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static int collect_names(struct job *job, struct wt_stage *stage)
{
    WT_EACH(row, job->rows) {
        uint8_t tags[WT_TAG_COUNT];
        wt_stage_tags(stage, *row, tags);
        for (int tag = 0; tag < WT_TAG_COUNT; tag++) {
            if (tags[tag] != WT_UNSEEN)
                continue;
            if (stage->names[tag].count == WT_UNSEEN)
                return wt_bad_input(&job->err,
                                    "a label of the %s rows has more than %d different values, such as '%s'",
                                    wt_table_name(job->table), WT_UNSEEN, wt_row_tag(*row, tag));
            WT_PUSH(stage->names[tag], wt_format("%s", wt_row_tag(*row, tag)));
        }
    }
    for (int tag = 0; tag < WT_TAG_COUNT; tag++)
        if (stage->names[tag].items)
            qsort(stage->names[tag].items, stage->names[tag].count, sizeof(char *), by_version);
    return 0;
}

/* Between all distinct values if they are few, or else at quantiles. Sizes are measured on roughly geometric
 * grids, so an edge is at the geometric mean of its neighbours. */
static void choose_edges(struct wt_stage *stage, int feature, const float (*features)[WT_FEATURE_COUNT],
                         size_t rows)
{
    struct {
        float *items;
        size_t count;
    } sorted = {wt_alloc(WT_MIN(rows, EDGE_SAMPLE), sizeof(float)), WT_MIN(rows, EDGE_SAMPLE)};
    for (size_t i = 0; i < sorted.count; i++)
        sorted.items[i] = features[i * rows / sorted.count][feature];
    qsort(sorted.items, sorted.count, sizeof(float), by_value);
    size_t distinct = 1, last = 0;
    for (size_t i = 1; i < sorted.count; i++)
        distinct += sorted.items[i] > sorted.items[i - 1];
    size_t spacing = distinct < UINT8_MAX ? 0 : sorted.count / UINT8_MAX + 1;
    for (size_t i = 1; i < sorted.count && stage->edges[feature].count < UINT8_MAX; i++) {
        float below = sorted.items[i - 1], above = sorted.items[i];
        if (above > below && i - last >= spacing) {
            float edge = sqrtf(below) * sqrtf(above);
            WT_PUSH(stage->edges[feature], edge >= below && edge < above ? edge : below);
            last = i;
        }
    }
    free(sorted.items);
}

static void note_in_series(struct wt_stage *stage, const struct wt_row *row, const uint8_t *tags)
{
    size_t index = stage->series.count;
    while (index > 0 && memcmp(stage->series.items[index - 1].tags, tags, WT_TAG_COUNT) != 0)
        index--;
    if (!index) {
        struct wt_series fresh = {.capability = 10 * row->gpu->compute_major + row->gpu->compute_minor};
        memcpy(fresh.tags, tags, WT_TAG_COUNT);
        memcpy(fresh.least, row->shape, sizeof fresh.least);
        WT_PUSH(stage->series, fresh);
        index = stage->series.count;
    }
    struct wt_series *series = &stage->series.items[index - 1];
    series->rows++;
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++) {
        series->least[i] = WT_MIN(series->least[i], row->shape[i]);
        series->most[i] = WT_MAX(series->most[i], row->shape[i]);
    }
}

/* Completes all of the stage but its trees. */
static struct wt_example *make_examples(const struct job *job, struct wt_stage *stage)
{
    size_t count = job->rows.count;
    struct wt_example *examples = wt_alloc(count, sizeof *examples);
    float(*features)[WT_FEATURE_COUNT] = wt_alloc(count, sizeof *features);
    for (size_t i = 0; i < count; i++) {
        const struct wt_row *row = job->rows.items[i];
        struct wt_row_analysis analysis = wt_row_analyse(row);
        double base_ns =
            (analysis.main_ns + analysis.others_ns) * wt_model_correction(job->base, row, &analysis).factor;
        examples[i].residual = (float)log(row->latency_us * 1e3 / base_ns);
        wt_row_features(row, &analysis, features[i]);
        wt_stage_tags(stage, row, examples[i].inputs + WT_FEATURE_COUNT);
        note_in_series(stage, row, examples[i].inputs + WT_FEATURE_COUNT);
    }
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++)
        choose_edges(stage, feature, (const float(*)[WT_FEATURE_COUNT])features, count);
    for (size_t i = 0; i < count; i++)
        wt_stage_bins(stage, features[i], examples[i].inputs);
    free(features);
    return examples;
}

static struct wt_stage without_trees(const struct wt_stage *stage)
{
    struct wt_stage copy = {.table = stage->table};
    for (int tag = 0; tag < WT_TAG_COUNT; tag++)
        WT_EACH(name, stage->names[tag])
            WT_PUSH(copy.names[tag], wt_format("%s", *name));
    for (int feature = 0; feature < WT_FEATURE_COUNT; feature++)
        WT_EACH(edge, stage->edges[feature])
            WT_PUSH(copy.edges[feature], *edge);
    WT_EACH(series, stage->series)
        WT_PUSH(copy.series, *series);
    return copy;
}

/* The sizes are what fits in a file of 4 MB and is evaluated in 20 us. Small tables get smaller trees. */
static struct wt_boosting settings_for(const struct job *job, bool general)
{
    int leaves = (int)fmin(fmax(sqrt((double)job->rows.count) / 1.8, 4), 400);
    struct wt_boosting settings = {300, leaves, 0.12, 4, ROWS_PER_TREE, WT_INPUT_COUNT, job->seed + general};
    if (general)
        return (struct wt_boosting){
            60, WT_MIN(leaves, 160), 0.15, 20, ROWS_PER_TREE / 2, WT_INPUT_COUNT - 1, settings.seed};
    if (job->kind == WT_FIT_REFINE)
        settings.trees = 64;
    return settings;
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    struct wt_stage layout = {.table = job->table};
    job->failed = collect_names(job, &layout);
    struct wt_example *examples = job->failed ? NULL : make_examples(job, &layout);
    for (int general = job->kind != WT_FIT_REFINE; examples && general >= (job->kind == WT_FIT_GENERAL);
         general--) {
        struct wt_stage stage = without_trees(&layout);
        struct wt_boosting settings = settings_for(job, general);
        stage.general = general;
        wt_boost(&stage.forest, examples, job->rows.count, &settings);
        WT_PUSH(job->stages, stage);
    }
    free(examples);
    wt_stage_release(&layout);
    return NULL;
}

/* Only rows with a power reading ran long enough to meet the power limit. Comparing each with what the newest
 * version would measure in a short burst shows how much of the analytical throttling a burst escapes. */
static void fit_throttling(struct wt_model *model, const struct wt_row *rows, size_t count)
{
    WT_ARRAY(double) points = {0};
    for (const struct wt_row *row = rows; row < rows + count; row++) {
        if (row->table != WT_TABLE_GEMM || row->power_w <= 0 ||
            strcmp(row->labels[WT_LABEL_DTYPE], "bf16") != 0 || row->latency_us < 30 ||
            row->latency_us > 3000)
            continue;
        struct wt_row burst = *row;
        struct wt_row_analysis analysis = wt_row_analyse(row);
        burst.labels[WT_LABEL_VERSION] = "";
        WT_PUSH(points, log(analysis.main_ns / analysis.unthrottled_ns));
        WT_PUSH(points, log(row->latency_us * 1e3 / wt_predict_row(model, &burst).time_ns));
    }
    double offset, slope = NAN, ignored;
    if (points.count / 2 >= FEWEST_SUSTAINED_ROWS)
        gsl_fit_linear(points.items, 2, points.items + 1, 2, points.count / 2, &offset, &slope, &ignored,
                       &ignored, &ignored, &ignored);
    model->throttle_exponent = isfinite(slope) ? fmin(fmax(slope, 0), 1) : 0;
    free(points.items);
}

int wt_model_fit(struct wt_model *model, const struct wt_row *rows, size_t count, enum wt_fit_kind kind,
                 uint64_t seed, struct wt_error *err)
{
    struct job *jobs = wt_alloc(WT_TABLE_COUNT, sizeof *jobs);
    for (int table = 0; table < WT_TABLE_COUNT; table++)
        jobs[table] = (struct job){model, table, kind, .seed = seed};
    for (const struct wt_row *row = rows; row < rows + count; row++)
        WT_PUSH(jobs[row->table].rows, row);
    for (struct job *job = jobs; job < jobs + WT_TABLE_COUNT; job++) {
        job->threaded = job->rows.count && !pthread_create(&job->thread, NULL, run_job, job);
        if (job->rows.count && !job->threaded)
            run_job(job);
    }
    for (struct job *job = jobs; job < jobs + WT_TABLE_COUNT; job++)
        if (job->threaded)
            pthread_join(job->thread, NULL);
    int result = 0;
    for (struct job *job = jobs; job < jobs + WT_TABLE_COUNT; job++) {
        if (job->failed)
            result = wt_bad_input(err, "%s", job->err.message);
        WT_EACH(stage, job->stages)
            WT_PUSH(model->stages, *stage);
        free(job->stages.items);
        free(job->rows.items);
    }
    free(jobs);
    if (kind == WT_FIT_WHOLE)
        fit_throttling(model, rows, count);
    return result;
}
