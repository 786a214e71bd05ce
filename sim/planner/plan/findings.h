/* What a search has found, and what it has ruled out. */
#ifndef WT_SIM_PLANNER_PLAN_FINDINGS_H
#define WT_SIM_PLANNER_PLAN_FINDINGS_H

#include "sim/planner/plan/fleet.h"

struct wt_rejection {
    const char *gpu;
    char *label;
    int64_t gpus; /* Of the fleet that was tried, or 0. */
    struct wt_miss miss;
};

struct wt_findings {
    WT_ARRAY(struct wt_fleet) fleets;
    WT_ARRAY(struct wt_rejection) rejections;
    /* For each GPU type and quantisation, the smallest layout that starts and the best without a prefill
     * pool. */
    WT_ARRAY(struct wt_design) staples;
    json_t *tried;
    bool some_refuse; /* A design's cache was too small for some of the requests. */
};

void wt_findings_release(struct wt_findings *findings);
/* Takes the label over. */
void wt_reject(struct wt_findings *findings, const char *gpu, char *label, int64_t gpus, struct wt_miss miss);
/* Adds the fleets that a rig has run at the planned load to `tried`. */
void wt_note_trials(struct wt_findings *findings, struct wt_rig *rig);

/* Whether a GPU type is to be searched at all. If not, it is rejected. */
bool wt_admit(const struct wt_plan_request *request, const struct wt_gpu *gpu, struct wt_findings *findings);

#endif
