/* The lists and tables at the end of the page. */
#include "base/memory.h"
#include "sim/planner/keys.h"
#include "sim/planner/report/page.h"

#include <math.h>
#include <string.h>

static bool holds(const json_t *array, const json_t *wanted)
{
    size_t index;
    const json_t *item;
    json_array_foreach(array, index, item)
        if (json_equal(item, wanted))
            return true;
    return false;
}

/* Each sentence once, though several of the arrays may have it. */
static void put_sentences(const struct wt_page *page, const json_t *const *arrays, size_t count)
{
    json_t *seen = json_array(), *sentence;
    size_t index;
    wt_html(page->out, "<ul class=\"sentences\">\n");
    for (size_t i = 0; i < count; i++)
        json_array_foreach(arrays[i], index, sentence)
            if (json_is_string(sentence) && !holds(seen, sentence)) {
                json_array_append(seen, sentence);
                wt_html(page->out, "<li>");
                wt_html_sentence(page->out, json_string_value(sentence));
                wt_html(page->out, "</li>\n");
            }
    wt_html(page->out, "</ul>\n");
    json_decref(seen);
}

void wt_page_caveats(const struct wt_page *page)
{
    json_t *unchecked = json_array(), *part;
    size_t index;
    json_array_foreach(json_object_get(page->chosen, WT_KEY(unchecked)), index, part)
        if (json_is_string(part))
            json_array_append_new(unchecked,
                                  wt_sentence("not confirmed on a real engine: %s", json_string_value(part)));
    const json_t *const arrays[] = {unchecked, json_object_get(page->chosen, WT_KEY(caveats)),
                                    json_object_get(page->plan, WT_KEY(warnings)),
                                    json_object_get(page->cost, WT_KEY(warnings))};
    wt_html(page->out, "<section id=\"caveats\">\n<h2>Caveats</h2>\n<p>Speeds come from a model of each GPU, "
                       "and prices change. "
                       "Before a large order, get a quote and try the load on a rented server.</p>\n");
    put_sentences(page, arrays, WT_COUNT(arrays));
    json_decref(unchecked);
    wt_html(page->out, "</section>\n");
}

static const char *verdict(const struct wt_page *page, const json_t *fleet)
{
    const char *status = wt_text_at(json_object_get(fleet, WT_KEY(confirmation)), WT_KEY(status));
    if (fleet == page->chosen)
        return "recommended";
    if (strcmp(status, "failed") == 0)
        return "failed on the real engine";
    if (!json_is_true(json_object_get(fleet, WT_KEY(meets_slo))))
        return "misses an objective";
    if (json_is_false(json_object_get(fleet, WT_KEY(schedule_checked))))
        return "its cost is a hopeful forecast";
    return strcmp(status, "passed") == 0 ? "confirmed" : "";
}

static void put_candidate(const struct wt_page *page, const json_t *fleet)
{
    const json_t *slo;
    const json_t *way = json_object_get(json_object_get(fleet, WT_KEY(cost)), page->way);
    double usd = wt_figure_at(fleet, WT_KEY(usd_per_hour));
    wt_html(page->out, "<tr class=\"%s\"><th>", fleet == page->chosen ? "recommended" : "");
    wt_html_label(page->out, wt_text_at(fleet, WT_KEY(label)));
    wt_html(page->out, "<small>%s</small><td data-label=\"GPUs at the best guess\">%s", verdict(page, fleet),
            wt_figure(wt_figure_at(json_object_get(fleet, WT_KEY(best_guess)), WT_KEY(gpus))).text);
    wt_html(page->out,
            "<td data-label=\"An hour\">%s<small>%s</small><td data-label=\"A million output tokens\">%s",
            isnan(usd) ? "no price" : wt_usd(usd).text,
            json_is_true(json_object_get(way, WT_KEY(bare_gpu_price))) ? "bare GPUs" : "",
            wt_usd(wt_figure_at(fleet, WT_KEY(usd_per_million_output_tokens))).text);
    size_t index;
    json_array_foreach(page->slos, index, slo)
        wt_html(page->out, "<td data-label=\"%s\">%s ms", wt_slo_name(slo).text,
                wt_figure(wt_slo_value_ms(fleet, index)).text);
    wt_html(page->out, "<td data-label=\"Most requests/s\">%s\n",
            wt_figure(wt_figure_at(fleet, WT_KEY(max_request_rate))).text);
}

void wt_page_candidates(const struct wt_page *page)
{
    enum { MOST_ROWS = 12 };
    size_t index, left_out = 0;
    const json_t *item;
    if (!json_array_size(page->candidates))
        return;
    wt_html(page->out, "<section id=\"candidates\">\n<h2>The fleets, cheapest first</h2>\n<table "
                       "class=\"figures\"><thead><tr><th>Fleet"
                       "<th>GPUs at the best guess<th>An hour<th>A million output tokens");
    json_array_foreach(page->slos, index, item)
        wt_html(page->out, "<th>%s", wt_slo_name(item).text);
    wt_html(page->out, "<th>Most requests/s</thead>\n");
    json_array_foreach(page->candidates, index, item) {
        if (index < MOST_ROWS || item == page->chosen)
            put_candidate(page, item);
        else
            left_out++;
    }
    wt_html(page->out, "</table>\n");
    if (left_out)
        wt_html(page->out, "<p class=\"note\">The plan&#39;s <code>--json</code> has %zu more.</p>\n",
                left_out);
    wt_html(page->out, "</section>\n");
}

static void put_routing(const struct wt_page *page, const json_t *shares)
{
    size_t index;
    const json_t *item;
    json_array_foreach(shares, index, item) {
        const json_t *range = json_object_get(item, WT_KEY(prompt_tokens)), *most = json_array_get(range, 1);
        wt_html(page->out, "%s %s%% of the prompts of %s %s%s tokens", index ? "," : ", and send them",
                wt_figure(100 * wt_figure_at(item, WT_KEY(share))).text,
                wt_figure(json_number_value(json_array_get(range, 0))).text,
                json_is_number(most) ? "to " : "or more",
                json_is_number(most) ? wt_figure(json_number_value(most)).text : "");
    }
}

static void put_command(const struct wt_page *page, const json_t *pool)
{
    const char *role = wt_text_at(pool, WT_KEY(role));
    wt_html(page->out, "<p>Start %s of these on %s", wt_figure(wt_figure_at(pool, WT_KEY(replicas))).text,
            wt_text_at(pool, WT_KEY(gpu)));
    if (*role && strcmp(role, "serve") != 0)
        wt_html(page->out, ", to %s", role);
    put_routing(page, json_object_get(pool, WT_KEY(requests)));
    wt_html(page->out, ":</p>\n<pre>%s</pre>\n", wt_text_at(pool, WT_KEY(launch)));
}

void wt_page_launch(const struct wt_page *page)
{
    const json_t *pools = json_object_get(page->chosen, WT_KEY(pools));
    if (!page->chosen)
        return;
    wt_html(page->out, "<section id=\"launch\">\n<h2>For the engineer</h2>\n");
    for (size_t i = 0; i < WT_MAX(json_array_size(pools), 1); i++)
        put_command(page, json_array_size(pools) ? json_array_get(pools, i) : page->chosen);
    const json_t *ways =
        json_object_get(json_object_get(page->chosen, WT_KEY(best_guess)), WT_KEY(ways_to_narrow));
    if (json_array_size(ways)) {
        wt_html(page->out,
                "<p id=\"narrowing\">To narrow the gap between this fleet and the best guess:</p>\n");
        put_sentences(page, &ways, 1);
    }
    wt_html(page->out, "</section>\n");
}

static void put_assumption(const struct wt_page *page, const json_t *item)
{
    wt_html(page->out, "<tr><th>%s<td>%s %s<td>%s\n", wt_text_at(item, WT_KEY(label)),
            wt_precise_figure(wt_figure_at(item, WT_KEY(value))).text, wt_text_at(item, WT_KEY(unit)),
            wt_text_at(item, WT_KEY(source)));
}

static void put_workload(const struct wt_page *page)
{
    wt_html(page->out,
            "<p>The workload is %s: %s requests, with %s prompt and %s output tokens on average. The engine "
            "is %s, with %s routing.</p>\n",
            wt_text_at(page->workload, *wt_text_at(page->workload, WT_KEY(trace)) ? "trace" : "source"),
            wt_figure(wt_figure_at(page->workload, WT_KEY(num_prompts))).text,
            wt_figure(wt_figure_at(page->workload, WT_KEY(mean_input_tokens))).text,
            wt_figure(wt_figure_at(page->workload, WT_KEY(mean_output_tokens))).text,
            wt_text_at(page->plan, WT_KEY(engine)), wt_text_at(page->plan, WT_KEY(router)));
}

void wt_page_assumptions(const struct wt_page *page)
{
    const json_t *sentences = json_object_get(page->plan, WT_KEY(assumptions)), *item;
    size_t index;
    wt_html(page->out, "<section id=\"assumptions\">\n<h2>Assumptions</h2>\n");
    put_workload(page);
    put_sentences(page, &sentences, 1);
    if (page->cost) {
        wt_html(page->out, "<table class=\"words\"><thead><tr><th>Assumption<th>Value<th>Source</thead>\n");
        json_array_foreach(json_object_get(page->cost, WT_KEY(assumptions)), index, item)
            put_assumption(page, item);
        wt_html(page->out, "</table>\n");
    }
    wt_html(page->out, "</section>\n");
}

/* Those that could serve the load, but for no less, are many and seldom of interest. */
static bool is_just_dearer(const json_t *rejection)
{
    return strcmp(wt_text_at(rejection, WT_KEY(cause)), "no_cheaper") == 0;
}

/* A row for each reason. */
static void put_rejections(const struct wt_page *page, const json_t *rejected, bool dearer)
{
    json_t *labels_by_reason = json_object(), *item, *labels;
    const char *reason;
    size_t index;
    json_array_foreach(rejected, index, item) {
        reason = wt_text_at(item, WT_KEY(reason));
        if (is_just_dearer(item) != dearer)
            continue;
        if (!json_object_get(labels_by_reason, reason))
            json_object_set_new(labels_by_reason, reason, json_array());
        json_array_append(json_object_get(labels_by_reason, reason), item);
    }
    wt_html(page->out, "<table class=\"words\"><thead><tr><th>Fleet<th>Why</thead>\n");
    json_object_foreach(labels_by_reason, reason, labels) {
        wt_html(page->out, "<tr><th>");
        json_array_foreach(labels, index, item)
            wt_html(page->out, "%s%s", index ? ", " : "", wt_text_at(item, WT_KEY(label)));
        wt_html(page->out, "<td>%s\n", reason);
    }
    wt_html(page->out, "</table>\n");
    json_decref(labels_by_reason);
}

void wt_page_rejected(const struct wt_page *page)
{
    const json_t *rejected = json_object_get(page->plan, WT_KEY(rejected)), *item;
    size_t index, dearer = 0;
    if (!json_array_size(rejected))
        return;
    json_array_foreach(rejected, index, item)
        dearer += is_just_dearer(item);
    wt_html(page->out, "<section id=\"rejected\">\n<h2>What was ruled out</h2>\n<p>Each is one way to set up "
                       "a GPU. Another way may do.</p>\n");
    if (dearer < json_array_size(rejected))
        put_rejections(page, rejected, false);
    if (dearer) {
        wt_html(page->out,
                "<details><summary>Designs that are no cheaper than a fleet above: %zu</summary>\n", dearer);
        put_rejections(page, rejected, true);
        wt_html(page->out, "</details>\n");
    }
    wt_html(page->out, "</section>\n");
}
