/* Measures this machine's CPU, so that different machines charge the same host time for the same work. */
#ifndef WT_SIM_CLOCK_CALIBRATE_H
#define WT_SIM_CLOCK_CALIBRATE_H

#include <stdint.h>

struct wt_calibration {
    double cpu_scale; /* Reference-CPU time per unit of this machine's CPU time. 0 if it cannot be told. */
    double ns_per_tick;
    int64_t cpu_read_ns; /* What reading a thread's CPU clock costs. */
};

/* Takes about 20 ms. */
struct wt_calibration wt_calibrate(void);

#endif
