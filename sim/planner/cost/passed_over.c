/* The rows of the user's price list that a costing does not use, each with the reason. */
#include "sim/planner/cost/costing.h"

#include "base/json.h"
#include "sim/planner/keys.h"

static const char DEARER[] = "another seller is no dearer", DEARER_TERM[] = "another term is no dearer";

/* NULL if the row is used, or an option or `--condition` takes its place. */
static const char *why_not_for_lot(const struct wt_costing *costing, const struct wt_lot *lot,
                                   const struct wt_offer *offer)
{
    const struct wt_offer *used = wt_lot_quote(lot, offer->kind)->offer;
    if (offer->kind == WT_RESERVED_PER_HOUR && costing->terms.reserved_discount.given)
        return NULL;
    if (offer->kind == WT_RESERVED_PER_HOUR && offer->passed_over)
        return offer->passed_over;
    if (!used || (used->kind != offer->kind && costing->terms.condition))
        return NULL;
    if (used->kind != offer->kind)
        return "it is used, and there is a price for a new one; --condition used takes it";
    if (offer->passed_over)
        return offer->passed_over;
    if (!wt_same_seller(used, offer))
        return DEARER;
    return used->term_months == offer->term_months ? NULL : DEARER_TERM;
}

static const char *why_not(const struct wt_costing *costing, const struct wt_offer *offer)
{
    WT_EACH(lot, costing->lots)
        if (wt_offer_is_for(offer, lot->gpu->id))
            return why_not_for_lot(costing, lot, offer);
    if (!offer->gpu)
        return "the name is not that of one GPU in `warptime gpus`";
    if (!costing->pricing->for_any_gpu)
        return NULL;
    return offer->passed_over || !offer->stale ? offer->passed_over
                                               : "it is stale beside other GPUs' prices, so it cannot win";
}

json_t *wt_costing_passed_over(const struct wt_costing *costing)
{
    json_t *rows = json_array();
    WT_EACH(offer, costing->pricing->list.offers) {
        const char *reason = offer->line ? why_not(costing, offer) : NULL;
        if (reason)
            json_array_append_new(
                rows, json_pack("{sI so ss sf sb ss}", WT_KEY(line), (json_int_t)offer->line, WT_KEY(gpu),
                                wt_json_text(offer->name), WT_KEY(kind), wt_offer_kind_name(offer->kind),
                                WT_KEY(usd), offer->usd, WT_KEY(weighed),
                                reason == DEARER || reason == DEARER_TERM, WT_KEY(reason), reason));
    }
    return rows;
}
