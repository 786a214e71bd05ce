/* What a costing leaves out, or counts in a way that may surprise. */
#include "sim/planner/cost/costing.h"

#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <math.h>

#define warn(list, ...) json_array_append_new(list, wt_sentence(__VA_ARGS__))

static void warn_of_units(json_t *list, const struct wt_lot *lot, const struct wt_quote *quote,
                          const char *verb)
{
    if (!quote->offer || quote->gpus == lot->gpus)
        return;
    bool fills_servers = quote->offer->bare && lot->server_usd > 0 && lot->server.always_full;
    int64_t unit = fills_servers ? lot->server.gpus : quote->offer->gpus;
    warn(list, "%s is %s in units of %lld GPUs, so %lld are paid for and %lld of them are not needed",
         lot->gpu->id, verb, (long long)unit, (long long)quote->gpus, (long long)(quote->gpus - lot->gpus));
}

static void warn_of_age(json_t *list, const char *source, const struct wt_offer *offer)
{
    if (offer && offer->stale)
        warn(list,
             "the %s of %s is stale: it dates from %s, over %d days before others in %s. It is never called "
             "the "
             "cheapest; get a quote",
             offer->kind == WT_RENT_PER_HOUR       ? "rent"
             : offer->kind == WT_RESERVED_PER_HOUR ? "reserved price"
                                                   : "purchase price",
             offer->name, offer->date, wt_fresh_days(offer->kind), source);
}

static void warn_of_lot(json_t *list, const struct wt_costing *costing, const struct wt_lot *lot)
{
    const char *gpu = *lot->gpu->id ? lot->gpu->id : "a GPU with no name",
               *condition = costing->terms.condition;
    const char *source = costing->pricing->list.path ? costing->pricing->list.path : "the built-in list";
    if (isnan(lot->rent.usd))
        warn(list, "%s has no rent for %s, so renting is not compared", source, gpu);
    if (isnan(lot->buy.usd))
        warn(list, "%s has no %s%spurchase price for %s, so buying is not compared", source,
             condition ? condition : "", condition ? " " : "", gpu);
    if (lot->server_usd > 0 && !costing->terms.server_usd_per_gpu.given)
        warn(list,
             "the purchase price of %s is for the bare GPU, so %s is assumed for its servers. Get a quote "
             "for a "
             "whole server",
             gpu, wt_usd(lot->server_usd).text);
    warn_of_age(list, source, lot->rent.offer);
    warn_of_age(list, source, lot->buy.offer);
    if (!costing->terms.reserved_discount.given) {
        warn_of_age(list, source, lot->reserve.offer);
        warn_of_units(list, lot, &lot->reserve, "reserved");
    }
    if (lot->usage && isnan(lot->reserve.usd))
        warn(list,
             "%s has no reserved price for %s, so the blend reserves none; give one with --prices, or "
             "--reserved-discount",
             source, gpu);
    warn_of_units(list, lot, &lot->rent, "rented");
    warn_of_units(list, lot, &lot->buy, "sold");
    if (!isnan(lot->buy.usd) && isnan(lot->loaded_w))
        warn(list, "the power of %s is not known, so buying is not compared; give --power-per-gpu-w", gpu);
    if (lot->gpu->tdp_w > 0 && lot->loaded_w > lot->gpu->tdp_w * 1.01)
        warn(list, "%g W a GPU is more than the TDP of %s, which is %g W", lot->loaded_w, gpu,
             lot->gpu->tdp_w);
}

static void warn_of_ownership(json_t *list, const struct wt_costing *costing)
{
    if (costing->resale_usd > costing->purchase_usd)
        warn(list, "the resale, %s, is more than the purchase, %s", wt_usd(costing->resale_usd).text,
             wt_usd(costing->purchase_usd).text);
    if (wt_leaves_out_servers(costing))
        warn(list, "the purchase is of bare GPUs, and nothing is counted for their servers");
}

static void warn_of_list(json_t *list, const struct wt_costing *costing)
{
    const struct wt_price_list *prices = &costing->pricing->list;
    WT_EACH(heading, prices->unread_headings)
        warn(list, "%s: the column '%s' is not read", prices->path, *heading);
    json_t *rows = wt_costing_passed_over(costing), *row;
    size_t index;
    json_array_foreach(rows, index, row)
        if (!json_is_true(json_object_get(row, WT_KEY(weighed))))
            warn(list, "%s:%.0f: the row for %s at %s is passed over: %s", prices->path,
                 wt_figure_at(row, WT_KEY(line)), wt_text_at(row, WT_KEY(gpu)),
                 wt_usd(wt_figure_at(row, WT_KEY(usd))).text, wt_text_at(row, WT_KEY(reason)));
    json_decref(rows);
}

static void warn_of_caching(json_t *list, const struct wt_costing *costing)
{
    static const double NOTABLE = 0.05;
    const struct wt_cost_terms *terms = &costing->terms;
    double cached = terms->cached_input_fraction.value;
    if (terms->api_usd_per_million_cached_input.given && !terms->cached_input_fraction.given && cached == 0)
        warn(list,
             "no prompt is known to be cached, so the API bills all in full; give --cached-input-fraction");
    if (!terms->api_usd_per_million_cached_input.given && terms->api_usd_per_million_input.value > 0 &&
        cached > NOTABLE)
        warn(list,
             "%.0f%% of the prompts' tokens are cached, and the API bills them in full; give "
             "--api-usd-per-million-cached-input",
             100 * cached);
}

json_t *wt_costing_warnings(const struct wt_costing *costing)
{
    json_t *list = json_array();
    WT_EACH(lot, costing->lots)
        warn_of_lot(list, costing, lot);
    warn_of_list(list, costing);
    warn_of_caching(list, costing);
    if (!isnan(costing->buy_usd_per_hour))
        warn_of_ownership(list, costing);
    if (!isnan(costing->api_usd_per_hour) && wt_api_leaves_out_prompts(costing))
        warn(list,
             "the API's cost leaves out prompts, so it is too low and is never called the cheapest; give %s",
             costing->terms.api_usd_per_million_input.given ? "--input-tokens-per-s"
                                                            : "--api-usd-per-million-input");
    return list;
}
