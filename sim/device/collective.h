/* Work that the ranks of a group do together. It starts on each of them when the last has arrived. */
#ifndef WT_SIM_DEVICE_COLLECTIVE_H
#define WT_SIM_DEVICE_COLLECTIVE_H

#include "sim/device/work.h"

/* One rank's part of a collective that is a kernel, such as an all-reduce over peer memory. Submit it, or
 * return it from a rule, like any other work; in a graph it takes part anew at each replay.
 *
 * `key` names the group in the whole run: every rank must give the same, and no other group may. The group
 * needs no setting up. The n-th launch of each rank meets the n-th of the others, and if their ops differ in
 * kind or bytes the run fails. `op` is a WT_OP_COLLECTIVE. No bytes move, but the caller may set `perform`.
 * NULL unless 0 <= rank < ranks <= WT_MAX_GPUS. */
struct wt_work *wt_collective_kernel(uint64_t key, int rank, int ranks, const struct wt_op *op,
                                     const char *name);

#endif
