/* A workload's requests and sessions as JSON, for another process of the same build. */
#ifndef WT_TRACES_PACKED_H
#define WT_TRACES_PACKED_H

#include "traces/workload.h"

json_t *wt_workload_pack(const struct wt_workload *workload);
/* Leaves its seed, prefix, adapters and the size of its blocks as they are. */
void wt_workload_unpack(json_t *packed, struct wt_workload *workload);

#endif
