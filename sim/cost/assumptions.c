/* Every figure that goes into a costing, and where it came from. */
#include "sim/cost/costing.h"

#include "sim/cost/figure.h"
#include "sim/run/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TERM(member) #member, offsetof(struct wt_cost_terms, member)

/* A term's option is its name with dashes. */
static const struct term {
    const char *name;
    size_t offset;
    const char *label, *unit;
} TERMS[] = {
    {TERM(years), "Life of what is bought", "years"},
    {TERM(discount_rate), "Discount rate", "a year"},
    {TERM(usd_per_kwh), "Electricity", "USD/kWh"},
    {TERM(pue), "PUE", ""},
    {TERM(hosting_usd_per_kw_month), "Hosting", "USD/kW a month"},
    {TERM(opex_usd_per_year), "Other running costs", "USD a year"},
    {TERM(kg_co2_per_kwh), "Carbon intensity", "kg CO2/kWh"},
    {TERM(usd_per_tonne_co2), "Carbon price", "USD/tonne"},
    {TERM(utilization), "Share of hours with this load", ""},
};

/* Takes `label` and `source`. */
static json_t *add(json_t *list, const char *name, json_t *label, double value, const char *unit,
                   json_t *source)
{
    json_t *item = json_pack("{ss so so ss so}", "name", name, "label", label, "value", wt_json_number(value),
                             "unit", unit, "source", source);
    json_array_append_new(list, item);
    return item;
}

static json_t *option_or_default(const char *name, bool given)
{
    char option[64];
    snprintf(option, sizeof option, "--%s", name);
    for (char *c = option; (c = strchr(c, '_'));)
        *c = '-';
    return wt_sentence(given ? "%s" : "default; set %s", option);
}

static json_t *origin(const char *source)
{
    return wt_json_text(source ? source : "the plan");
}

static json_t *label_for(const struct wt_lot *lot, const char *what)
{
    return wt_sentence("%s%s%s", what, *lot->gpu->id ? ", " : "", lot->gpu->id);
}

static json_t *offer_in_words(const struct wt_costing *costing, const struct wt_quote *quote)
{
    const struct wt_offer *offer = quote->offer;
    const char *path = costing->pricing->list.path;
    char *unit = offer->bare       ? wt_format("bare GPUs")
                 : offer->gpus > 1 ? wt_format("in units of %lld GPUs", (long long)offer->gpus)
                                   : wt_format("by the GPU");
    char *spread = quote->offers > 1 ? wt_format("%d prices from %s to %s a GPU", quote->offers,
                                                 wt_usd(quote->lowest_usd_per_gpu).text,
                                                 wt_usd(quote->highest_usd_per_gpu).text)
                                     : wt_format("the only such price");
    json_t *words =
        wt_sentence("%s, %s, %s; %s (%s%s%s)", *offer->seller ? offer->seller : "no seller named",
                    *offer->date ? offer->date : "undated", unit, spread, path ? path : "built-in list",
                    *offer->source ? ", from " : "", offer->source);
    free(unit);
    free(spread);
    return words;
}

static void add_quote(json_t *list, const struct wt_costing *costing, const struct wt_lot *lot, bool rented)
{
    const struct wt_quote *quote = rented ? &lot->rent : &lot->buy;
    const struct wt_offer *offer = quote->offer;
    if (!offer)
        return;
    const char *what = rented ? "Rent" : offer->kind == WT_BUY_USED ? "Purchase, used" : "Purchase, new";
    json_t *item = add(list, rented ? "rent_usd_per_gpu_hour" : "buy_usd_per_gpu", label_for(lot, what),
                       quote->usd / (double)quote->gpus, rented ? "USD/GPU an hour" : "USD/GPU",
                       offer_in_words(costing, quote));
    json_object_update_new(item, json_pack("{so ss so so sf sf}", "gpu", wt_json_text(lot->gpu->id), "kind",
                                           wt_offer_kind_name(offer->kind), "seller",
                                           wt_json_text(*offer->seller ? offer->seller : NULL), "date",
                                           wt_json_text(*offer->date ? offer->date : NULL), "lowest",
                                           quote->lowest_usd_per_gpu, "highest", quote->highest_usd_per_gpu));
}

static void add_given(json_t *list, const char *name, const char *label, struct wt_amount amount,
                      const char *unit)
{
    if (amount.given)
        add(list, name, json_string(label), amount.value, unit, option_or_default(name, true));
}

static void add_prices(json_t *list, const struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    add_given(list, "rent_usd_per_gpu_hour", "Rent", terms->rent_usd_per_gpu_hour, "USD/GPU an hour");
    add_given(list, "buy_usd", "Purchase", terms->buy_usd, "USD");
    WT_EACH(lot, costing->lots) {
        add_quote(list, costing, lot, true);
        add_quote(list, costing, lot, false);
    }
    add_given(list, "api_usd_per_million_input", "API, prompts", terms->api_usd_per_million_input,
              "USD/M tokens");
    add_given(list, "api_usd_per_million_output", "API, output", terms->api_usd_per_million_output,
              "USD/M tokens");
    add(list, "resale_usd", json_string("Resale"), costing->resale_usd, "USD",
        terms->resale_fraction.given ? wt_sentence("--resale-fraction %g", terms->resale_fraction.value)
        : terms->resale_usd.given    ? option_or_default("resale_usd", true)
                                     : option_or_default("resale_fraction", false));
}

static void add_power(json_t *list, const struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    WT_EACH(lot, costing->lots) {
        add(list, "power_per_gpu_w", label_for(lot, "Draw under load"), lot->loaded_w, "W/GPU",
            lot->power_is_tdp      ? json_string("the TDP, which is an upper bound")
            : isnan(lot->loaded_w) ? json_string("not known; set --power-per-gpu-w")
                                   : origin(costing->fleet->power_source));
        if (terms->utilization.value < 1 || lot->buy.gpus > lot->gpus ||
            !isnan(wt_break_even_utilization(costing)))
            add(list, "idle_power_per_gpu_w", label_for(lot, "Draw when idle"), lot->idle_w, "W/GPU",
                terms->idle_power_per_gpu_w.given ? option_or_default("idle_power_per_gpu_w", true)
                : lot->idle_w < lot->loaded_w     ? json_string("the power model")
                                                  : json_string("as under load"));
    }
    add(list, "host_power_w", json_string("Draw of all hosts"), costing->host_w, "W",
        terms->host_power_w.given ? option_or_default("host_power_w", true)
        : terms->host_power_per_gpu_w.given
            ? wt_sentence("--host-power-per-gpu-w %g", terms->host_power_per_gpu_w.value)
            : wt_sentence("default of %g W a GPU; set --host-power-per-gpu-w",
                          terms->host_power_per_gpu_w.value));
}

json_t *wt_costing_assumptions(const struct wt_costing *costing)
{
    const struct wt_cost_fleet *fleet = costing->fleet;
    json_t *list = json_array();
    add(list, "gpus", json_string("GPUs needed"), (double)costing->gpus, "", origin(fleet->gpus_source));
    add(list, "output_tokens_per_s", json_string("Output"), fleet->output_tokens_per_s, "tokens/s",
        origin(fleet->output_source));
    if (!isnan(fleet->input_tokens_per_s))
        add(list, "input_tokens_per_s", json_string("Prompts"), fleet->input_tokens_per_s, "tokens/s",
            origin(fleet->input_source));
    add_prices(list, costing);
    add_power(list, costing);
    for (const struct term *term = TERMS; term < TERMS + WT_COUNT(TERMS); term++) {
        const struct wt_amount *amount = (const void *)((const char *)&costing->terms + term->offset);
        add(list, term->name, json_string(term->label), amount->value, term->unit,
            option_or_default(term->name, amount->given));
    }
    return list;
}
