#include "sim/planner/report/axis.h"

#include <math.h>

enum { MOST_STEPS = 6 };
static const double SLACK = 1e-9;

static struct wt_axis evenly(double step, double first_step, double last_step)
{
    struct wt_axis axis = {.count = (size_t)(last_step - first_step) + 1};
    for (size_t i = 0; i < axis.count; i++)
        axis.ticks[i] = step * (first_step + (double)i);
    return axis;
}

static struct wt_axis linear(double least, double most)
{
    static const double FACTORS[] = {1, 2, 5};
    double power = pow(10, floor(log10((most - least) / MOST_STEPS)));
    for (int i = 0;; i++) {
        double step = power * FACTORS[i % 3] * pow(10, floor(i / 3.0));
        double first = floor(least / step + SLACK), last = ceil(most / step - SLACK);
        if (last - first <= MOST_STEPS)
            return evenly(step, first, last);
    }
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

struct wt_axis wt_axis_covering(double least, double most, enum wt_scale scale)
{
    if (!(most > 1e-100))
        return linear(0, 1);
    if (scale == WT_SCALE_WHOLE)
        return linear(0, fmax(most, 4));
    if (scale == WT_SCALE_SIXTHS)
        return evenly(most / MOST_STEPS, 0, MOST_STEPS);
    if (scale != WT_SCALE_FROM_ZERO && least > 1e-100 && most > 15 * least)
        return logarithmic(least, most);
    return scale == WT_SCALE_TIGHT ? linear(0.92 * least, 1.02 * most) : linear(0, most);
}

double wt_axis_percent(const struct wt_axis *axis, double value)
{
    double low = axis->ticks[0], high = axis->ticks[axis->count - 1];
    double part = axis->logarithmic ? log(value / low) / log(high / low) : (value - low) / (high - low);
    return 100 * fmin(fmax(part, 0), 1);
}

struct wt_axis_unit wt_axis_unit_for(double span_s)
{
    return span_s > 72 * 3600  ? (struct wt_axis_unit){"Days", 86400}
           : span_s > 3 * 3600 ? (struct wt_axis_unit){"Hours", 3600}
           : span_s > 600      ? (struct wt_axis_unit){"Minutes", 60}
                               : (struct wt_axis_unit){"Seconds", 1};
}
