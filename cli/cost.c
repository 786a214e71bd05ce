/* warptime cost: renting against buying against an API. */
#include "base/suggest.h"
#include "cli/blend_summary.h"
#include "cli/commands.h"
#include "cli/cost_load.h"
#include "cli/cost_terms.h"
#include "cli/result.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_fleet(FILE *out, const json_t *result)
{
    size_t index;
    const json_t *pool;
    json_array_foreach(json_object_get(result, WT_KEY(pools)), index, pool)
        fprintf(out, "%s%.0f x %s", index ? " + " : "", wt_number_at(pool, WT_KEY(gpus)),
                *wt_text_at(pool, WT_KEY(gpu)) ? wt_text_at(pool, WT_KEY(gpu)) : "GPU");
    fprintf(out, " at %s output tokens/s\n\n",
            wt_figure(wt_number_at(result, WT_KEY(output_tokens_per_s))).text);
}

static void print_ways(FILE *out, const json_t *result)
{
    static const char *const KEYS[] = {"usd_per_hour", "usd_per_month", "total_usd",
                                       "usd_per_million_output_tokens"};
    static const char *const WAYS[][2] = {
        {"rent", "Rent"}, {"reserve", "Reserve"}, {"buy", "Buy"}, {"blend", "Blend"}, {"api", "API"}};
    char life[96];
    snprintf(life, sizeof life, "%s years%s", wt_figure(wt_number_at(result, WT_KEY(years))).text,
             wt_number_at(result, WT_KEY(discount_rate)) > 0 ? ", PV" : "");
    fprintf(out, "%-7s%14s%14s%14s%18s\n", "", "An hour", "A month", life, "M output tokens");
    for (size_t i = 0; i < WT_COUNT(WAYS); i++) {
        const json_t *way = json_object_get(result, WAYS[i][0]);
        if (!json_is_object(way))
            continue;
        fprintf(out, "%-7s", WAYS[i][1]);
        for (size_t k = 0; k < WT_COUNT(KEYS); k++)
            fprintf(out, " %*s", k + 1 < WT_COUNT(KEYS) ? 13 : 17, wt_usd(wt_number_at(way, KEYS[k])).text);
        bool cheapest = strcmp(wt_text_at(result, WT_KEY(cheapest)), WAYS[i][0]) == 0;
        fprintf(out, "%s%s%s\n",
                isnan(wt_number_at(way, WT_KEY(usd_per_hour))) ? "  no price"
                : cheapest                                     ? "  cheapest"
                                                               : "",
                json_is_true(json_object_get(way, WT_KEY(bare_gpu_price)))
                    ? "  (bare GPUs: no server counted)"
                    : "",
                json_is_true(json_object_get(way, WT_KEY(stale_price))) ? "  (a stale price)" : "");
    }
    fputc('\n', out);
}

static void print_ownership(FILE *out, const json_t *result)
{
    static const char *const PARTS[] = {"capital", "electricity", "hosting", "opex", "carbon"};
    const json_t *buy = json_object_get(result, WT_KEY(buy)),
                 *energy = json_object_get(result, WT_KEY(energy));
    wt_print_blend(out, json_object_get(result, WT_KEY(blend)));
    if (*wt_text_at(result, WT_KEY(break_even)))
        fprintf(out, "%-12s%s\n", "Break-even", wt_text_at(result, WT_KEY(break_even)));
    const json_t *points = json_object_get(result, WT_KEY(tipping_points));
    for (size_t i = 0; i < json_array_size(points); i++)
        fprintf(out, "%-12s%s\n", i ? "" : "But", wt_text_at(json_array_get(points, i), "text"));
    if (!isnan(wt_number_at(buy, WT_KEY(usd_per_hour)))) {
        fprintf(out, "%-12s%s for %.0f GPU%s%s. An hour:", "Buying",
                wt_usd(wt_number_at(buy, WT_KEY(purchase_usd))).text, wt_number_at(buy, WT_KEY(gpus)),
                wt_number_at(buy, WT_KEY(gpus)) > 1 ? "s" : "",
                wt_number_at(buy, WT_KEY(server_usd)) > 0 ? ", with servers" : "");
        for (size_t i = 0; i < WT_COUNT(PARTS); i++) {
            char key[64];
            snprintf(key, sizeof key, "%s_usd_per_hour", PARTS[i]);
            fprintf(out, "%s %s %s", i ? "," : "", PARTS[i], wt_usd(wt_number_at(buy, key)).text);
        }
        fputc('\n', out);
    }
    if (!isnan(wt_number_at(energy, WT_KEY(mean_kw))))
        fprintf(out, "%-12s%s kW rated, and %s kW at the meter; %s kWh and %s kg of CO2 a year\n", "Energy",
                wt_figure(wt_number_at(energy, WT_KEY(rated_kw))).text,
                wt_figure(wt_number_at(energy, WT_KEY(mean_kw))).text,
                wt_figure(wt_number_at(energy, WT_KEY(kwh_per_year))).text,
                wt_figure(wt_number_at(energy, WT_KEY(kg_co2_per_year))).text);
}

static void print_assumptions(FILE *out, const json_t *result)
{
    size_t index;
    const json_t *item;
    fprintf(out, "\nAssumptions\n");
    json_array_foreach(json_object_get(result, WT_KEY(assumptions)), index, item)
        fprintf(out, "  %-32s %9s %-16s %s\n", wt_text_at(item, WT_KEY(label)),
                wt_precise_figure(wt_number_at(item, WT_KEY(value))).text, wt_text_at(item, WT_KEY(unit)),
                wt_text_at(item, WT_KEY(source)));
}

/* The others are warnings. */
static void print_dearer_rows(FILE *out, const json_t *result)
{
    size_t index, count = 0;
    const json_t *row;
    json_array_foreach(json_object_get(result, WT_KEY(passed_over)), index, row)
        if (json_is_true(json_object_get(row, WT_KEY(weighed))))
            fprintf(out, "%s  %s:%.0f: %s at %s: %s\n", count++ ? "" : "\nPassed over\n",
                    wt_text_at(result, WT_KEY(prices)), wt_number_at(row, WT_KEY(line)),
                    wt_text_at(row, WT_KEY(gpu)), wt_usd(wt_number_at(row, WT_KEY(usd))).text,
                    wt_text_at(row, WT_KEY(reason)));
}

static int refuse_unpriced(const struct wt_price_list *list, const char *gpu, struct wt_error *err)
{
    static const char remedy[] = "Give --rent-usd-per-gpu-hour or --buy-usd, or a list with --prices FILE";
    if (!*gpu)
        return wt_bad_input(err, "cost needs --gpu ID to look prices up. %s", remedy);
    WT_ARRAY(const char *) names = {0};
    WT_EACH(offer, list->offers) {
        bool seen = false;
        WT_EACH(name, names)
            seen |= strcmp(*name, offer->name) == 0;
        if (!seen && !wt_offer_is_for(offer, gpu))
            WT_PUSH(names, offer->name);
    }
    char near[256];
    wt_suggest(near, sizeof near, gpu, names.items, names.count);
    free(names.items);
    return wt_bad_input(err, "%s has no price for %s%s%s%s. %s",
                        list->path ? list->path : "the built-in list", gpu, *near ? " (it has " : "", near,
                        *near ? ")" : "", remedy);
}

/* A fleet needs at least one way to pay for all of it. */
static int check_priced(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet,
                        struct wt_error *err)
{
    const char *unrented = NULL, *unsold = NULL;
    bool unreserved = false;
    for (size_t i = 0; i < fleet->pool_count; i++) {
        const char *gpu = fleet->pools[i].gpu->id;
        if (wt_price_list_check_names(&pricing->list, gpu, err))
            return -1;
        unrented = wt_price_state(pricing, gpu, WT_RENTED) == WT_NO_PRICE ? gpu : unrented;
        unreserved |= !wt_quote(&pricing->list, gpu, 1, WT_RESERVED_PER_HOUR).offer;
        unsold = wt_price_state(pricing, gpu, WT_OWNED) == WT_NO_PRICE ? gpu : unsold;
    }
    if (!unreserved)
        return 0;
    if (unrented && unsold)
        return refuse_unpriced(&pricing->list, unrented, err);
    if (unrented && isnan(wt_fleet_usd_per_hour(pricing, fleet, WT_OWNED)))
        return wt_bad_input(err, "the cost of owning needs the GPU's power; give --power-per-gpu-w");
    return 0;
}

static int compare(const struct wt_options *options, const struct wt_pricing *pricing,
                   const struct wt_cost_load *load, struct wt_error *err)
{
    json_t *result = wt_result_new();
    json_object_update_new(result, wt_cost_compare(pricing, &load->fleet));
    json_array_extend(json_object_get(result, WT_KEY(warnings)), load->warnings);
    int status = wt_result_write(result, options, err);
    FILE *out = wt_table_stream(options);
    print_fleet(out, result);
    print_ways(out, result);
    print_ownership(out, result);
    print_assumptions(out, result);
    print_dearer_rows(out, result);
    wt_print_warnings(result);
    json_decref(result);
    return status;
}

int wt_command_cost(const struct wt_options *given, struct wt_error *err)
{
    struct wt_options options = *given;
    struct wt_pricing pricing = {0};
    struct wt_cost_load load;
    char *prices_path = NULL;
    bool failed = wt_cost_load_read(&load, &options, err) ||
                  wt_inherit_cost_terms(&options, load.earlier, options.rest[0], &prices_path, err) ||
                  wt_pricing_read(&pricing, options.price.prices, &options.price.terms, err) ||
                  wt_cost_load_apply(&load, &options, &pricing.list, err) ||
                  check_priced(&pricing, &load.fleet, err) || compare(&options, &pricing, &load, err);
    wt_pricing_release(&pricing);
    wt_cost_load_release(&load);
    free(prices_path);
    return failed ? -1 : 0;
}
