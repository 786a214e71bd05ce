/* A rig is a design under one pool's traffic, and the estimates made of it so far. One thread at a time may
 * use it. */
#ifndef WT_SIM_PLANNER_PLAN_RIG_H
#define WT_SIM_PLANNER_PLAN_RIG_H

#include "sim/planner/cost/figure.h"
#include "sim/planner/plan/confidence.h"
#include "sim/planner/plan/design.h"
#include "sim/planner/plan/traffic.h"

/* Why a design is ruled out, from the furthest from an answer to the nearest. */
enum wt_cause {
    WT_CAUSE_NO_MIX,
    WT_CAUSE_NO_PRICE,
    WT_CAUSE_UNSUPPORTED,
    WT_CAUSE_NO_FIT,
    WT_CAUSE_TOO_LONG,
    WT_CAUSE_UNSTABLE,
    WT_CAUSE_LATE,
    WT_CAUSE_POWER,
    WT_CAUSE_DEARER,
};

/* Spares aside. */
struct wt_size {
    int32_t replicas, prefill_replicas;
};

struct wt_miss {
    enum wt_cause cause;
    double ratio;          /* How many times over its limit. Only ratios of one cause compare. */
    double most_in_flight; /* Requests, in a run that was late. */
    struct wt_size size;   /* Of the fleet that was tried, or zeros. */
    bool blames_decodes;   /* Only objectives for the tokens after the first were missed. */
    char reason[512];
};

struct wt_point {
    struct wt_size size;
    double load;     /* In multiples of today's. */
    double slowdown; /* Everything takes this many times as long as predicted. */
    double sigmas;   /* Standard errors of sampling that each objective has to have to spare. */
};

struct wt_run {
    struct wt_point point;
    json_t *result, *brief; /* Of a whole replay and a brief one, or NULL. */
    bool judged, passed;
    struct wt_miss miss;
};

struct wt_rig {
    const struct wt_plan_request *request;
    const struct wt_traffic *traffic;
    struct wt_design design;
    const struct wt_measured_runs *comparable;
    char **flags;
    struct wt_estimator *estimator; /* NULL if the engine would not start. */
    int32_t allowed_tokens;         /* In a request, by the model and the user, whatever the cache holds. */
    double
        sharing_gain; /* A full fleet's pace with shared blocks over that without. 0 until it is measured. */
    double full_rates[2]; /* See wt_rig_full_rate. 0 until it is measured. */
    WT_ARRAY(struct wt_run *) runs;
    const struct wt_run *latest; /* The last to be judged on the whole workload. */
    struct wt_miss miss;         /* Of the last test that failed. */
    struct wt_error *error;      /* What the plan cannot go on after, or NULL. Every test then fails. */
};

/* Shortens the context to what the cache holds, if the engine would not start otherwise. */
struct wt_rig *wt_rig_new(const struct wt_plan_request *request, const struct wt_traffic *traffic,
                          struct wt_design design);
void wt_rig_free(struct wt_rig *rig);

/* A new result of the estimator, which is empty after an error. */
json_t *wt_rig_estimate(struct wt_rig *rig, struct wt_trial trial);

/* What is known of a point. It is the rig's. */
struct wt_run *wt_rig_record(struct wt_rig *rig, struct wt_point point);

/* Requests a second that a trial's fleet finishes when it is kept full. */
double wt_rig_kept_full(struct wt_rig *rig, struct wt_trial trial);
/* The same for one replica, with no shared blocks. */
double wt_rig_full_rate(struct wt_rig *rig, enum wt_role role);
/* What that makes for a fleet. */
double wt_rig_unshared_rate(struct wt_rig *rig, struct wt_size size);
/* The same as a bound on the traffic's rate, or INFINITY if it is none. */
double wt_rig_most_rate(struct wt_rig *rig, struct wt_size size);

/* The requests that the model could serve, and this design's cache cannot hold. */
size_t wt_rig_refusals(const struct wt_rig *rig);

/* Records the miss, and returns false. */
bool wt_rig_miss(struct wt_rig *rig, enum wt_cause cause, double ratio, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
