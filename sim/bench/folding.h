/* Whether one real worker stands for its tensor-parallel peers: see docs/internals/folding.md. */
#ifndef WT_SIM_BENCH_FOLDING_H
#define WT_SIM_BENCH_FOLDING_H

#include "sim/bench/servers.h"

/* A flag that has every rank run, unless it has its default value. */
struct wt_unfolded_flag {
    const char *name;
    const char *only_with; /* What its value must contain for that, or NULL. */
    const char *unless;    /* Another value that does no harm, or NULL. */
};

/* What an engine's plug-in cannot fold. Each list ends with a NULL name. */
struct wt_folding_rules {
    const char *const *variables;
    const struct wt_unfolded_flag *flags;
    /* Flags of the kinds WT_FLAG_GPUS and WT_FLAG_MEMORY are not folded either, but for these. */
    const char *const *alike_flags;
    /* A reason that is not in the flags, or NULL. May be NULL. */
    const char *(*why_not)(const struct wt_situation *situation);
};

/* Sets the hardware's `fold` once the fleet is placed, and adds `real_ranks` and `every_rank_because` to the
 * result. */
void wt_folding_choose(const struct wt_servers_setup *setup, struct wt_session_setup *hardware,
                       json_t *result);

#endif
