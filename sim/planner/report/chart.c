#include "sim/planner/report/chart.h"

#include "sim/planner/cost/figure.h"
#include "sim/planner/report/html.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As report.css has them. A plot is at least NARROW_PX wide, and WIDE_PX where the class "wide" shows. */
enum { HEIGHT_PX = 240, NARROW_PX = 220, WIDE_PX = 560, LETTER_PX = 7, LINE_PX = 14, DOT_PX = 6 };

struct box {
    double left, top, right, bottom;
};

struct plot {
    const struct wt_chart *chart;
    FILE *out;
    struct wt_axis x, y;
    WT_ARRAY(struct box) taken;
};

#define EACH_ITEM(item, chart)                                                                               \
    for (const struct wt_chart_series *item = (chart)->series; item < (chart)->series + WT_MOST_SERIES;      \
         item++)

static bool can_be_drawn(double value)
{
    return value >= 0 && value < 1e100;
}

void wt_series_add(struct wt_chart_series *series, struct wt_chart_point point)
{
    if (can_be_drawn(point.x) && can_be_drawn(point.y))
        WT_PUSH(series->points, point);
}

static struct wt_axis axis_of(const struct wt_chart *chart, const struct wt_chart_axis *axis)
{
    double least = axis->rule ? axis->rule_at : NAN, most = least;
    EACH_ITEM(series, chart) {
        WT_EACH(point, series->points) {
            least = fmin(least, axis == &chart->x ? point->x : point->y);
            most = fmax(most, axis == &chart->x ? point->x : point->y);
        }
    }
    return wt_axis_covering(least, most, axis->scale);
}

static double across(const struct plot *plot, double x)
{
    return wt_axis_percent(&plot->x, x);
}

static double down(const struct plot *plot, double y)
{
    return 100 - wt_axis_percent(&plot->y, y);
}

static struct wt_figure value_text(const struct wt_chart_axis *axis, double value)
{
    return axis->usd ? wt_usd(value) : wt_figure(value);
}

static void put_tick_text(FILE *out, const struct wt_chart_axis *axis, double value)
{
    static const char *const SUFFIXES[] = {"", "k", "M", "B"};
    size_t power = 0;
    for (; value >= 1000 && power + 1 < WT_COUNT(SUFFIXES); power++)
        value /= 1000;
    if (axis->usd && !power && value != floor(value))
        wt_html(out, "%s</text>", wt_usd(value).text);
    else
        wt_html(out, "%s%s%s</text>", axis->usd ? "$" : "", wt_figure(value).text, SUFFIXES[power]);
}

static void draw_grid(const struct plot *plot)
{
    FILE *out = plot->out;
    wt_html(out, "<g class=\"grid\">");
    for (size_t i = 0; i < plot->y.count; i++) {
        double y = down(plot, plot->y.ticks[i]);
        wt_html(out, "<line x1=\"0\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>", y, y);
        wt_html(out, "<text class=\"y\" x=\"-8\" y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">", y);
        put_tick_text(out, &plot->chart->y, plot->y.ticks[i]);
    }
    for (size_t i = 0; i < plot->x.count; i++) {
        double x = across(plot, plot->x.ticks[i]);
        wt_html(out, "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"0\" y2=\"100%%\"/>", x, x);
        wt_html(out, "<text class=\"x\" x=\"%.2f%%\" y=\"100%%\" dy=\"18\" text-anchor=\"middle\">", x);
        put_tick_text(out, &plot->chart->x, plot->x.ticks[i]);
    }
    wt_html(out, "</g>\n");
}

static void draw_rules(const struct plot *plot)
{
    const struct wt_chart *chart = plot->chart;
    if (chart->x.rule) {
        double x = across(plot, chart->x.rule_at);
        wt_html(plot->out,
                "<g class=\"rule\"><line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"-4\" y2=\"100%%\"/>"
                "<text x=\"%.2f%%\" y=\"-9\" text-anchor=\"%s\">%s</text></g>\n",
                x, x, x,
                x < 20   ? "start"
                : x > 80 ? "end"
                         : "middle",
                chart->x.rule);
    }
    if (chart->y.rule) {
        double y = down(plot, chart->y.rule_at);
        wt_html(plot->out,
                "<g class=\"rule\"><line x1=\"0\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
                "<text x=\"5\" y=\"%.2f%%\" dy=\"%s\">%s</text></g>\n",
                y, y, y, y < 10 ? "15" : "-6", chart->y.rule);
    }
}

/* A polyline takes no percentages, so it is in a square that is stretched. */
static void draw_line(const struct plot *plot, const struct wt_chart_series *series)
{
    wt_html(plot->out, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"><polyline points=\"");
    WT_EACH(point, series->points) {
        if (series->stepped && point > series->points.items)
            wt_html(plot->out, "%.2f,%.2f ", across(plot, point->x), down(plot, point[-1].y));
        wt_html(plot->out, "%.2f,%.2f ", across(plot, point->x), down(plot, point->y));
    }
    wt_html(plot->out, "\"/></svg>");
}

static void draw_series(const struct plot *plot, const struct wt_chart_series *series)
{
    const struct wt_chart *chart = plot->chart;
    wt_html(plot->out, "<g class=\"%s\">", series->style);
    if (series->line)
        draw_line(plot, series);
    for (size_t i = 0; series->dots && i < series->points.count; i++) {
        const struct wt_chart_point *point = &series->points.items[i];
        wt_html(plot->out,
                "<circle cx=\"%.2f%%\" cy=\"%.2f%%\" r=\"%s\"><title>%s%s%s: %s\n%s: %s</title></circle>\n",
                across(plot, point->x), down(plot, point->y),
                strcmp(series->style, "chosen") == 0 ? "7" : "4", point->name ? point->name : "",
                point->name ? "\n" : "", chart->x.title, value_text(&chart->x, point->x).text, chart->y.title,
                value_text(&chart->y, point->y).text);
    }
    wt_html(plot->out, "</g>\n");
}

static struct box dot_of(const struct plot *plot, const struct wt_chart_point *point, double width_px)
{
    double x = across(plot, point->x) * width_px / 100, y = down(plot, point->y) * HEIGHT_PX / 100;
    return (struct box){x - DOT_PX, y - DOT_PX, x + DOT_PX, y + DOT_PX};
}

static bool has_room(const struct plot *plot, struct box box, double width_px)
{
    WT_EACH(other, plot->taken)
        if (box.left < other->right && other->left < box.right && box.top < other->bottom &&
            other->top < box.bottom)
            return false;
    return box.left >= 0 && box.right <= width_px && box.top >= 0 && box.bottom <= HEIGHT_PX;
}

static void draw_label(struct plot *plot, const struct wt_chart_point *point, const char *name,
                       const char *style, double width_px)
{
    static const struct place {
        int side, lines_down;
    } PLACES[] = {{-1, 0}, {1, 0}, {-1, 1}, {1, -1}, {1, 1}, {-1, -1}, {0, 1}, {0, -1}};
    struct box dot = dot_of(plot, point, width_px);
    double length_px = (double)strlen(name) * LETTER_PX;
    for (const struct place *place = PLACES; place < PLACES + WT_COUNT(PLACES); place++) {
        double gap_px = place->lines_down ? 0 : DOT_PX + 5,
               middle = dot.top + DOT_PX + place->lines_down * LINE_PX;
        double left = dot.left + DOT_PX + place->side * (gap_px + length_px / 2) - length_px / 2;
        struct box box = {left, middle - LINE_PX / 2.0, left + length_px, middle + LINE_PX / 2.0};
        if (!has_room(plot, box, width_px))
            continue;
        WT_PUSH(plot->taken, box);
        wt_html(plot->out,
                "<text class=\"%s\" x=\"%.2f%%\" y=\"%.2f%%\" dx=\"%.2f\" dy=\"%.2f\" "
                "text-anchor=\"%s\">%s</text>",
                style, across(plot, point->x), down(plot, point->y), place->side * gap_px,
                4.0 + place->lines_down * LINE_PX,
                place->side > 0 ? "start"
                : place->side   ? "end"
                                : "middle",
                name);
        return;
    }
}

static void take_step(struct plot *plot, struct box from, struct box to)
{
    double left = from.left + DOT_PX, top = from.top + DOT_PX, right = to.left + DOT_PX;
    /* A step that is too short to reach a label here does reach it on a wider screen. */
    WT_PUSH(plot->taken, (struct box){left, top, fmax(right, left + LINE_PX), top});
    WT_PUSH(plot->taken, (struct box){right, top, right, to.top + DOT_PX});
}

/* Labels keep clear of each other, of dots and of stepped lines. */
static void draw_labels(struct plot *plot, const char *style, double width_px)
{
    plot->taken.count = 0;
    EACH_ITEM(series, plot->chart) {
        WT_EACH(point, series->points) {
            if (series->dots)
                WT_PUSH(plot->taken, dot_of(plot, point, width_px));
            if (series->stepped && point > series->points.items)
                take_step(plot, dot_of(plot, point - 1, width_px), dot_of(plot, point, width_px));
        }
    }
    wt_html(plot->out, "<g class=\"labels %s\">", style);
    for (size_t i = WT_MOST_SERIES; i-- > 0;)
        WT_EACH(point, plot->chart->series[i].points)
            if (point->labelled) {
                char *name = wt_label_without_details(point->name);
                draw_label(plot, point, name, plot->chart->series[i].style, width_px);
                free(name);
            }
    wt_html(plot->out, "</g>\n");
}

static void draw_legend(const struct plot *plot)
{
    wt_html(plot->out, "<ul class=\"legend\">");
    EACH_ITEM(series, plot->chart) {
        if (!series->name || !series->points.count)
            continue;
        wt_html(plot->out, "<li><svg class=\"%s\" aria-hidden=\"true\">", series->style);
        if (series->line)
            wt_html(plot->out, "<polyline points=\"0,7 24,7\"/>");
        if (series->dots)
            wt_html(plot->out, "<circle cx=\"12\" cy=\"7\" r=\"5\"/>");
        wt_html(plot->out, "</svg>%s</li>", series->name);
    }
    wt_html(plot->out, "</ul>");
}

static void draw(const struct wt_chart *chart, FILE *out)
{
    struct plot plot = {chart, out, axis_of(chart, &chart->x), axis_of(chart, &chart->y), {0}};
    wt_html(out, "<figure id=\"%s\"><figcaption>%s<small>%s%s</small></figcaption>\n", chart->id,
            chart->title, chart->y.title, plot.y.logarithmic ? " (log scale)" : "");
    wt_html(out, "<div class=\"plot\"><svg role=\"img\" aria-label=\"%s\">\n", chart->title);
    draw_grid(&plot);
    draw_rules(&plot);
    EACH_ITEM(series, chart) {
        if (series->points.count)
            draw_series(&plot, series);
    }
    draw_labels(&plot, "narrow", NARROW_PX);
    draw_labels(&plot, "wide", WIDE_PX);
    wt_html(out, "</svg></div><small class=\"x-title\">%s%s</small>\n", chart->x.title,
            plot.x.logarithmic ? " (log scale)" : "");
    draw_legend(&plot);
    wt_html(out, "</figure>\n");
    free(plot.taken.items);
}

void wt_chart_finish(struct wt_chart *chart, FILE *out)
{
    chart->x.rule = can_be_drawn(chart->x.rule_at) ? chart->x.rule : NULL;
    chart->y.rule = can_be_drawn(chart->y.rule_at) ? chart->y.rule : NULL;
    size_t points = 0;
    EACH_ITEM(series, chart) {
        points += series->points.count;
    }
    if (points)
        draw(chart, out);
    EACH_ITEM(series, chart) {
        free(series->points.items);
    }
}
