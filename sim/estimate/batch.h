/* The next step of a rank: what is in it, and what it costs. */
#ifndef WT_SIM_ESTIMATE_BATCH_H
#define WT_SIM_ESTIMATE_BATCH_H

#include "sim/estimate/rank.h"

/* What is needed of a step once it has ended. */
struct wt_step_output {
    int32_t lane;
    int32_t tokens;     /* One for each sequence that sampled. */
    int32_t continuing; /* Those of them that follow the lane's previous tokens. The others have notes. */
    int32_t accepted;   /* Draft tokens that come with those. */
    int32_t finished, notes;
    bool decoded; /* The lane was in it. */
};

struct wt_planned_step {
    int32_t sequences, admitted;
    int32_t tokens, padded_tokens;
    enum wt_launch launch;
    const struct wt_step_cost
        *cost;    /* Valid until the next step is planned, and NULL if this one is empty. */
    double scale; /* Of that cost. */
    struct wt_step_cost own_cost;
    double extra_host_ns; /* While it is launched. */
    /* If not 0, the host waits for the GPU before the first layer, with this work around that wait. */
    double before_wait_ns, after_wait_ns;
};

/* Gives the next lane its turn. */
void wt_plan_step(struct wt_rank *rank, int64_t now_ns, struct wt_planned_step *step,
                  struct wt_step_output *output);

/* How many of the next steps coast as `last` did, and end no request. There is one lane. */
int32_t wt_steps_like(const struct wt_rank *rank, const struct wt_planned_step *last);
/* Takes so many of those at once. */
void wt_skip_steps(struct wt_rank *rank, int32_t steps);

#endif
