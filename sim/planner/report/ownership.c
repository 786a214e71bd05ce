/* Renting against buying against an API. */
#include "sim/planner/keys.h"
#include "sim/planner/report/chart.h"
#include "sim/planner/report/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One way to pay for one fleet. */
struct way {
    const json_t *fleet;
    const char *key, *style;
    char *name;
};

enum { MOST_WAYS = 7 };

struct ways {
    struct way items[MOST_WAYS];
    size_t count;
};

static const json_t *figures_of(const json_t *fleet, const char *key)
{
    return json_object_get(json_object_get(fleet, WT_KEY(cost)), key);
}

static double usd_per_hour(const json_t *fleet, const char *key)
{
    return wt_figure_at(figures_of(fleet, key), WT_KEY(usd_per_hour));
}

static void add_way(struct ways *ways, const json_t *fleet, const char *key, const char *style,
                    const char *verb)
{
    if (isnan(usd_per_hour(fleet, key)))
        return;
    bool bare = json_is_true(json_object_get(figures_of(fleet, key), WT_KEY(bare_gpu_price)));
    const char *what = strcmp(key, "api") == 0 ? "by the token" : wt_text_at(fleet, WT_KEY(label));
    ways->items[ways->count++] =
        (struct way){fleet, key, style, wt_format("%s %s%s", verb, what, bare ? ", bare GPUs" : "")};
}

/* The fleet that is cheapest to rent is seldom the cheapest to own. NULL if the recommended one is. */
static const json_t *cheaper_fleet(const struct wt_page *page, const char *key)
{
    const json_t *best = NULL, *fleet;
    double least = fmin(usd_per_hour(page->chosen, key), INFINITY);
    size_t index;
    json_array_foreach(page->candidates, index, fleet)
        if (json_is_true(json_object_get(fleet, WT_KEY(meets_slo))) && usd_per_hour(fleet, key) < least &&
            (strcmp(key, "buy") == 0 || !json_is_false(json_object_get(fleet, WT_KEY(schedule_checked)))) &&
            !json_is_true(json_object_get(figures_of(fleet, key), WT_KEY(stale_price)))) {
            least = usd_per_hour(fleet, key);
            best = fleet;
        }
    return best;
}

static void put_price(const struct wt_page *page, const json_t *item)
{
    const char *kind = wt_text_at(item, WT_KEY(kind));
    wt_html(page->out, "<small>%s a GPU%s", wt_usd(wt_figure_at(item, WT_KEY(value))).text,
            strstr(kind, "per_hour")        ? "-hour"
            : strcmp(kind, "buy_used") == 0 ? ", used"
                                            : "");
    if (wt_figure_at(item, WT_KEY(lowest)) < wt_figure_at(item, WT_KEY(highest)))
        wt_html(page->out, " (%s to %s)", wt_usd(wt_figure_at(item, WT_KEY(lowest))).text,
                wt_usd(wt_figure_at(item, WT_KEY(highest))).text);
    if (*wt_text_at(item, WT_KEY(seller)))
        wt_html(page->out, ", %s", wt_text_at(item, WT_KEY(seller)));
    if (*wt_text_at(item, WT_KEY(date)))
        wt_html(page->out, ", %s, %s days old%s", wt_text_at(item, WT_KEY(date)),
                wt_figure(wt_figure_at(item, WT_KEY(age_days))).text,
                json_is_true(json_object_get(item, WT_KEY(stale))) ? " and stale" : "");
    wt_html(page->out, "</small>");
}

static void put_prices(const struct wt_page *page, const struct way *way)
{
    size_t index;
    const json_t *item;
    double paid = wt_figure_at(figures_of(way->fleet, way->key), WT_KEY(gpus));
    if (paid > wt_figure_at(way->fleet, WT_KEY(gpus)))
        wt_html(page->out, "<small>%s GPUs are paid for, as servers come whole</small>",
                wt_figure(paid).text);
    json_array_foreach(figures_of(way->fleet, WT_KEY(assumptions)), index, item)
        if (strncmp(wt_text_at(item, WT_KEY(kind)), way->key, strlen(way->key)) == 0)
            put_price(page, item);
    double server_usd = wt_figure_at(figures_of(way->fleet, way->key), WT_KEY(server_usd));
    if (server_usd > 0)
        wt_html(page->out, "<small>and %s assumed for servers</small>", wt_usd(server_usd).text);
}

static void put_table(const struct wt_page *page, const struct ways *ways)
{
    struct wt_figure years = wt_figure(wt_figure_at(page->cost, WT_KEY(years)));
    wt_html(page->out,
            "<table id=\"ways\" class=\"figures\"><thead><tr><th>Way to pay<th>Up front<th>A month<th>%s "
            "years, at present value"
            "<th>A million output tokens</thead>\n",
            years.text);
    WT_EACH(way, *ways) {
        const json_t *figures = figures_of(way->fleet, way->key);
        wt_html(page->out, "<tr><th>");
        wt_html_label(page->out, way->name);
        put_prices(page, way);
        wt_html(page->out,
                "<td data-label=\"Up front\">%s<td data-label=\"A month\">%s<td data-label=\"%s "
                "years, at present value\">%s"
                "<td data-label=\"A million output tokens\">%s\n",
                wt_usd(fmax(wt_figure_at(figures, WT_KEY(purchase_usd)), 0)).text,
                wt_usd(wt_figure_at(figures, WT_KEY(usd_per_month))).text, years.text,
                wt_usd(wt_figure_at(figures, WT_KEY(total_usd))).text,
                wt_usd(wt_figure_at(figures, WT_KEY(usd_per_million_output_tokens))).text);
    }
    wt_html(page->out, "</table>\n");
}

static void draw_spending(const struct wt_page *page, const struct ways *ways)
{
    double months = wt_figure_at(page->cost, WT_KEY(break_even_months));
    struct wt_chart chart = {
        "spending", "Rent against buy over time",
        .x = {"Months", .scale = WT_SCALE_SIXTHS,
              .rule = months <= 12 * wt_figure_at(page->cost, WT_KEY(years)) ? "Break-even" : NULL,
              .rule_at = months},
        .y = {"Spent so far, at present value and before any resale", .usd = true}};
    size_t drawn = 0;
    WT_EACH(way, *ways) {
        if (way->fleet != page->chosen && ways->count > WT_MOST_SERIES)
            continue;
        struct wt_chart_series *series = &chart.series[drawn++];
        char key[16];
        snprintf(key, sizeof key, "%s_usd", way->key);
        *series = (struct wt_chart_series){way->style, way->name, .line = true};
        size_t index;
        const json_t *step;
        json_array_foreach(figures_of(way->fleet, WT_KEY(over_time)), index, step)
            wt_series_add(series, (struct wt_chart_point){wt_figure_at(step, WT_KEY(months)),
                                                          .y = wt_figure_at(step, key)});
    }
    wt_chart_finish(&chart, page->out);
}

static void put_notes(const struct wt_page *page, const struct ways *ways)
{
    const json_t *energy = json_object_get(page->cost, WT_KEY(energy));
    bool bare = false;
    WT_EACH(way, *ways)
        bare |= json_is_true(json_object_get(figures_of(way->fleet, way->key), WT_KEY(bare_gpu_price)));
    wt_html(page->out, "<p class=\"note\">A purchase&#39;s monthly cost spreads its price over its life, and "
                       "adds the cost of capital, power, hosting and upkeep under "
                       "<a href=\"#assumptions\">Assumptions</a>.");
    if (wt_figure_at(page->cost, WT_KEY(discount_rate)) > 0)
        wt_html(page->out, " Totals are present values, at %s%% a year.",
                wt_figure(100 * wt_figure_at(page->cost, WT_KEY(discount_rate))).text);
    if (bare)
        wt_html(page->out,
                " <b>A price for bare GPUs leaves out the servers</b>, so buying costs more than is shown.");
    if (isnan(usd_per_hour(page->chosen, "api")))
        wt_html(page->out, " No API price was given.");
    if (!isnan(wt_figure_at(energy, WT_KEY(mean_kw))))
        wt_html(page->out,
                " On your own site, the recommended fleet would draw %s&nbsp;kW with hosts and cooling, for "
                "%s tonnes of CO<sub>2</sub> a year.",
                wt_figure(wt_figure_at(energy, WT_KEY(mean_kw))).text,
                wt_figure(wt_figure_at(energy, WT_KEY(kg_co2_per_year)) / 1000).text);
    wt_html(page->out, "</p>\n");
}

static void put_tipping_points(const struct wt_page *page)
{
    const json_t *points = json_object_get(page->cost, WT_KEY(tipping_points));
    if (!json_is_array(points))
        return;
    const char *key = wt_text_at(page->cost, WT_KEY(cheapest));
    wt_html(page->out, "<p id=\"tipping\">");
    if (*key)
        wt_html(page->out, "For the recommended fleet, <b>%s is cheapest</b>. ",
                strcmp(key, "api") == 0       ? "the API"
                : strcmp(key, "buy") == 0     ? "buying"
                : strcmp(key, "reserve") == 0 ? "reserving"
                                              : "renting");
    wt_html(page->out, "What would change the verdict%s</p>\n<ul class=\"sentences\">\n",
            json_array_size(points) ? ", one thing at a time:" : ": no one price or term, within reason.");
    for (size_t i = 0; i < json_array_size(points); i++)
        wt_html(page->out, "<li>%s</li>\n", wt_text_at(json_array_get(points, i), "text"));
    wt_html(page->out, "</ul>\n");
}

void wt_page_ownership(const struct wt_page *page)
{
    struct ways ways = {0};
    const char *rent = page->scheduled ? "Rent up to" : "Rent";
    add_way(&ways, page->chosen, "rent", "rent", rent);
    add_way(&ways, page->chosen, "reserve", "reserve", "Reserve");
    add_way(&ways, page->chosen, "buy", "buy", "Buy");
    add_way(&ways, page->chosen, "blend", "blend", "A blend for");
    add_way(&ways, cheaper_fleet(page, "rent"), "rent", "rent other", rent);
    add_way(&ways, cheaper_fleet(page, "buy"), "buy", "buy other", "Buy");
    add_way(&ways, page->chosen, "api", "api", "Pay an API");
    if (!ways.count)
        return;
    wt_html(page->out, "<section id=\"ownership\">\n<h2>Rent or buy</h2>\n<p>");
    if (*wt_text_at(page->cost, WT_KEY(break_even)))
        wt_html(page->out, "The recommended fleet costs %s to buy. %s",
                wt_usd(wt_figure_at(figures_of(page->chosen, WT_KEY(buy)), WT_KEY(purchase_usd))).text,
                wt_text_at(page->cost, WT_KEY(break_even)));
    else
        wt_html(page->out, "The recommended fleet has no price for %s.",
                isnan(usd_per_hour(page->chosen, "rent")) ? "renting" : "buying");
    if (cheaper_fleet(page, "rent") || cheaper_fleet(page, "buy"))
        wt_html(page->out,
                " The cheapest fleet to %s that meets the objectives is another, and is shown too.",
                cheaper_fleet(page, "buy") ? "own" : "rent");
    wt_html(page->out, "</p>\n");
    put_table(page, &ways);
    draw_spending(page, &ways);
    put_tipping_points(page);
    put_notes(page, &ways);
    wt_html(page->out, "</section>\n");
    WT_EACH(way, ways)
        free(way->name);
}
