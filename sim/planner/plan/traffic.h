/* What one pool has to serve, with the excerpts that make many trials cheap. Threads may share it. */
#ifndef WT_SIM_PLANNER_PLAN_TRAFFIC_H
#define WT_SIM_PLANNER_PLAN_TRAFFIC_H

#include "sim/planner/plan/plan.h"

#include <math.h>

enum wt_traffic_kind {
    WT_TRAFFIC_STEADY, /* Drawn arrivals, which go on. */
    WT_TRAFFIC_USERS,  /* A closed loop, which goes on. */
    WT_TRAFFIC_TIMED,  /* A trace's own arrivals, with their peaks. */
    WT_TRAFFIC_BURST,  /* All at once, and once. */
};

struct wt_traffic {
    enum wt_traffic_kind kind;
    struct wt_workload whole; /* Of a load that goes on, many more requests than a trial needs. */
    size_t measured;          /* The requests that a verdict rests on. */
    double request_rate;      /* Today's, or INFINITY. */
    double period_s;          /* After which the workload would start again. 0 at an infinite rate. */
    double mean_input_tokens, mean_output_tokens;
    double settling_lives;

    /* A timed load is judged in windows of so many requests, or of as many as an objective needs. */
    size_t window_requests;
    size_t peak_first, peak_requests; /* The busiest of the longest such windows. */

    struct wt_workload typical;
};

/* The request's workload, and more of the same if it stands for a load that goes on. */
struct wt_traffic *wt_traffic_draw(const struct wt_plan_request *request, struct wt_error *err);
/* Takes the workload over. */
struct wt_traffic *wt_traffic_new(const struct wt_plan_request *request, struct wt_workload whole,
                                  double request_rate);
void wt_traffic_free(struct wt_traffic *traffic);

/* With shared blocks, what a replica can do depends on what the whole fleet has cached. */
static inline bool wt_full_rates_bind(const struct wt_traffic *traffic)
{
    return isfinite(traffic->request_rate) && !wt_workload_shares(&traffic->whole);
}

/* Requests a second in a timed load's peak, and otherwise the mean. */
double wt_traffic_peak_rate(const struct wt_traffic *traffic);
/* A new object, for the result's `workload`. */
json_t *wt_traffic_describe(const struct wt_traffic *traffic, const struct wt_plan_request *request);

#endif
