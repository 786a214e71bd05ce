#include "sim/estimate/pool.h"

#include "model/step/overlap.h"

/* A rank with nothing to do sends one row of padding. If all run graphs, they run the same one. */
static struct wt_pool pool_of(const struct wt_planned_step *steps, int32_t ranks)
{
    struct wt_pool pool = {.least_padded_tokens = INT64_MAX};
    int64_t most_padded_tokens = 0;
    bool in_graphs = true;
    for (const struct wt_planned_step *step = steps; step < steps + ranks; step++) {
        int64_t rows = step->cost ? step->tokens : 1;
        pool.padded_tokens += rows;
        pool.least_padded_tokens = WT_MIN(pool.least_padded_tokens, rows);
        if (!step->cost)
            continue;
        pool.tokens += rows;
        most_padded_tokens = WT_MAX(most_padded_tokens, step->padded_tokens);
        in_graphs &= step->launch == WT_LAUNCH_GRAPH || step->launch == WT_LAUNCH_PIECES;
    }
    return in_graphs ? (struct wt_pool){pool.tokens, ranks * most_padded_tokens, most_padded_tokens} : pool;
}

/* All ranks halve their steps, or none does. */
static bool all_halve(const struct wt_replica_spec *spec, const struct wt_planned_step *steps)
{
    const struct wt_settings *settings = &spec->settings;
    bool halve = settings->overlaps;
    for (const struct wt_planned_step *step = steps; halve && step < steps + spec->ranks; step++) {
        bool prefills = step->tokens > step->sequences * spec->decode_tokens;
        halve = step->cost && step->tokens >= (prefills ? settings->overlap_prefill_tokens
                                                        : settings->overlap_decode_tokens);
    }
    return halve;
}

void wt_pool_steps(const struct wt_replica_spec *spec, struct wt_planned_step *steps)
{
    struct wt_pool pool = pool_of(steps, spec->ranks);
    struct wt_step_cost pooled = wt_step_pool(spec->stepper, pool);
    bool halved = all_halve(spec, steps);
    for (struct wt_planned_step *step = steps; step < steps + spec->ranks; step++) {
        if (!step->cost)
            continue;
        struct wt_step_cost cost = pooled,
                            assumed = wt_step_pool(
                                spec->stepper, wt_even_pool(spec->ranks, step->tokens, step->padded_tokens));
        wt_step_cost_add(&cost, *step->cost, step->scale);
        wt_step_cost_add(&cost, assumed, -1);
        step->own_cost = halved ? wt_step_overlapped(spec->stepper, cost, step->padded_tokens, pool) : cost;
        if (halved)
            step->extra_host_ns += spec->host->layer_ns[step->launch] * spec->footprint.layers;
        step->cost = &step->own_cost;
        step->scale = 1;
    }
}
