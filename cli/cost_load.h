/* The fleet and the load that `cost` prices: a result's, with the options on top. */
#ifndef WT_CLI_COST_LOAD_H
#define WT_CLI_COST_LOAD_H

#include "cli/options.h"

enum { WT_MOST_COST_POOLS = 64 };

struct wt_cost_load {
    struct wt_cost_fleet fleet; /* It points into the rest. */
    struct wt_cost_pool pools[WT_MOST_COST_POOLS];
    struct wt_gpu gpus[WT_MOST_COST_POOLS];
    struct wt_gpu_usage usages[WT_MOST_COST_POOLS];
    double input_per_output; /* The result's prompt tokens to each output token, or NAN. */
    char *source;            /* The result's name, or NULL. */
    json_t *warnings;        /* An array. */
    json_t *earlier;         /* The cost that a plan gave the fleet, or NULL. */
};

/* Reads the result, if there is one. Release it even if this fails. */
int wt_cost_load_read(struct wt_cost_load *load, const struct wt_options *options, struct wt_error *err);
/* The same for a result of bench or estimate. Its tokens a second are NAN if it is too short to tell. */
int wt_cost_load_of_run(struct wt_cost_load *load, const json_t *run, struct wt_error *err);
/* Puts the options on top. */
int wt_cost_load_apply(struct wt_cost_load *load, const struct wt_options *options,
                       const struct wt_price_list *prices, struct wt_error *err);
void wt_cost_load_release(struct wt_cost_load *load);

#endif
