/* The discrete-event scheduler: which thread runs next, and when time jumps. It has no thread of its own.
 * Whoever holds the lock runs it: a thread that is about to park, or the launcher's watchdog. */
#ifndef WT_SIM_EMULATOR_CLOCK_SCHEDULER_H
#define WT_SIM_EMULATOR_CLOCK_SCHEDULER_H

#include "sim/emulator/clock/board.h"

/* The time of an event whose cause is not known: that of the earliest running thread. */
int64_t wt_scheduler_present(struct wt_board *board);
/* From a wake-up until the thread runs. */
int64_t wt_scheduler_latency_ns(const struct wt_clock_page *page);

/* Takes a running thread off the processor, into WT_READY, WT_WAITING or WT_AWAY. */
void wt_scheduler_suspend(struct wt_board *board, struct wt_slot *slot, enum wt_state state, int64_t time_ns);
/* Ends the wait of one thread, or of up to `most` that have `key`, the longest waiting first. */
void wt_scheduler_wake_slot(struct wt_board *board, struct wt_slot *slot, int64_t time_ns);
int wt_scheduler_wake(struct wt_board *board, uint64_t key, int most, int64_t time_ns);
/* Wakes the threads whose descriptors have become ready. `events` is the run's epoll descriptor, or -1. */
void wt_scheduler_harvest(struct wt_board *board, int events);
uint64_t wt_scheduler_event_tag(const struct wt_clock_page *page, const struct wt_slot *slot);
/* Puts a thread that was away back among the running. */
void wt_scheduler_recall(struct wt_board *board, struct wt_slot *slot);
/* An *upset* is a signal or a death, which may wake any thread without our knowing. This holds time at
 * `time_ns` until the watchdog has seen every thread react to one. */
void wt_scheduler_upset(struct wt_board *board, int64_t time_ns);

/* Tells the running threads how far they may go, and returns the earliest time of any thread. */
int64_t wt_scheduler_set_horizons(struct wt_board *board);
/* On each side, releases the earliest thread, unless a running one is earlier still. Sets the horizons too.
 */
void wt_scheduler_dispatch(struct wt_board *board);
/* While nothing runs or holds, time follows the wall. Returns the next deadline's distance, or -1 if
 * something runs. */
int64_t wt_scheduler_idle(struct wt_board *board, int64_t wall_ns);

void wt_scheduler_set_pace(struct wt_board *board, bool warping);
void wt_scheduler_warp_from(struct wt_board *board, int64_t time_ns);
/* At the real pace: moves the run's time on, if it is earlier than one that a thread has been told. */
void wt_scheduler_reach(struct wt_clock_page *page, int64_t time_ns);
/* Lets the run go on without its launcher, at the real pace. */
void wt_scheduler_orphan(struct wt_board *board);

#endif
