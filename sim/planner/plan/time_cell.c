#include "sim/planner/plan/time_cell.h"

#include "sim/planner/plan/load_curve.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char DIGITS[] = "0123456789";

/* Moves past spaces and the first of the words that follows them. */
static bool take(const char **text, const char *const *words)
{
    const char *rest = *text;
    while (*rest == ' ' || !strncmp(rest, "\u00a0", 2) || !strncmp(rest, "\u202f", 3))
        rest += *rest == ' ' ? 1 : rest[0] == "\u00a0"[0] ? 2 : 3;
    for (; *words; words++)
        if (strncasecmp(rest, *words, strlen(*words)) == 0) {
            *text = rest + strlen(*words);
            return true;
        }
    return false;
}
#define TAKE(text, ...) take(text, (const char *const[]){__VA_ARGS__, NULL})

/* NAN unless there are from `least` to `most` digits. */
static double take_digits(const char **text, size_t least, size_t most)
{
    size_t count = strspn(*text, DIGITS);
    double value = 0;
    for (size_t i = 0; i < count; i++)
        value = 10 * value + (*(*text)++ - '0');
    return count >= least && count <= most ? value : NAN;
}

static double take_sixtieths(const char **text)
{
    double count = TAKE(text, ":") ? take_digits(text, 2, 2) : 0;
    return count < 60 ? count : NAN;
}

static double take_clock_s(const char **text)
{
    double count = take_digits(text, 1, 9);
    if (TAKE(text, "minutes", "minute", "mins", "min", "m"))
        return 60 * count;
    if (TAKE(text, "seconds", "second", "secs", "sec", "s"))
        return count;
    double within_s = 60 * take_sixtieths(text);
    if (**text == ':') {
        within_s += take_sixtieths(text);
        if (TAKE(text, ".", ","))
            *text += strspn(*text, DIGITS);
    }
    bool afternoon = TAKE(text, "pm", "p.m.");
    if (afternoon || TAKE(text, "am", "a.m."))
        count = count <= 12 ? fmod(count, 12) + 12 * afternoon : NAN;
    TAKE(text, "hours", "hour", "hrs", "hr", "h", "utc", "gmt", "z", "uhr");
    return WT_HOUR_S * count + within_s;
}

/* A range ends within some hours of its start. That tells it from "09:00-05:00", which has a zone. */
double wt_clock_time_s(const char *text)
{
    double start_s = take_clock_s(&text);
    if (TAKE(&text, "-", "\u2013", "to")) {
        TAKE(&text, "");
        if (!(fmod(take_clock_s(&text) - start_s + WT_DAY_S, WT_DAY_S) <= 8 * WT_HOUR_S))
            return NAN;
    }
    return *text ? NAN : start_s;
}

int wt_take_weekday(const char **text)
{
    struct tm fields = {0};
    const char *rest = isalpha((unsigned char)**text) ? strptime(*text, "%a", &fields) : NULL;
    if (!rest || isalpha((unsigned char)*rest))
        return -1;
    *text = rest + strspn(rest, " .,");
    return (fields.tm_wday + 6) % 7;
}

/* Where the year of "10/1/26" starts, or 0 if the text does not start with such a date. */
static int short_year_at(const char *text)
{
    int start = 0, end = 0;
    sscanf(text, "%*2[0-9]%*1[/.-]%*3[0-9A-Za-z]%*1[/.-]%n%*[0-9]%n", &start, &end);
    return end == start + 2 ? start : 0;
}

int wt_loose_date_s(struct wt_date_style *style, const char *text, double *at_s, struct wt_error *err)
{
    const char *colon = strchr(text, ':'), *after = text + strlen(text), *missing = " 00:00:00";
    if (colon) {
        after = colon + 1 + strspn(colon + 1, DIGITS);
        missing = *after == ':' ? "" : ":00";
    }
    int year = short_year_at(text);
    char *whole = wt_format("%.*s%s%.*s%s%s", year, text, year ? "20" : "", (int)(after - text) - year,
                            text + year, missing, after);
    int64_t time_ns = 0;
    int status = wt_date_parse(style, whole, &time_ns, err);
    free(whole);
    *at_s = (double)time_ns / 1e9;
    return status;
}
