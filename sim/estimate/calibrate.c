/* A few runs cannot settle every constant, so each is held near its usual value by how much servers differ.
 * That is least squares with a normal prior, solved by Gauss-Newton steps. The estimator's figures jump when
 * a request moves to another step, so slopes are taken over long distances, and a step is kept only if it
 * helps.
 */
#include "sim/estimate/calibrate.h"

#include "base/json.h"
#include "sim/emulator/run/span.h"
#include "sim/estimate/contradictions.h"

#include <gsl/gsl_linalg.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum need { ALWAYS, SEVERAL_GPUS, EXPERTS };

#define AT(member) offsetof(struct wt_calibration_file, member)
#define CONDITION(name) #name, AT(own.conditions.name)
static const struct constant {
    const char *name;
    size_t offset;
    double deviation; /* Among servers. For a factor, that of its logarithm. */
    double least, most;
    bool is_factor;
    enum need need;
    const char *meaning;
} CONSTANTS[] = {
    {"host_speed", AT(host_speed), 0.45, 0.05, 20, true, ALWAYS, "the host's CPU against the reference"},
    {CONDITION(memory_factor), 0.1, 0.3, 5, true, ALWAYS,
     "the time of kernels that wait for memory, as in decodes"},
    {CONDITION(math_factor), 0.2, 0.3, 5, true, ALWAYS, "the time of kernels that compute, as in prefills"},
    {CONDITION(attention_factor), 0.2, 0.3, 5, true, ALWAYS, "the time of attention, besides"},
    {CONDITION(launch_us), 0.6, -1.2, 30, false, ALWAYS, "added to each kernel"},
    {CONDITION(request_delay_ms), 10, 0, 5000, false, ALWAYS, "added to each request's way to the engine"},
    {CONDITION(sync_us), 2.5, -3, 200, false, SEVERAL_GPUS,
     "how far the ranks drift apart before a collective"},
    {CONDITION(routing_spread), 0.45, 0.1, 4, true, EXPERTS, "how unevenly tokens choose their experts"},
};
enum { MOST_CONSTANTS = WT_COUNT(CONSTANTS), ROUNDS = 3, STEPS_A_ROUND = 3 };

/* What a figure is off by even so, as a logarithm. A run's mean and median are not two witnesses. */
static const double NOISE[WT_OBSERVED_COUNT] = {0.02, 0.025, 0.06, 0.07, 0.05};
/* Beyond these, a run is more likely of another deployment than of a server that is slow or fast. */
static const double MOST_UNEXPLAINED = 1.25, FASTEST = 0.55, SLOWEST = 3;

struct fit {
    const struct wt_deployment *deployment;
    const struct wt_observed_runs *all;
    struct wt_calibration_file usual;
    const struct constant *constants[MOST_CONSTANTS];
    size_t count, figures;
};

/* Each constant is in deviations from its usual value. An error is the logarithm of estimated over measured,
 * or 0 where a run lacks the figure. */
struct point {
    double at[MOST_CONSTANTS];
    double *errors, loss;
};

static double *value_in(struct wt_calibration_file *file, const struct constant *constant)
{
    return (double *)((char *)file + constant->offset);
}

/* Also brings the point within its bounds. */
static struct wt_calibration_file file_at(const struct fit *fit, struct point *point)
{
    struct wt_calibration_file file = fit->usual;
    for (size_t i = 0; i < fit->count; i++) {
        const struct constant *constant = fit->constants[i];
        double *value = value_in(&file, constant), usual = *value,
               change = point->at[i] * constant->deviation;
        *value = fmin(fmax(constant->is_factor ? usual * exp(change) : usual + change, constant->least),
                      constant->most);
        point->at[i] = (constant->is_factor ? log(*value / usual) : *value - usual) / constant->deviation;
    }
    return file;
}

static int serve(const struct fit *fit, struct wt_estimator *estimator, const struct wt_observed_run *run,
                 json_t *result, struct wt_error *err)
{
    struct wt_trial trial = {.workload = &run->workload,
                             .rate_scale = 1,
                             .replicas = fit->deployment->replicas,
                             .prefill_replicas = fit->deployment->prefill_replicas,
                             .max_concurrency = run->max_concurrency};
    if (wt_estimator_run(estimator, &trial, result, err))
        return -1;
    if (wt_number_at(result, "failed") > 0)
        return wt_bad_input(
            err, "%s has requests that are too long for this deployment, whose context is %.0f tokens",
            run->place, wt_number_at(result, "context_tokens"));
    return 0;
}

/* Large errors count for less than their squares, so that one cold start does not move everything. */
static double weight_of(double error, size_t figure)
{
    double noise = NOISE[figure % WT_OBSERVED_COUNT];
    return 1 / (noise * noise * hypot(1, error / noise / 1.5));
}

/* `sample` gets the last run's result, unless it is NULL. */
static int evaluate(const struct fit *fit, struct point *point, json_t *sample, struct wt_error *err)
{
    struct wt_calibration_file file = file_at(fit, point);
    struct wt_deployment deployment = *fit->deployment;
    struct wt_model *model = wt_model_view(deployment.cost_model, NULL);
    wt_model_calibrate(model, &file.own);
    deployment.cost_model = model;
    deployment.host_speed = file.host_speed;
    struct wt_estimator *estimator = wt_estimator_new(&deployment, err);
    int status = estimator ? 0 : -1;
    point->loss = 0;
    for (size_t i = 0; i < fit->count; i++)
        point->loss += point->at[i] * point->at[i];
    for (size_t r = 0; status == 0 && r < fit->all->runs.count; r++) {
        const struct wt_observed_run *run = &fit->all->runs.items[r];
        json_t *result = json_object();
        status = serve(fit, estimator, run, result, err);
        for (size_t f = 0; f < WT_OBSERVED_COUNT; f++) {
            double error = log(wt_number_at(result, wt_observed_keys[f]) / run->figures[f]);
            point->errors[r * WT_OBSERVED_COUNT + f] = error = isfinite(error) ? error : 0;
            point->loss += 4.5 * (hypot(1, error / NOISE[f] / 1.5) - 1);
        }
        if (sample)
            json_object_update(sample, result);
        json_decref(result);
    }
    wt_estimator_free(estimator);
    free(model);
    return status;
}

static void copy_point(const struct fit *fit, struct point *to, const struct point *from)
{
    memcpy(to->at, from->at, sizeof to->at);
    memcpy(to->errors, from->errors, fit->figures * sizeof *to->errors);
    to->loss = from->loss;
}

/* Figure by figure, a row of MOST_CONSTANTS. */
static int find_slopes(const struct fit *fit, const struct point *best, struct point *trial, double *slopes,
                       struct wt_error *err)
{
    for (size_t i = 0; i < fit->count; i++) {
        copy_point(fit, trial, best);
        trial->at[i] += best->at[i] > 0.7 ? -0.7 : 0.7;
        if (evaluate(fit, trial, NULL, err))
            return -1;
        for (size_t f = 0; f < fit->figures; f++)
            slopes[f * MOST_CONSTANTS + i] =
                (trial->errors[f] - best->errors[f]) / (trial->at[i] - best->at[i]);
    }
    return 0;
}

/* A constant that rests on its lower bound and would go further is held there, and the others solved again.
 */
static void find_step(const struct fit *fit, const struct point *best, const double *slopes, double *step)
{
    size_t n = fit->count;
    bool held[MOST_CONSTANTS] = {0};
    struct point bounded = *best;
    for (int pass = 0; pass < 2; pass++) {
        double normal[MOST_CONSTANTS * MOST_CONSTANTS] = {0};
        for (size_t i = 0; i < n; i++) {
            normal[i * n + i] = held[i] ? 1e12 : 1;
            step[i] = -best->at[i];
            for (size_t f = 0; f < fit->figures; f++) {
                double pull = weight_of(best->errors[f], f) * slopes[f * MOST_CONSTANTS + i];
                step[i] -= pull * best->errors[f];
                for (size_t k = 0; k < n; k++)
                    normal[i * n + k] += pull * slopes[f * MOST_CONSTANTS + k];
            }
        }
        gsl_matrix_view matrix = gsl_matrix_view_array(normal, n, n);
        gsl_vector_view vector = gsl_vector_view_array(step, n);
        gsl_linalg_cholesky_decomp1(&matrix.matrix);
        gsl_linalg_cholesky_svx(&matrix.matrix, &vector.vector);
        for (size_t i = 0; i < n; i++)
            bounded.at[i] = best->at[i] + step[i];
        file_at(fit, &bounded);
        for (size_t i = 0; i < n; i++)
            held[i] = fabs(bounded.at[i] - best->at[i]) < 1e-9;
    }
}

static int descend(const struct fit *fit, struct point *best, struct wt_error *err)
{
    struct point trial = {.errors = wt_alloc(fit->figures, sizeof(double))};
    double *slopes = wt_alloc(fit->figures * MOST_CONSTANTS, sizeof *slopes), step[MOST_CONSTANTS],
           earlier = INFINITY;
    int status = 0;
    for (int round = 0; status == 0 && round < ROUNDS && best->loss > 1 && best->loss < 0.7 * earlier;
         round++) {
        earlier = best->loss;
        status = find_slopes(fit, best, &trial, slopes, err);
        double length = 1;
        for (int tries = 0; status == 0 && tries < STEPS_A_ROUND; tries++) {
            find_step(fit, best, slopes, step);
            for (size_t i = 0; i < fit->count; i++)
                trial.at[i] = best->at[i] + length * step[i];
            status = evaluate(fit, &trial, NULL, err);
            if (status == 0 && trial.loss < best->loss)
                copy_point(fit, best, &trial);
            else
                length /= 2;
        }
    }
    free(slopes);
    free(trial.errors);
    return status;
}

static double error_at(const struct fit *fit, const struct point *point, const struct wt_observed_run *run,
                       enum wt_observed_figure figure)
{
    return point->errors[(size_t)(run - fit->all->runs.items) * WT_OBSERVED_COUNT + figure];
}

static double tpot_error(const struct fit *fit, const struct point *point, const struct wt_observed_run *run)
{
    return error_at(fit, point, run, wt_observed_main(run, WT_OBSERVED_MEDIAN_TPOT));
}

static int refuse_run(const struct fit *fit, const struct point *point, const struct wt_observed_run *run,
                      const char *why, struct wt_error *err)
{
    double measured = run->figures[wt_observed_main(run, WT_OBSERVED_MEDIAN_TPOT)];
    return wt_bad_input(
        err,
        "%s has a TPOT of %.3g ms, where this deployment would have %.3g%s. Check --model, --gpu, "
        "the layout and the engine's flags, such as those for quantisation and speculation",
        run->place, measured, measured * exp(tpot_error(fit, point, run)), why);
}

/* Near saturation a run can be several times off, so one that is near enough speaks for all. */
static int refuse_another_deployment(const struct fit *fit, const struct point *usual, struct wt_error *err)
{
    const struct wt_observed_run *nearest = NULL;
    WT_EACH(run, fit->all->runs) {
        double error = tpot_error(fit, usual, run);
        if (error != 0 && (!nearest || fabs(error) < fabs(tpot_error(fit, usual, nearest))))
            nearest = run;
    }
    if (!nearest)
        return 0;
    double ratio = exp(-tpot_error(fit, usual, nearest));
    return ratio < FASTEST || ratio > SLOWEST ? refuse_run(fit, usual, nearest, "", err) : 0;
}

static int refuse_unexplained(const struct fit *fit, const struct point *best, struct wt_error *err)
{
    const struct wt_observed_run *worst = fit->all->runs.items;
    WT_EACH(run, fit->all->runs)
        if (fabs(tpot_error(fit, best, run)) > fabs(tpot_error(fit, best, worst)))
            worst = run;
    if (fabs(tpot_error(fit, best, worst)) <= log(MOST_UNEXPLAINED))
        return 0;
    return refuse_run(
        fit, best, worst,
        " even with the constants that fit best, so the files contradict each other or the deployment", err);
}

/* The root of the mean square, over the runs, of what is left of TPOT's error. */
static void sum_up(const struct fit *fit, const struct point *best, struct wt_own_conditions *own)
{
    double squares = 0, timed = 0;
    WT_EACH(run, fit->all->runs) {
        const struct wt_observed_run *first = fit->all->runs.items;
        while (!wt_observed_same_load(first, run))
            first++;
        bool has_tpot = run->figures[wt_observed_main(run, WT_OBSERVED_MEDIAN_TPOT)] > 0;
        own->loads += first == run && has_tpot;
        timed += has_tpot;
        squares += pow(tpot_error(fit, best, run), 2);
    }
    own->scatter = sqrt(squares / fmax(timed, 1));
}

static void describe(const struct fit *fit, const struct point *usual, const struct point *best,
                     struct wt_calibration_file *file, json_t *result)
{
    struct wt_calibration_file before = fit->usual;
    json_t *fitted = json_array(), *runs = json_array();
    json_object_update_new(result, json_pack("{so so}", "fitted", fitted, "runs", runs));
    for (size_t i = 0; i < fit->count; i++) {
        const struct constant *constant = fit->constants[i];
        json_array_append_new(fitted, json_pack("{ss sf sf ss}", "name", constant->name, "usual",
                                                *value_in(&before, constant), "found",
                                                *value_in(file, constant), "meaning", constant->meaning));
        if (fabs(best->at[i]) > 4)
            wt_result_warn(
                result,
                "%s is far from that of usual servers. If the deployment is not as you gave it, this "
                "calibration will not carry over to other loads",
                constant->name);
    }
    WT_EACH(run, fit->all->runs) {
        json_t *own =
            json_pack("{so sb}", "file", wt_json_text(run->place), "lengths_guessed", run->lengths_guessed);
        json_array_append_new(runs, own);
        for (int f = 0; f < WT_OBSERVED_COUNT; f++)
            if (run->figures[f] > 0)
                json_object_set_new(own, wt_observed_keys[f],
                                    json_pack("{sf sf sf}", "measured", run->figures[f], "before",
                                              run->figures[f] * exp(error_at(fit, usual, run, f)), "after",
                                              run->figures[f] * exp(error_at(fit, best, run, f))));
        double ttft = error_at(fit, best, run, wt_observed_main(run, WT_OBSERVED_MEDIAN_TTFT));
        if (fabs(ttft) > log(MOST_UNEXPLAINED))
            wt_result_warn(
                result,
                "the TTFT of %s is still %+.0f%% off. A cold server, cached prefixes or a queue near "
                "saturation can do that",
                run->place, 100 * expm1(ttft));
    }
}

static void choose_constants(struct fit *fit, const json_t *sample)
{
    struct wt_llm_shape shape;
    bool applies[] = {[ALWAYS] = true,
                      [SEVERAL_GPUS] = wt_number_at(sample, "tp") * wt_number_at(sample, "ep") > 1,
                      [EXPERTS] =
                          wt_llm_shape_read(&shape, fit->deployment->llm, NULL) == 0 && shape.experts};
    for (size_t i = 0; i < MOST_CONSTANTS; i++)
        if (applies[CONSTANTS[i].need])
            fit->constants[fit->count++] = &CONSTANTS[i];
    struct wt_calibration_file *file = &fit->usual;
    snprintf(file->model, sizeof file->model, "%s", fit->deployment->llm->name);
    snprintf(file->engine_version, sizeof file->engine_version, "%s", wt_text_at(sample, "engine_version"));
    snprintf(file->own.engine, sizeof file->own.engine, "%s", fit->deployment->engine->name);
    file->own.parameters = wt_parameters_of(fit->deployment->llm);
    file->own.tp = (int32_t)wt_number_at(sample, "tp");
}

int wt_calibrate_on(const struct wt_deployment *deployment, const struct wt_observed_runs *all,
                    struct wt_calibration_file *file, json_t *result, struct wt_error *err)
{
    struct fit fit = {deployment,
                      all,
                      {.own.conditions = wt_usual_conditions, .host_speed = 1},
                      .figures = all->runs.count * WT_OBSERVED_COUNT};
    snprintf(fit.usual.own.gpu, sizeof fit.usual.own.gpu, "%s", deployment->gpu->id);
    struct point usual = {.errors = wt_alloc(fit.figures, sizeof(double))},
                 best = {.errors = wt_alloc(fit.figures, sizeof(double))};
    json_t *sample = json_object();
    bool failed = evaluate(&fit, &usual, sample, err) ||
                  wt_refuse_contradictions(all, deployment, sample, err) ||
                  refuse_another_deployment(&fit, &usual, err);
    if (!failed) {
        choose_constants(&fit, sample);
        copy_point(&fit, &best, &usual);
        failed = descend(&fit, &best, err) || refuse_unexplained(&fit, &best, err);
    }
    if (!failed) {
        *file = file_at(&fit, &best);
        sum_up(&fit, &best, &file->own);
        json_object_set(result, "ignored_flags", json_object_get(sample, "ignored_flags"));
        describe(&fit, &usual, &best, file, result);
    }
    json_decref(sample);
    free(usual.errors);
    free(best.errors);
    return failed ? -1 : 0;
}
