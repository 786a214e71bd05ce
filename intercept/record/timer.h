/* Times a call's GPU work between two events on its stream, without waiting for it. */
#ifndef WT_INTERCEPT_RECORD_TIMER_H
#define WT_INTERCEPT_RECORD_TIMER_H

#include "traces/recording.h"

#include <cuda.h>

/* The real driver's function of that name, which is looked up once at each place of use. */
#define WT_DRIVER(name) WT_DRIVER_SYMBOL(name)
#define WT_DRIVER_SYMBOL(symbol)                                                                             \
    __extension__({                                                                                          \
        static void *_Atomic found;                                                                          \
        if (!found)                                                                                          \
            found = wt_driver_symbol(#symbol);                                                               \
        (__typeof__(&symbol))found;                                                                          \
    })
/* One that the driver lacks returns CUDA_ERROR_NOT_SUPPORTED. */
void *wt_driver_symbol(const char *symbol);

/* Returns NULL for work that is not recorded: that which is being captured, or is part of a call that is
 * being timed. */
struct wt_timer *wt_timer_begin(CUstream stream, struct wt_recorded_call call, const char *name);
/* Accepts NULL. Returns the call's `status`; a call that failed is forgotten. */
int wt_timer_end(struct wt_timer *timer, int status);

/* Saves the times of all work that has finished. */
void wt_timers_collect(void);
/* The same, and gives up the rest, whose events may be about to go with their context. */
void wt_timers_abandon(void);

#endif
