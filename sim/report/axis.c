#include "sim/report/axis.h"

#include <math.h>

enum { MOST_STEPS = 6 };
static const double SLACK = 1e-9;

static struct wt_axis evenly(double step, size_t steps)
{
    struct wt_axis axis = {.count = steps + 1};
    for (size_t i = 0; i < axis.count; i++)
        axis.ticks[i] = step * (double)i;
    return axis;
}

static struct wt_axis linear(double most)
{
    static const double FACTORS[] = {1, 2, 5, 10};
    double power = pow(10, floor(log10(most / MOST_STEPS))), step = 0;
    for (size_t i = 0; i < 4 && step * MOST_STEPS < most * (1 - SLACK); i++)
        step = power * FACTORS[i];
    return evenly(step, (size_t)ceil(most / step - SLACK));
}

/* The series 1, 3, 10, 30 and so on, whose element 0 is 1. */
static double half_decade(int index)
{
    return pow(10, floor(index / 2.0)) * (index % 2 ? 3 : 1);
}

static struct wt_axis logarithmic(double least, double most)
{
    int first = 2 * (int)floor(log10(least)), last = 2 * (int)ceil(log10(most));
    first += half_decade(first + 1) <= least;
    last -= half_decade(last - 1) >= most;
    int stride = last - first < WT_MOST_TICKS - 1 ? 1 : 2 * ((last - first) / (2 * (WT_MOST_TICKS - 2)) + 1);
    first -= stride > 1 && first % 2;
    struct wt_axis axis = {.logarithmic = true};
    for (int index = first; index < last + stride && axis.count < WT_MOST_TICKS; index += stride)
        axis.ticks[axis.count++] = half_decade(index);
    return axis;
}

struct wt_axis wt_axis_covering(double least, double most, bool may_be_log)
{
    if (!(most > 1e-100))
        return linear(1);
    return may_be_log && least > 1e-100 && most > 15 * least ? logarithmic(least, most) : linear(most);
}

struct wt_axis wt_axis_in_sixths(double most)
{
    return evenly(most / MOST_STEPS, MOST_STEPS);
}

double wt_axis_percent(const struct wt_axis *axis, double value)
{
    double low = axis->ticks[0], high = axis->ticks[axis->count - 1];
    double part = axis->logarithmic ? log(value / low) / log(high / low) : value / high;
    return 100 * fmin(fmax(part, 0), 1);
}
