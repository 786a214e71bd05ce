/* The points of a sweep: every combination of the values that --vary lists. */
#ifndef WT_CLI_GRID_H
#define WT_CLI_GRID_H

#include "cli/options.h"

#include <jansson.h>

struct wt_sweep_point {
    char **words;   /* The command's arguments for this point alone. */
    json_t *varied; /* Its value of each name. */
    json_t *setup;  /* Those of them that a server is started with. Points with the same can share one. */
    struct wt_options options; /* The words, parsed. */
    json_t *outcome;           /* Its result, or what wt_point_refusal gives. NULL until it has run. */
};

struct wt_grid {
    WT_ARRAY(struct wt_sweep_point) points; /* The last name varies fastest. */
};

/* A list of rates counts as the last --vary. Release the grid even if this fails. */
int wt_grid_make(struct wt_grid *grid, const char *command, unsigned forms, const struct wt_options *options,
                 struct wt_error *err);
void wt_grid_release(struct wt_grid *grid);

/* The outcome of a point that has no result. */
json_t *wt_point_refusal(const struct wt_error *why);

#endif
