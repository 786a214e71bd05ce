/* libzmq keeps time by the CPU's time-stamp counter, which stays real. It is recognised by its file's name.
 */
#ifndef WT_INTERCEPT_LIBC_ZMQ_H
#define WT_INTERCEPT_LIBC_ZMQ_H

#include <stdbool.h>
#include <stdint.h>

/* After a wait that timed out. Otherwise libzmq would find after a jump that no time had passed, and wait its
 * whole timeout again. */
void wt_zmq_outlast_clock_cache(const void *caller, uint64_t start_ticks);

/* How often libzmq reads the clock, or polls without waiting, depends on real time. Such a call goes between
 * these two, so that it is not counted. The second is called only if the first returned true. */
bool wt_zmq_begin_uncounted(const void *caller);
void wt_zmq_end_uncounted(void);
/* Called from each poll. The first of the pair knows the library only after that. */
void wt_zmq_recognise(const void *caller);

#endif
