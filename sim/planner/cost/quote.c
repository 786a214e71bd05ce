/* The cheapest order of whole units. */
#include "sim/planner/cost/prices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef WT_ARRAY(const struct wt_offer *) offers_t;

struct order {
    double usd;
    int64_t gpus;
    const struct wt_offer *largest;
};

static double usd_per_gpu(const struct wt_offer *offer)
{
    return offer->usd / (double)offer->gpus;
}

static struct order with_units(struct order order, const struct wt_offer *unit, int64_t count)
{
    order.usd += unit->usd * (double)count;
    order.gpus += unit->gpus * count;
    if (count && (!order.largest || unit->gpus > order.largest->gpus))
        order.largest = unit;
    return order;
}

/* Sums of cents differ in their last bits. Of two orders at one price, the smaller idles less. */
static bool is_cheaper(struct order a, struct order b)
{
    return a.usd < b.usd * (1 - 1e-12) || (a.usd <= b.usd * (1 + 1e-12) && a.gpus < b.gpus);
}

/* A covering knapsack. Some cheapest order has fewer other units than the best-value unit has GPUs, so all
 * but the last few GPUs come in that one. */
static struct order cheapest_order(const offers_t *units, int64_t gpus)
{
    enum { MOST_SEARCHED_GPUS = 1 << 16 };
    const struct wt_offer *bulk = units->items[0];
    int64_t largest = 0;
    WT_EACH(unit, *units) {
        bulk = usd_per_gpu(*unit) < usd_per_gpu(bulk) ? *unit : bulk;
        largest = WT_MAX(largest, (*unit)->gpus);
    }
    int64_t bulk_units = WT_MAX(gpus - WT_MIN(bulk->gpus * largest, MOST_SEARCHED_GPUS), 0) / bulk->gpus;
    int64_t rest = gpus - bulk_units * bulk->gpus;
    struct order *best = wt_alloc(rest + 1, sizeof *best);
    for (int64_t n = 1; n <= rest; n++) {
        best[n].usd = INFINITY;
        WT_EACH(unit, *units) {
            struct order order = with_units(best[WT_MAX(n - (*unit)->gpus, 0)], *unit, 1);
            best[n] = is_cheaper(order, best[n]) ? order : best[n];
        }
    }
    struct order order = with_units(best[rest], bulk, bulk_units);
    free(best);
    return order;
}

static offers_t offers_for(const struct wt_price_list *list, const char *gpu, enum wt_offer_kind kind)
{
    offers_t offers = {0};
    WT_EACH(offer, list->offers)
        if (offer->kind == kind && !offer->passed_over && wt_offer_is_for(offer, gpu))
            WT_PUSH(offers, offer);
    return offers;
}

bool wt_same_seller(const struct wt_offer *a, const struct wt_offer *b)
{
    return strcasecmp(a->seller, b->seller) == 0 && (*a->seller || strcmp(a->source, b->source) == 0);
}

static struct order cheapest_seller(const offers_t *offers, int64_t gpus)
{
    struct order best = {.usd = INFINITY};
    WT_EACH(first, *offers) {
        offers_t units = {0};
        WT_EACH(offer, *offers)
            if (wt_same_seller(*first, *offer) && (*first)->term_months == (*offer)->term_months)
                WT_PUSH(units, *offer);
        if (units.count && units.items[0] == *first) {
            struct order order = cheapest_order(&units, gpus);
            best = is_cheaper(order, best) ? order : best;
        }
        free(units.items);
    }
    return best;
}

struct wt_quote wt_quote(const struct wt_price_list *list, const char *gpu, int64_t gpus,
                         enum wt_offer_kind kind)
{
    offers_t offers = offers_for(list, gpu, kind);
    struct order order = cheapest_seller(&offers, gpus);
    struct wt_quote quote = {.offer = order.largest,
                             .gpus = offers.count ? order.gpus : gpus,
                             .usd = offers.count ? order.usd : NAN,
                             .lowest_usd_per_gpu = NAN,
                             .highest_usd_per_gpu = NAN,
                             .offers = (int)offers.count};
    WT_EACH(offer, offers) {
        quote.lowest_usd_per_gpu =
            fmin(quote.lowest_usd_per_gpu, (*offer)->summary ? (*offer)->lowest_usd : usd_per_gpu(*offer));
        quote.highest_usd_per_gpu =
            fmax(quote.highest_usd_per_gpu, (*offer)->summary ? (*offer)->highest_usd : usd_per_gpu(*offer));
    }
    free(offers.items);
    return quote;
}
