/* Measures this machine's CPU, so that different machines charge the same host time for the same work. A
 * CPU's speed drifts with its heat and its neighbours, so the measurement goes on throughout a run. */
#ifndef WT_SIM_CLOCK_CALIBRATE_H
#define WT_SIM_CLOCK_CALIBRATE_H

#include <stdint.h>

enum { WT_CALIBRATION_ROUNDS = 128 };

struct wt_calibration {
    double cpu_scale; /* Reference-CPU time per unit of this machine's CPU time. 0 if it cannot be told. */
    double ns_per_tick;
    int64_t cpu_read_ns;                      /* What reading a thread's CPU clock costs. */
    int64_t rounds_ns[WT_CALIBRATION_ROUNDS]; /* The latest, as a ring. */
    unsigned round_count;
};

/* Takes about 15 ms. */
void wt_calibrate(struct wt_calibration *calibration);
/* Replaces the oldest round, and updates `cpu_scale`. Takes about 0.1 ms. */
void wt_recalibrate(struct wt_calibration *calibration);

#endif
