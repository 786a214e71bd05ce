/* What `warptime doctor` tries from inside a run. */
#ifndef WT_CLI_PROBE_H
#define WT_CLI_PROBE_H

#include "base/error.h"

/* `warptime` with this and a probe's name runs that probe. Not for users. */
#define WT_PROBE_ARGUMENT "--internal-probe"

/* Prints what it found on one line, or fails. */
int wt_probe(const char *name, struct wt_error *err);

#endif
