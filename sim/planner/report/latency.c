/* Cost against latency, and both against load. */
#include "sim/planner/keys.h"
#include "sim/planner/report/chart.h"
#include "sim/planner/report/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MISSES, MEETS, FRONT, CHOSEN };

static int by_latency(const void *a, const void *b)
{
    const struct wt_chart_point *left = a, *right = b;
    double difference = left->x != right->x ? left->x - right->x : left->y - right->y;
    return (difference > 0) - (difference < 0);
}

static struct wt_chart_point point_of(const json_t *fleet, size_t slo, bool labelled)
{
    const char *key =
        json_object_get(fleet, WT_KEY(peak_usd_per_hour)) ? WT_KEY(peak_usd_per_hour) : WT_KEY(usd_per_hour);
    return (struct wt_chart_point){wt_slo_bound_ms(fleet, slo), wt_figure_at(fleet, key),
                                   wt_text_at(fleet, WT_KEY(label)), labelled};
}

/* A fleet that the search found good may have failed on the real engine since. */
static bool is_drawn(const struct wt_chart *chart, const struct wt_chart_point *point)
{
    for (int series = MISSES; series <= MEETS; series++)
        WT_EACH(other, chart->series[series].points)
            if (other->y == point->y && strcmp(other->name, point->name) == 0)
                return true;
    return false;
}

static void add_fleets(struct wt_chart *chart, const json_t *fleets, size_t slo)
{
    size_t index;
    const json_t *fleet;
    json_array_foreach(fleets, index, fleet) {
        struct wt_chart_point point = point_of(fleet, slo, false);
        if (!is_drawn(chart, &point))
            wt_series_add(
                &chart->series[json_is_true(json_object_get(fleet, WT_KEY(meets_slo))) ? MEETS : MISSES],
                point);
    }
}

/* A fleet is on the front if no other that meets the objectives is both faster and cheaper. */
static void move_to_front(struct wt_chart_series *meets, struct wt_chart_series *front,
                          struct wt_chart_point chosen)
{
    if (meets->points.count)
        qsort(meets->points.items, meets->points.count, sizeof *meets->points.items, by_latency);
    size_t kept = 0;
    double cheapest = INFINITY;
    WT_EACH(point, meets->points) {
        if (point->y < cheapest) {
            cheapest = point->y;
            point->labelled = by_latency(point, &chosen) != 0;
            wt_series_add(front, *point);
        } else {
            meets->points.items[kept++] = *point;
        }
    }
    meets->points.count = kept;
}

/* Far-off fleets would squeeze the ones that matter into a corner. */
static size_t crop(struct wt_chart_series *series, double most_ms, double most_usd)
{
    size_t kept = 0, before = series->points.count;
    WT_EACH(point, series->points)
        if (point->x <= most_ms && point->y <= most_usd)
            series->points.items[kept++] = *point;
    series->points.count = kept;
    return before - kept;
}

static void draw_front(const struct wt_page *page, size_t index)
{
    const json_t *slo = json_array_get(page->slos, index);
    char *id = wt_format("front-%zu", index), *title = wt_format("Cost against %s", wt_slo_name(slo).text);
    char *x_title = wt_format("%s, ms", wt_slo_name(slo).text);
    struct wt_chart chart = {
        id, title,
        .x = {x_title, .scale = WT_SCALE_WIDE, .rule = "Limit",
              .rule_at = wt_figure_at(slo, WT_KEY(limit_ms))},
        .y = {page->owned       ? "Cost of owning, an hour"
              : page->scheduled ? "Rent, an hour of the peak"
                                : "Rent, an hour",
              .usd = true, .scale = WT_SCALE_TIGHT},
        .series = {[MISSES] = {"misses", "Misses an objective", .dots = true},
                   [MEETS] = {"meets", "Meets the objectives", .dots = true},
                   [FRONT] = {"front", "The best trade-offs", .line = true, .stepped = true, .dots = true},
                   [CHOSEN] = {"chosen", "Recommended", .dots = true}}};
    add_fleets(&chart, page->candidates, index);
    add_fleets(&chart, json_object_get(page->plan, WT_KEY(tried)), index);
    move_to_front(&chart.series[MEETS], &chart.series[FRONT], point_of(page->chosen, index, true));
    wt_series_add(&chart.series[CHOSEN], point_of(page->chosen, index, true));
    const struct wt_chart_series *front = &chart.series[FRONT];
    double most_ms = 1.5 * chart.x.rule_at,
           most_usd = front->points.count ? 1.5 * front->points.items[0].y : INFINITY;
    size_t cropped =
        crop(&chart.series[MISSES], most_ms, most_usd) + crop(&chart.series[MEETS], most_ms, most_usd);
    wt_chart_finish(&chart, page->out);
    if (cropped)
        wt_html(page->out, "<p class=\"note\">Too slow or too dear to show: %zu more.</p>\n", cropped);
    free(id);
    free(title);
    free(x_title);
}

void wt_page_front(const struct wt_page *page)
{
    if (isnan(wt_figure_at(page->chosen, WT_KEY(usd_per_hour))))
        return;
    wt_html(page->out, "<section id=\"front\">\n<h2>What speed costs</h2>\n<p>Each dot is a fleet at the "
                       "planned load and confidence. "
                       "The line joins the best trade-offs: no fleet that meets the objectives is both "
                       "cheaper and faster than one on it.</p>\n");
    for (size_t i = 0; i < json_array_size(page->slos); i++)
        draw_front(page, i);
    wt_html(page->out, "</section>\n");
}

/* `slo` is the index of the objective to draw, or the number of objectives for the cost. */
static void draw_curve(const struct wt_page *page, struct wt_chart *chart, size_t slo)
{
    bool is_cost = slo == json_array_size(page->slos);
    double rate = wt_figure_at(page->workload, is_cost ? WT_KEY(request_rate) : WT_KEY(planned_request_rate));
    bool grows = wt_figure_at(page->plan, WT_KEY(growth)) != 1;
    chart->x = (struct wt_chart_axis){
        "Requests/s",
        .rule = !grows    ? (*wt_text_at(json_object_get(page->plan, WT_KEY(scaling)), WT_KEY(load_curve))
                                 ? "Your peak"
                                 : "Your load")
                : is_cost ? "Today"
                          : "Planned",
        .rule_at = rate};
    chart->series[0] = (struct wt_chart_series){"curve", .line = true};
    chart->series[1] = (struct wt_chart_series){"front", "Meets the objectives", .dots = true};
    chart->series[2] = (struct wt_chart_series){"misses", "Misses one", .dots = true};
    size_t index;
    const json_t *step;
    json_array_foreach(json_object_get(page->chosen, WT_KEY(curve)), index, step) {
        struct wt_chart_point point = {wt_figure_at(step, WT_KEY(request_rate)),
                                       .y = is_cost
                                                ? wt_figure_at(step, WT_KEY(usd_per_million_output_tokens))
                                                : wt_slo_value_ms(step, slo)};
        wt_series_add(&chart->series[0], point);
        wt_series_add(&chart->series[json_is_true(json_object_get(step, WT_KEY(meets_slo))) ? 1 : 2], point);
    }
    wt_chart_finish(chart, page->out);
}

void wt_page_load(const struct wt_page *page)
{
    if (!json_array_size(json_object_get(page->chosen, WT_KEY(curve))))
        return;
    wt_html(page->out,
            "<section id=\"load\">\n<h2>If the load changes</h2>\n<p>The recommended fleet at other loads. "
            "Tokens get cheaper as it gets busier, until requests queue and latency climbs. A dot below the "
            "limit misses if the fleet cannot keep that up, or is late in a peak.</p>\n<div "
            "class=\"pair\">\n");
    size_t index;
    const json_t *slo;
    json_array_foreach(page->slos, index, slo) {
        char *id = wt_format("latency-%zu", index), *y_title = wt_format("%s, ms", wt_slo_name(slo).text);
        struct wt_chart chart = {id, "Latency against load",
                                 .y = {y_title, .scale = WT_SCALE_WIDE, .rule = "Limit",
                                       .rule_at = wt_figure_at(slo, WT_KEY(limit_ms))}};
        draw_curve(page, &chart, index);
        free(id);
        free(y_title);
    }
    struct wt_chart chart = {"token-cost", "Cost per token against load",
                             .y = {"A million output tokens", .usd = true, .scale = WT_SCALE_WIDE}};
    draw_curve(page, &chart, json_array_size(page->slos));
    wt_html(page->out, "</div>\n</section>\n");
}
