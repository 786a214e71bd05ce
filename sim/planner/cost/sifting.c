/* Which rows of a price list count. Age is judged against the list's newest row, and not against today, so a
 * list gives the same answer on every day. */
#include "sim/planner/cost/prices.h"

#include <math.h>
#include <time.h>

/* Assumed. One seller's rent of an H100 rose by 63% from March to November 2026; servers move more slowly. */
int wt_fresh_days(enum wt_offer_kind kind)
{
    return wt_is_hourly(kind) ? 90 : 180;
}

double wt_today(void)
{
    return floor((double)time(NULL) / 86400);
}

/* A row with no date is taken to be no older than warptime's own prices. A date that is yet to come, such as
 * the end of a quote, counts as today. */
static double day_of(const struct wt_price_list *list, const struct wt_offer *offer)
{
    if (isnan(offer->day))
        return wt_built_in_day();
    return list->path ? fmin(offer->day, wt_today()) : offer->day;
}

/* A GPU that the catalogue lacks may never be used, so it makes none of the catalogue's stale. */
static void find_stale(struct wt_price_list *list, bool rents)
{
    double newest_day = -INFINITY, newest_known_day = -INFINITY;
    WT_EACH(offer, list->offers)
        if (wt_is_hourly(offer->kind) == rents) {
            newest_day = fmax(newest_day, day_of(list, offer));
            newest_known_day = offer->gpu ? fmax(newest_known_day, day_of(list, offer)) : newest_known_day;
        }
    WT_EACH(offer, list->offers)
        if (wt_is_hourly(offer->kind) == rents)
            offer->stale =
                (offer->gpu ? newest_known_day : newest_day) - offer->day > wt_fresh_days(offer->kind);
}

static bool is_much_newer(const struct wt_offer *other, const struct wt_offer *offer)
{
    return offer->stale && (!other->stale || other->day - offer->day > wt_fresh_days(offer->kind));
}

static bool is_its_update(const struct wt_offer *other, const struct wt_offer *offer)
{
    return *offer->seller && wt_same_seller(other, offer) && other->gpus == offer->gpus &&
           other->bare == offer->bare && other->term_months == offer->term_months && other->day > offer->day;
}

/* A quoted server is surer than an assumed one. */
static bool is_whole_server(const struct wt_offer *other, const struct wt_offer *offer)
{
    return offer->bare && !other->bare;
}

static const struct rule {
    bool (*replaces)(const struct wt_offer *other, const struct wt_offer *offer);
    const char *reason;
} RULES[] = {
    {is_much_newer, "it is stale, and there is a newer price"},
    {is_its_update, "its seller has a later price"},
    {is_whole_server, "it is for bare GPUs, and there is a price for a whole server"},
};

static void apply(const struct rule *rule, const struct wt_price_list *list, struct wt_offer *offer)
{
    WT_EACH(other, list->offers)
        if (!offer->passed_over && !other->passed_over && other->kind == offer->kind &&
            rule->replaces(other, offer) && wt_offer_is_for(other, offer->gpu ? offer->gpu : offer->name))
            offer->passed_over = rule->reason;
}

void wt_price_list_sift(struct wt_price_list *list)
{
    find_stale(list, true);
    find_stale(list, false);
    for (const struct rule *rule = RULES; rule < RULES + WT_COUNT(RULES); rule++)
        WT_EACH(offer, list->offers)
            apply(rule, list, offer);
}
