/* Appends finished ops to the run's timeline spool, if it has one. */
#ifndef WT_SIM_EMULATOR_DEVICE_SPOOL_H
#define WT_SIM_EMULATOR_DEVICE_SPOOL_H

#include "sim/emulator/device/queue.h"

/* Keeps what the spool needs of an op that has just been performed. Only for a run that has one. */
void wt_spool_note(struct wt_item *item);
void wt_spool_add(CUstream stream, const struct wt_item *item, int64_t start_ns, int64_t end_ns);

/* Called whenever the program sees work finish, so that all it has seen is there even if it is then killed.
 */
void wt_spool_flush(void);
/* Flushes, and drops whatever is added later. */
void wt_spool_close(void);

#endif
