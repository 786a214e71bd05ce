/* A sweep's estimates, on all cores. */
#include "cli/estimate.h"
#include "cli/sweep.h"
#include "sim/planner/plan/parallel.h"

#include <stdlib.h>

struct job {
    struct wt_sweep_point *point;
    size_t most_listed;
};

static void estimate_point(void *context)
{
    struct job *job = context;
    struct wt_loads loads = {0};
    struct wt_error why;
    job->point->outcome = wt_estimate_loads(&job->point->options, job->most_listed, &loads, &why)
                              ? wt_point_refusal(&why)
                              : json_incref(json_array_get(loads.results, 0));
    wt_loads_release(&loads);
}

int wt_sweep_estimates(const struct wt_options *options, struct wt_error *err)
{
    struct wt_grid grid;
    int status = wt_grid_make(&grid, "estimate", WT_FORM_ESTIMATE, options, err);
    size_t count = grid.points.count;
    struct job *jobs = wt_alloc(count, sizeof *jobs);
    for (size_t i = 0; i < count; i++)
        jobs[i] = (struct job){&grid.points.items[i], options->json ? WT_MOST_LISTED_REQUESTS / count : 0};
    if (status == 0) {
        wt_in_parallel(estimate_point, jobs, count, sizeof *jobs);
        status = wt_sweep_report(&grid, options, 0, err);
    }
    free(jobs);
    wt_grid_release(&grid);
    return status;
}
