/* The top of the page: what to order, and how sure that is. */
#include "model/gpu/gpu.h"
#include "sim/planner/cost/costing.h"
#include "sim/planner/keys.h"
#include "sim/planner/report/page.h"

#include <math.h>
#include <string.h>

static void put_load(const struct wt_page *page)
{
    double rate = wt_figure_at(page->workload, WT_KEY(request_rate)),
           growth = wt_figure_at(page->plan, WT_KEY(growth));
    double concurrency = wt_figure_at(page->workload, WT_KEY(max_concurrency));
    if (isfinite(rate))
        wt_html(page->out, " at %s<b>%s requests/s</b>",
                *wt_text_at(json_object_get(page->plan, WT_KEY(scaling)), WT_KEY(load_curve)) ? "up to " : "",
                wt_figure(rate).text);
    else if (concurrency > 0)
        wt_html(page->out, " to <b>%s users at once</b>", wt_figure(concurrency).text);
    else
        wt_html(page->out, " for <b>a burst of %s requests</b>",
                wt_figure(wt_figure_at(page->workload, WT_KEY(num_prompts))).text);
    if (growth > 0 && growth != 1)
        wt_html(page->out, ", sized for %s times that", wt_figure(growth).text);
}

/* "99% of answers start within 1 s" */
static void put_promise(const struct wt_page *page, const json_t *slo)
{
    static const char *const WORDS[][3] = {{"ttft", "answers", "start within"},
                                           {"e2el", "answers", "end within"},
                                           {"tpot", "answers", "take, for each token, at most"},
                                           {"itl", "tokens", "follow the one before within"}};
    const char *statistic = wt_text_at(slo, WT_KEY(statistic)), *const *words = WORDS[0];
    for (size_t i = 0; i < WT_COUNT(WORDS); i++)
        words = strcmp(wt_text_at(slo, WT_KEY(metric)), WORDS[i][0]) == 0 ? WORDS[i] : words;
    double ms = wt_figure_at(slo, WT_KEY(limit_ms));
    if (*statistic == 'p')
        wt_html(page->out, "%s%% of ", statistic + 1);
    else
        wt_html(page->out, "%s",
                strcmp(statistic, "max") == 0      ? "all "
                : strcmp(statistic, "median") == 0 ? "half of the "
                                                   : "on average ");
    wt_html(page->out, "%s %s <b>%s&nbsp;%s</b>", words[1], words[2],
            wt_precise_figure(ms < 1000 ? ms : ms / 1000).text, ms < 1000 ? "ms" : "s");
}

static void put_question(const struct wt_page *page)
{
    size_t index;
    const json_t *slo;
    wt_html(page->out, "<b>%s</b>", wt_text_at(page->plan, WT_KEY(model)));
    put_load(page);
    json_array_foreach(page->slos, index, slo) {
        wt_html(page->out, index ? " and " : ", so that ");
        put_promise(page, slo);
    }
    wt_html(page->out, ".");
}

static void open_tile(const struct wt_page *page, const char *id, const char *name, const char *value,
                      const char *unit)
{
    wt_html(page->out, "<div id=\"%s\"><dt>%s</dt><dd><b>%s%s</b><small>", id, name, value, unit);
}

/* As figures that multiply to the month's, if there is nothing else in that. */
static void put_rent(const struct wt_page *page)
{
    size_t index;
    const json_t *item, *price = NULL;
    json_array_foreach(json_object_get(page->cost, WT_KEY(assumptions)), index, item)
        if (strcmp(wt_text_at(item, WT_KEY(kind)), "rent_per_hour") == 0 &&
            json_array_size(json_object_get(page->cost, WT_KEY(pools))) == 1)
            price = item;
    double usd = wt_figure_at(page->chosen, WT_KEY(usd_per_hour)), each = wt_figure_at(price, WT_KEY(value));
    double gpus = wt_figure_at(json_object_get(page->cost, page->way), WT_KEY(gpus));
    if (fabs(gpus * each / usd - 1) < 1e-6)
        wt_html(page->out, "%s GPU%s at %s", wt_figure(gpus).text, gpus == 1 ? "" : "s", wt_usd(each).text);
    else
        wt_html(page->out, "%s", wt_usd(usd).text);
    wt_html(page->out, " an hour, for %s hours", wt_figure(WT_HOURS_PER_MONTH).text);
    if (*wt_text_at(price, WT_KEY(seller)))
        wt_html(page->out, ", at %s%s%s", wt_text_at(price, WT_KEY(seller)),
                *wt_text_at(price, WT_KEY(date)) ? ", " : "", wt_text_at(price, WT_KEY(date)));
}

static void put_price_tiles(const struct wt_page *page)
{
    const json_t *way = json_object_get(page->cost, page->way);
    if (isnan(wt_figure_at(page->chosen, WT_KEY(usd_per_hour)))) {
        open_tile(page, "monthly", "Cost", "No price", "");
        wt_html(page->out, "Add one with --prices</small></dd></div>\n");
        return;
    }
    open_tile(page, "monthly", "Cost a month", wt_usd(wt_figure_at(way, WT_KEY(usd_per_month))).text, "");
    if (page->owned)
        wt_html(page->out, "%s to buy, spread over %s years, and running costs",
                wt_usd(wt_figure_at(way, WT_KEY(purchase_usd))).text,
                wt_figure(wt_figure_at(page->cost, WT_KEY(years))).text);
    else if (page->scheduled)
        wt_html(page->out, "%s an hour, as a mean over <a href=\"#schedule\">the schedule</a>",
                wt_usd(wt_figure_at(page->chosen, WT_KEY(usd_per_hour))).text);
    else
        put_rent(page);
    wt_html(page->out, "</small></dd></div>\n");
    open_tile(page, "per-token", "A million tokens",
              wt_usd(wt_figure_at(page->chosen, WT_KEY(usd_per_million_output_tokens))).text, "");
    wt_html(page->out, "of output, at today&#39;s load</small></dd></div>\n");
}

static void put_size_tile(const struct wt_page *page)
{
    double gpus = wt_figure_at(page->chosen, WT_KEY(gpus)),
           spares = wt_figure_at(page->chosen, WT_KEY(spare_replicas));
    double paid = wt_figure_at(json_object_get(page->cost, page->way), WT_KEY(gpus));
    open_tile(page, "gpus", page->scheduled ? "GPUs at the peak" : "GPUs", wt_figure(gpus).text, "");
    wt_html(page->out, "%s needed at %s%% confidence",
            wt_figure(wt_figure_at(page->chosen, WT_KEY(gpus_needed))).text, wt_confidence(page).text);
    if (spares > 0)
        wt_html(page->out, "; includes %s spare replica%s", wt_figure(spares).text, spares > 1 ? "s" : "");
    if (paid > gpus)
        wt_html(page->out, "; %s are paid for, as servers come whole", wt_figure(paid).text);
    wt_html(page->out, "</small></dd></div>\n");
}

static void put_headroom_tile(const struct wt_page *page)
{
    double headroom = wt_figure_at(page->chosen, WT_KEY(headroom_requests_per_s));
    double planned = wt_figure_at(page->workload, WT_KEY(planned_request_rate));
    if (!isfinite(headroom / planned))
        return;
    open_tile(page, "headroom", "Headroom", wt_figure(floor(1000 * headroom / planned) / 10).text, "%");
    wt_html(page->out, "up to %s requests/s as predicted",
            wt_figure(wt_figure_at(page->chosen, WT_KEY(max_request_rate))).text);
    double confident = wt_figure_at(page->chosen, WT_KEY(confident_request_rate));
    if (!isnan(confident))
        wt_html(page->out, ", and %s at that confidence", wt_figure(confident).text);
    wt_html(page->out, "</small></dd></div>\n");
}

static void put_objectives(const struct wt_page *page)
{
    const json_t *confirmed =
                     json_object_get(json_object_get(page->chosen, WT_KEY(confirmation)), WT_KEY(slos)),
                 *slo;
    size_t index;
    wt_html(page->out,
            "<table id=\"objectives\" class=\"figures\"><thead><tr><th>Objective<th>Limit<th>Estimated<th>At "
            "%s%% confidence",
            wt_confidence(page).text);
    if (json_array_size(confirmed))
        wt_html(page->out, "<th>Busiest window, estimated<th>Busiest window, real engine");
    wt_html(page->out, "</thead>\n");
    json_array_foreach(page->slos, index, slo) {
        wt_html(page->out, "<tr><th>%s<td data-label=\"Limit\">%s ms<td data-label=\"Estimated\">%s ms",
                wt_slo_name(slo).text, wt_precise_figure(wt_figure_at(slo, WT_KEY(limit_ms))).text,
                wt_figure(wt_slo_value_ms(page->chosen, index)).text);
        wt_html(page->out, "<td data-label=\"At %s%% confidence\">%s ms", wt_confidence(page).text,
                wt_figure(wt_slo_bound_ms(page->chosen, index)).text);
        const json_t *check = json_array_get(confirmed, index);
        if (check)
            wt_html(page->out,
                    "<td data-label=\"Busiest window, estimated\">%s ms<td data-label=\"Busiest window, real "
                    "engine\">%s ms",
                    wt_figure(wt_figure_at(check, WT_KEY(estimated_ms))).text,
                    wt_figure(wt_figure_at(check, WT_KEY(measured_ms))).text);
        wt_html(page->out, "\n");
    }
    wt_html(page->out, "</table>\n");
}

static void put_status(const struct wt_page *page)
{
    const json_t *confirmation = json_object_get(page->chosen, WT_KEY(confirmation));
    bool passed = strcmp(wt_text_at(confirmation, WT_KEY(status)), "passed") == 0;
    wt_html(page->out, "<p id=\"status\" class=\"status %s\">", passed ? "good" : "open");
    if (passed)
        wt_html(page->out, "<b>Confirmed.</b> The real engine met the objectives on virtual GPUs, in the "
                           "workload&#39;s busiest window.");
    else if (*wt_text_at(confirmation, WT_KEY(reason)))
        wt_html(page->out, "<b>Estimated, and not confirmed:</b> %s.",
                wt_text_at(confirmation, WT_KEY(reason)));
    else
        wt_html(page->out, "<b>Estimated, and not confirmed.</b> Planning with <code>--confirm 1</code> "
                           "tries this fleet on the real engine.");
    if (page->owned &&
        json_is_true(json_object_get(json_object_get(page->cost, WT_KEY(buy)), WT_KEY(bare_gpu_price))))
        wt_html(page->out, " <b>The price is for bare GPUs</b>, so the servers come on top.");
    wt_html(page->out, " Read <a href=\"#caveats\">the caveats</a> before you sign.</p>\n");
}

static void put_size_and_cost(const struct wt_page *page, double gpus, double usd_per_hour)
{
    wt_html(page->out, "%s GPU%s", wt_figure(gpus).text, gpus == 1 ? "" : "s");
    if (!isnan(usd_per_hour))
        wt_html(page->out, ", for %s %s",
                wt_usd(usd_per_hour * (page->scheduled ? 1 : WT_HOURS_PER_MONTH)).text,
                page->scheduled ? "an hour of the peak" : "a month");
}

static void put_best_guess(const struct wt_page *page)
{
    const json_t *guess = json_object_get(page->chosen, WT_KEY(best_guess)),
                 *margin = json_object_get(page->chosen, WT_KEY(margin));
    double percent = 100 * (wt_figure_at(margin, WT_KEY(slowdown)) - 1),
           gpus = wt_figure_at(page->chosen, WT_KEY(gpus));
    wt_html(page->out, "<p id=\"confidence\" class=\"status other\"><b>The best guess is ");
    put_size_and_cost(page, wt_figure_at(guess, WT_KEY(gpus)), wt_figure_at(guess, WT_KEY(usd_per_hour)));
    wt_html(page->out, ". At %s%% confidence it is ", wt_confidence(page).text);
    if (gpus == wt_figure_at(guess, WT_KEY(gpus)))
        wt_html(page->out, "the same");
    else
        put_size_and_cost(
            page, gpus,
            wt_figure_at(page->chosen, page->scheduled ? WT_KEY(peak_usd_per_hour) : WT_KEY(usd_per_hour)));
    wt_html(
        page->out,
        ".</b> That fleet is enough even if it is %s%% %s than predicted, which covers %s%% of %s measured "
        "runs of %s.",
        wt_figure(round(fabs(percent))).text, percent < 0 ? "faster" : "slower", wt_confidence(page).text,
        wt_figure(wt_figure_at(margin, WT_KEY(measured_runs))).text, wt_text_at(margin, WT_KEY(of)));
    if (json_array_size(json_object_get(guess, WT_KEY(ways_to_narrow))))
        wt_html(page->out, " Your engineers can <a href=\"#narrowing\">narrow the gap</a>.");
    wt_html(page->out, "</p>\n");
}

static void put_safer_fleet(const struct wt_page *page)
{
    if (wt_is_safe(page->chosen))
        return;
    wt_html(page->out, "<p id=\"risk\" class=\"status\"><b>%s</b> if the GPUs are slower than predicted.",
            json_is_true(json_object_get(page->chosen, WT_KEY(slo_at_risk)))
                ? "No number of these would meet the objectives"
                : "This fleet may fall short");
    size_t index;
    const json_t *fleet;
    json_array_foreach(page->candidates, index, fleet) {
        const json_t *way = json_object_get(json_object_get(fleet, WT_KEY(cost)), page->way);
        if (wt_is_safe(fleet) && !isnan(wt_figure_at(way, WT_KEY(usd_per_month)))) {
            wt_html(page->out, " At %s a month, <b>%s</b> holds across the estimator&#39;s error.",
                    wt_usd(wt_figure_at(way, WT_KEY(usd_per_month))).text, wt_text_at(fleet, WT_KEY(label)));
            break;
        }
    }
    wt_html(page->out, "</p>\n");
}

static void put_cheaper_way(const struct wt_page *page)
{
    const char *key = wt_text_at(page->cost, WT_KEY(cheapest));
    const json_t *way = json_object_get(page->cost, key);
    if (!way || wt_figure_at(way, WT_KEY(usd_per_hour)) >=
                    (1 - 1e-6) * wt_figure_at(json_object_get(page->cost, page->way), WT_KEY(usd_per_hour)))
        return;
    wt_html(page->out,
            "<p id=\"cheaper\" class=\"status other\"><b>%s may cost less:</b> %s a month%s. See <a "
            "href=\"#ownership\">Rent or buy</a>.</p>\n",
            strcmp(key, "api") == 0       ? "The API"
            : strcmp(key, "blend") == 0   ? "A blend"
            : strcmp(key, "reserve") == 0 ? "Reserving this fleet"
            : page->owned                 ? "Renting this fleet"
                                          : "Buying this fleet",
            wt_usd(wt_figure_at(way, WT_KEY(usd_per_month))).text,
            json_is_true(json_object_get(way, WT_KEY(bare_gpu_price))) ? ", before the price of servers"
                                                                       : "");
}

static void put_refusal(const struct wt_page *page)
{
    const json_t *closest = json_object_get(page->plan, WT_KEY(closest));
    wt_html(page->out,
            "<h1>No fleet meets the objectives</h1>\n<p class=\"lead\">Nothing that was tried can serve ");
    put_question(page);
    wt_html(page->out, "</p>\n");
    if (json_is_object(closest))
        wt_html(page->out, "<p id=\"status\" class=\"status open\"><b>%s came closest:</b> %s</p>\n",
                wt_text_at(closest, WT_KEY(label)), wt_text_at(closest, WT_KEY(reason)));
}

/* Servers are paid for whole, so this may be more GPUs than the fleet uses. */
static void put_what_is_paid_for(const struct wt_page *page)
{
    const json_t *way = json_object_get(page->cost, page->way);
    double gpus = fmax(wt_figure_at(way, WT_KEY(gpus)), wt_figure_at(page->chosen, WT_KEY(gpus)));
    double usd = wt_figure_at(way, page->owned ? WT_KEY(purchase_usd) : WT_KEY(usd_per_month));
    struct wt_gpu gpu;
    bool is_named = json_array_size(json_object_get(page->cost, WT_KEY(pools))) <= 1 &&
                    wt_gpu_find(wt_text_at(page->chosen, WT_KEY(gpu)), &gpu, NULL) == 0;
    wt_html(page->out, "%s %s GPU%s", wt_figure(gpus).text, is_named ? gpu.name : "", gpus == 1 ? "" : "s");
    if (!isnan(usd))
        wt_html(page->out, ", for %s%s", wt_usd(usd).text, page->owned ? "" : " a month");
}

static void put_order(const struct wt_page *page)
{
    bool priced = !isnan(wt_figure_at(page->chosen, WT_KEY(usd_per_hour)));
    bool blended = strcmp(page->way, "blend") == 0;
    wt_html(page->out, "<h1>%s%s ",
            !priced || blended ? "Use"
            : page->owned      ? "Buy"
                               : "Rent",
            page->scheduled && !page->owned ? " up to" : "");
    put_what_is_paid_for(page);
    wt_html(page->out, "</h1>\n<p class=\"lead\">%s that serves ",
            !priced       ? "A fleet"
            : blended     ? "The cheapest fleet"
            : page->owned ? "The cheapest fleet to own"
                          : "The cheapest fleet to rent");
    put_question(page);
    wt_html(page->out, "</p>\n<p class=\"note\">For your engineers: ");
    wt_html_label(page->out, wt_text_at(page->chosen, WT_KEY(label)));
    wt_html(page->out, "</p>\n<dl class=\"tiles\">\n");
    put_price_tiles(page);
    put_size_tile(page);
    put_headroom_tile(page);
    wt_html(page->out, "</dl>\n");
    put_objectives(page);
    put_best_guess(page);
    put_status(page);
    put_safer_fleet(page);
    put_cheaper_way(page);
}

void wt_page_recommendation(const struct wt_page *page)
{
    wt_html(page->out, "<header id=\"recommendation\">\n<p class=\"eyebrow\">Capacity plan%s</p>\n",
            page->chosen ? ": recommendation" : "");
    if (page->chosen)
        put_order(page);
    else
        put_refusal(page);
    wt_html(page->out, "</header>\n");
}
