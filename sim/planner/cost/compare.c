/* A costing as a result. */
#include "sim/planner/cost/blend.h"

#include "base/json.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdlib.h>

static void put(json_t *object, const char *key, double number)
{
    json_object_set_new(object, key, isfinite(number) ? json_real(number) : json_null());
}

static json_t *way_to_pay(const struct wt_costing *costing, double usd_per_hour)
{
    json_t *way = json_object();
    put(way, "usd_per_hour", usd_per_hour);
    put(way, "usd_per_million_output_tokens", wt_usd_per_million_output_tokens(costing, usd_per_hour));
    put(way, "usd_per_month", usd_per_hour * WT_HOURS_PER_MONTH);
    put(way, "total_usd", wt_present_usd(costing, usd_per_hour, costing->terms.years.value));
    return way;
}

static json_t *rent(const struct wt_costing *costing)
{
    json_t *way = way_to_pay(costing, costing->rent_usd_per_hour);
    json_object_set_new(way, WT_KEY(gpus), json_integer(costing->rented_gpus));
    json_object_set_new(way, WT_KEY(stale_price), json_boolean(wt_is_stale(costing, WT_RENT_PER_HOUR)));
    if (costing->fleet->usage_count)
        put(way, WT_KEY(fixed_usd_per_hour), costing->fixed_rent_usd_per_hour);
    return way;
}

static void put_term(json_t *object, double months)
{
    put(object, WT_KEY(term_months), months > 0 ? months : NAN);
}

static json_t *reserve(const struct wt_costing *costing)
{
    json_t *way = way_to_pay(costing, costing->reserve_usd_per_hour);
    double months = 0;
    WT_EACH(lot, costing->lots)
        months = lot->reserve.offer ? fmax(months, lot->reserve.offer->term_months) : months;
    json_object_set_new(way, WT_KEY(gpus), json_integer(costing->reserved_gpus));
    json_object_set_new(way, WT_KEY(stale_price), json_boolean(wt_is_stale(costing, WT_RESERVED_PER_HOUR)));
    put_term(way, months);
    return way;
}

static json_t *add_share(json_t *to, const char *key, int64_t gpus, double usd_per_hour)
{
    json_t *share = json_pack("{sI}", WT_KEY(gpus), (json_int_t)gpus);
    put(share, WT_KEY(usd_per_hour), usd_per_hour);
    json_object_set_new(to, key, share);
    return share;
}

static void add_shares(json_t *to, const struct wt_blend *blend)
{
    put(add_share(to, WT_KEY(owned), blend->owned_gpus, blend->owned_usd_per_hour), WT_KEY(purchase_usd),
        blend->purchase_usd);
    put_term(add_share(to, WT_KEY(reserved), blend->reserved_gpus, blend->reserved_usd_per_hour),
             blend->term_months);
    put(add_share(to, WT_KEY(on_demand), blend->on_demand_gpus, blend->on_demand_usd_per_hour),
        WT_KEY(mean_gpus), blend->mean_on_demand_gpus);
    json_object_set_new(to, WT_KEY(committed_gpus), json_integer(blend->committed_gpus));
}

static json_t *describe_blend(const struct wt_costing *costing, const struct wt_blend *blend)
{
    if (isnan(wt_blend_usd_per_hour(blend)))
        return json_null();
    json_t *way = way_to_pay(costing, wt_blend_usd_per_hour(blend)), *pools = json_array();
    put(way, WT_KEY(purchase_usd), blend->purchase_usd);
    json_object_set_new(way, WT_KEY(stale_price), json_boolean(blend->stale));
    add_shares(way, blend);
    WT_EACH(lot, costing->lots) {
        json_t *pool = json_pack("{so}", WT_KEY(gpu), wt_json_text(lot->gpu->id));
        struct wt_blend own = costing->lots.count > 1 ? wt_lot_blend(costing, lot) : *blend;
        add_shares(pool, &own);
        json_array_append_new(pools, pool);
    }
    json_object_set_new(way, WT_KEY(pools), pools);
    return way;
}

static json_t *buy(const struct wt_costing *costing)
{
    json_t *way = way_to_pay(costing, costing->buy_usd_per_hour);
    json_object_set_new(way, WT_KEY(gpus), json_integer(costing->owned_gpus));
    json_object_set_new(way, WT_KEY(bare_gpu_price), json_boolean(wt_leaves_out_servers(costing)));
    json_object_set_new(way, WT_KEY(stale_price), json_boolean(wt_is_stale(costing, WT_BUY_NEW)));
    put(way, "purchase_usd", costing->purchase_usd);
    put(way, "server_usd", isnan(costing->purchase_usd) ? NAN : costing->server_usd);
    put(way, "resale_usd", costing->resale_usd);
    put(way, "capital_usd_per_hour", costing->capital_usd_per_hour);
    put(way, "electricity_usd_per_hour", costing->electricity_usd_per_hour);
    put(way, "hosting_usd_per_hour", costing->hosting_usd_per_hour);
    put(way, "opex_usd_per_hour", costing->opex_usd_per_hour);
    put(way, "carbon_usd_per_hour", costing->carbon_usd_per_hour);
    return way;
}

static json_t *energy(const struct wt_costing *costing)
{
    json_t *object = json_object();
    double kg_co2_per_hour = costing->mean_kw * costing->terms.kg_co2_per_kwh.value;
    put(object, "rated_kw", costing->rated_kw);
    put(object, "mean_kw", costing->mean_kw);
    put(object, "kwh_per_year", costing->mean_kw * WT_HOURS_PER_YEAR);
    put(object, "kg_co2_per_year", kg_co2_per_hour * WT_HOURS_PER_YEAR);
    put(object, "kg_co2_per_million_output_tokens",
        wt_usd_per_million_output_tokens(costing, kg_co2_per_hour));
    return object;
}

static json_t *over_time(const struct wt_costing *costing, const struct wt_blend *blend)
{
    enum { STEPS = 12 };
    json_t *points = json_array();
    for (int i = 0; i <= STEPS; i++) {
        double years = costing->terms.years.value * i / STEPS;
        json_t *point = json_object();
        put(point, "months", 12 * years);
        put(point, "rent_usd", wt_present_usd(costing, costing->rent_usd_per_hour, years));
        put(point, "buy_usd",
            costing->purchase_usd + wt_present_usd(costing, costing->running_usd_per_hour, years));
        put(point, "api_usd", wt_present_usd(costing, costing->api_usd_per_hour, years));
        put(point, "reserve_usd", wt_present_usd(costing, costing->reserve_usd_per_hour, years));
        put(point, "blend_usd",
            blend->purchase_usd +
                wt_present_usd(costing, wt_blend_usd_per_hour(blend) - blend->capital_usd_per_hour, years));
        json_array_append_new(points, point);
    }
    return points;
}

/* There is no cheapest among fewer than two, nor if the least cost is stale or leaves something out. A blend
 * has to beat the way that it is all of by more than rounding. */
const char *wt_cheapest_way(const struct wt_costing *costing, double blend_usd_per_hour, bool blend_is_stale)
{
    static const char *const names[] = {"rent", "buy", "api", "reserve", "blend"};
    const double usd[] = {costing->rent_usd_per_hour, costing->buy_usd_per_hour, costing->api_usd_per_hour,
                          costing->reserve_usd_per_hour, blend_usd_per_hour * (1 + 1e-9)};
    const bool unsure[] = {wt_is_stale(costing, WT_RENT_PER_HOUR), wt_is_stale(costing, WT_BUY_NEW),
                           wt_api_leaves_out_prompts(costing), wt_is_stale(costing, WT_RESERVED_PER_HOUR),
                           blend_is_stale};
    size_t best = 0, priced = 0;
    for (size_t i = 0; i < WT_COUNT(usd); i++) {
        best = usd[i] < fmin(usd[best], INFINITY) ? i : best;
        priced += i + 1 < WT_COUNT(usd) && !isnan(usd[i]);
    }
    return priced > 1 && !unsure[best] ? names[best] : NULL;
}

static json_t *break_even_in_words(const struct wt_costing *costing)
{
    double months = wt_break_even_months(costing), share = wt_break_even_utilization(costing);
    const char *need = costing->fleet->usage_count ? "its schedule runs" : "the fleet is needed";
    double life_months = 12 * costing->terms.years.value;
    if (isnan(costing->rent_usd_per_hour) || isnan(costing->buy_usd_per_hour))
        return json_null();
    char *payback = isnan(months)
                        ? wt_format("The rent saved never repays the purchase")
                        : wt_format("The rent saved repays the purchase after %s months, %s its life of %s",
                                    wt_figure(months).text, months <= life_months ? "within" : "beyond",
                                    wt_figure(life_months).text);
    json_t *words = !(share <= 1) ? wt_sentence("%s. Renting is cheaper even if %s at all hours.", payback,
                                                costing->fleet->usage_count ? need : "the fleet is in use")
                    : share <= 0
                        ? wt_sentence("%s. Owning is cheaper however little the fleet is used.", payback)
                        : wt_sentence("%s. Owning is cheaper if %s for more than %s%% of all hours.", payback,
                                      need, wt_figure(100 * share).text);
    free(payback);
    return words;
}

static void describe_fleet(const struct wt_costing *costing, json_t *result)
{
    json_t *pools = json_array();
    WT_EACH(lot, costing->lots) {
        json_t *pool = json_pack("{so sI}", WT_KEY(gpu), wt_json_text(*lot->gpu->id ? lot->gpu->id : NULL),
                                 WT_KEY(gpus), (json_int_t)lot->gpus);
        put(pool, "power_per_gpu_w", lot->loaded_w);
        if (lot->offload_gib > 0)
            put(pool, WT_KEY(offload_gib_per_gpu), lot->offload_gib / (double)lot->gpus);
        if (lot->usage)
            wt_gpu_usage_describe(lot->usage, pool);
        json_array_append_new(pools, pool);
    }
    json_object_set(result, WT_KEY(gpu),
                    costing->lots.count == 1 ? json_object_get(json_array_get(pools, 0), WT_KEY(gpu))
                                             : json_null());
    json_object_set_new(result, WT_KEY(gpus), json_integer(costing->gpus));
    json_object_set_new(result, WT_KEY(pools), pools);
    put(result, "output_tokens_per_s", costing->fleet->output_tokens_per_s);
    put(result, "input_tokens_per_s", costing->fleet->input_tokens_per_s);
    put(result, WT_KEY(cached_input_fraction), costing->fleet->cached_input_fraction);
    put(result, "years", costing->terms.years.value);
    put(result, "discount_rate", costing->terms.discount_rate.value);
    json_object_set_new(result, WT_KEY(prices), wt_json_text(costing->pricing->list.path));
    json_object_set_new(result, WT_KEY(condition), wt_json_text(costing->terms.condition));
}

json_t *wt_cost_compare(const struct wt_pricing *pricing, const struct wt_cost_fleet *fleet)
{
    struct wt_costing costing = wt_costing_of(pricing, fleet);
    struct wt_blend blend =
        fleet->usage_count ? wt_costing_blend(&costing) : (struct wt_blend){.on_demand_usd_per_hour = NAN};
    json_t *result = json_object();
    describe_fleet(&costing, result);
    json_object_set_new(result, WT_KEY(rent), rent(&costing));
    json_object_set_new(result, WT_KEY(reserve), reserve(&costing));
    json_object_set_new(result, WT_KEY(buy), buy(&costing));
    json_object_set_new(result, WT_KEY(api), way_to_pay(&costing, costing.api_usd_per_hour));
    json_object_set_new(result, WT_KEY(blend), describe_blend(&costing, &blend));
    json_object_set_new(result, WT_KEY(cheapest),
                        wt_json_text(wt_cheapest_way(&costing, wt_blend_usd_per_hour(&blend), blend.stale)));
    json_object_set_new(result, WT_KEY(tipping_points), wt_costing_tipping_points(&costing));
    put(result, "break_even_months", wt_break_even_months(&costing));
    put(result, "break_even_utilization", wt_break_even_utilization(&costing));
    json_object_set_new(result, WT_KEY(break_even), break_even_in_words(&costing));
    json_object_set_new(result, WT_KEY(energy), energy(&costing));
    json_object_set_new(result, WT_KEY(over_time), over_time(&costing, &blend));
    json_object_set_new(result, WT_KEY(assumptions), wt_costing_assumptions(&costing));
    json_object_set_new(result, WT_KEY(passed_over), wt_costing_passed_over(&costing));
    json_object_set_new(result, WT_KEY(warnings), wt_costing_warnings(&costing));
    free(costing.lots.items);
    return result;
}
