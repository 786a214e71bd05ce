/* When queued work finishes. Items on different streams that overlap share their engine: their shares are
 * summed, and all of them slow down by the excess over 1.
 *
 * Later launches can slow down work that is already queued, so the simulation is only committed up to the
 * present. The future is a forecast, made on copies of the streams' progress, which a waiter checks again
 * when it wakes. */
#ifndef WT_SIM_DEVICE_SCHEDULE_H
#define WT_SIM_DEVICE_SCHEDULE_H

#include "sim/device/queue.h"

void wt_schedule_settle(int64_t now_ns);

/* When the mark will be reached if nothing more is launched. INT64_MAX while a host function stands before
 * it. */
int64_t wt_schedule_forecast(struct wt_mark mark);

/* Returns when the calling thread's time has reached the mark. Lets go of the lock meanwhile. */
void wt_schedule_wait(struct wt_mark mark);

/* Whether the mark has been reached at the calling thread's time. If not, the clock is told of the poll. */
bool wt_schedule_poll(struct wt_mark mark);

#endif
