/* The replicas through the day, and the blend that pays for them. */
#include "sim/planner/cost/blend_words.h"
#include "sim/planner/keys.h"
#include "sim/planner/report/chart.h"
#include "sim/planner/report/page.h"
#include "sim/planner/report/shifts.h"

#include <math.h>
#include <stdlib.h>

/* A long schedule is drawn by the highest of every few rows. */
static void draw_steps(const struct wt_page *page, struct wt_chart *chart, const char *key)
{
    enum { MOST_STEPS = 750 };
    const json_t *rows = json_object_get(page->plan, WT_KEY(schedule));
    double span_s = wt_figure_at(json_object_get(page->plan, WT_KEY(scaling)), WT_KEY(duration_s)), most = 0;
    struct wt_axis_unit unit = wt_axis_unit_for(span_s);
    char *title = wt_format("%s from the first row", unit.name);
    chart->x = (struct wt_chart_axis){title, .scale = WT_SCALE_SIXTHS};
    struct wt_chart_series *series = chart->series;
    *series = (struct wt_chart_series){"curve", .line = true, .stepped = true};
    size_t count = json_array_size(rows), stride = 1 + count / MOST_STEPS;
    for (size_t first = 0; first < count; first += stride) {
        most = 0;
        for (size_t i = first; i < first + stride; i++)
            most = fmax(most, wt_figure_at(json_array_get(rows, i), key));
        wt_series_add(series, (struct wt_chart_point){
                                  wt_figure_at(json_array_get(rows, first), WT_KEY(start_s)) / unit.seconds,
                                  .y = most});
    }
    wt_series_add(series, (struct wt_chart_point){span_s / unit.seconds, .y = most});
    wt_chart_finish(chart, page->out);
    free(title);
}

static void put_blend(const struct wt_page *page, const json_t *blend)
{
    if (!json_is_object(blend))
        return;
    double fixed = wt_figure_at(json_object_get(page->cost, WT_KEY(rent)), WT_KEY(fixed_usd_per_hour));
    wt_html(page->out, "<p id=\"blend\">The cheapest blend costs <b>%s an hour</b> on average",
            wt_usd(wt_figure_at(blend, WT_KEY(usd_per_hour))).text);
    if (!isnan(fixed))
        wt_html(page->out, ", against %s to rent the peak&#39;s fleet all day", wt_usd(fixed).text);
    wt_html(page->out, ":</p>\n<ul class=\"sentences\">\n");
    json_t *phrases = wt_blend_in_words(blend), *phrase;
    size_t index;
    json_array_foreach(phrases, index, phrase) {
        wt_html(page->out, "<li>");
        wt_html_sentence(page->out, json_string_value(phrase));
        wt_html(page->out, "</li>\n");
    }
    json_decref(phrases);
    wt_html(page->out, "</ul>\n");
}

static void put_shifts(const struct wt_page *page, const struct wt_shifts *shifts)
{
    wt_html(page->out, "<table id=\"shifts\" class=\"figures\"><thead><tr><th>From<th>Most "
                       "requests/s<th>Replicas<th>GPUs<th>On demand</thead>\n");
    WT_EACH(shift, *shifts)
        wt_html(page->out,
                "<tr><th>%s<td data-label=\"Most requests/s\">%s<td data-label=\"Replicas\">%s<td "
                "data-label=\"GPUs\">%s<td data-label=\"On demand\">%s\n",
                shift->from.text, wt_figure(shift->request_rate).text, shift->replicas.text,
                wt_figure(wt_figure_at(shift->row, WT_KEY(gpus))).text,
                wt_figure(wt_figure_at(shift->row, WT_KEY(on_demand_gpus))).text);
    wt_html(page->out, "</table>\n");
    if (shifts->left_out)
        wt_html(page->out,
                "<p class=\"note\">The plan&#39;s <code>--schedule-csv</code> has %zu more changes.</p>\n",
                shifts->left_out);
}

void wt_page_schedule(const struct wt_page *page)
{
    struct wt_shifts shifts = wt_list_shifts(page->plan);
    if (!shifts.count)
        return;
    const json_t *blend = json_object_get(page->plan, WT_KEY(blend));
    char *source = wt_schedule_in_words(page->plan);
    wt_html(page->out, "<section id=\"schedule\">\n<h2>Through the day</h2>\n<p>%s</p>\n", source);
    free(source);
    put_blend(page, blend);
    wt_html(page->out, "<div class=\"pair\">\n");
    draw_steps(page, &(struct wt_chart){"rates", "The load", .y = {.title = "Requests/s"}},
               WT_KEY(request_rate));
    double committed = wt_figure_at(blend, WT_KEY(committed_gpus));
    draw_steps(
        page,
        &(struct wt_chart){"needs", "The fleet",
                           .y = {"GPUs", .scale = WT_SCALE_WHOLE,
                                 .rule = committed > 0 ? "Owned or reserved" : NULL, .rule_at = committed}},
        WT_KEY(gpus));
    wt_html(page->out, "</div>\n");
    put_shifts(page, &shifts);
    wt_html(page->out, "</section>\n");
}
