#include "sim/planner/plan/load_curve.h"

#include "base/json.h"
#include "base/table.h"
#include "sim/planner/cost/price_cells.h"
#include "sim/planner/plan/curve_times.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 200000, MOST_HEADING_BYTES = 64 };
static const double LEAST_PEAK_RATE = 1e-3, MOST_RATE = 1e7;

/* Headings, as plain_heading spells them. Of several columns, that of the earliest pattern is read. */
#define IN_UNIT "(in)?(h|hrs?|hours?|mins?|minutes?|s|secs?|seconds?|ms|hhmm|utc|gmt|local)?$"
#define PER_UNIT "per(s|sec|second|min|minute|h|hr|hour)"
#define ANY_RATE "^(mean|avg|average|peak|max)?"
enum role { TIME, DAY, RATE, ROLES };
static const char *const HEADINGS[ROLES][4] = {
    [TIME] = {"^time$", "^(time|timestamp|datetime|timeofday|starttime|start|from|ts|t)" IN_UNIT,
              "^(hours?|hr|hourofday|hourofweek)" IN_UNIT, "^(minutes?|seconds?)$"},
    [DAY] = {"^date" IN_UNIT, "^days?$", "^(weekday|dayofweek)$"},
    [RATE] = {"^requestrate$",
              ANY_RATE "(request|req|arrival)?rate((requests?|reqs?|queries|1)?" PER_UNIT "|[rq]p[smh])?$",
              ANY_RATE "(load)?((requests?|reqs?|queries)" PER_UNIT "|[rq]p[smh])$"},
};

struct heading {
    char text[MOST_HEADING_BYTES];
};

/* "Requests/s" gives "requestspers". */
static struct heading plain_heading(const struct wt_table *table, size_t position)
{
    struct heading plain = {""};
    char *end = plain.text;
    for (const char *at = wt_table_heading_at(table, position);
         *at && end + sizeof "per" < plain.text + sizeof plain.text; at++)
        if (*at == '/')
            end = stpcpy(end, "per");
        else if (isalnum((unsigned char)*at))
            *end++ = (char)tolower((unsigned char)*at);
    return plain;
}

struct columns {
    size_t at[ROLES],
        rival[ROLES];      /* Positions, or SIZE_MAX. A rival fits as well as the one that is read. */
    size_t line_with_time; /* Of the last header that lacked only the rate, or 0. */
    const struct wt_text *text;
};

static void find_column(const struct wt_table *table, struct columns *columns, enum role role)
{
    enum { MOST_COLUMNS = 64 };
    size_t *at = &columns->at[role];
    *at = columns->rival[role] = SIZE_MAX;
    for (size_t k = 0; k < WT_COUNT(HEADINGS[role]) && HEADINGS[role][k] && *at == SIZE_MAX; k++)
        for (size_t i = 0; i < WT_MIN(wt_table_width(table), MOST_COLUMNS); i++) {
            struct heading plain = plain_heading(table, i);
            if (isalpha((unsigned char)*plain.text) && wt_text_matches(plain.text, HEADINGS[role][k]))
                *(*at == SIZE_MAX ? at : &columns->rival[role]) = i;
        }
}

static bool is_header(const struct wt_table *table, void *context)
{
    struct columns *columns = context;
    if (wt_table_width(table) < 2)
        return false;
    for (enum role role = 0; role < ROLES; role++)
        find_column(table, columns, role);
    if (columns->at[TIME] == SIZE_MAX) {
        columns->at[TIME] = columns->at[DAY];
        columns->at[DAY] = SIZE_MAX;
    }
    if (columns->at[TIME] != SIZE_MAX)
        columns->line_with_time = wt_text_line_number(columns->text);
    return columns->at[TIME] != SIZE_MAX && columns->at[RATE] != SIZE_MAX;
}

static int refuse_header(const struct columns *columns, const char *path, struct wt_error *err)
{
    if (columns->line_with_time)
        return wt_bad_input(err,
                            "%s:%zu: the header has no column request_rate, in requests a second. One named "
                            "requests_per_minute or requests_per_hour would do too",
                            path, columns->line_with_time);
    if (!wt_text_line_number(columns->text))
        return wt_bad_input(err, "%s is empty", path);
    return wt_bad_input(err, "%s:1: a load curve needs a header with the columns time and request_rate",
                        path);
}

/* 0 if the heading names no unit. */
static double time_unit_s(struct heading heading)
{
    return wt_text_matches(heading.text, "^days?$")                 ? WT_DAY_S
           : wt_text_matches(heading.text, "^h|(h|hrs?|hours?)$")   ? WT_HOUR_S
           : wt_text_matches(heading.text, "(mins?|minutes?)$")     ? 60
           : wt_text_matches(heading.text, "ms$")                   ? 1e-3
           : wt_text_matches(heading.text, "..s$|secs?$|seconds?$") ? 1
                                                                    : 0;
}

static double rate_unit_s(struct heading heading)
{
    return wt_text_matches(heading.text, "(per(min|minute)|pm)$")  ? 60
           : wt_text_matches(heading.text, "(per(h|hr|hour)|ph)$") ? WT_HOUR_S
                                                                   : 1;
}

static int read_rate(struct wt_table *table, size_t position, double unit_s, double *rate,
                     struct wt_error *err)
{
    const char *cell = wt_table_cell_at(table, position), *name = wt_table_heading_at(table, position);
    struct wt_error why;
    long double value;
    if (!*cell)
        return wt_bad_input(err, "%.60s is empty, which leaves a gap; write 0 if no request comes then",
                            name);
    if (wt_number_parse(wt_table_numbers(table), cell, false, &value, &why))
        return wt_bad_input(err, "%.60s %s", name, why.message);
    if (value < 0 || value / unit_s > MOST_RATE)
        return wt_bad_input(err, "%.60s '%.80s' is %s", name, cell,
                            value < 0 ? "negative" : "over ten million requests a second");
    *rate = fabs((double)value) / unit_s;
    return 0;
}

/* A day may be written only in its first row. */
static int read_line(struct wt_table *table, const struct columns *columns, double rate_per_s,
                     struct wt_curve_times *times, struct wt_error *err)
{
    const char *time = wt_table_cell_at(table, columns->at[TIME]),
               *day = wt_table_cell_at(table, columns->at[DAY]);
    struct wt_curve_line line = {wt_text_line_number(columns->text), .bare_time = NAN};
    long double number;
    if (times->lines.count == MOST_ROWS)
        return wt_bad_input(err, "a load curve has at most %d rows; take the highest rate of each few",
                            MOST_ROWS);
    if (!*time)
        return wt_bad_input(err, "%.60s is empty", wt_table_heading_at(table, columns->at[TIME]));
    if (wt_number_parse(wt_table_numbers(table), time, false, &number, NULL) == 0 && fabsl(number) < 1e15)
        line.bare_time = (double)number;
    if (read_rate(table, columns->at[RATE], rate_per_s, &line.request_rate, err))
        return -1;
    line.time = wt_format("%s", time);
    line.day =
        wt_format("%s", *day || !times->lines.count ? day : times->lines.items[times->lines.count - 1].day);
    WT_PUSH(times->lines, line);
    return 0;
}

static int read_lines(struct wt_table *table, const struct columns *columns, struct wt_curve_times *times,
                      struct wt_error *err)
{
    for (enum role role = 0; role < ROLES; role++)
        if (columns->rival[role] != SIZE_MAX && columns->at[role] != SIZE_MAX)
            return wt_bad_input(
                err, "%s:%zu: either of the columns '%.60s' and '%.60s' could be meant; remove or rename one",
                times->path, columns->line_with_time, wt_table_heading_at(table, columns->at[role]),
                wt_table_heading_at(table, columns->rival[role]));
    times->unit_s = time_unit_s(plain_heading(table, columns->at[TIME]));
    double rate_per_s = rate_unit_s(plain_heading(table, columns->at[RATE]));
    int status;
    while ((status = wt_table_next(table, err)) > 0)
        if (read_line(table, columns, rate_per_s, times, err))
            return wt_text_blame(columns->text, err);
    if (status == 0 && times->lines.count < 2)
        return wt_bad_input(err,
                            "%s:%zu: a load curve needs at least two rows; for one rate, give --request-rate",
                            times->path, wt_text_line_number(columns->text));
    return status;
}

static void add_row(struct wt_load_curve *curve, struct wt_load_row row)
{
    row.start_s = curve->duration_s;
    curve->duration_s += row.duration_s;
    curve->mean_request_rate +=
        (row.request_rate - curve->mean_request_rate) * row.duration_s / curve->duration_s;
    curve->peak_request_rate = fmax(curve->peak_request_rate, row.request_rate);
    WT_PUSH(curve->rows, row);
}

static json_t *time_of(const struct wt_curve_line *line)
{
    if (*line->day || isnan(line->bare_time))
        return wt_sentence("%s%s%s", line->day, *line->day ? " " : "", line->time);
    return line->bare_time == floor(line->bare_time) ? json_integer((json_int_t)line->bare_time)
                                                     : json_real(line->bare_time);
}

/* A last row such as 24:00, with the first one's rate, only closes the curve. */
static int take_lines(struct wt_load_curve *curve, const struct wt_curve_times *times, struct wt_error *err)
{
    const struct wt_curve_line *first = times->lines.items, *last = first + times->lines.count - 1;
    bool closes = last > first + 1 && times->step_s < WT_DAY_S && last->request_rate == first->request_rate &&
                  fmod((double)(last - first) * times->step_s, WT_DAY_S) == 0;
    for (const struct wt_curve_line *line = first; line <= last - closes; line++)
        add_row(curve, (struct wt_load_row){time_of(line), .duration_s = times->step_s,
                                            .request_rate = line->request_rate});
    curve->read_as = times->read_as;
    if (curve->peak_request_rate < LEAST_PEAK_RATE)
        return wt_bad_input(err,
                            "%s:%zu: no row reaches %g requests a second, so there is no load to plan for",
                            curve->path, last->number, LEAST_PEAK_RATE);
    return 0;
}

int wt_load_curve_read(struct wt_load_curve *curve, const char *path, struct wt_error *err)
{
    *curve = (struct wt_load_curve){.path = path};
    struct wt_text *text = wt_text_open(path, err);
    if (!text)
        return -1;
    struct columns columns = {.text = text};
    struct wt_curve_times times = {.path = path};
    struct wt_table *table;
    int found = wt_table_find(&table, text, is_header, &columns, err);
    bool failed = found < 0 || (!found && refuse_header(&columns, path, err)) ||
                  read_lines(table, &columns, &times, err) || wt_curve_times_settle(&times, err) ||
                  take_lines(curve, &times, err);
    WT_EACH(line, times.lines) {
        free(line->day);
        free(line->time);
    }
    free(times.lines.items);
    wt_table_close(table);
    wt_text_close(text);
    return failed ? -1 : 0;
}

/* A last part of a few minutes joins the hour before it. */
void wt_load_curve_of_trace(struct wt_load_curve *curve, const struct wt_workload *workload)
{
    enum { FEWEST_HOURS = 3, SHORTEST_PART_S = 600 };
    *curve = (struct wt_load_curve){.read_as = "hours"};
    double span_s = (double)workload->requests[workload->count - 1].arrival_ns / 1e9;
    json_int_t hours = (json_int_t)ceil((span_s - SHORTEST_PART_S) / WT_HOUR_S);
    size_t next = 0;
    for (json_int_t hour = 0; workload->reading.timed && hours >= FEWEST_HOURS && hour < hours; hour++) {
        bool last = hour + 1 == hours;
        struct wt_load_row row = {json_integer(hour),
                                  .duration_s = last ? span_s - curve->duration_s : WT_HOUR_S,
                                  .first_request = next};
        while (next < workload->count &&
               (last || workload->requests[next].arrival_ns / 1000000000 / WT_HOUR_S == hour))
            next++;
        row.requests = next - row.first_request;
        row.request_rate = (double)row.requests / row.duration_s;
        add_row(curve, row);
    }
}

void wt_load_curve_release(struct wt_load_curve *curve)
{
    WT_EACH(row, curve->rows)
        json_decref(row->time);
    free(curve->rows.items);
    *curve = (struct wt_load_curve){0};
}
