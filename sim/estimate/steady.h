/* What a fleet settles at if its load goes on. */
#ifndef WT_SIM_ESTIMATE_STEADY_H
#define WT_SIM_ESTIMATE_STEADY_H

#include "sim/estimate/estimate.h"

/* A part of a fleet that stands for the whole, under that `fraction` of its load. */
struct wt_fleet_share {
    int32_t replicas, prefill_replicas;
    double fraction;
};
/* The smallest one whose larger pool has at least `wanted` replicas, and whose pools are in the fleet's
 * proportion to within 3%. No replica of it has less load than it has in the fleet. */
struct wt_fleet_share wt_fleet_share(int32_t replicas, int32_t prefill_replicas, double wanted);

/* About the most requests of a workload that one replica works on at a time. */
double wt_replica_places(const struct wt_estimator *estimator, const struct wt_workload *workload);

/* How many lives of the mean request it takes for the longest ones to gather in their lasting numbers. */
double wt_settling_lives(const struct wt_workload *workload);

/* Makes a trial one of its workload's users when they have long been at work, with at least so many turns
 * measured. */
void wt_make_users_last(struct wt_trial *trial, size_t measured);
/* Their requests a second, from its result. The run's own rate depends much on the pauses that fell into it.
 */
double wt_lasting_users_rate(const struct wt_workload *workload, const json_t *result, double slowdown);

struct wt_steady {
    double requests_per_s; /* Those that are refused included. */
    double power_per_gpu_w;
};
/* The pace of the trial's fleet when it is kept as full as `max_concurrency` allows. The trial's workload is
 * repeated as often as need be, so it should be from wt_excerpt_typical, or have shared blocks. */
int wt_kept_full(struct wt_estimator *estimator, struct wt_trial trial, struct wt_steady *pace,
                 struct wt_error *err);

/* Settles `keeps_up` in the trial's result, and adds the sustained figures. `population` is the trial's
 * workload, or a longer draw of it. `request_rate` is INFINITY for a burst or a closed loop. */
int wt_estimate_sustained(struct wt_estimator *estimator, const struct wt_trial *trial,
                          const struct wt_workload *population, double request_rate, json_t *result,
                          struct wt_error *err);

#endif
