/* Price lists, and what a number of GPUs costs in the units that they are sold in. */
#ifndef WT_SIM_PLANNER_COST_PRICES_H
#define WT_SIM_PLANNER_COST_PRICES_H

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum wt_offer_kind { WT_RENT_PER_HOUR, WT_RESERVED_PER_HOUR, WT_BUY_NEW, WT_BUY_USED, WT_OFFER_KINDS };

static inline bool wt_is_hourly(enum wt_offer_kind kind)
{
    return kind == WT_RENT_PER_HOUR || kind == WT_RESERVED_PER_HOUR;
}

/* `usd` rents `gpus` GPUs for an hour, or buys them. Text that is not known is "". */
struct wt_offer {
    const char *name; /* As the list has it. */
    const char *gpu;  /* The catalogue's id for that, or NULL if it fits none or several. */
    int64_t gpus;
    double usd;
    double term_months; /* For which a reservation is paid, used or not. Otherwise 0. */
    const char *seller, *date, *source;
    double day;  /* The date, in days since 1970. NAN if there is none, which counts as up to date. */
    size_t line; /* 0 in the built-in list. */
    /* Where the price stands for many sellers': in what way, and their spread for one GPU. Otherwise NULL. */
    const char *summary;
    double lowest_usd, highest_usd;
    enum wt_offer_kind kind;
    bool bare; /* A purchase of GPUs with no server around them. */
    /* Set by wt_price_list_sift. */
    bool stale;              /* Much older than the list's newest rent, or purchase. */
    const char *passed_over; /* Why it is never used, or NULL. */
};

struct wt_price_list {
    const char *path; /* NULL for the built-in list. */
    WT_ARRAY(struct wt_offer) offers;
    WT_ARRAY(const char *) unread_headings;
    WT_ARRAY(char *) strings;
};

/* A NULL path, or "built-in", gives the built-in list. `path` must outlive the list. Release it even if this
 * fails. */
int wt_price_list_load(struct wt_price_list *list, const char *path, struct wt_error *err);
void wt_price_list_release(struct wt_price_list *list);

void wt_price_list_add_built_in(struct wt_price_list *list);
/* Of its newest prices, in days since 1970. */
double wt_built_in_day(void);

/* Finds the rows that are stale, and those that another row replaces. */
void wt_price_list_sift(struct wt_price_list *list);
/* How much older than the newest one a price may be. */
int wt_fresh_days(enum wt_offer_kind kind);
/* In days since 1970. */
double wt_today(void);

const char *wt_offer_kind_name(enum wt_offer_kind kind);

/* The catalogue's id for a name such as "NVIDIA H100 SXM5 80GB", or NULL if it fits none or several. */
const char *wt_listed_gpu(const char *name);
bool wt_offer_is_for(const struct wt_offer *offer, const char *gpu);
/* Refuses a list with a row, such as "H100", that may be for this GPU or for another. */
int wt_price_list_check_names(const struct wt_price_list *list, const char *gpu, struct wt_error *err);

struct wt_quote {
    const struct wt_offer *offer; /* The largest unit of the cheapest order. NULL if there is no price. */
    int64_t gpus;                 /* Paid for: at least as many as were asked for. */
    double usd;                   /* NAN if there is no price. */
    double lowest_usd_per_gpu, highest_usd_per_gpu; /* The spread of all the offers that were weighed. */
    int offers;
};

/* The cheapest whole units, all from one seller and for one term, that hold `gpus` GPUs. */
struct wt_quote wt_quote(const struct wt_price_list *list, const char *gpu, int64_t gpus,
                         enum wt_offer_kind kind);
bool wt_same_seller(const struct wt_offer *a, const struct wt_offer *b);

#endif
