/* The loads of a bench or an estimate: one for each rate that --request-rate lists. */
#ifndef WT_CLI_LOADS_H
#define WT_CLI_LOADS_H

#include "cli/result.h"

struct wt_asked_load {
    const struct wt_options *options;
    double rate; /* 0 for the workload's own. */
    struct wt_workload workload;
};

/* All zeros is none. */
struct wt_loads {
    WT_ARRAY(struct wt_asked_load) asked; /* No two share a prompt. */
    json_t *results;                      /* An array. Each starts with what was asked for. */
};

/* Adds those of the options, which must outlive them. Release the loads even if this fails. */
int wt_loads_add(struct wt_loads *loads, const struct wt_options *options, struct wt_error *err);
void wt_loads_release(struct wt_loads *loads);

/* Writes the --json, --csv and --report of the loads that were measured, if any was. */
int wt_loads_write(const struct wt_loads *loads, const struct wt_options *options, struct wt_error *err);
/* A line for each, if there are several. */
void wt_loads_print(FILE *out, const struct wt_loads *loads);

#endif
