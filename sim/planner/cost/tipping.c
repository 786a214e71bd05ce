/* For each assumption, the nearest values at which another way to pay becomes the cheapest. */
#include "base/json.h"
#include "sim/planner/cost/costing.h"
#include "sim/planner/cost/figure.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 16, HALVINGS = 24 };
enum unit { USD, PERCENT, YEARS };

/* An assumption is tried from `least` to `most`. A price's are multiples of its value. */
struct assumption {
    const char *option, *words;
    size_t offset;
    enum unit unit;
    double least, most;
};

#define TERM(member) offsetof(struct wt_cost_terms, member)
static const struct assumption ASSUMPTIONS[] = {
    {"--utilization", "the share of all hours in which the load runs", TERM(utilization), PERCENT, 0.01, 1},
    {"--rent-usd-per-gpu-hour", "the rent of a GPU for an hour", TERM(rent_usd_per_gpu_hour), USD, 0.2, 5},
    {"--buy-usd", "the price of the whole fleet", TERM(buy_usd), USD, 0.2, 5},
    {"--years", "the life of what is bought", TERM(years), YEARS, 1, 10},
    {"--discount-rate", "the cost of capital", TERM(discount_rate), PERCENT, 0, 0.3},
    {"--usd-per-kwh", "the price of a kWh", TERM(usd_per_kwh), USD, 0.2, 5},
    {"--api-usd-per-million-input", "the API's price for a million prompt tokens",
     TERM(api_usd_per_million_input), USD, 0.2, 5},
    {"--api-usd-per-million-output", "the API's price for a million output tokens",
     TERM(api_usd_per_million_output), USD, 0.2, 5},
};

static struct wt_amount *term_of(struct wt_cost_terms *terms, const struct assumption *assumption)
{
    return (struct wt_amount *)((char *)terms + assumption->offset);
}

static double value_of(const struct wt_costing *costing, const struct assumption *assumption)
{
    struct wt_cost_terms terms = costing->terms;
    terms.rent_usd_per_gpu_hour.value = costing->rent_usd_per_used_hour / (double)costing->gpus;
    terms.buy_usd.value = costing->purchase_usd;
    return term_of(&terms, assumption)->value;
}

/* "" if there is none. */
static const char *cheapest_with(const struct wt_costing *costing, const struct assumption *assumption,
                                 double value)
{
    struct wt_pricing pricing = *costing->pricing;
    *term_of(&pricing.terms, assumption) = (struct wt_amount){true, value};
    struct wt_costing changed = wt_costing_of(&pricing, costing->fleet);
    const char *way = wt_cheapest_way(&changed, NAN, false);
    free(changed.lots.items);
    return way ? way : "";
}

/* NAN if `way` is the cheapest all the way to the end. */
static double first_change(const struct wt_costing *costing, const struct assumption *assumption,
                           const char *way, double start, double end)
{
    double same = start, other = NAN;
    for (int step = 1; step <= STEPS && isnan(other); step++) {
        double value = start + (end - start) * step / STEPS;
        *(strcmp(cheapest_with(costing, assumption, value), way) == 0 ? &same : &other) = value;
    }
    for (int halving = 0; halving < HALVINGS && !isnan(other); halving++) {
        double value = (same + other) / 2;
        *(strcmp(cheapest_with(costing, assumption, value), way) == 0 ? &same : &other) = value;
    }
    return other;
}

static char *amount_text(enum unit unit, double value)
{
    return unit == USD ? wt_format("%s", wt_usd(value).text)
                       : wt_format("%s%s", wt_figure(unit == PERCENT ? 100 * value : value).text,
                                   unit == PERCENT ? "%" : " years");
}

static json_t *describe(const struct assumption *assumption, double value, double tips_at, const char *way)
{
    char *now = amount_text(assumption->unit, value), *then = amount_text(assumption->unit, tips_at);
    json_t *words = wt_sentence("%s is cheapest if %s is %s %s, where %s is assumed.",
                                strcmp(way, "rent") == 0  ? "Renting"
                                : strcmp(way, "buy") == 0 ? "Buying"
                                : strcmp(way, "api") == 0 ? "The API"
                                                          : "Reserving",
                                assumption->words, tips_at > value ? "over" : "under", then, now);
    free(now);
    free(then);
    return json_pack("{ss sf sf ss so}", "option", assumption->option, "value", value, "tips_at", tips_at,
                     "cheapest", way, "text", words);
}

json_t *wt_costing_tipping_points(const struct wt_costing *costing)
{
    const char *way = wt_cheapest_way(costing, NAN, false);
    if (!way || costing->fleet->usage_count)
        return json_null();
    json_t *points = json_array();
    for (const struct assumption *one = ASSUMPTIONS; one < ASSUMPTIONS + WT_COUNT(ASSUMPTIONS); one++) {
        double value = value_of(costing, one), scale = one->unit == USD ? value : 1;
        const double ends[] = {fmin(value, scale * one->least), fmax(value, scale * one->most)};
        if (!(scale > 0) || strcmp(cheapest_with(costing, one, value), way) != 0)
            continue;
        for (size_t i = 0; i < WT_COUNT(ends); i++) {
            double tips_at = first_change(costing, one, way, value, ends[i]);
            const char *other = isnan(tips_at) ? "" : cheapest_with(costing, one, tips_at);
            if (*other)
                json_array_append_new(points, describe(one, value, tips_at, other));
        }
    }
    return points;
}
