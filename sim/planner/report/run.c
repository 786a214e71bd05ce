/* One run: its latencies, and its course over time. Both come from the result's lists of requests. */
#include "sim/planner/report/chart.h"
#include "sim/planner/report/html.h"
#include "sim/planner/report/page.h"
#include "sim/planner/report/runs.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_BINS = 100, REQUESTS_PER_BIN = 10, LEAST_BINS = 10, QUANTILES = 200 };

struct request {
    double start_s, ttft_s, e2el_s, input_tokens, output_tokens;
};
typedef WT_ARRAY(struct request) request_list;

static double element(const json_t *run, const char *key, size_t index)
{
    return json_number_value(json_array_get(json_object_get(run, key), index));
}

static request_list completed_requests(const json_t *run)
{
    request_list requests = {0};
    size_t i;
    json_t *error;
    json_array_foreach(json_object_get(run, "errors"), i, error)
        if (!json_string_length(error))
            WT_PUSH(requests, (struct request){element(run, "start_times", i), element(run, "ttfts", i),
                                               element(run, "e2els", i), element(run, "input_lens", i),
                                               element(run, "output_lens", i)});
    return requests;
}

static void put_header(FILE *out, const json_t *run)
{
    static const char *const TILES[][3] = {{"median_ttft_ms", "Median wait for the first token", "ms"},
                                           {"median_tpot_ms", "Median time for each later token", "ms"},
                                           {"output_throughput", "Output", "tokens/s"},
                                           {"request_throughput", "Served", "requests/s"}};
    bool is_measured = *wt_text_at(run, "url");
    wt_html(out,
            "<header>\n<p class=\"eyebrow\">%s</p>\n<h1>%s</h1>\n<p class=\"lead\">%s requests completed and "
            "%s failed in %s s",
            is_measured                          ? "Measured"
            : json_object_get(run, "real_ranks") ? "The real engine on virtual GPUs"
                                                 : "Estimated",
            wt_text_at(run, "model"), wt_figure(wt_number_at(run, "completed")).text,
            wt_figure(wt_number_at(run, "failed")).text, wt_figure(wt_number_at(run, "duration")).text);
    wt_html(out, ".</p>\n");
    if (!is_measured)
        wt_page_deployment(out, run, NULL);
    wt_html(out, "<dl class=\"tiles\">\n");
    for (size_t i = 0; i < WT_COUNT(TILES); i++)
        wt_html(out, "<div><dt>%s</dt><dd><b>%s</b> %s</dd></div>\n", TILES[i][1],
                wt_figure(wt_number_at(run, TILES[i][0])).text, TILES[i][2]);
    wt_html(out, "</dl>\n");
    if (*wt_run_remark(run))
        wt_html(out, "<p class=\"status\">Note: %s.</p>\n", wt_run_remark(run));
    size_t index;
    const json_t *slo;
    json_array_foreach(json_object_get(run, "slos"), index, slo) {
        bool met = json_is_true(json_object_get(slo, "met"));
        wt_html(out, "<p class=\"status %s\"><b>%s:</b> %s is %s ms, and its limit %s ms.</p>\n",
                met ? "good" : "open", met ? "Met" : "Missed", wt_slo_name(slo).text,
                wt_figure(wt_figure_at(slo, "value_ms")).text,
                wt_precise_figure(wt_figure_at(slo, "limit_ms")).text);
    }
    wt_html(out, "</header>\n");
}

static const char *const LATENCIES[][2] = {{"ttft", "Time to first token"},
                                           {"tpot", "Time per output token"},
                                           {"e2el", "Time to the last token"},
                                           {"itl", "Gap between tokens"}};
enum latency { TTFT, TPOT, E2EL, OF_A_REQUEST };

static void put_latency_table(FILE *out, const json_t *run)
{
    static const char *const STATISTICS[] = {"mean", "median", "p90", "p99"};
    wt_html(out, "<table class=\"figures\">\n<thead><tr><th>ms</th>");
    for (size_t i = 0; i < WT_COUNT(STATISTICS); i++)
        wt_html(out, "<th>%s</th>", STATISTICS[i]);
    wt_html(out, "</tr></thead>\n<tbody>\n");
    for (size_t row = 0; row < WT_COUNT(LATENCIES); row++) {
        wt_html(out, "<tr><th>%s</th>", LATENCIES[row][1]);
        for (size_t i = 0; i < WT_COUNT(STATISTICS); i++) {
            char key[32];
            snprintf(key, sizeof key, "%s_%s_ms", STATISTICS[i], LATENCIES[row][0]);
            wt_html(out, "<td data-label=\"%s, ms\">%s</td>", STATISTICS[i],
                    wt_figure(wt_number_at(run, key)).text);
        }
        wt_html(out, "</tr>\n");
    }
    wt_html(out, "</tbody>\n</table>\n");
}

static void draw_distribution(FILE *out, const request_list *requests, enum latency latency)
{
    WT_ARRAY(double) ms = {0};
    WT_EACH(one, *requests)
        if (latency != TPOT || one->output_tokens > 1)
            WT_PUSH(ms, 1000 * (latency == TTFT   ? one->ttft_s
                                : latency == E2EL ? one->e2el_s
                                                  : (one->e2el_s - one->ttft_s) / (one->output_tokens - 1)));
    gsl_sort(ms.items, 1, ms.count);
    struct wt_chart chart = {
        LATENCIES[latency][0], LATENCIES[latency][1], .x = {"ms", .scale = WT_SCALE_WIDE},
        .y = {.title = "Percent of requests within that"}, .series = {{"curve", .line = true}}};
    for (int i = 0; ms.count && i <= QUANTILES; i++)
        wt_series_add(chart.series, (struct wt_chart_point){gsl_stats_quantile_from_sorted_data(
                                                                ms.items, 1, ms.count, 1.0 * i / QUANTILES),
                                                            .y = 100.0 * i / QUANTILES});
    wt_chart_finish(&chart, out);
    free(ms.items);
}

enum quantity { SENT, FINISHED, WAITING, DECODING, CACHED, QUANTITIES };

/* Each bin has the mean of each quantity over its time. */
struct course {
    int bins;
    double bin_s, means[QUANTITIES][MOST_BINS];
};

static int bin_at(const struct course *course, double at_s)
{
    return (int)fmin(fmax(at_s / course->bin_s, 0), course->bins - 1);
}

/* Adds something that grows evenly from `first` to `last` between two times. */
static void spread(struct course *course, enum quantity quantity, double from_s, double to_s, double first,
                   double last)
{
    for (int bin = bin_at(course, from_s); bin <= bin_at(course, to_s); bin++) {
        double begin_s = fmax(from_s, bin * course->bin_s), end_s = fmin(to_s, (bin + 1) * course->bin_s);
        if (end_s > begin_s)
            course->means[quantity][bin] +=
                (first + (last - first) * ((begin_s + end_s) / 2 - from_s) / (to_s - from_s)) *
                (end_s - begin_s) / course->bin_s;
    }
}

static struct course course_of(const request_list *requests)
{
    struct course course = {
        .bins = (int)WT_MIN(WT_MAX(requests->count / REQUESTS_PER_BIN, LEAST_BINS), MOST_BINS)};
    WT_EACH(one, *requests)
        course.bin_s = fmax(course.bin_s, (one->start_s + one->e2el_s) / course.bins);
    WT_EACH(one, *requests) {
        double first_s = one->start_s + one->ttft_s, end_s = one->start_s + one->e2el_s;
        course.means[SENT][bin_at(&course, one->start_s)] += 1 / course.bin_s;
        course.means[FINISHED][bin_at(&course, end_s)] += 1 / course.bin_s;
        spread(&course, WAITING, one->start_s, first_s, 1, 1);
        spread(&course, DECODING, first_s, end_s, 1, 1);
        spread(&course, CACHED, first_s, end_s, one->input_tokens, one->input_tokens + one->output_tokens);
    }
    return course;
}

static void draw_course(FILE *out, const struct course *course, struct wt_chart *chart, enum quantity first)
{
    struct wt_axis_unit unit = wt_axis_unit_for(course->bins * course->bin_s);
    chart->x.title = unit.name;
    for (struct wt_chart_series *series = chart->series; series->style; series++) {
        const double *means = course->means[first + (series - chart->series)];
        series->line = series->stepped = true;
        for (int bin = 0; bin <= course->bins; bin++)
            wt_series_add(series, (struct wt_chart_point){bin * course->bin_s / unit.seconds,
                                                          .y = means[WT_MIN(bin, course->bins - 1)]});
    }
    wt_chart_finish(chart, out);
}

static void put_course(FILE *out, const json_t *run, const request_list *requests)
{
    struct course course = course_of(requests);
    double room =
        wt_number_at(run, "kv_cache_tokens") * wt_number_at(run, "replicas") * wt_number_at(run, "dp");
    wt_html(out,
            "<section id=\"course\">\n<h2>Over time</h2>\n<p>Means over %s s, for the whole fleet.</p>\n<div "
            "class=\"pair\">\n",
            wt_figure(course.bin_s).text);
    draw_course(out, &course,
                &(struct wt_chart){"load", "Load", .y = {.title = "Requests/s"},
                                   .series = {{"line0", .name = "Sent"}, {"line1", .name = "Finished"}}},
                SENT);
    draw_course(out, &course,
                &(struct wt_chart){"queue", "Queue", .y = {.title = "Requests that have no token yet"},
                                   .series = {{.style = "curve"}}},
                WAITING);
    draw_course(out, &course,
                &(struct wt_chart){"batch", "Batch", .y = {.title = "Requests that are decoding"},
                                   .series = {{.style = "curve"}}},
                DECODING);
    draw_course(out, &course,
                &(struct wt_chart){
                    "cache", "Cache",
                    .y = {"Tokens of the requests that are decoding", .rule = "KV cache", .rule_at = room},
                    .series = {{.style = "curve"}}},
                CACHED);
    wt_html(out, "</div>\n<p class=\"note\">These are worked out from when each request was sent, got its "
                 "first token and "
                 "ended. A prefix counts for each request that shares it, and a preempted request counts as "
                 "decoding, so the tokens can pass the cache's size.</p>\n</section>\n");
}

void wt_page_run(FILE *out, const json_t *run)
{
    request_list requests = completed_requests(run);
    put_header(out, run);
    wt_html(out, "<section id=\"latency\">\n<h2>Latency</h2>\n");
    put_latency_table(out, run);
    wt_html(out, "<div class=\"pair\">\n");
    for (enum latency latency = 0; latency < OF_A_REQUEST; latency++)
        draw_distribution(out, &requests, latency);
    wt_html(out, "</div>\n</section>\n");
    if (requests.count)
        put_course(out, run, &requests);
    free(requests.items);
}
