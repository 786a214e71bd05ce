/* Virtual time, as the rest of warptime sees it from inside a process of a run. Outside a run these follow
 * the real monotonic clock. Times are on the scale of the run's CLOCK_MONOTONIC. */
#ifndef WT_SIM_EMULATOR_CLOCK_CLOCK_H
#define WT_SIM_EMULATOR_CLOCK_CLOCK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The calling thread's time. Cheap, and never gives way to another thread. */
int64_t wt_clock_now_ns(void);
/* The host time that it has been charged for so far, the driver's included. */
int64_t wt_clock_work_ns(void);

/* 0 while time follows the wall clock, as when `bench` starts a server. Otherwise a number that differs for
 * each spell of warping. */
int wt_clock_warps(void);

/* Tells the other side of the run how far this thread has come. It never waits for another thread's turn. */
void wt_clock_report(void);

/* No thread of the run will act earlier than this, which is at most the caller's time. As cheap. */
int64_t wt_clock_floor_ns(void);

/* CPU time between these is warptime's own and is not charged to the thread. They nest, and are called around
 * every CUDA call, so they must cost tens of nanoseconds. Waits between them are still virtual waits. */
void wt_clock_own_begin(void);
void wt_clock_own_end(void);

/* Adds host time that the real driver would have spent, as measured on the reference CPU. */
void wt_clock_charge_ns(int64_t host_ns);

/* Waits until the thread's time is `deadline_ns`. Signals do not cut it short. */
void wt_clock_sleep_until(int64_t deadline_ns);

/* A *bell* is a counter, perhaps in shared memory, that is raised to wake its waiters. The wait ends when it
 * differs from `seen`, or else at the deadline. It ends at the run's floor and not at the ringer's time,
 * since a thread that is behind may ring too. */
void wt_clock_await_bell(const uint32_t *bell, uint32_t seen, int64_t deadline_ns);
void wt_clock_ring_bell(uint32_t *bell);

/* The lock of sim/emulator/clock/lock.h. Time does not pass a thread that waits for it, so its holder may not
 * wait. */
void wt_clock_lock(void *lock);
void wt_clock_unlock(void *lock);

/* Lets every thread with an earlier time act first. Call it before reading state that they may change. */
void wt_clock_gate(void);

/* For a thread that drives one of several ranks. Those work side by side, and the times that they give each
 * other do not depend on who goes first. So it gives way to other processes less often, except when it reads
 * or sends. */
void wt_clock_run_loosely(void);

/* Says that the thread polled for something and did not find it. It will be there by `ready_ns` (INT64_MAX if
 * that is not known). A thread that does little else is spinning, and is made to wait. */
void wt_clock_poll_missed(int64_t ready_ns);

/* Between these the thread's time stands still whatever it does, and its waits are real. For work that would
 * not exist on a real GPU, such as compiling the PyTorch bridge. Children started meanwhile are outside the
 * run. Time does not jump, but other threads compute on, and the thread's time follows theirs if it has to
 * wait. */
void wt_clock_hold_begin(void);
void wt_clock_hold_end(void);

/* Has `_exit`, which runs no destructors, call this first. The process has room for one. */
void wt_clock_before_quick_exit(void (*function)(void));

#ifdef __cplusplus
}
#endif

#endif
