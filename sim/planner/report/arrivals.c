/* The load over time, for a fleet of one size. */
#include "sim/planner/keys.h"
#include "sim/planner/report/chart.h"
#include "sim/planner/report/page.h"

#include <math.h>

static void draw_trace(const struct wt_page *page, const json_t *rates, double step_s)
{
    enum { TODAY, PLANNED, PEAK };
    const json_t *peak = json_object_get(page->workload, WT_KEY(peak));
    size_t steps = json_array_size(rates);
    double growth = wt_figure_at(page->plan, WT_KEY(growth));
    struct wt_axis_unit unit = wt_axis_unit_for((double)steps * step_s);
    struct wt_chart chart = {
        "arrivals", "Your traffic", .x = {.title = unit.name}, .y = {.title = "Requests/s"},
        .series = {
            [TODAY] = {"curve", growth != 1 ? "Today" : "Requests", .line = true, .stepped = true},
            [PLANNED] = {"meets", "With the growth that is planned for", .line = true, .stepped = true},
            [PEAK] = {"chosen", "The busiest stretch, as a mean", .line = true}}};
    for (size_t i = 0; i <= steps; i++) {
        double x = (double)i * step_s / unit.seconds,
               rate = json_number_value(json_array_get(rates, WT_MIN(i, steps - 1)));
        wt_series_add(&chart.series[TODAY], (struct wt_chart_point){x, .y = rate});
        if (growth != 1)
            wt_series_add(&chart.series[PLANNED], (struct wt_chart_point){x, .y = rate * growth});
    }
    for (int end = 0; end < 2; end++)
        wt_series_add(
            &chart.series[PEAK],
            (struct wt_chart_point){wt_figure_at(peak, end ? WT_KEY(end_s) : WT_KEY(start_s)) / unit.seconds,
                                    .y = wt_figure_at(peak, WT_KEY(request_rate))});
    wt_chart_finish(&chart, page->out);
}

void wt_page_arrivals(const struct wt_page *page)
{
    const json_t *reading = json_object_get(page->workload, WT_KEY(trace_read_as)),
                 *rates = json_object_get(reading, WT_KEY(request_rates));
    double rate = wt_figure_at(page->workload, WT_KEY(request_rate)),
           step_s = wt_figure_at(reading, WT_KEY(step_s));
    if (page->scheduled || !isfinite(rate))
        return;
    wt_html(page->out, "<section id=\"over-time\">\n<h2>Load over time</h2>\n<p>");
    if (json_array_size(rates)) {
        const json_t *peak = json_object_get(page->workload, WT_KEY(peak));
        wt_html(page->out, "The mean is %s requests/s", wt_figure(rate).text);
        if (json_is_object(peak))
            wt_html(page->out, ", and the busiest %s have %s",
                    wt_duration(wt_figure_at(peak, WT_KEY(end_s)) - wt_figure_at(peak, WT_KEY(start_s))).text,
                    wt_figure(wt_figure_at(peak, WT_KEY(request_rate))).text);
        wt_html(page->out, ". The fleet is sized for the peak, and is paid for in the lulls too.</p>\n");
        draw_trace(page, rates, step_s);
    } else {
        wt_html(
            page->out,
            "The plan takes the load to be <b>a steady %s requests/s</b>. Real traffic has peaks that "
            "need more GPUs, and lulls that need fewer. "
            "Your engineers can plan for those with <code>--trace</code> or <code>--load-curve</code>.</p>\n",
            wt_figure(rate).text);
    }
    wt_html(page->out, "</section>\n");
}
