/* Every figure that goes into a costing, and where it came from. */
#include "sim/planner/cost/costing.h"

#include "base/json.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TERM(member) #member, offsetof(struct wt_cost_terms, member)

/* A term's option is its name with dashes. */
static const struct term {
    const char *name;
    size_t offset;
    const char *label, *unit;
    const char *basis; /* Of its default. */
} TERMS[] = {
    {TERM(years), "Life of what is bought", "years", "assumed"},
    {TERM(discount_rate), "Cost of capital", "a year",
     "assumed; Damodaran gives 7.2% for US business services (2026-01)"},
    {TERM(usd_per_kwh), "Electricity", "USD/kWh", "the US commercial mean in Lenovo's study (2026-01)"},
    {TERM(pue), "PUE", "", "the middle of ai-infra-index's 1.3 to 1.5 (2026-03)"},
    {TERM(hosting_usd_per_kw_month), "Hosting", "USD/kW a month",
     "CBRE's mean asking rate in North America (late 2024)"},
    {TERM(kg_co2_per_kwh), "Carbon intensity", "kg CO2/kWh", "assumed"},
    {TERM(usd_per_tonne_co2), "Carbon price", "USD/tonne", NULL},
    {TERM(utilization), "Share of hours with this load", "", NULL},
};

/* Takes `label` and `source`. */
static json_t *add(json_t *list, const char *name, json_t *label, double value, const char *unit,
                   json_t *source)
{
    json_t *item = json_pack("{ss so so ss so}", WT_KEY(name), name, WT_KEY(label), label, WT_KEY(value),
                             wt_json_number(value), WT_KEY(unit), unit, WT_KEY(source), source);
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

static json_t *by_default(const char *name, const char *basis)
{
    json_t *option = option_or_default(name, true);
    json_t *words = wt_sentence("default: %s; set %s", basis, json_string_value(option));
    json_decref(option);
    return words;
}

static json_t *origin(const char *source)
{
    return wt_json_text(source ? source : "the plan");
}

static json_t *label_for(const struct wt_lot *lot, const char *what)
{
    return wt_sentence("%s%s%s", what, *lot->gpu->id ? ", " : "", lot->gpu->id);
}

/* NAN if it has no date. */
static double age_days(const struct wt_offer *offer)
{
    return offer->day > wt_today() ? 0 : wt_today() - offer->day;
}

static json_t *offer_in_words(const struct wt_costing *costing, const struct wt_quote *quote)
{
    const struct wt_offer *offer = quote->offer;
    const char *path = costing->pricing->list.path;
    char *age = *offer->date ? wt_format("%s (%.0f days old%s)", offer->date, age_days(offer),
                                         offer->stale ? ", stale" : "")
                             : wt_format("undated");
    char *unit = offer->bare       ? wt_format("bare GPUs")
                 : offer->gpus > 1 ? wt_format("in units of %lld GPUs", (long long)offer->gpus)
                                   : wt_format("by the GPU");
    char *range = wt_format("from %s to %s a GPU", wt_usd(quote->lowest_usd_per_gpu).text,
                            wt_usd(quote->highest_usd_per_gpu).text);
    char *spread = offer->summary      ? wt_format("%s", range)
                   : quote->offers > 1 ? wt_format("%d prices %s", quote->offers, range)
                                       : wt_format("the only such price");
    char *place = path ? wt_format("%s:%zu", path, offer->line) : wt_format("built-in list");
    json_t *words = wt_sentence("%s, %s, %s; %s (%s%s%s)",
                                offer->summary   ? offer->summary
                                : *offer->seller ? offer->seller
                                                 : "no seller named",
                                age, unit, spread, place, *offer->source ? ", from " : "", offer->source);
    free(age);
    free(unit);
    free(range);
    free(spread);
    free(place);
    return words;
}

static void add_quote(json_t *list, const struct wt_costing *costing, const struct wt_lot *lot,
                      const struct wt_quote *quote)
{
    static const char *const KINDS[WT_OFFER_KINDS][2] = {{"rent_usd_per_gpu_hour", "Rent"},
                                                         {"reserved_usd_per_gpu_hour", "Reserved"},
                                                         {"buy_usd_per_gpu", "Purchase, new"},
                                                         {"buy_usd_per_gpu", "Purchase, used"}};
    const struct wt_offer *offer = quote->offer;
    if (!offer)
        return;
    char what[64];
    snprintf(what, sizeof what, offer->term_months > 0 ? "%s %g months" : "%s", KINDS[offer->kind][1],
             offer->term_months);
    json_t *item =
        add(list, KINDS[offer->kind][0], label_for(lot, what), quote->usd / (double)quote->gpus,
            wt_is_hourly(offer->kind) ? "USD/GPU an hour" : "USD/GPU", offer_in_words(costing, quote));
    json_object_update_new(
        item, json_pack("{so ss so so so sb so sf sf}", WT_KEY(gpu), wt_json_text(lot->gpu->id), WT_KEY(kind),
                        wt_offer_kind_name(offer->kind), WT_KEY(seller),
                        wt_json_text(*offer->seller ? offer->seller : NULL), WT_KEY(date),
                        wt_json_text(*offer->date ? offer->date : NULL), WT_KEY(age_days),
                        wt_json_number(age_days(offer)), WT_KEY(stale), offer->stale, WT_KEY(line),
                        offer->line ? json_integer((json_int_t)offer->line) : json_null(), WT_KEY(lowest),
                        quote->lowest_usd_per_gpu, WT_KEY(highest), quote->highest_usd_per_gpu));
}

static void add_server(json_t *list, const struct wt_costing *costing, const struct wt_lot *lot)
{
    const struct wt_amount *price = &costing->terms.server_usd_per_gpu;
    if (lot->buy.offer && lot->buy.offer->bare && (price->given || lot->server_usd > 0))
        add(list, "server_usd_per_gpu", label_for(lot, "Server around it"),
            price->given ? price->value : lot->server.usd_per_gpu, "USD/GPU",
            price->given ? option_or_default("server_usd_per_gpu", true)
                         : by_default("server_usd_per_gpu", lot->server.price));
}

static void add_given(json_t *list, const char *name, const char *label, struct wt_amount amount,
                      const char *unit)
{
    if (amount.given)
        add(list, name, json_string(label), amount.value, unit, option_or_default(name, true));
}

static void add_offload(json_t *list, const struct wt_costing *costing)
{
    const struct wt_amount *price = &costing->terms.host_memory_usd_per_gib;
    if (costing->offload_gib == 0)
        return;
    add(list, "offload_gib", json_string("Host memory for KV caches"), costing->offload_gib, "GiB",
        origin(costing->fleet->gpus_source));
    add(list, "host_memory_usd_per_gib", json_string("Its price, bought or within a rent"), price->value,
        "USD/GiB",
        price->given
            ? option_or_default("host_memory_usd_per_gib", true)
            : by_default("host_memory_usd_per_gib",
                         "assumed, from NEMIX's $76,999 for 4 TiB of DDR5 RDIMMs; 0 if the servers have it"));
}

static void add_prices(json_t *list, const struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    add_given(list, "rent_usd_per_gpu_hour", "Rent", terms->rent_usd_per_gpu_hour, "USD/GPU an hour");
    add_given(list, "reserved_discount", "Discount for reserving", terms->reserved_discount, "of the rent");
    add_given(list, "buy_usd", "Purchase", terms->buy_usd, "USD");
    WT_EACH(lot, costing->lots) {
        add_quote(list, costing, lot, &lot->rent);
        if (!terms->reserved_discount.given)
            add_quote(list, costing, lot, &lot->reserve);
        add_quote(list, costing, lot, &lot->buy);
        add_server(list, costing, lot);
    }
    add_given(list, "api_usd_per_million_input", "API, prompts", terms->api_usd_per_million_input,
              "USD/M tokens");
    add_given(list, "api_usd_per_million_cached_input", "API, cached prompts",
              terms->api_usd_per_million_cached_input, "USD/M tokens");
    if (terms->api_usd_per_million_cached_input.given)
        add(list, "cached_input_fraction", json_string("Share of prompts cached"),
            terms->cached_input_fraction.value, "",
            terms->cached_input_fraction.given
                ? option_or_default("cached_input_fraction", true)
                : by_default("cached_input_fraction", "as in the fleet's own prefix caches"));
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
        if (terms->utilization.value < 1 || (double)lot->buy.gpus > lot->mean_gpus ||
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
            : wt_sentence("default: assumed, at most %g W a GPU; set --host-power-per-gpu-w",
                          terms->host_power_per_gpu_w.value));
}

static void add_rating(json_t *list, const struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    if (terms->host_power_w.given || terms->host_power_per_gpu_w.given) {
        add(list, "rated_kw", json_string("Rated power"), costing->rated_kw, "kW",
            json_string("the TDPs, and the hosts' draw as given"));
        return;
    }
    WT_EACH(lot, costing->lots)
        add(list, "rated_kw", label_for(lot, "Rated power"),
            (lot->hosts_rated_w + lot->rated_w * (double)lot->housed_gpus) / 1000, "kW",
            wt_sentence("servers that hold %lld GPU%s; %s%s", (long long)lot->housed_gpus,
                        lot->housed_gpus > 1 ? "s" : "",
                        lot->server.always_full && lot->housed_gpus % lot->server.gpus ? "assumed, from "
                                                                                       : "",
                        lot->server.rating));
}

static void add_upkeep(json_t *list, const struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    add(list, "opex_usd_per_year", json_string("Upkeep"), costing->opex_usd_per_hour * WT_HOURS_PER_YEAR,
        "USD a year",
        terms->opex_usd_per_year.given ? option_or_default("opex_usd_per_year", true)
        : terms->opex_fraction.given
            ? wt_sentence("--opex-fraction %g", terms->opex_fraction.value)
            : wt_sentence(
                  "default: %g%% of the purchase, as in Lenovo's study (2026-01); set --opex-fraction",
                  100 * terms->opex_fraction.value));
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
    add_offload(list, costing);
    add_power(list, costing);
    add_rating(list, costing);
    add_upkeep(list, costing);
    for (const struct term *term = TERMS; term < TERMS + WT_COUNT(TERMS); term++) {
        const struct wt_amount *amount = (const void *)((const char *)&costing->terms + term->offset);
        add(list, term->name, json_string(term->label), amount->value, term->unit,
            amount->given || !term->basis ? option_or_default(term->name, amount->given)
                                          : by_default(term->name, term->basis));
    }
    return list;
}
