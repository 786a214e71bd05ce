/* What the parts of the search share. */
#ifndef WT_SIM_PLANNER_PLAN_SEARCH_STATE_H
#define WT_SIM_PLANNER_PLAN_SEARCH_STATE_H

#include "sim/planner/plan/findings.h"
#include "sim/planner/plan/layouts.h"

/* One GPU type and quantisation. In it, fewer GPUs never cost more, so a design has to beat a count. */
struct wt_group {
    wt_designs layouts;
    size_t next_layout;
    bool dp_is_far_off;             /* In one pool. */
    wt_designs pending;             /* For the next round. */
    wt_designs started;             /* The layouts that the engine starts with. */
    struct wt_design best, prefill; /* The second has no GPU unless one has been chosen. */
    double prefill_rate_per_gpu;
    double gpu_usd_per_hour;
    const struct wt_group *partner; /* Once only two types are left to try, the one that prefills for it. */
    bool may_offload;
    int64_t best_gpus;        /* 0 while there is none. */
    double most_rate_per_gpu; /* Of any design, when it is kept full. */
    int32_t
        too_wide; /* A replica of this many GPUs loses so much that wider ones are not tried. 0 for none. */
};

struct wt_search {
    const struct wt_plan_request *request;
    const struct wt_traffic *traffic;
    struct wt_findings *findings;
    bool must_serve_all, has_experts;
    WT_ARRAY(struct wt_group) groups;
    double least_usd_per_hour; /* Some fleet within the power cap costs at most this. */
};

/* A type that the user has named is searched for its own best fleet. Any other is searched for the cheapest
 * of all, and until it has a fleet, for one that is worth listing. */
int64_t wt_most_gpus_of(const struct wt_search *search, const struct wt_group *group);
/* Tries the pending designs. Each has to beat what was known before the round, so none depends on another's
 * timing. */
int wt_play_round(struct wt_search *search, bool scouts_only, struct wt_error *err);

/* Once the layouts of one pool have been searched: a prefill pool of each group's own type. */
int wt_search_prefill_pools(struct wt_search *search, struct wt_error *err);
/* Last of all: one of another type. */
int wt_search_two_types(struct wt_search *search, struct wt_error *err);

#endif
