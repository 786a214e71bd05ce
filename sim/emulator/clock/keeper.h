/* The launcher's side of virtual time: it creates a run's clock, watches over it and changes its pace. The
 * launcher itself stays on the real clock. */
#ifndef WT_SIM_EMULATOR_CLOCK_KEEPER_H
#define WT_SIM_EMULATOR_CLOCK_KEEPER_H

#include "base/error.h"
#include "base/memory.h"
#include "sim/emulator/clock/counts.h"

#include <stdint.h>
#include <sys/types.h>

/* Names the clock for the processes of a run, which also preload libwarptime-clock.so. */
#define WT_CLOCK_VARIABLE "WARPTIME_CLOCK"

enum wt_pace {
    WT_PACE_WARP, /* Threads are ordered by their virtual time, and time jumps over waits. */
    WT_PACE_REAL, /* Time follows the wall clock and threads use every core: start-up and --realtime. */
};

struct wt_keeper_totals {
    int64_t now_ns;         /* The run's CLOCK_MONOTONIC. */
    int64_t host_cpu_ns;    /* CPU time charged to the run's threads at WT_PACE_WARP, after scaling. */
    int64_t program_cpu_ns; /* The real CPU time behind that: unscaled, and without the driver's. */
    int64_t own_cpu_ns;     /* Real CPU time that was warptime's own and was not charged. */
    double cpu_scale; /* Reference-CPU time per unit of this machine's, on average, before host_speed. */
};

struct wt_keeper;

/* Starts a watchdog thread. `host_speed` divides host time, and may be INFINITY. */
struct wt_keeper *wt_keeper_new(enum wt_pace pace, double host_speed, struct wt_error *err);
void wt_keeper_free(struct wt_keeper *keeper);

/* Before any process joins: charges threads for their counted work, in place of their CPU time. */
void wt_keeper_count_host_time(struct wt_keeper *keeper);

/* Before any process joins: lets the launcher's own children run beside all other processes. The two groups
 * must meet only through descriptors. */
void wt_keeper_split(struct wt_keeper *keeper);

/* The value for WT_CLOCK_VARIABLE. */
const char *wt_keeper_address(const struct wt_keeper *keeper);

/* Gives a forked child its place on the clock. Call it before the child execs, so that no jump overtakes it.
 */
void wt_keeper_adopt(struct wt_keeper *keeper, pid_t child);

/* May be called at any moment. Time stays monotonic, and waits in progress keep their virtual deadlines. */
void wt_keeper_set_pace(struct wt_keeper *keeper, enum wt_pace pace);
/* Ends the real pace as if the machine had been suspended until `time_ns`: all waits that are overdue by then
 * end together. */
void wt_keeper_warp_from(struct wt_keeper *keeper, int64_t time_ns);

struct wt_keeper_totals wt_keeper_totals(const struct wt_keeper *keeper);

struct wt_process_work {
    pid_t pid;
    int64_t counts[WT_COUNTS], measured_ns;
};
typedef WT_ARRAY(struct wt_process_work) wt_processes_work;
/* Of the threads that are alive, where host time is counted. The caller frees the items. */
wt_processes_work wt_keeper_work(const struct wt_keeper *keeper);

/* Fails once the run can no longer advance, saying who waits for what. Cheap; poll it. */
int wt_keeper_check(struct wt_keeper *keeper, struct wt_error *err);

/* How likely a thread is to go on without help, from the least to the most. */
enum wt_outlook {
    WT_OUTLOOK_BLOCKED, /* It spins, or waits for another thread of the run with no timeout worth the name. */
    WT_OUTLOOK_POLLING, /* The same with a short timeout, or it has been stopped. */
    WT_OUTLOOK_ASLEEP,  /* It sleeps, or waits for something that may come from outside. */
    WT_OUTLOOK_WORKING,
};

/* The best outlook that all of the run has offered since the last call: any thread may be working for
 * another, and any main thread may be in a long sleep. Threads that only tick count for nothing. Reads /proc.
 */
enum wt_outlook wt_keeper_survey(struct wt_keeper *keeper);
/* Of one thread at the last survey. */
enum wt_outlook wt_keeper_outlook(const struct wt_keeper *keeper, pid_t tid);

#endif
