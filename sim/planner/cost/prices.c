/* The reader of price lists. */
#include "sim/planner/cost/prices.h"

#include "base/table.h"
#include "sim/planner/cost/price_cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum column { GPU, KIND, USD, GPUS, USD_PER_GPU, SELLER, DATE, SOURCE, NOTE, BARE, TERM_MONTHS, COLUMNS };
enum { MOST_GPUS_IN_A_UNIT = 10000 };
static const double MOST_USD = 1e12;

static const struct wt_table_layout LAYOUT = {
    "a price list",
    4,
    {"gpu", "kind", "usd", "gpus", "usd_per_gpu", "seller", "date", "source", "note", "bare", "term_months"}};

struct reader {
    struct wt_price_list *list;
    struct wt_text *text;
    struct wt_table *table;
    char date_order;
};

const char *wt_offer_kind_name(enum wt_offer_kind kind)
{
    static const char *const names[WT_OFFER_KINDS] = {"rent_per_hour", "reserved_per_hour", "buy_new",
                                                      "buy_used"};
    return names[kind];
}

static const char *keep(struct reader *reader, const char *text)
{
    char *copy = wt_format("%s", text);
    WT_PUSH(reader->list->strings, copy);
    return copy;
}

/* COLUMNS for one that is not read. */
static enum column column_at(const struct reader *reader, size_t position)
{
    enum column column = 0;
    while (column < COLUMNS &&
           !wt_same_name(wt_table_heading_at(reader->table, position), LAYOUT.columns[column]))
        column++;
    return column;
}

static bool is_currency_at(const struct reader *reader, size_t position)
{
    return wt_text_matches(wt_table_heading_at(reader->table, position), "currenc|^(ccy|curr?)$");
}

#define refuse(reader, err, ...)                                                                             \
    (wt_error_set(err, WT_BAD_INPUT, __VA_ARGS__), wt_text_blame((reader)->text, err))

static int read_kind(struct reader *reader, enum wt_offer_kind *kind, struct wt_error *err)
{
    const char *cell = wt_table_cell(reader->table, KIND);
    for (*kind = 0; *kind < WT_OFFER_KINDS; ++*kind)
        if (wt_same_name(cell, wt_offer_kind_name(*kind)))
            return 0;
    return refuse(reader, err, "kind '%.80s' is not rent_per_hour, reserved_per_hour, buy_new or buy_used",
                  cell);
}

/* A spreadsheet's currency format gives "$30,000.00", whose marks are then the American ones. Its format for
 * thousands gives "290,000" among commas and 290.000 among semicolons, and no purchase has three decimals. */
static int read_usd(struct reader *reader, enum wt_offer_kind kind, enum column column, long double *usd,
                    struct wt_error *err)
{
    const char *cell = wt_table_cell(reader->table, column);
    char mark = wt_table_numbers(reader->table)->usual_mark;
    struct wt_number_style american = {'.', '.'}, usual = {mark, mark};
    if (!wt_is_hourly(kind) && !strchr(cell, mark) && wt_number_parse(&usual, cell, true, usd, NULL) == 0)
        return 0;
    if (*cell == '$' && wt_number_parse(&american, cell + 1 + strspn(cell + 1, " "), false, usd, NULL) == 0)
        return 0;
    return wt_table_number(reader->table, column, false, usd, err);
}

static bool agrees(long double stated_usd, double derived_usd)
{
    return fabsl(stated_usd - derived_usd) <= 0.01 * derived_usd + 0.005;
}

/* The column repeats what `usd` and `gpus` say, so a difference means that only one was edited. */
static int check_usd_per_gpu(struct reader *reader, const struct wt_offer *offer, struct wt_error *err)
{
    long double stated;
    if (!*wt_table_cell(reader->table, USD_PER_GPU))
        return 0;
    if (read_usd(reader, offer->kind, USD_PER_GPU, &stated, err))
        return -1;
    double derived = offer->usd / (double)offer->gpus;
    if (!agrees(stated, derived))
        wt_say("warning: %s:%zu: usd_per_gpu is %Lg, but usd over gpus is %g, and that is what counts",
               wt_text_path(reader->text), wt_text_line_number(reader->text), stated, derived);
    return 0;
}

/* "290,000" and "290.000" are each 290 in some country. Only a rent, in fractions of a cent, can mean that.
 */
static int check_thousands(struct reader *reader, const struct wt_offer *offer, struct wt_error *err)
{
    static const double MOST_USD_PER_GPU_HOUR = 100;
    const char *cell = wt_table_cell(reader->table, USD);
    if (offer->usd >= 1000 || !wt_text_matches(cell, "^[$ ]*[1-9][0-9]{0,2}[.,][0-9]{3}$") ||
        (wt_is_hourly(offer->kind) && 1000 * offer->usd / (double)offer->gpus > MOST_USD_PER_GPU_HOUR))
        return 0;
    return refuse(reader, err, "usd '%s' could be %g or %.0f; write it with no thousands separator", cell,
                  offer->usd, 1000 * offer->usd);
}

/* With no quotes around it, the comma of 290,000 or 2,50 ends the cell, and moves all those after it. */
static int check_split(struct reader *reader, struct wt_error *err)
{
    size_t next = 1;
    while (column_at(reader, next - 1) != USD)
        next++;
    const char *usd = wt_table_cell(reader->table, USD), *rest = wt_table_cell_at(reader->table, next);
    if (next == wt_table_width(reader->table) || !wt_text_matches(usd, "^[$ ]*[0-9]{1,3}$"))
        return 0;
    enum column column = column_at(reader, next);
    bool holds_numbers = column == GPUS || column == USD_PER_GPU || column == BARE || column == TERM_MONTHS ||
                         column == COLUMNS;
    if (!wt_text_matches(rest, holds_numbers ? "^[0-9]{3}(\\.[0-9]+)?$" : "^[0-9]{1,3}(\\.[0-9]+)?$"))
        return 0;
    /* 900,128 may be a price and a count, and 800,100 a price and an eighth of it. */
    double gpus = strtod(wt_table_cell(reader->table, GPUS), NULL);
    double usd_per_gpu = strtod(usd + strspn(usd, "$ "), NULL) / gpus;
    if ((column == GPUS && usd_per_gpu >= 1 && *rest != '0') ||
        (column == USD_PER_GPU && agrees(strtod(rest, NULL), usd_per_gpu)))
        return 0;
    return refuse(reader, err,
                  "usd '%s' and %.80s '%s' look like one number that a comma has split; write it with a "
                  "decimal point and no thousands separator",
                  usd, wt_table_heading_at(reader->table, next), rest);
}

/* A column that is not read may be the currency under another name. */
static int check_currency(struct reader *reader, struct wt_error *err)
{
    static const char DOLLARS[] = "^(usd|(us ?)?\\$|us dollars?)$",
                      OTHERS[] =
                          "^(euros?|eur|gbp|chf|cad|aud|sgd|jpy|cny|rmb|inr|krw|sek|\u20ac|\u00a3|\u00a5)$";
    for (size_t i = 0; i < wt_table_width(reader->table); i++) {
        const char *cell = wt_table_cell_at(reader->table, i);
        if (*cell &&
            (is_currency_at(reader, i) ? !wt_text_matches(cell, DOLLARS)
                                       : column_at(reader, i) == COLUMNS && wt_text_matches(cell, OTHERS)))
            return refuse(reader, err, "%.80s '%.80s' is not USD; convert the price to US dollars",
                          wt_table_heading_at(reader->table, i), cell);
    }
    return 0;
}

static int read_price(struct reader *reader, struct wt_offer *offer, struct wt_error *err)
{
    long double gpus, usd;
    if (check_split(reader, err) || check_currency(reader, err) || read_kind(reader, &offer->kind, err) ||
        wt_table_number(reader->table, GPUS, true, &gpus, err) ||
        read_usd(reader, offer->kind, USD, &usd, err))
        return -1;
    if (gpus < 1 || gpus > MOST_GPUS_IN_A_UNIT)
        return refuse(reader, err, "gpus %Lg is not from 1 to %d", gpus, MOST_GPUS_IN_A_UNIT);
    if (!((double)usd > 0 && usd <= MOST_USD))
        return refuse(reader, err, "usd %Lg is not a price; leave the row out if you have none", usd);
    offer->gpus = (int64_t)gpus;
    offer->usd = (double)usd;
    return check_thousands(reader, offer, err) ? -1 : check_usd_per_gpu(reader, offer, err);
}

/* A rent with a term is a reservation, whatever its kind says. */
static int read_term(struct reader *reader, struct wt_offer *offer, struct wt_error *err)
{
    enum { MOST_MONTHS = 120 };
    long double months = 0;
    if (*wt_table_cell(reader->table, TERM_MONTHS) &&
        wt_table_number(reader->table, TERM_MONTHS, false, &months, err))
        return -1;
    if (months < 0 || months > MOST_MONTHS)
        return refuse(reader, err, "term_months %Lg is not from 0 to %d", months, MOST_MONTHS);
    offer->term_months = (double)months;
    if (offer->term_months == 0 && offer->kind == WT_RESERVED_PER_HOUR)
        return refuse(reader, err, "a reserved price needs its term in a column term_months, such as 12");
    if (offer->term_months > 0 && !wt_is_hourly(offer->kind))
        return refuse(reader, err, "a purchase has no term_months; leave that cell empty");
    offer->kind = offer->term_months > 0 ? WT_RESERVED_PER_HOUR : offer->kind;
    return 0;
}

static int read_offer(struct reader *reader, struct wt_error *err)
{
    const struct wt_table *table = reader->table;
    struct wt_offer offer = {.name = keep(reader, wt_table_cell(table, GPU)),
                             .gpu = wt_listed_gpu(wt_table_cell(table, GPU)),
                             .seller = keep(reader, wt_table_cell(table, SELLER)),
                             .date = keep(reader, wt_table_cell(table, DATE)),
                             .source = keep(reader, wt_table_cell(table, SOURCE)),
                             .line = wt_text_line_number(reader->text)};
    if (wt_same_name(offer.name, ""))
        return refuse(reader, err, "gpu is empty");
    if (read_price(reader, &offer, err) || read_term(reader, &offer, err))
        return -1;
    if (wt_text_matches(offer.seller, "^[0-9]{4}-[0-9]{2}(-[0-9]{2})?$"))
        return refuse(reader, err, "seller '%s' is a date, so the row lacks a cell", offer.seller);
    if (wt_read_price_date(offer.date, &reader->date_order, &offer.day, err) ||
        wt_read_bare(wt_table_cell(table, BARE), wt_table_cell(table, NOTE), &offer, err))
        return wt_text_blame(reader->text, err);
    WT_PUSH(reader->list->offers, offer);
    return 0;
}

static int read_offers(struct reader *reader, struct wt_error *err)
{
    for (size_t i = 0; i < wt_table_width(reader->table); i++) {
        const char *heading = wt_table_heading_at(reader->table, i);
        if (*heading && column_at(reader, i) == COLUMNS && !is_currency_at(reader, i))
            WT_PUSH(reader->list->unread_headings, keep(reader, heading));
    }
    int status;
    while ((status = wt_table_next(reader->table, err)) > 0)
        if (read_offer(reader, err))
            return -1;
    if (status == 0 && reader->list->offers.count == 0)
        return wt_bad_input(err, "%s has no prices", reader->list->path);
    return status;
}

static int read_file(struct wt_price_list *list, struct wt_error *err)
{
    struct reader reader = {list, wt_text_open(list->path, err), NULL, 0};
    if (!reader.text)
        return -1;
    reader.table = wt_table_open(reader.text, &LAYOUT, 1, err);
    int status = reader.table ? read_offers(&reader, err) : -1;
    wt_table_close(reader.table);
    wt_text_close(reader.text);
    return status;
}

int wt_price_list_load(struct wt_price_list *list, const char *path, struct wt_error *err)
{
    *list = (struct wt_price_list){.path = path && strcmp(path, "built-in") != 0 ? path : NULL};
    if (!list->path)
        wt_price_list_add_built_in(list);
    else if (read_file(list, err))
        return -1;
    wt_price_list_sift(list);
    return 0;
}

void wt_price_list_release(struct wt_price_list *list)
{
    WT_EACH(string, list->strings)
        free(*string);
    free(list->strings.items);
    free(list->unread_headings.items);
    free(list->offers.items);
    *list = (struct wt_price_list){0};
}
