#include "sim/planner/cost/price_cells.h"

#include "base/timestamp.h"

#include <math.h>
#include <regex.h>
#include <stdio.h>

bool wt_text_matches(const char *text, const char *pattern)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB))
        return false;
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

int wt_read_price_date(const char *text, char *date_order, double *day, struct wt_error *err)
{
    /* What goes before and after it to make a time: nothing, a time of day, or the first of a month too. */
    static const char *const completions[][2] = {
        {"", ""}, {"", " 00:00:00"}, {"", ":00"}, {"", "-01 00:00:00"}, {"1 ", " 00:00:00"}};
    *day = NAN;
    for (size_t i = 0; *text && i < WT_COUNT(completions); i++) {
        char time[128];
        snprintf(time, sizeof time, "%s%.100s%s", completions[i][0], text, completions[i][1]);
        struct wt_date_style style = {.order = *date_order};
        int64_t time_ns;
        if (wt_date_parse(&style, time, &time_ns, NULL) == 0) {
            *date_order = style.order;
            *day = floor((double)time_ns / 86400e9);
            return 0;
        }
    }
    return *text ? wt_bad_input(
                       err, "date '%.80s' is not clearly one day or month; write 2026-10-01 or 2026-10", text)
                 : 0;
}

#define HOST "(server|workstation|system|cluster|host|chassis|node|rack)s?"
#define GPU "(gpu|card|module|board)s?"

/* A whole note that leaves no doubt. */
static const char SAYS_BARE[] = "^((" GPU " )?alone|bare( " GPU ")?|" GPU " only|no " HOST ")\\.?$";
static const char SAYS_WHOLE[] = "^((in )?an? |whole |complete )?" HOST "\\.?$";
/* Words within a note. They never decide, but a row that they contradict is refused. */
static const char HINTS_BARE[] = "\\b(alone|baseboard|" GPU "[ -]only|only (the )?" GPU ")\\b|"
                                 "\\bbare($|[^a-z -]|[ -]([^m]|m[^e]))|"
                                 "\\b(no|without|w/o|excl[a-z.]*|needs|requires) (an? |the )?" HOST "\\b|"
                                 "\\b" HOST " (is |are )?(not |excl|extra|sold sep)";
static const char HINTS_WHOLE[] = "\\b" HOST "\\b";

int wt_read_bare(const char *cell, const char *note, struct wt_offer *offer, struct wt_error *err)
{
    bool yes = wt_text_matches(cell, "^(yes|y|true|1)$");
    if (*cell && !yes && !wt_text_matches(cell, "^(no|n|false|0)$"))
        return wt_bad_input(err, "bare '%.80s' is not yes or no", cell);
    if (wt_is_hourly(offer->kind))
        return 0;
    if (*cell || wt_text_matches(note, SAYS_BARE) || wt_text_matches(note, SAYS_WHOLE)) {
        offer->bare = *cell ? yes : wt_text_matches(note, SAYS_BARE);
        return 0;
    }
    offer->bare = offer->gpus == 1;
    bool hints_bare = wt_text_matches(note, HINTS_BARE);
    if (offer->bare ? hints_bare || !wt_text_matches(note, HINTS_WHOLE) : !hints_bare)
        return 0;
    return wt_bad_input(err,
                        "the note '%.80s' leaves it open whether the price includes a server; add a column "
                        "'bare', with yes if it is for the GPUs alone and no if it does",
                        note);
}
