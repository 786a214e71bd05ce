/* The arithmetic. A missing price is NAN, which spreads to all that depends on it. */
#include "sim/planner/cost/costing.h"

#include "model/price/power.h"
#include "sim/planner/cost/blend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int check_terms(const struct wt_cost_terms *terms, struct wt_error *err)
{
    if (terms->condition && strcmp(terms->condition, "new") != 0 && strcmp(terms->condition, "used") != 0)
        return wt_bad_input(err, "--condition '%s': expected new or used", terms->condition);
    if (terms->years.given && terms->years.value < 1.0 / 365)
        return wt_bad_input(err, "--years %g: what is bought must last at least a day", terms->years.value);
    if (terms->utilization.given && terms->utilization.value < 1e-6)
        return wt_bad_input(err, "--utilization %g: a load that never runs has no cost per token",
                            terms->utilization.value);
    if (terms->resale_usd.given && terms->resale_fraction.given)
        return wt_bad_input(err, "give --resale-usd or --resale-fraction, not both");
    if (terms->host_power_w.given && terms->host_power_per_gpu_w.given)
        return wt_bad_input(err, "give --host-power-w or --host-power-per-gpu-w, not both");
    if (terms->opex_usd_per_year.given && terms->opex_fraction.given)
        return wt_bad_input(err, "give --opex-usd-per-year or --opex-fraction, not both");
    if (terms->api_usd_per_million_input.given && !terms->api_usd_per_million_output.given)
        return wt_bad_input(err, "--api-usd-per-million-input needs --api-usd-per-million-output too");
    if (terms->api_usd_per_million_cached_input.given && !terms->api_usd_per_million_input.given)
        return wt_bad_input(err, "--api-usd-per-million-cached-input needs --api-usd-per-million-input too");
    if (terms->cached_input_fraction.given && !terms->api_usd_per_million_cached_input.given)
        return wt_bad_input(err, "--cached-input-fraction needs --api-usd-per-million-cached-input too");
    return 0;
}

static void default_to(struct wt_amount *amount, double value)
{
    if (!amount->given)
        amount->value = value;
}

/* assumptions.c says where each is from. */
static struct wt_cost_terms with_defaults(struct wt_cost_terms terms)
{
    default_to(&terms.utilization, 1);
    default_to(&terms.years, 3);
    default_to(&terms.discount_rate, 0.08);
    default_to(&terms.hosting_usd_per_kw_month, 184);
    default_to(&terms.opex_fraction, 0.12);
    default_to(&terms.usd_per_kwh, 0.12);
    default_to(&terms.pue, 1.4);
    default_to(&terms.host_memory_usd_per_gib, 19);
    default_to(&terms.host_power_per_gpu_w, 250);
    default_to(&terms.kg_co2_per_kwh, 0.4);
    default_to(&terms.api_usd_per_million_output, NAN);
    return terms;
}

int wt_pricing_read(struct wt_pricing *pricing, const char *prices_path, const struct wt_cost_terms *terms,
                    struct wt_error *err)
{
    *pricing = (struct wt_pricing){.terms = *terms};
    if (check_terms(terms, err) || wt_price_list_load(&pricing->list, prices_path, err))
        return -1;
    WT_EACH(offer, pricing->list.offers)
        if (offer->term_months > 12 * with_defaults(*terms).years.value + 1e-6)
            offer->passed_over = "its term is longer than --years";
    return 0;
}

int wt_pricing_load(struct wt_pricing *pricing, const char *prices_path, const struct wt_cost_terms *terms,
                    struct wt_error *err)
{
    if (wt_pricing_read(pricing, prices_path, terms, err))
        return -1;
    pricing->for_any_gpu = true;
    /* No engine runs on Volta, so it is never chosen. */
    for (size_t i = 0; i < wt_gpu_count(); i++)
        if (10 * wt_gpu_at(i)->compute_major + wt_gpu_at(i)->compute_minor > 70 &&
            wt_price_list_check_names(&pricing->list, wt_gpu_at(i)->id, err))
            return -1;
    return 0;
}

void wt_pricing_release(struct wt_pricing *pricing)
{
    wt_price_list_release(&pricing->list);
}

static struct wt_quote purchase_quote(const struct wt_pricing *pricing, const char *gpu, int64_t gpus)
{
    const char *condition = pricing->terms.condition;
    bool used = condition && strcmp(condition, "used") == 0;
    struct wt_quote quote = wt_quote(&pricing->list, gpu, gpus, used ? WT_BUY_USED : WT_BUY_NEW);
    return quote.offer || condition ? quote : wt_quote(&pricing->list, gpu, gpus, WT_BUY_USED);
}

enum wt_price_state wt_price_state(const struct wt_pricing *pricing, const char *gpu,
                                   enum wt_cost_basis basis)
{
    if (basis == WT_OWNED ? pricing->terms.buy_usd.given : pricing->terms.rent_usd_per_gpu_hour.given)
        return WT_FRESH_PRICE;
    struct wt_quote quote = basis == WT_OWNED ? purchase_quote(pricing, gpu, 1)
                                              : wt_quote(&pricing->list, gpu, 1, WT_RENT_PER_HOUR);
    return !quote.offer ? WT_NO_PRICE : quote.offer->stale ? WT_STALE_PRICE : WT_FRESH_PRICE;
}

bool wt_has_price(const struct wt_pricing *pricing, const char *gpu, enum wt_cost_basis basis)
{
    return wt_price_state(pricing, gpu, basis) == WT_FRESH_PRICE;
}

static void add_pool(struct wt_costing *costing, const struct wt_cost_pool *pool)
{
    struct wt_lot *lot = NULL;
    WT_EACH(other, costing->lots)
        if (strcmp(other->gpu->id, pool->gpu->id) == 0)
            lot = other;
    if (!lot) {
        WT_PUSH(costing->lots, (struct wt_lot){.gpu = pool->gpu});
        lot = &costing->lots.items[costing->lots.count - 1];
    }
    double power_w = pool->power_per_gpu_w;
    if (isnan(power_w) && pool->gpu->tdp_w > 0) {
        power_w = pool->gpu->tdp_w;
        lot->power_is_tdp = true;
    }
    lot->gpus += pool->gpus;
    lot->offload_gib += pool->offload_gib_per_gpu * (double)pool->gpus;
    lot->loaded_w += (power_w - lot->loaded_w) * (double)pool->gpus / (double)lot->gpus;
}

/* Bare GPUs get servers, unless the user counts nothing for them. */
static void buy_with_servers(const struct wt_costing *costing, struct wt_lot *lot)
{
    struct wt_amount price = costing->terms.server_usd_per_gpu;
    default_to(&price, lot->server.usd_per_gpu);
    lot->buy = purchase_quote(costing->pricing, lot->gpu->id, lot->gpus);
    if (!lot->buy.offer || !lot->buy.offer->bare || price.value == 0)
        return;
    lot->buy = purchase_quote(costing->pricing, lot->gpu->id, wt_whole_server_gpus(&lot->server, lot->gpus));
    lot->server_usd = price.value * (double)wt_whole_server_gpus(&lot->server, lot->buy.gpus);
}

/* The servers are the usual ones, unless a price says what is bought. */
static void house(const struct wt_cost_terms *terms, struct wt_lot *lot)
{
    const struct wt_offer *offer = lot->buy.offer;
    bool quoted = offer && !offer->bare;
    lot->housed_gpus =
        quoted || terms->buy_usd.given ? lot->buy.gpus : wt_whole_server_gpus(&lot->server, lot->buy.gpus);
    lot->hosts_rated_w =
        wt_hosts_rated_w(&lot->server, lot->housed_gpus, quoted ? offer->gpus : lot->server.gpus);
    lot->hosts_w = terms->host_power_per_gpu_w.value * (double)lot->buy.gpus;
    if (terms->host_power_per_gpu_w.given || terms->host_power_w.given) {
        lot->housed_gpus = lot->buy.gpus;
        lot->hosts_rated_w = lot->hosts_w;
    }
    lot->hosts_w = fmin(lot->hosts_w, lot->hosts_rated_w);
}

static struct wt_quote reserve_quote(const struct wt_costing *costing, const struct wt_lot *lot)
{
    if (!costing->terms.reserved_discount.given)
        return wt_quote(&costing->pricing->list, lot->gpu->id, lot->gpus, WT_RESERVED_PER_HOUR);
    struct wt_quote quote = lot->rent;
    quote.usd *= 1 - costing->terms.reserved_discount.value;
    return quote;
}

static void find_usage(const struct wt_cost_fleet *fleet, struct wt_lot *lot)
{
    for (size_t i = 0; i < fleet->usage_count; i++)
        if (strcmp(fleet->usages[i].gpu->id, lot->gpu->id) == 0)
            lot->usage = &fleet->usages[i];
    lot->mean_gpus = lot->usage ? wt_gpu_usage_mean_of(lot->usage, lot->gpus) : (double)lot->gpus;
}

/* A GPU that is known by name only has no TDP, and is taken to draw the same at all times. */
static void complete_lot(const struct wt_costing *costing, struct wt_lot *lot)
{
    const struct wt_cost_terms *terms = &costing->terms;
    lot->rated_w = lot->gpu->tdp_w > 0 ? fmax(lot->gpu->tdp_w, lot->loaded_w) : lot->loaded_w;
    lot->idle_w = terms->idle_power_per_gpu_w.given ? terms->idle_power_per_gpu_w.value
                  : lot->gpu->tdp_w > 0             ? fmin(wt_idle_power_w(lot->gpu), lot->loaded_w)
                                                    : lot->loaded_w;
    lot->rent = lot->buy = (struct wt_quote){.gpus = lot->gpus};
    if (terms->rent_usd_per_gpu_hour.given)
        lot->rent.usd = terms->rent_usd_per_gpu_hour.value * (double)lot->gpus;
    else
        lot->rent = wt_quote(&costing->pricing->list, lot->gpu->id, lot->gpus, WT_RENT_PER_HOUR);
    lot->reserve = reserve_quote(costing, lot);
    lot->server = wt_server_of(lot->gpu);
    if (!terms->buy_usd.given)
        buy_with_servers(costing, lot);
    house(terms, lot);
    find_usage(costing->fleet, lot);
}

/* No price list has memory by the hour, so a renter pays what an owner would for its capital and upkeep. */
static void add_offload(struct wt_costing *costing, const struct wt_lot *lot)
{
    const struct wt_cost_terms *terms = &costing->terms;
    double usd = lot->offload_gib * terms->host_memory_usd_per_gib.value;
    double usd_per_hour = usd / wt_present_usd(costing, 1, terms->years.value) +
                          usd * terms->opex_fraction.value / WT_HOURS_PER_YEAR;
    costing->offload_gib += lot->offload_gib;
    costing->offload_usd += usd;
    costing->purchase_usd += terms->buy_usd.given ? 0 : usd;
    /* A rent that follows the load is made of fleets that have theirs. */
    costing->rent_usd_per_used_hour += lot->usage ? 0 : usd_per_hour;
    costing->fixed_rent_usd_per_hour += terms->utilization.value * usd_per_hour;
    costing->reserve_usd_per_hour += usd_per_hour;
}

static void add_up_prices(struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    costing->purchase_usd = terms->buy_usd.value;
    WT_EACH(lot, costing->lots)
        costing->gpus += lot->gpus;
    WT_EACH(lot, costing->lots) {
        costing->rented_gpus += lot->rent.gpus;
        costing->owned_gpus += lot->buy.gpus;
        costing->reserved_gpus += lot->reserve.gpus;
        costing->rent_usd_per_used_hour +=
            lot->usage ? wt_following_rent_usd_per_hour(costing, lot) : lot->rent.usd;
        costing->fixed_rent_usd_per_hour += terms->utilization.value * lot->rent.usd;
        costing->reserve_usd_per_hour += lot->reserve.usd;
        costing->server_usd += lot->server_usd;
        costing->purchase_usd += lot->buy.usd + lot->server_usd;
        add_offload(costing, lot);
    }
    costing->resale_usd = terms->resale_fraction.given ? terms->resale_fraction.value * costing->purchase_usd
                                                       : terms->resale_usd.value;
}

/* GPUs that came with a server and have no work are always idle. */
static void add_up_power(struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    double rated_w = 0;
    WT_EACH(lot, costing->lots) {
        costing->host_w += lot->hosts_w;
        rated_w += lot->hosts_rated_w;
    }
    if (terms->host_power_w.given)
        costing->host_w = rated_w = terms->host_power_w.value;
    double loaded_w = costing->host_w, idle_w = costing->host_w;
    WT_EACH(lot, costing->lots) {
        loaded_w += lot->loaded_w * lot->mean_gpus + lot->idle_w * ((double)lot->buy.gpus - lot->mean_gpus);
        idle_w += lot->idle_w * (double)lot->buy.gpus;
        rated_w += lot->rated_w * (double)lot->housed_gpus;
    }
    costing->rated_kw = rated_w / 1000;
    costing->loaded_kw = loaded_w / 1000 * terms->pue.value;
    costing->idle_kw = idle_w / 1000 * terms->pue.value;
    costing->mean_kw =
        terms->utilization.value * costing->loaded_kw + (1 - terms->utilization.value) * costing->idle_kw;
}

double wt_present_usd(const struct wt_costing *costing, double usd_per_hour, double years)
{
    double rate = costing->terms.discount_rate.value;
    return usd_per_hour * WT_HOURS_PER_YEAR * (rate > 0 ? -expm1(-years * log1p(rate)) / rate : years);
}

static double carbon_usd_per_kwh(const struct wt_cost_terms *terms)
{
    return terms->kg_co2_per_kwh.value / 1000 * terms->usd_per_tonne_co2.value;
}

static void add_up_ownership(struct wt_costing *costing)
{
    const struct wt_cost_terms *terms = &costing->terms;
    double years = terms->years.value;
    double net_usd =
        costing->purchase_usd - costing->resale_usd * pow(1 + terms->discount_rate.value, -years);
    costing->capital_usd_per_hour = net_usd / wt_present_usd(costing, 1, years);
    costing->electricity_usd_per_hour = costing->mean_kw * terms->usd_per_kwh.value;
    costing->carbon_usd_per_hour = costing->mean_kw * carbon_usd_per_kwh(terms);
    costing->hosting_usd_per_hour =
        costing->rated_kw * terms->hosting_usd_per_kw_month.value / WT_HOURS_PER_MONTH;
    costing->opex_usd_per_hour =
        (terms->opex_usd_per_year.given ? terms->opex_usd_per_year.value
                                        : terms->opex_fraction.value * costing->purchase_usd) /
        WT_HOURS_PER_YEAR;
    costing->running_usd_per_hour = costing->electricity_usd_per_hour + costing->carbon_usd_per_hour +
                                    costing->hosting_usd_per_hour + costing->opex_usd_per_hour;
    costing->buy_usd_per_hour = costing->capital_usd_per_hour + costing->running_usd_per_hour;
}

static double api_usd_per_used_hour(const struct wt_cost_terms *terms, const struct wt_cost_fleet *fleet)
{
    double input_tokens_per_s = isnan(fleet->input_tokens_per_s) ? 0 : fleet->input_tokens_per_s;
    double cached = terms->api_usd_per_million_cached_input.given ? terms->cached_input_fraction.value : 0;
    return (input_tokens_per_s * (1 - cached) * terms->api_usd_per_million_input.value +
            input_tokens_per_s * cached * terms->api_usd_per_million_cached_input.value +
            fleet->output_tokens_per_s * terms->api_usd_per_million_output.value) *
           3600 / 1e6;
}

struct wt_costing wt_costing_of(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet)
{
    struct wt_costing costing = {.pricing = pricing, .fleet = fleet, .terms = with_defaults(pricing->terms)};
    default_to(&costing.terms.cached_input_fraction, fleet->cached_input_fraction);
    for (size_t i = 0; i < fleet->pool_count; i++)
        if (fleet->pools[i].gpus > 0)
            add_pool(&costing, &fleet->pools[i]);
    WT_EACH(lot, costing.lots)
        complete_lot(&costing, lot);
    add_up_prices(&costing);
    add_up_power(&costing);
    add_up_ownership(&costing);
    costing.rent_usd_per_hour = costing.terms.utilization.value * costing.rent_usd_per_used_hour;
    costing.api_usd_per_hour = costing.terms.utilization.value * api_usd_per_used_hour(&costing.terms, fleet);
    return costing;
}

double wt_usd_per_million_output_tokens(const struct wt_costing *costing, double usd_per_hour)
{
    double tokens_per_hour = costing->terms.utilization.value * costing->fleet->output_tokens_per_s * 3600;
    return tokens_per_hour > 0 ? usd_per_hour / tokens_per_hour * 1e6 : NAN;
}

/* When the present value of the rent saved reaches the price. A resale comes later, so it does not count. */
double wt_break_even_months(const struct wt_costing *costing)
{
    double saved_usd_per_year =
        (costing->rent_usd_per_hour - costing->running_usd_per_hour) * WT_HOURS_PER_YEAR;
    double years = costing->purchase_usd / saved_usd_per_year, rate = costing->terms.discount_rate.value;
    if (!(saved_usd_per_year > 0 && years * rate < 1))
        return NAN;
    return 12 * (rate > 0 ? -log1p(-years * rate) / log1p(rate) : years);
}

static double power_usd_per_kwh(const struct wt_cost_terms *terms)
{
    return terms->usd_per_kwh.value + carbon_usd_per_kwh(terms);
}

double wt_work_usd_per_hour(const struct wt_costing *costing)
{
    return (costing->loaded_kw - costing->idle_kw) * power_usd_per_kwh(&costing->terms);
}

/* A renter pays for used hours only. An owner pays for all of them, and more for power in the used ones. */
double wt_break_even_utilization(const struct wt_costing *costing)
{
    double idle_usd_per_hour = costing->capital_usd_per_hour + costing->hosting_usd_per_hour +
                               costing->opex_usd_per_hour +
                               costing->idle_kw * power_usd_per_kwh(&costing->terms);
    double gain_usd_per_hour = costing->rent_usd_per_used_hour - wt_work_usd_per_hour(costing);
    return gain_usd_per_hour > 0 ? idle_usd_per_hour / gain_usd_per_hour : NAN;
}

const struct wt_quote *wt_lot_quote(const struct wt_lot *lot, enum wt_offer_kind kind)
{
    return kind == WT_RENT_PER_HOUR ? &lot->rent : kind == WT_RESERVED_PER_HOUR ? &lot->reserve : &lot->buy;
}

bool wt_is_stale(const struct wt_costing *costing, enum wt_offer_kind kind)
{
    WT_EACH(lot, costing->lots) {
        const struct wt_offer *offer = wt_lot_quote(lot, kind)->offer;
        if (offer && offer->stale)
            return true;
    }
    return false;
}

bool wt_leaves_out_servers(const struct wt_costing *costing)
{
    WT_EACH(lot, costing->lots)
        if (lot->buy.offer && lot->buy.offer->bare && lot->server.usd_per_gpu > 0 && lot->server_usd == 0)
            return !isnan(costing->purchase_usd);
    return false;
}

bool wt_api_leaves_out_prompts(const struct wt_costing *costing)
{
    const struct wt_amount *price = &costing->terms.api_usd_per_million_input;
    double input_tokens_per_s = costing->fleet->input_tokens_per_s;
    return price->given ? price->value > 0 && isnan(input_tokens_per_s) : input_tokens_per_s != 0;
}

static double usd_per_hour(const struct wt_costing *costing, enum wt_cost_basis basis)
{
    return basis == WT_OWNED ? costing->buy_usd_per_hour : costing->rent_usd_per_hour;
}

int64_t wt_paid_gpus(const struct wt_pricing *pricing, const struct wt_gpu *gpu, int64_t gpus,
                     enum wt_cost_basis basis)
{
    struct wt_cost_fleet fleet = {&(struct wt_cost_pool){gpu, gpus, .power_per_gpu_w = NAN}, .pool_count = 1};
    struct wt_costing costing = wt_costing_of(pricing, &fleet);
    free(costing.lots.items);
    return basis == WT_OWNED ? costing.owned_gpus : costing.rented_gpus;
}

double wt_fleet_usd_per_hour(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet,
                             enum wt_cost_basis basis)
{
    struct wt_costing costing = wt_costing_of(pricing, fleet);
    free(costing.lots.items);
    return usd_per_hour(&costing, basis);
}

double wt_fleet_usd_per_million_output_tokens(const struct wt_pricing *pricing,
                                              const struct wt_cost_fleet *fleet, enum wt_cost_basis basis)
{
    struct wt_costing costing = wt_costing_of(pricing, fleet);
    free(costing.lots.items);
    return wt_usd_per_million_output_tokens(&costing, usd_per_hour(&costing, basis));
}

double wt_fleet_rated_kw(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet)
{
    struct wt_costing costing = wt_costing_of(pricing, fleet);
    free(costing.lots.items);
    return costing.rated_kw;
}
