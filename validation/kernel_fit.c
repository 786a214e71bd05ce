/* Levenberg-Marquardt on log(predicted / measured), with a loss that grows only linearly beyond 5%, so that
 * the odd slow kernel does not pull the rest. One family is fitted at a time. */
#include "validation/kernel_fit.h"

#include "base/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_UNKNOWNS = 11, SAMPLE_ROWS = 5000, MAX_STEPS = 40 };
static const double linear_beyond = 0.05;

struct unknown {
    double *value;
    double low, high;
};

struct problem {
    WT_ARRAY(const struct wt_measurement *) rows;
    struct wt_constants *constants;
    struct unknown unknowns[MAX_UNKNOWNS];
    int count;
};

/* Normal equations, each with its right-hand side last. */
struct equations {
    double terms[MAX_UNKNOWNS][MAX_UNKNOWNS + 1];
};

static double log_error(const struct problem *problem, const struct wt_measurement *row)
{
    return log(wt_measurement_predict_ns(row, problem->constants) / row->time_ns);
}

static double loss(const struct problem *problem)
{
    double sum = 0;
    WT_EACH(row, problem->rows)
        sum += (*row)->fit_weight * hypot(log_error(problem, *row), linear_beyond);
    return sum;
}

/* Each unknown is measured in units of its range. */
static struct equations linearise(const struct problem *problem)
{
    const double step = 0.003;
    struct equations equations = {0};
    WT_EACH(row, problem->rows) {
        double slopes[MAX_UNKNOWNS + 1], error = log_error(problem, *row);
        for (int i = 0; i < problem->count; i++) {
            const struct unknown *unknown = &problem->unknowns[i];
            double saved = *unknown->value;
            *unknown->value += step * (unknown->high - unknown->low);
            slopes[i] = (log_error(problem, *row) - error) / step;
            *unknown->value = saved;
        }
        slopes[problem->count] = -error;
        for (int i = 0; i < problem->count; i++)
            for (int j = 0; j <= problem->count; j++)
                equations.terms[i][j] +=
                    (*row)->fit_weight / hypot(error, linear_beyond) * slopes[i] * slopes[j];
    }
    return equations;
}

/* The matrix is positive definite, so elimination needs no pivoting. */
static void take_step(struct problem *problem, struct equations equations, double damping)
{
    int count = problem->count;
    for (int i = 0; i < count; i++) {
        const struct unknown *unknown = &problem->unknowns[i];
        bool at_bound = equations.terms[i][count] > 0 ? *unknown->value >= unknown->high
                                                      : *unknown->value <= unknown->low;
        equations.terms[i][i] = equations.terms[i][i] * (1 + damping) + (at_bound ? 1e15 : 1);
    }
    for (int i = 0; i < count; i++) {
        for (int other = 0; other < count; other++) {
            double factor = other == i ? 0 : equations.terms[other][i] / equations.terms[i][i];
            for (int j = 0; j <= count; j++)
                equations.terms[other][j] -= factor * equations.terms[i][j];
        }
    }
    for (int i = 0; i < count; i++) {
        const struct unknown *unknown = &problem->unknowns[i];
        double change = equations.terms[i][count] / equations.terms[i][i] * (unknown->high - unknown->low);
        *unknown->value = fmin(fmax(*unknown->value + change, unknown->low), unknown->high);
    }
}

static bool improve(struct problem *problem)
{
    struct equations equations = linearise(problem);
    struct wt_constants before = *problem->constants;
    double loss_before = loss(problem);
    for (int power = -3; power <= 2; power++) {
        take_step(problem, equations, pow(10, power));
        if (loss(problem) < loss_before * (1 - 2e-5))
            return true;
        *problem->constants = before;
    }
    return false;
}

static void add_unknown(struct problem *problem, double *value, double low, double high)
{
    problem->unknowns[problem->count++] = (struct unknown){value, low, high};
}

static void choose_unknowns(struct problem *problem, enum wt_architecture architecture, enum wt_family family)
{
    struct wt_kernel_constants *kernel = &problem->constants->kernels[family];
    add_unknown(problem, &kernel->dram_efficiency, 0.5, 0.96);
    if (family == WT_FAMILY_STREAMING && architecture == WT_ARCHITECTURE_AMPERE)
        return; /* Only large kernels were timed well there. */
    add_unknown(problem, &kernel->sm_bytes_per_clock, 5,
                128); /* Multicast can deliver more than a port's width. */
    add_unknown(problem, &kernel->overlap, 1, 8);
    if (family == WT_FAMILY_STREAMING) {
        add_unknown(problem, &problem->constants->launch_ns, 1400,
                    2500); /* The fastest kernels seen in a graph. */
        return;
    }
    add_unknown(problem, &kernel->ramp_ns, 0, 10000);
    add_unknown(problem, &kernel->dram_ramp_ns, 0, 20000);
    add_unknown(problem, &kernel->tile_ns, 0, 10000);
    add_unknown(problem, &kernel->split_ns, 0, 10000);
    /* At the power limit, a GEMM's efficiency and its clock cannot be told apart, so the efficiency stays
     * fixed. */
    if (family == WT_FAMILY_GEMM) {
        add_unknown(problem, &problem->constants->full_clock_w_per_tflops, 0.3, 4);
    } else {
        add_unknown(problem, &kernel->math_efficiency, 0.3, 1);
        add_unknown(problem, &kernel->special_exposed, 0, 1);
        add_unknown(problem, &kernel->empty_tile_ns, 0, 3000);
    }
}

static void choose_rows(struct problem *problem, const struct wt_measurements *measurements,
                        enum wt_architecture architecture, enum wt_op_kind kind)
{
    struct wt_random random = {1};
    size_t seen = 0;
    WT_EACH(row, measurements->rows) {
        if (row->fit_weight == 0 || row->kind != kind || wt_architecture_of(row->row.gpu) != architecture)
            continue;
        size_t place = wt_random_below(&random, ++seen);
        if (problem->rows.count < SAMPLE_ROWS)
            WT_PUSH(problem->rows, row);
        else if (place < SAMPLE_ROWS)
            problem->rows.items[place] = row;
    }
}

void wt_fit_constants(const struct wt_measurements *measurements, enum wt_architecture architecture,
                      struct wt_constants *constants)
{
    /* Each uses what those before it found: the cost of a launch, then the power limit. */
    static const struct {
        enum wt_family family;
        enum wt_op_kind kind;
    } stages[] = {{WT_FAMILY_STREAMING, WT_OP_ELEMENTWISE},
                  {WT_FAMILY_GEMM, WT_OP_GEMM},
                  {WT_FAMILY_ATTENTION, WT_OP_ATTENTION}};
    for (size_t i = 0; i < WT_COUNT(stages); i++) {
        struct problem problem = {.constants = constants};
        choose_unknowns(&problem, architecture, stages[i].family);
        choose_rows(&problem, measurements, architecture, stages[i].kind);
        for (int step = 0; step < MAX_STEPS && improve(&problem);)
            step++;
        free(problem.rows.items);
    }
}

void wt_print_constants(enum wt_architecture architecture, const struct wt_constants *constants)
{
#define X(id) #id,
    static const char *const architectures[] = {WT_ARCHITECTURES(X)};
#undef X
    static const char *const families[WT_KERNEL_FAMILIES] = {"GEMM]     ", "ATTENTION]", "STREAMING]"};
    printf("    [WT_ARCHITECTURE_%s] = {%.0f, %.3f, {\n", architectures[architecture], constants->launch_ns,
           constants->full_clock_w_per_tflops);
    for (int family = 0; family < WT_KERNEL_FAMILIES; family++) {
        const struct wt_kernel_constants *k = &constants->kernels[family];
        printf("        [WT_FAMILY_%s = {%5.0f, %5.0f, %5.0f, %5.0f, %.3f, %5.2f, %5.1f, %.3f, %5.0f, "
               "%5.2f}%s,\n",
               families[family], k->ramp_ns, k->tile_ns, k->empty_tile_ns, k->split_ns, k->math_efficiency,
               k->special_exposed, k->sm_bytes_per_clock, k->dram_efficiency, k->dram_ramp_ns, k->overlap,
               family + 1 == WT_KERNEL_FAMILIES ? "}}" : "");
    }
}
