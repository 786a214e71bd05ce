/* Sized rigs that together serve the workload: one, or several for a mix of GPUs. */
#ifndef WT_SIM_PLANNER_PLAN_FLEET_H
#define WT_SIM_PLANNER_PLAN_FLEET_H

#include "sim/planner/plan/rig.h"

enum { WT_MOST_PARTS = 8 };

struct wt_fleet_part {
    struct wt_rig *rig;
    struct wt_size size, needed; /* The first has the replicas that whole servers bring for nothing too. */
    /* A mix's parts own these: the requests that each gets, and which they are, for the result. */
    struct wt_traffic *traffic;
    json_t *requests;
};

struct wt_fleet {
    struct wt_fleet_part parts[WT_MOST_PARTS];
    size_t part_count;
    double usd_per_hour; /* At today's load; NAN with no price. The plan sets it and what follows. */
    bool leads;          /* It gets a curve, and verdicts where the others get forecasts. */
    struct wt_fleet_schedule *schedule; /* NULL for a fixed fleet. */
    json_t *candidate;
};

struct wt_fleet wt_fleet_of(struct wt_rig *rig, struct wt_size size);
void wt_fleet_release(struct wt_fleet *fleet);

int64_t wt_fleet_gpus(const struct wt_fleet *fleet);
int64_t wt_fleet_needed_gpus(const struct wt_fleet *fleet);
/* Adds replicas on the GPUs that would be paid for and left idle. */
void wt_fleet_fill(struct wt_fleet *fleet);
/* Such as "6 x a40 (tp 2) + 1 x l4". Release it with free(). */
char *wt_fleet_label(const struct wt_fleet *fleet);
double wt_fleet_peak_kw(const struct wt_fleet *fleet);

/* The fleet and its work at a load, in multiples of today's. */
struct wt_bill {
    struct wt_cost_pool
        pools[WT_MOST_PARTS];   /* One for each part, and then a prefill pool's of another type. */
    struct wt_cost_fleet fleet; /* Points into the pools. */
    double power_per_gpu_w;
};
/* Only its GPUs, which takes no run. */
void wt_fleet_list_pools(const struct wt_fleet *fleet, struct wt_bill *bill);
void wt_fleet_bill(const struct wt_fleet *fleet, double load, struct wt_bill *bill);

/* An hour, at today's load. NAN with no price. */
double wt_fleet_price(const struct wt_fleet *fleet);
/* The same with no run, for a fleet of one part. A power of NAN counts as the GPUs' limit. */
double wt_fleet_price_at(const struct wt_fleet *fleet, double power_per_gpu_w);

/* A new object with the counts, latencies and verdicts of all requests at that load. */
json_t *wt_fleet_latencies(const struct wt_fleet *fleet, double load);

/* Sets `candidate`. It runs many trials. */
void wt_fleet_describe(struct wt_fleet *fleet);

#endif
