/* Folding: of each `fold` consecutive GPUs only the first has a process. The ranks on the others, its
 * mirrors, are taken to do what it does when it does. docs/internals/folding.md has the whole of it. */
#ifndef WT_SIM_EMULATOR_DEVICE_FOLD_H
#define WT_SIM_EMULATOR_DEVICE_FOLD_H

#include <stddef.h>

/* The ranks that each real one stands for, itself included. 1 in a run that is not folded. */
int wt_fold(void);

/* Nothing in a communicator's own arguments tells two tensor-parallel ranks from two stages of a pipeline. So
 * the mirrors note each unique id that is sent to them. These need no lock. */
void wt_fold_note_id(const void *id, size_t bytes);
/* wt_fold() for an id that was noted, and otherwise 1. */
int wt_fold_of_id(const void *id, size_t bytes);

/* Charges the calling thread for as many messages to mirrors, at the price of counted host time. */
void wt_fold_charge_sends(int count);

#endif
