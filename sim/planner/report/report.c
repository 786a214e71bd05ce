#include "sim/planner/report/report.h"

#include "base/file.h"
#include "sim/planner/keys.h"
#include "sim/planner/report/document.h"
#include "sim/planner/report/page.h"

#include <string.h>

static struct wt_page page_of(const json_t *plan, FILE *out)
{
    struct wt_page page = {.out = out,
                           .plan = plan,
                           .workload = json_object_get(plan, WT_KEY(workload)),
                           .candidates = json_object_get(plan, WT_KEY(candidates)),
                           .slos = json_object_get(plan, WT_KEY(slos)),
                           .way = wt_text_at(plan, WT_KEY(rank_by)),
                           .scheduled = json_is_object(json_object_get(plan, WT_KEY(scaling))),
                           .owned = strcmp(wt_text_at(plan, WT_KEY(rank_by)), "buy") == 0};
    const json_t *index = json_object_get(plan, WT_KEY(recommended));
    if (json_is_integer(index))
        page.chosen = json_array_get(page.candidates, (size_t)json_integer_value(index));
    page.cost = json_object_get(page.chosen, WT_KEY(cost));
    return page;
}

int wt_report_write(const json_t *plan, const char *path, struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    struct wt_page page = page_of(plan, output.stream);
    wt_document_begin(page.out, "Capacity plan for ", wt_text_at(plan, WT_KEY(model)));
    wt_page_recommendation(&page);
    wt_page_schedule(&page);
    wt_page_arrivals(&page);
    wt_page_front(&page);
    wt_page_load(&page);
    wt_page_ownership(&page);
    wt_page_caveats(&page);
    wt_page_candidates(&page);
    wt_page_launch(&page);
    wt_page_assumptions(&page);
    wt_page_rejected(&page);
    wt_document_end(page.out, true);
    return wt_output_commit(&output, err);
}
