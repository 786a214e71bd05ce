#include "sim/learn/formula.h"

#include <math.h>

enum { MOST_TERMS = 3 };
/* A formula with more terms is taken if the error is above the first, and falls to the second of that. */
static const double GOOD_ENOUGH = 0.004, GAIN = 0.6;
/* Errors that differ by less are equal, and the earlier sizes win. */
static const double ROUNDING = 1e-6;

void wt_observe(struct wt_observed *observed, const struct wt_step_sizes *sizes, double value, double grain,
                double weight)
{
    double scale = fmax(value, grain), relative = weight / (scale * scale);
    for (int i = 0; i < WT_SIZE_COUNT; i++) {
        observed->with_value[i] += relative * value * (double)sizes->of[i];
        for (int j = 0; j < WT_SIZE_COUNT; j++)
            observed->products[i][j] += relative * (double)sizes->of[i] * (double)sizes->of[j];
    }
    observed->squares += relative * value * value;
    observed->weight += weight;
}

/* By Gauss and Jordan. The error is infinite if these sizes depend on each other or need a negative slope. */
static double solve(struct wt_formula *formula, const struct wt_observed *observed, unsigned terms)
{
    int sizes[MOST_TERMS], count = 0;
    double rows[MOST_TERMS][MOST_TERMS + 1];
    for (; terms; terms &= terms - 1)
        sizes[count++] = __builtin_ctz(terms);
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= count; j++)
            rows[i][j] = j < count ? observed->products[sizes[i]][sizes[j]] : observed->with_value[sizes[i]];
    for (int pivot = 0; pivot < count; pivot++) {
        if (rows[pivot][pivot] <= 1e-9 * observed->products[sizes[pivot]][sizes[pivot]])
            return INFINITY;
        for (int i = 0; i < count; i++) {
            double times = i == pivot ? 0 : rows[i][pivot] / rows[pivot][pivot];
            for (int j = 0; j <= count; j++)
                rows[i][j] -= times * rows[pivot][j];
        }
    }
    *formula = (struct wt_formula){0};
    double left = observed->squares;
    for (int i = 0; i < count; i++) {
        if ((formula->slopes[sizes[i]] = rows[i][count] / rows[i][i]) < 0)
            return INFINITY;
        left -= formula->slopes[sizes[i]] * observed->with_value[sizes[i]];
    }
    return sqrt(fmax(left, 0) / observed->weight);
}

/* A member that equals a size is taken to be that size, even if it never changed. */
static bool is_one_size(const struct wt_formula *formula, unsigned terms)
{
    int size = __builtin_ctz(terms);
    return terms == 1U << size && size != WT_SIZE_ONE && fabs(formula->slopes[size] - 1) < ROUNDING;
}

static double best_with(struct wt_formula *best, const struct wt_observed *observed, int count)
{
    double least = INFINITY;
    for (unsigned terms = 1; terms < 1U << WT_SIZE_COUNT; terms++) {
        struct wt_formula formula;
        double error = __builtin_popcount(terms) == count ? solve(&formula, observed, terms) : INFINITY;
        bool equals = error < ROUNDING && is_one_size(&formula, terms);
        if (error < least - ROUNDING || equals) {
            least = error;
            *best = formula;
        }
        if (equals)
            break;
    }
    return least;
}

static double tidy(double slope)
{
    if (slope <= 0 || slope >= 1000 || fabs(slope - round(slope)) < 1e-3 * slope)
        return round(slope);
    double scale = pow(10, 3 - floor(log10(slope)));
    return round(slope * scale) / scale;
}

double wt_formula_fit(struct wt_formula *formula, const struct wt_observed *observed)
{
    *formula = (struct wt_formula){0};
    double error = observed->squares > 0 ? best_with(formula, observed, 1) : 0;
    for (int count = 2; count <= MOST_TERMS && error > GOOD_ENOUGH; count++) {
        struct wt_formula longer;
        double own = best_with(&longer, observed, count);
        if (own < GAIN * error) {
            error = own;
            *formula = longer;
        }
    }
    for (int size = 0; size < WT_SIZE_COUNT; size++)
        formula->slopes[size] = tidy(formula->slopes[size]);
    return error;
}
