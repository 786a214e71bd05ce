/* The load under which a model is learned. */
#ifndef WT_SIM_LEARN_PROBES_H
#define WT_SIM_LEARN_PROBES_H

#include "traces/workload.h"

/* No request has more than `context_tokens`. `running_requests` is the engine's limit, or 0 if that is not
 * known. Release it with wt_workload_free. */
void wt_probes_make(struct wt_workload *workload, int32_t context_tokens, int64_t running_requests);

#endif
