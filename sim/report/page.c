#include "sim/report/page.h"

#include "base/memory.h"

#include <string.h>

struct wt_figure wt_slo_name(const json_t *slo)
{
    static const char *const METRICS[][2] = {{"ttft", "time to first token"},
                                             {"tpot", "time per output token"},
                                             {"itl", "gap between tokens"},
                                             {"e2el", "time to the last token"}};
    const char *metric = "latency";
    for (size_t i = 0; i < WT_COUNT(METRICS); i++)
        if (strcmp(wt_words_at(slo, "metric"), METRICS[i][0]) == 0)
            metric = METRICS[i][1];
    struct wt_figure name;
    snprintf(name.text, sizeof name.text, "%.20s %s", wt_words_at(slo, "statistic"), metric);
    return name;
}

double wt_slo_value_ms(const json_t *served, size_t index)
{
    return wt_figure_at(json_array_get(json_object_get(served, "slos"), index), "value_ms");
}
