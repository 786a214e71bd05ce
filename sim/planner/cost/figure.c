#include "sim/planner/cost/figure.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static struct wt_figure spell(double number, const char *symbol, int decimals)
{
    struct wt_figure figure = {"-"};
    if (isnan(number))
        return figure;
    char digits[32], *end = stpcpy(figure.text + (number < 0), symbol);
    if (fabs(number) >= 1e15 || decimals > 12)
        snprintf(digits, sizeof digits, "%.3g", fabs(number));
    else
        snprintf(digits, sizeof digits, "%.*f", decimals, fabs(number));
    size_t whole = strspn(digits, "0123456789");
    for (size_t i = 0; digits[i]; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    *end = '\0';
    return figure;
}

static int decimals_for(double number, int digits)
{
    return isnormal(number) ? (int)fmax(digits - 1 - floor(log10(fabs(number))), 0) : 0;
}

static struct wt_figure without_last_zeros(struct wt_figure figure, size_t least_decimals)
{
    char *point = strchr(figure.text, '.'), *end = figure.text + strlen(figure.text);
    if (!point || strchr(point, 'e'))
        return figure;
    while (end > point + 1 + least_decimals && end[-1] == '0')
        end--;
    *(end == point + 1 ? point : end) = '\0';
    return figure;
}

struct wt_figure wt_figure(double number)
{
    return without_last_zeros(spell(number, "", decimals_for(number, 3)), 0);
}

struct wt_figure wt_precise_figure(double number)
{
    return without_last_zeros(spell(number, "", decimals_for(number, 6)), 0);
}

struct wt_figure wt_usd(double usd)
{
    int decimals = fabs(usd) >= 100 || usd == 0 ? 0 : (int)fmax(decimals_for(usd, 3), 2);
    return without_last_zeros(spell(usd, "$", decimals), 2);
}

struct wt_figure wt_duration(double seconds)
{
    double unit_s = seconds >= 3600 ? 3600 : seconds >= 60 ? 60 : 1;
    struct wt_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.40s %s", wt_figure(seconds / unit_s).text,
             unit_s > 60  ? "h"
             : unit_s > 1 ? "min"
                          : "s");
    return figure;
}
