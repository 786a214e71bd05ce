/* What the sections of a report share. Any key of the plan may be absent or null. */
#ifndef WT_SIM_PLANNER_REPORT_PAGE_H
#define WT_SIM_PLANNER_REPORT_PAGE_H

#include "sim/planner/cost/figure.h"
#include "sim/planner/report/html.h"

#include <stdbool.h>

struct wt_page {
    FILE *out;
    const json_t *plan, *workload, *candidates, *slos;
    const json_t *chosen, *cost; /* The recommended candidate and its cost. NULL if there is none. */
    const char *way;             /* The key of the way to pay that fleets are ranked by. */
    bool owned, scheduled;       /* That is to buy them; they follow their load. */
};

/* "p99 time to first token" */
struct wt_figure wt_slo_name(const json_t *slo);
/* What a candidate or a point of its curve reached against the plan's objective `index`, or NAN. */
double wt_slo_value_ms(const json_t *served, size_t index);
/* The same for a candidate or a fleet that was tried, at the plan's confidence. */
double wt_slo_bound_ms(const json_t *fleet, size_t index);

/* In percent. */
struct wt_figure wt_confidence(const struct wt_page *page);
/* Whether a fleet meets the objectives even at the slow end of the estimator's error. */
bool wt_is_safe(const json_t *fleet);

void wt_page_recommendation(const struct wt_page *page);
void wt_page_caveats(const struct wt_page *page);
void wt_page_schedule(const struct wt_page *page);
void wt_page_arrivals(const struct wt_page *page);
void wt_page_front(const struct wt_page *page);
void wt_page_load(const struct wt_page *page);
void wt_page_ownership(const struct wt_page *page);
void wt_page_candidates(const struct wt_page *page);
void wt_page_launch(const struct wt_page *page);
void wt_page_assumptions(const struct wt_page *page);
void wt_page_rejected(const struct wt_page *page);

#endif
