/* The reader of price lists. */
#include "sim/cost/prices.h"

#include "base/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum column { GPU, KIND, USD, GPUS, USD_PER_GPU, SELLER, DATE, SOURCE, NOTE };
enum { MOST_GPUS_IN_A_UNIT = 10000 };
static const double MOST_USD = 1e12;

static const struct wt_table_layout LAYOUT = {
    "a price list", 4, {"gpu", "kind", "usd", "gpus", "usd_per_gpu", "seller", "date", "source", "note"}};

struct reader {
    struct wt_price_list *list;
    struct wt_text *text;
    struct wt_table *table;
};

const char *wt_offer_kind_name(enum wt_offer_kind kind)
{
    static const char *const names[WT_OFFER_KINDS] = {"rent_per_hour", "buy_new", "buy_used"};
    return names[kind];
}

static const char *keep(struct reader *reader, enum column column)
{
    char *copy = wt_format("%s", wt_table_cell(reader->table, column));
    WT_PUSH(reader->list->strings, copy);
    return copy;
}

#define refuse(reader, err, ...)                                                                             \
    (wt_error_set(err, WT_BAD_INPUT, __VA_ARGS__), wt_text_blame((reader)->text, err))

static int read_kind(struct reader *reader, enum wt_offer_kind *kind, struct wt_error *err)
{
    const char *cell = wt_table_cell(reader->table, KIND);
    for (*kind = 0; *kind < WT_OFFER_KINDS; ++*kind)
        if (wt_same_name(cell, wt_offer_kind_name(*kind)))
            return 0;
    return refuse(reader, err, "kind '%.80s' is not rent_per_hour, buy_new or buy_used", cell);
}

/* A spreadsheet's currency format gives "$30,000.00", whose marks are then the American ones. */
static int read_usd(struct reader *reader, enum column column, long double *usd, struct wt_error *err)
{
    const char *cell = wt_table_cell(reader->table, column);
    struct wt_number_style american = {'.', '.'};
    if (*cell == '$' && wt_number_parse(&american, cell + 1 + strspn(cell + 1, " "), false, usd, NULL) == 0)
        return 0;
    return wt_table_number(reader->table, column, false, usd, err);
}

/* The column repeats what `usd` and `gpus` say, so a difference means that only one was edited. */
static int check_usd_per_gpu(struct reader *reader, const struct wt_offer *offer, struct wt_error *err)
{
    long double stated;
    if (!*wt_table_cell(reader->table, USD_PER_GPU))
        return 0;
    if (read_usd(reader, USD_PER_GPU, &stated, err))
        return -1;
    double derived = offer->usd / (double)offer->gpus;
    if (fabsl(stated - derived) > 0.01 * derived + 0.005)
        wt_say("warning: %s:%zu: usd_per_gpu is %Lg, but usd over gpus is %g, and that is what counts",
               wt_text_path(reader->text), wt_text_line_number(reader->text), stated, derived);
    return 0;
}

static bool mentions(const char *note, const char *const *words)
{
    while (*words && !strcasestr(note, *words))
        words++;
    return *words;
}

static bool is_bare(const struct wt_offer *offer, const char *note)
{
    static const char *const bare[] = {"alone",     "bare",      "gpu only", "gpus only",
                                       "card only", "no server", "without",  NULL};
    static const char *const whole[] = {"server", "cluster", "workstation", "system", NULL};
    return offer->kind != WT_RENT_PER_HOUR &&
           (mentions(note, bare) || (offer->gpus == 1 && !mentions(note, whole)));
}

static int read_offer(struct reader *reader, struct wt_error *err)
{
    struct wt_offer offer = {.gpu = keep(reader, GPU),
                             .seller = keep(reader, SELLER),
                             .date = keep(reader, DATE),
                             .source = keep(reader, SOURCE)};
    long double gpus, usd;
    if (wt_same_name(offer.gpu, ""))
        return refuse(reader, err, "gpu is empty");
    if (read_kind(reader, &offer.kind, err) || wt_table_number(reader->table, GPUS, true, &gpus, err) ||
        read_usd(reader, USD, &usd, err))
        return -1;
    if (gpus < 1 || gpus > MOST_GPUS_IN_A_UNIT)
        return refuse(reader, err, "gpus %Lg is not from 1 to %d", gpus, MOST_GPUS_IN_A_UNIT);
    if (!((double)usd > 0 && usd <= MOST_USD))
        return refuse(reader, err, "usd %Lg is not a price; leave the row out if you have none", usd);
    offer.gpus = (int64_t)gpus;
    offer.usd = (double)usd;
    offer.bare = is_bare(&offer, wt_table_cell(reader->table, NOTE));
    WT_PUSH(reader->list->offers, offer);
    return check_usd_per_gpu(reader, &offer, err);
}

static int read_offers(struct reader *reader, struct wt_error *err)
{
    int status;
    while ((status = wt_table_next(reader->table, err)) > 0)
        if (read_offer(reader, err))
            return -1;
    if (status == 0 && reader->list->offers.count == 0)
        return wt_bad_input(err, "%s has no prices", reader->list->path);
    return status;
}

int wt_price_list_load(struct wt_price_list *list, const char *path, struct wt_error *err)
{
    *list = (struct wt_price_list){.path = path};
    if (!path) {
        wt_price_list_add_built_in(list);
        return 0;
    }
    struct reader reader = {list, wt_text_open(path, err), NULL};
    if (!reader.text)
        return -1;
    reader.table = wt_table_open(reader.text, &LAYOUT, 1, err);
    int status = reader.table ? read_offers(&reader, err) : -1;
    wt_table_close(reader.table);
    wt_text_close(reader.text);
    return status;
}

void wt_price_list_release(struct wt_price_list *list)
{
    WT_EACH(string, list->strings)
        free(*string);
    free(list->strings.items);
    free(list->offers.items);
    *list = (struct wt_price_list){0};
}
