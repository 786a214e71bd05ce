/* Keeps each side of a run on one core while time warps. A side's threads take turns anyway, and a hand-off
 * to an idle core costs an interrupt and cold caches. */
#ifndef WT_SIM_EMULATOR_RUN_GATHER_H
#define WT_SIM_EMULATOR_RUN_GATHER_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros to begin with, but for `has_sides`. Ticks are those of the kernel's clock, at the last look. */
struct wt_gathering {
    bool has_sides;
    int64_t looked_ns, next_ns;
    int front_core, back_core;
    int64_t front_ticks, back_ticks;
    int64_t busy_ticks[CPU_SETSIZE];
};

/* Call it often. A side moves when another program crowds its core. The two share one if no other is free. */
void wt_gather(struct wt_gathering *gathering);

#endif
