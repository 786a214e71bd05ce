/* Workloads made from others. Each owns its memory, and is released with wt_workload_free. */
#ifndef WT_SIM_ESTIMATE_EXCERPT_H
#define WT_SIM_ESTIMATE_EXCERPT_H

#include "traces/workload.h"

/* The requests at these indexes, at their times from the first of them. There may be none. */
struct wt_workload wt_excerpt(const struct wt_workload *from, const size_t *indexes, size_t count);

/* Requests in a row, at their own times. Alone among these it borrows its memory. */
struct wt_workload wt_excerpt_view(const struct wt_workload *from, size_t first, size_t count);

/* The first of the `count` requests in a row that bring the most tokens a second. */
size_t wt_busiest_start(const struct wt_workload *from, size_t count);
/* Of those, every `stride`th. */
struct wt_workload wt_excerpt_busiest(const struct wt_workload *from, size_t count, size_t stride);

/* `count` requests, all at time 0, of which any few hundred in a row have the workload's lengths in their
 * proportions. They share no blocks, and are in no sessions. */
struct wt_workload wt_excerpt_typical(const struct wt_workload *from, size_t count);
enum { WT_TYPICAL_REQUESTS = 8192 }; /* So many can be repeated for any length of run. */

/* `count` requests from copies that start `period_ns` apart, and that share no blocks with each other. */
struct wt_workload wt_excerpt_cycled(const struct wt_workload *from, size_t count, int64_t period_ns);

#endif
