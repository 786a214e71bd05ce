#ifndef WT_CLI_ESTIMATE_H
#define WT_CLI_ESTIMATE_H

#include "cli/loads.h"

/* The arrays with an element for each request take 300 bytes of memory for each. */
enum { WT_MOST_LISTED_REQUESTS = 1000000 };

/* Makes the options' loads and fills in their results, which list up to so many requests one by one. Threads
 * may call it at once. Release the loads even if it fails. */
int wt_estimate_loads(const struct wt_options *options, size_t most_listed, struct wt_loads *loads,
                      struct wt_error *err);

#endif
