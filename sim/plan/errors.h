/* How wrong the estimator has been against physical servers. */
#ifndef WT_SIM_PLAN_ERRORS_H
#define WT_SIM_PLAN_ERRORS_H

/* Measured time over predicted time. A candidate's range is the fleet that each of them would need. */
#define WT_SLOWDOWN_LOW 0.9
#define WT_SLOWDOWN_HIGH 1.3
#define WT_SLOWDOWN_SOURCE "a guess, since the estimator has not been compared with physical servers"

#endif
