/* What a costing leaves out, or counts in a way that may surprise. */
#include "sim/cost/costing.h"

#include "sim/cost/figure.h"

#include <math.h>

#define warn(list, ...) json_array_append_new(list, wt_sentence(__VA_ARGS__))

static void warn_of_units(json_t *list, const struct wt_lot *lot, const struct wt_quote *quote,
                          const char *verb)
{
    if (quote->offer && quote->gpus > lot->gpus)
        warn(list, "%s is %s in units of %lld GPUs, so %lld are paid for and %lld of them are not needed",
             lot->gpu->id, verb, (long long)quote->offer->gpus, (long long)quote->gpus,
             (long long)(quote->gpus - lot->gpus));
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
    if (lot->buy.offer && lot->buy.offer->bare && !isnan(costing->purchase_usd))
        warn(list,
             "the purchase price of %s is for the bare GPU alone, with no server, so buying costs more than "
             "is shown. "
             "A whole server can cost nearly twice its GPUs: get a quote for one",
             gpu);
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
    const struct wt_cost_terms *terms = &costing->terms;
    double margin_usd_per_year = (costing->rent_usd_per_hour - costing->buy_usd_per_hour) * WT_HOURS_PER_YEAR;
    if (costing->resale_usd > costing->purchase_usd)
        warn(list, "the resale, %s, is more than the purchase, %s", wt_usd(costing->resale_usd).text,
             wt_usd(costing->purchase_usd).text);
    if (terms->opex_usd_per_year.given || terms->hosting_usd_per_kw_month.given)
        return;
    if (margin_usd_per_year > 0)
        warn(list,
             "buying counts no hosting, staff or repairs. Renting is cheaper if they come to more than %s a "
             "year",
             wt_usd(margin_usd_per_year).text);
    else
        warn(list, "buying counts no hosting, staff or repairs");
}

static void warn_of_api(json_t *list, const struct wt_costing *costing)
{
    const struct wt_amount *price = &costing->terms.api_usd_per_million_input;
    double input_tokens_per_s = costing->fleet->input_tokens_per_s;
    if (!price->given && input_tokens_per_s != 0)
        warn(list, "the API's cost leaves out prompts, so it is too low; give --api-usd-per-million-input");
    else if (price->value > 0 && isnan(input_tokens_per_s))
        warn(list, "the API's cost leaves out prompts, so it is too low; give --input-tokens-per-s");
}

json_t *wt_costing_warnings(const struct wt_costing *costing)
{
    json_t *list = json_array();
    WT_EACH(lot, costing->lots)
        warn_of_lot(list, costing, lot);
    if (!isnan(costing->buy_usd_per_hour))
        warn_of_ownership(list, costing);
    if (!isnan(costing->api_usd_per_hour))
        warn_of_api(list, costing);
    return list;
}
