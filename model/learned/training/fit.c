#include "model/learned/training/fit.h"

#include "model/learned/training/examples.h"
#include "model/learned/training/physical.h"

#include <gsl/gsl_fit.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_PER_TREE = 250000, FEWEST_SUSTAINED_ROWS = 100 };

/* One table's part of a fit. */
struct job {
    const struct wt_model *base;
    enum wt_table_kind table;
    enum wt_fit_kind kind;
    uint64_t seed;
    WT_ARRAY(const struct wt_row *) rows;
    struct wt_stage stage;
    pthread_t thread;
    bool threaded, failed;
    struct wt_error err;
};

/* The sizes are what fits in a file of 4.5 MB and is evaluated in 20 us. Small tables get smaller trees. */
static struct wt_boosting settings_for(const struct job *job, bool general)
{
    struct wt_boosting settings = {.trees = job->kind == WT_FIT_REFINE ? 64 : 300,
                                   .leaves = (int)fmin(fmax(sqrt((double)job->rows.count) / 1.8, 4), 360),
                                   .rate = 0.15,
                                   .shrinkage = 1,
                                   .feature_share = 0.6,
                                   .rows_per_tree = ROWS_PER_TREE,
                                   .inputs = WT_INPUT_COUNT,
                                   .seed = job->seed + general};
    if (general) {
        /* It is all that an unmeasured GPU gets, so it keeps to what holds for many rows. */
        settings.trees = 60;
        settings.leaves = WT_MIN(settings.leaves, 160);
        settings.shrinkage = 20;
        settings.rows_per_tree /= 2;
        settings.inputs = WT_FEATURE_COUNT + WT_TAG_GPU;
    } else if (job->table == WT_TABLE_COLLECTIVES) {
        settings.feature_share = 0.9; /* Few of its features say anything. */
    } else if (job->table >= WT_TABLE_LINEAR) {
        settings.trees = WT_MIN(settings.trees, 100); /* Few models need them, and every start reads them. */
    }
    return settings;
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->stage.table = job->table;
    struct wt_example *examples =
        wt_make_examples(job->base, job->rows.items, job->rows.count, &job->stage, &job->err);
    job->failed = !examples;
    bool wanted[] = {
        [WT_FOREST_GENERAL] = job->kind != WT_FIT_REFINE, [WT_FOREST_OWN] = job->kind != WT_FIT_GENERAL};
    for (int which = 0; examples && which < WT_FOREST_COUNT; which++) {
        struct wt_boosting settings = settings_for(job, which == WT_FOREST_GENERAL);
        if (wanted[which])
            wt_boost(&job->stage.forests[which], examples, job->rows.count, &settings);
    }
    free(examples);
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
        struct wt_row_analysis analysis = wt_model_analyse(model, row);
        burst.labels[WT_LABEL_VERSION] = "";
        burst.power_w = 0;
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
    if (kind != WT_FIT_REFINE)
        wt_fit_constants(rows, count, seed, model->constants);
    /* As a prediction for the same rows will see them. */
    struct wt_row *completed = kind == WT_FIT_REFINE ? wt_duplicate(rows, count * sizeof *rows) : NULL;
    for (size_t i = 0; completed && i < count; i++)
        wt_model_complete_labels(model, &completed[i]);
    rows = completed ? completed : rows;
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
        if (job->failed) {
            result = wt_bad_input(err, "%s", job->err.message);
            wt_stage_release(&job->stage);
        } else if (job->rows.count) {
            WT_PUSH(model->stages, job->stage);
        }
        free(job->rows.items);
    }
    free(jobs);
    if (kind == WT_FIT_WHOLE)
        fit_throttling(model, rows, count);
    free(completed);
    return result;
}
