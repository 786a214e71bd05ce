#include "sim/planner/cost/blend_words.h"

#include "base/memory.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <stdlib.h>

/* Takes `detail`. */
static void add(json_t *phrases, const json_t *pool, const json_t *share, const char *verb, char *detail)
{
    if (wt_number_at(share, WT_KEY(gpus)) > 0)
        json_array_append_new(phrases,
                              wt_sentence("%s %.0f x %s%s: %s an hour", verb,
                                          wt_number_at(share, WT_KEY(gpus)), wt_text_at(pool, WT_KEY(gpu)),
                                          detail, wt_usd(wt_number_at(share, WT_KEY(usd_per_hour))).text));
    free(detail);
}

json_t *wt_blend_in_words(const json_t *blend)
{
    json_t *phrases = json_array();
    const json_t *pool;
    size_t index;
    json_array_foreach(json_object_get(blend, WT_KEY(pools)), index, pool) {
        const json_t *owned = json_object_get(pool, WT_KEY(owned)),
                     *reserved = json_object_get(pool, WT_KEY(reserved)),
                     *rented = json_object_get(pool, WT_KEY(on_demand));
        double months = wt_number_at(reserved, WT_KEY(term_months));
        add(phrases, pool, owned, "buy",
            wt_format(" for %s", wt_usd(wt_number_at(owned, WT_KEY(purchase_usd))).text));
        add(phrases, pool, reserved, "reserve",
            months > 0 ? wt_format(" for %g month%s", months, months == 1 ? "" : "s") : wt_format("%s", ""));
        add(phrases, pool, rented, "rent up to",
            wt_format(" on demand, %s on average", wt_figure(wt_number_at(rented, WT_KEY(mean_gpus))).text));
    }
    return phrases;
}
