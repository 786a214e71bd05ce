#include "sim/planner/plan/curve_times.h"

#include "sim/planner/cost/figure.h"
#include "sim/planner/plan/load_curve.h"
#include "sim/planner/plan/time_cell.h"
#include "sim/serving/samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WEEK_S = 7 * WT_DAY_S };
/* Monitors sample a little early or late, and a day has 23 hours when the clocks change. */
static const double JITTER = 0.05;

static const struct unit {
    double seconds;
    const char *name;
} UNITS[] = {
    {WT_HOUR_S, "hours"}, {60, "minutes"}, {1, "seconds"}, {1e-3, "milliseconds"}, {WT_DAY_S, "days"}};

#define refuse(times, line, err, format, ...)                                                                \
    wt_bad_input(err, "%s:%zu: time '%.60s%s%.60s' " format, (times)->path, (line)->number, (line)->day,     \
                 *(line)->day ? " " : "", (line)->time __VA_OPT__(, ) __VA_ARGS__)

/* The median gap between the lines' `at_s`. */
static double usual_step(const struct wt_curve_times *times)
{
    size_t count = times->lines.count - 1;
    double *steps = wt_alloc(count, sizeof *steps);
    for (size_t i = 0; i < count; i++)
        steps[i] = fabs(times->lines.items[i + 1].at_s - times->lines.items[i].at_s);
    wt_sort_samples(steps, count);
    size_t repeats = 0;
    while (repeats + 1 < count && steps[repeats] == 0)
        repeats++;
    double step = steps[(repeats + count - 1) / 2];
    free(steps);
    return step;
}

/* To within a row, which may be missing or close the period. */
static bool lasts_whole(double span_s, double step_s, double period_s)
{
    return round(span_s / period_s) >= 1 && fabs(remainder(span_s, period_s)) <= 1.01 * step_s;
}

/* The unit of numbers under a heading that names none, or 0 if they could have several. */
static double guess_unit_s(double first, double step, double rows)
{
    /* A spreadsheet's dates are days since 1900, and these are from 2009 to 2064. */
    if (first > 4e4 && first < 6e4 && step <= 1)
        return WT_DAY_S;
    if (step >= 3e5)
        return 1e-3;
    bool days_of_minutes = lasts_whole(60 * step * rows, 60 * step, WT_DAY_S) && rows > 4;
    if (step >= 300)
        return days_of_minutes && step < 900 && !lasts_whole(step * rows, step, WT_DAY_S) ? 0 : 1;
    bool one_day = first <= step && lasts_whole(step * rows, step, WT_DAY_S) && step * rows < 1.5 * WT_DAY_S;
    if (step >= 5 && step != 6 && step != 8 && step != 12 && step != 24)
        return one_day ? 1 : days_of_minutes && fmod(step, 5) == 0 && step != 100 ? 60 : 0;
    return step >= 0.25 && first < 1e4 && !(days_of_minutes && step * rows > 1000) ? WT_HOUR_S : 0;
}

static int settle_unit(struct wt_curve_times *times, struct wt_error *err)
{
    WT_EACH(line, times->lines)
        line->at_s = isnan(line->bare_time) ? 0 : line->bare_time;
    const struct wt_curve_line *first = times->lines.items;
    double step = usual_step(times);
    /* As large as seconds since 1970, or their thousandths, and at least ten seconds apart. */
    for (size_t i = 2; i <= 3; i++)
        if (first->bare_time * UNITS[i].seconds > 1e9 && first->bare_time * UNITS[i].seconds < 5e9 &&
            step * UNITS[i].seconds >= 10)
            times->unit_s = UNITS[i].seconds;
    if (times->unit_s == 0)
        times->unit_s = *first->day || step == 0
                            ? WT_HOUR_S
                            : guess_unit_s(first->bare_time, step, (double)times->lines.count);
    for (size_t i = 0; i < WT_COUNT(UNITS); i++)
        if (UNITS[i].seconds == times->unit_s) {
            times->read_as = UNITS[i].name;
            return 0;
        }
    return refuse(times, first + 1, err,
                  "has no unit, and rows %g apart could be in several; head the column hour, minute or "
                  "second, or write times as 09:30",
                  step);
}

/* How a line says when it is. All lines have to agree. */
struct form {
    enum { NO_DAY, WEEKDAY, NUMBERED_DAY, DATE } day;
    bool bare;
};

static int read_day(const char *text, struct wt_date_style *style, struct form *form, double *at_s,
                    struct wt_error *err)
{
    const char *rest = text;
    int weekday = wt_take_weekday(&rest);
    size_t digits = strspn(text, "0123456789");
    form->day = !*text                        ? NO_DAY
                : weekday >= 0 && !*rest      ? WEEKDAY
                : digits < 5 && !text[digits] ? NUMBERED_DAY
                                              : DATE;
    *at_s = WT_DAY_S * (form->day == WEEKDAY ? weekday : form->day == NUMBERED_DAY ? strtod(text, NULL) : 0);
    return form->day == DATE ? wt_loose_date_s(style, text, at_s, err) : 0;
}

static int read_line(const struct wt_curve_times *times, struct wt_curve_line *line,
                     struct wt_date_style *style, struct form *form, struct wt_error *err)
{
    const char *rest = line->time;
    int weekday = wt_take_weekday(&rest);
    form->bare = !isnan(line->bare_time);
    double of_day_s = form->bare ? line->bare_time * times->unit_s : *rest ? wt_clock_time_s(rest) : 0;
    if (isnan(of_day_s)) {
        form->day = DATE;
        return wt_loose_date_s(style, line->time, &line->at_s, err);
    }
    form->day = WEEKDAY;
    line->at_s = weekday * WT_DAY_S;
    /* A time since 1970 has its day. */
    if (weekday < 0 && read_day(of_day_s < 1e9 ? line->day : "", style, form, &line->at_s, err))
        return -1;
    line->at_s += of_day_s;
    return 0;
}

/* Returns how many lines it could read. */
static size_t read_lines(struct wt_curve_times *times, char date_order, struct form *first,
                         struct wt_error *err)
{
    struct wt_date_style style = {.order = date_order};
    for (size_t i = 0; i < times->lines.count; i++) {
        struct wt_curve_line *line = &times->lines.items[i];
        struct wt_error why;
        struct form form;
        if (read_line(times, line, &style, &form, &why)) {
            (void)(strstr(why.message, "zone")
                       ? wt_bad_input(err, "%s:%zu: time %s", times->path, line->number, why.message)
                       : refuse(times, line, err,
                                "is not a number, a time of day such as 09:30, or a date such as 2026-10-01 "
                                "09:30"));
            return i;
        }
        *first = i ? *first : form;
        if (form.day != first->day || form.bare != first->bare) {
            (void)refuse(times, line, err, "is not written as the first row's '%.60s' is",
                         times->lines.items[0].time);
            return i;
        }
    }
    return times->lines.count;
}

static double span_s(const struct wt_curve_times *times)
{
    return fabs(times->lines.items[times->lines.count - 1].at_s - times->lines.items[0].at_s);
}

/* Read in the wrong order, 01/10/2026 and 02/10/2026 are a month apart. */
static int read_in_either_order(struct wt_curve_times *times, struct form *form, struct wt_error *err)
{
    size_t count = times->lines.count, by_day = read_lines(times, 'd', form, NULL);
    double day_first_s = span_s(times);
    size_t by_month = read_lines(times, 'm', form, err);
    if (by_day > by_month || (by_day == count && day_first_s < span_s(times)))
        return read_lines(times, 'd', form, err) == count ? 0 : -1;
    return by_month == count ? 0 : -1;
}

static void turn_if_newest_first(struct wt_curve_times *times)
{
    struct wt_curve_line *lines = times->lines.items;
    for (size_t i = 1; i < times->lines.count; i++)
        if (lines[i].at_s >= lines[i - 1].at_s)
            return;
    for (size_t i = 0, k = times->lines.count - 1; i < k; i++, k--) {
        struct wt_curve_line line = lines[i];
        lines[i] = lines[k];
        lines[k] = line;
    }
}

/* 23:00 is followed by the next day's 00:00, and Sunday by the next week's Monday. */
static void unwrap(struct wt_curve_times *times, double period_s)
{
    double passed_s = 0, before_s = -INFINITY;
    WT_EACH(line, times->lines) {
        if (before_s - line->at_s >= period_s / 2 && before_s <= period_s + WT_HOUR_S)
            passed_s += period_s;
        before_s = line->at_s;
        line->at_s += passed_s;
    }
}

static int check_spacing(struct wt_curve_times *times, bool dated, struct wt_error *err)
{
    const struct wt_curve_line *lines = times->lines.items, *end = lines + times->lines.count;
    const char *clocks =
        dated ? ". If the clocks changed then, give each date its offset, such as +01:00" : "";
    for (const struct wt_curve_line *line = lines + 1; line < end; line++)
        if (!(line->at_s > line[-1].at_s))
            return refuse(times, line, err, "%s the row before; each time is listed once, in order%s",
                          line->at_s < line[-1].at_s ? "is earlier than" : "repeats",
                          line->at_s < line[-1].at_s ? "" : clocks);
    double step_s = usual_step(times);
    for (const struct wt_curve_line *line = lines + 1; line < end; line++) {
        double gap_s = line->at_s - line[-1].at_s;
        if (fabs(gap_s - step_s) > JITTER * step_s)
            return refuse(
                times, line, err,
                "%s: it is %s after the row before, and others are %s apart. Give a row for every step%s",
                gap_s > step_s ? "follows a gap" : "is out of step", wt_duration(gap_s).text,
                wt_duration(step_s).text, fabs(gap_s - step_s - WT_HOUR_S) < 60 ? clocks : "");
    }
    if (!(step_s >= 1 && step_s <= (1 + JITTER) * WT_DAY_S))
        return refuse(times, lines + 1, err,
                      "is %s after the row before, as its column is read as %s; rows must be from a second "
                      "to a day apart",
                      wt_duration(step_s).text, times->read_as);
    double off_minute_s = remainder(step_s, 60);
    times->step_s = round(fabs(off_minute_s) < step_s / 100 ? step_s - off_minute_s : step_s);
    return 0;
}

int wt_curve_times_settle(struct wt_curve_times *times, struct wt_error *err)
{
    struct form form = {0};
    if ((!isnan(times->lines.items[0].bare_time) && settle_unit(times, err)) ||
        read_in_either_order(times, &form, err))
        return -1;
    if (form.day == DATE || !form.bare)
        times->read_as = form.day == DATE ? "dates" : "a clock's";
    turn_if_newest_first(times);
    if (form.day == NO_DAY || form.day == WEEKDAY)
        unwrap(times, form.day == WEEKDAY ? WEEK_S : WT_DAY_S);
    return check_spacing(times, form.day == DATE, err);
}
