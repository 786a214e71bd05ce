/* Several runs: what a GPU gives and costs against the speed that each user sees, and their table. */
#include "base/string.h"
#include "sim/planner/report/chart.h"
#include "sim/planner/report/html.h"
#include "sim/planner/report/runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = WT_MOST_SERIES - 1, FALLS_SHORT = MOST_LINES };

struct dot {
    const json_t *run;
    char *name, *load; /* The second is short, for a dot on a line. It may be NULL. */
    size_t line;
};

/* A line joins the runs that differ only in how hard the server is driven. */
struct curves {
    WT_ARRAY(struct dot) dots;
    WT_ARRAY(char *) lines;
};

static const char *const DRIVING[][2] = {
    {"request-rate", "/s"}, {"max-concurrency", " at once"}, {"users", " users"}};

static size_t line_of(struct curves *curves, const json_t *varied)
{
    json_t *rest = json_deep_copy(varied);
    for (size_t i = 0; i < WT_COUNT(DRIVING); i++)
        json_object_del(rest, DRIVING[i][0]);
    char *name = wt_varied_text(rest);
    json_decref(rest);
    size_t line = 0;
    while (line < curves->lines.count && strcmp(curves->lines.items[line], name) != 0)
        line++;
    if (line < curves->lines.count)
        free(name);
    else
        WT_PUSH(curves->lines, name);
    return line;
}

static char *load_of(const json_t *varied)
{
    char *text = NULL;
    for (size_t i = 0; i < WT_COUNT(DRIVING); i++)
        if (json_object_get(varied, DRIVING[i][0])) {
            char *value = wt_value_text(json_object_get(varied, DRIVING[i][0]));
            wt_append(&text, ", ", "%s%s", value, DRIVING[i][1]);
            free(value);
        }
    return text;
}

static double user_speed(const struct dot *dot)
{
    return wt_number_at(dot->run, "output_throughput_per_user");
}

static int fastest_first(const void *a, const void *b)
{
    return (user_speed(a) < user_speed(b)) - (user_speed(a) > user_speed(b));
}

/* With more lines than colours, only the best at each speed are joined and named. */
static void draw(FILE *out, const struct curves *curves, struct wt_chart *chart, const char *key)
{
    static const char *const STYLES[MOST_LINES] = {"line0", "line1", "line2", "line3",
                                                   "line4", "line5", "line6"};
    enum { OTHERS, BEST };
    bool has_lines = curves->lines.count <= MOST_LINES;
    chart->x = (struct wt_chart_axis){"Tokens/s for each user", .scale = WT_SCALE_FROM_ZERO};
    chart->series[OTHERS] = (struct wt_chart_series){"meets", "Other points", .dots = true};
    chart->series[BEST] =
        (struct wt_chart_series){"front", "The best at each speed", .line = true, .dots = true};
    for (size_t i = 0; has_lines && i < curves->lines.count; i++)
        chart->series[i] = (struct wt_chart_series){
            STYLES[i], *curves->lines.items[i] ? curves->lines.items[i] : NULL, .line = true, .dots = true};
    chart->series[FALLS_SHORT] =
        (struct wt_chart_series){"misses", "Overloaded, or misses the SLO", .dots = true};
    double best = -INFINITY;
    WT_EACH(dot, curves->dots) {
        double y = wt_number_at(dot->run, key), merit = chart->y.usd ? -y : y;
        bool is_good = !*wt_run_remark(dot->run), is_best = is_good && merit > best;
        best = is_best ? merit : best;
        size_t series = !is_good ? FALLS_SHORT : has_lines ? dot->line : is_best ? BEST : OTHERS;
        bool is_named = curves->lines.count == 1 || (is_best && !has_lines);
        bool by_load = has_lines && is_good && dot->load;
        wt_series_add(&chart->series[series],
                      (struct wt_chart_point){user_speed(dot), y, by_load ? dot->load : dot->name,
                                              is_named || by_load});
    }
    wt_chart_finish(chart, out);
}

static void put_table(FILE *out, const json_t *runs)
{
    wt_html(out, "<section id=\"points\">\n<h2>Every point</h2>\n<table "
                 "class=\"figures\">\n<thead><tr><th>Point</th>");
    for (const struct wt_run_column *column = wt_run_columns; column->key; column++)
        wt_html(out, "<th>%s</th>", column->heading);
    wt_html(out, "</tr></thead>\n<tbody>\n");
    size_t index;
    json_t *run;
    json_array_foreach(runs, index, run) {
        char *name = wt_varied_text(json_object_get(run, "varied"));
        wt_html(out, "<tr><th>%s<small>%s%s%s</small></th>", name, wt_run_remark(run),
                *wt_text_at(run, "error") ? ": " : "", wt_text_at(run, "error"));
        for (const struct wt_run_column *column = wt_run_columns; column->key; column++)
            wt_html(out, "<td data-label=\"%s\">%s</td>", column->heading, wt_run_cell(run, column).text);
        wt_html(out, "</tr>\n");
        free(name);
    }
    wt_html(out,
            "</tbody>\n</table>\n<p class=\"note\">TTFT is the time to the first token and TPOT the time for "
            "each later one, in ms, and medians unless they say otherwise. Tokens are output tokens. The "
            "dollars are the GPUs' rent in a fleet that fills its servers.</p>\n</section>\n");
}

static void put_header(FILE *out, const json_t *runs)
{
    const json_t *ran = NULL, *varied = json_object_get(json_array_get(runs, 0), "varied");
    for (size_t i = 0; !*wt_text_at(ran, "model") && i < json_array_size(runs); i++)
        ran = json_array_get(runs, i);
    const char *model = json_object_get(varied, "model") ? "" : wt_text_at(ran, "model");
    wt_html(out,
            "<header>\n<p class=\"eyebrow\">A sweep of %zu points</p>\n<h1>%s</h1>\n<p class=\"lead\">A GPU "
            "gives "
            "more tokens the more users it serves at once, and each user then gets theirs more slowly.</p>\n",
            json_array_size(runs), *model ? model : "Speed against cost");
    wt_page_deployment(out, ran, varied);
    wt_html(out, "</header>\n");
}

void wt_page_sweep(FILE *out, const json_t *runs)
{
    struct curves curves = {0};
    size_t index;
    json_t *run;
    json_array_foreach(runs, index, run) {
        const json_t *varied = json_object_get(run, "varied");
        if (wt_number_at(run, "output_throughput_per_user") > 0)
            WT_PUSH(curves.dots,
                    (struct dot){run, wt_varied_text(varied), load_of(varied), line_of(&curves, varied)});
    }
    if (curves.dots.count)
        qsort(curves.dots.items, curves.dots.count, sizeof *curves.dots.items, fastest_first);
    put_header(out, runs);
    draw(out, &curves,
         &(struct wt_chart){"throughput", "What a GPU gives", .y = {.title = "Output tokens/s for each GPU"}},
         "output_throughput_per_gpu");
    draw(out, &curves,
         &(struct wt_chart){"cost", "What it costs",
                            .y = {"Rent for a million output tokens", .usd = true, .scale = WT_SCALE_WIDE}},
         "rent_usd_per_million_output_tokens");
    put_table(out, runs);
    WT_EACH(dot, curves.dots) {
        free(dot->name);
        free(dot->load);
    }
    WT_EACH(line, curves.lines)
        free(*line);
    free(curves.dots.items);
    free(curves.lines.items);
}
