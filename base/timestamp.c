#include "base/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

static const int64_t second_ns = 1000000000;
/* Half of the range, so that the difference of any two times fits too. It is the year 2115. */
static const long double max_time_ns = 4.6e18L;

/* Each take_ function moves `*text` past what it recognises, and says whether it did. */
static bool take_word(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static bool take_one_of(const char **text, const char *characters)
{
    bool found = **text && strchr(characters, **text);
    *text += found;
    return found;
}

static bool take_digits(const char **text, int most, int *value)
{
    const char *start = *text;
    for (*value = 0; *text - start < most && isdigit((unsigned char)**text); ++*text)
        *value = *value * 10 + (**text - '0');
    return *text > start;
}

static bool take_date(const char **text, int parts[3])
{
    return take_digits(text, 4, &parts[0]) && take_one_of(text, "-/.") && take_digits(text, 2, &parts[1]) &&
           take_one_of(text, "-/.") && take_digits(text, 4, &parts[2]);
}

/* Seconds are required: a spreadsheet that dropped them has destroyed the trace. */
static bool take_time_of_day(const char **text, int64_t *time_ns)
{
    int hour, minute, second;
    if (!(take_digits(text, 2, &hour) && take_word(text, ":") && take_digits(text, 2, &minute) &&
          take_word(text, ":") && take_digits(text, 2, &second)))
        return false;
    *time_ns = 0;
    if (take_one_of(text, ".,"))
        for (int64_t worth_ns = second_ns / 10; isdigit((unsigned char)**text); worth_ns /= 10)
            *time_ns += (*(*text)++ - '0') * worth_ns;
    *text += strspn(*text, " ");
    bool afternoon = take_word(text, "PM");
    if (afternoon || take_word(text, "AM"))
        hour = hour > 12 ? 24 : hour % 12 + 12 * afternoon;
    *time_ns += ((hour * 60 + minute) * 60 + second) * second_ns;
    return hour < 24 && minute < 60 && second <= 60;
}

static bool take_zone(const char **text, int *offset_s)
{
    *text += strspn(*text, " ");
    bool named = take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT");
    const char *rest = *text;
    int hours, minutes;
    if (!take_one_of(&rest, "+-") || !take_digits(&rest, 2, &hours) || hours > 14)
        return named;
    take_word(&rest, ":");
    take_digits(&rest, 2, &minutes);
    *offset_s = (**text == '-' ? -60 : 60) * (hours * 60 + minutes);
    *text = rest;
    return true;
}

static int order_date(struct wt_time_style *style, const char *text, const int parts[3], struct tm *date,
                      struct wt_error *err)
{
    if (parts[0] > 31) {
        *date = (struct tm){.tm_year = parts[0] - 1900, .tm_mon = parts[1] - 1, .tm_mday = parts[2]};
        return 0;
    }
    if (!style->date_order && (parts[0] > 12 || text[strspn(text, "0123456789")] == '.'))
        style->date_order = 'd';
    if (!style->date_order && parts[1] > 12)
        style->date_order = 'm';
    if (!style->date_order && parts[0] != parts[1])
        return wt_bad_input(err, "'%.80s' could have the day or the month first; write dates as 2024-05-31",
                            text);
    bool day_first = style->date_order == 'd';
    *date =
        (struct tm){.tm_year = parts[2] - 1900, .tm_mon = parts[day_first] - 1, .tm_mday = parts[!day_first]};
    return 0;
}

static int agree_on_form(struct wt_time_style *style, enum wt_time_form form, const char *text,
                         struct wt_error *err)
{
    static const char *const names[] = {
        [WT_TIME_RELATIVE] = "a relative time",
        [WT_TIME_EPOCH] = "a time since 1970",
        [WT_TIME_LOCAL_DATE] = "a date with no zone",
        [WT_TIME_ZONED_DATE] = "a date with a zone",
    };
    if (style->form && style->form != form)
        return wt_bad_input(err, "'%.80s' is %s, but the first was %s", text, names[form],
                            names[style->form]);
    style->form = form;
    return 0;
}

static int parse_date(struct wt_time_style *style, const char *text, long double *time_ns,
                      struct wt_error *err)
{
    const char *rest = text;
    int parts[3], offset_s = 0;
    int64_t of_day_ns;
    bool valid = take_date(&rest, parts) && take_one_of(&rest, "Tt ,");
    rest += strspn(rest, " ");
    valid = valid && take_time_of_day(&rest, &of_day_ns);
    bool zoned = valid && take_zone(&rest, &offset_s);
    if (!valid || *rest)
        return wt_bad_input(err,
                            "'%.80s' is not a date with hours, minutes and seconds, such as "
                            "2024-05-31 18:15:46.68",
                            text);
    struct tm date;
    if (order_date(style, text, parts, &date, err))
        return -1;
    int month = date.tm_mon;
    time_t midnight_s = timegm(&date); /* It moves a day that does not exist into another month. */
    if (date.tm_mon != month || midnight_s < 0)
        return wt_bad_input(err, "'%.80s' is not a date of the calendar from 1970 on, with a four-digit year",
                            text);
    *time_ns = (long double)(midnight_s - offset_s) * second_ns + of_day_ns;
    return agree_on_form(style, zoned ? WT_TIME_ZONED_DATE : WT_TIME_LOCAL_DATE, text, err);
}

/* The unit in which `count` since 1970 falls between 2001 and 2096, or 0. */
static int64_t epoch_unit_ns(long double count)
{
    for (int64_t unit_ns = second_ns; unit_ns; unit_ns /= 1000)
        if (count * unit_ns >= 1e18L && count * unit_ns < 4e18L)
            return unit_ns;
    return 0;
}

/* Judges a column of numbers by its first. */
static int choose_unit(struct wt_time_style *style, const char *text, long double count, struct wt_error *err)
{
    int64_t unit_ns = epoch_unit_ns(count);
    if (unit_ns > style->unit_ns)
        return wt_bad_input(err,
                            "'%s' could be seconds since 1970, but this format counts milliseconds; give "
                            "milliseconds from 0 or since 1970",
                            text);
    style->unit_ns = unit_ns ? unit_ns : style->unit_ns;
    return agree_on_form(style, unit_ns ? WT_TIME_EPOCH : WT_TIME_RELATIVE, text, err);
}

static int parse_count(struct wt_time_style *style, struct wt_number_style *numbers, const char *text,
                       long double *time_ns, struct wt_error *err)
{
    long double count;
    if (wt_number_parse(numbers, text, false, &count, err) ||
        (!style->form && choose_unit(style, text, count, err)))
        return -1;
    *time_ns = count * style->unit_ns;
    if (*time_ns > max_time_ns)
        return 0; /* It is of no form; the caller refuses it. */
    return agree_on_form(style, *time_ns >= 1e18L ? WT_TIME_EPOCH : WT_TIME_RELATIVE, text, err);
}

int wt_timestamp_parse(struct wt_time_style *style, struct wt_number_style *numbers, const char *text,
                       int64_t *time_ns, struct wt_error *err)
{
    long double exact_ns;
    if (strchr(text, ':') ? parse_date(style, text, &exact_ns, err)
                          : parse_count(style, numbers, text, &exact_ns, err))
        return -1;
    if (fabsl(exact_ns) > max_time_ns)
        return wt_bad_input(err, "'%.80s' is out of range for a time", text);
    *time_ns = llroundl(exact_ns);
    return 0;
}
