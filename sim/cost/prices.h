/* Price lists, and what a number of GPUs costs in the units that they are sold in. */
#ifndef WT_SIM_COST_PRICES_H
#define WT_SIM_COST_PRICES_H

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum wt_offer_kind { WT_RENT_PER_HOUR, WT_BUY_NEW, WT_BUY_USED, WT_OFFER_KINDS };

/* `usd` rents `gpus` GPUs for an hour, or buys them. Text that is not known is "". */
struct wt_offer {
    const char *gpu;
    int64_t gpus;
    enum wt_offer_kind kind;
    double usd;
    const char *seller, *date, *source;
    bool bare; /* A purchase of GPUs with no server around them. */
};

struct wt_price_list {
    const char *path; /* NULL for the built-in list. */
    WT_ARRAY(struct wt_offer) offers;
    WT_ARRAY(char *) strings;
};

/* A NULL path gives the built-in list. `path` must outlive the list. Release it even if this fails. */
int wt_price_list_load(struct wt_price_list *list, const char *path, struct wt_error *err);
void wt_price_list_release(struct wt_price_list *list);

void wt_price_list_add_built_in(struct wt_price_list *list);

const char *wt_offer_kind_name(enum wt_offer_kind kind);

struct wt_quote {
    const struct wt_offer *offer; /* The largest unit of the cheapest order. NULL if there is no price. */
    int64_t gpus;                 /* Paid for: at least as many as were asked for. */
    double usd;                   /* NAN if there is no price. */
    double lowest_usd_per_gpu, highest_usd_per_gpu; /* The spread of all the offers that were weighed. */
    int offers;
};

/* The cheapest whole units, all from one seller, that hold `gpus` GPUs. Bare GPUs count only if the list has
 * no server of that type. */
struct wt_quote wt_quote(const struct wt_price_list *list, const char *gpu, int64_t gpus,
                         enum wt_offer_kind kind);

#endif
