/* Fits the constants of sim/estimate/host.c to results of real engines, which host_fit.py collects.
 *
 *     host_fit RESULT.json...
 *
 * It moves one or two constants at a time, for the least absolute logarithmic error of four figures of each
 * load.
 */
#include "base/memory.h"
#include "sim/engines/list.h"
#include "sim/estimate/estimate.h"
#include "sim/estimate/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COST(member)                                                                                         \
    {                                                                                                        \
#member, offsetof(struct wt_host_costs, member)                                                      \
    }
static const struct {
    const char *name;
    size_t offset;
} COSTS[] = {COST(accept_ns),
             COST(output_ns),
             COST(token_ns),
             COST(chunk_ns),
             COST(finish_ns),
             COST(tokenise_ns),
             COST(sampled_ns),
             COST(admit_ns),
             COST(admitting_ns),
             COST(update_ns),
             COST(layer_ns[WT_LAUNCH_PIECES]),
             COST(layer_ns[WT_LAUNCH_EAGER]),
             COST(sample_ns),
             COST(handover_ns),
             COST(prepare_ns),
             COST(sequence_ns),
             COST(layer_ns[WT_LAUNCH_COMPILED]),
             COST(experts_ns),
             COST(all_reduce_ns),
             COST(pooling_ns),
             COST(lone_accept_ns),
             COST(woken_chunk_ns)};
static const char *const FIGURES[] = {"duration", "median_ttft_ms", "median_tpot_ms", "mean_itl_ms"};

/* The last only tells a token's cost from a chunk's. */
static const double WEIGHTS[] = {0.35, 0.25, 0.35, 0.05};

enum { MOST_FLAGS = 16 };

struct load {
    const char *path;
    json_t *measured;
    struct wt_llm llm;
    struct wt_gpu gpu;
    char *flags[MOST_FLAGS + 1];
    struct wt_workload workload;
    struct wt_estimator *estimator;
};

static double *cost_at(struct wt_host_costs *costs, size_t index)
{
    return (double *)((char *)costs + COSTS[index].offset);
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static double element(const struct load *load, const char *key, size_t index)
{
    return json_number_value(json_array_get(json_object_get(load->measured, key), index));
}

static int read_load(struct load *load, const struct wt_host_costs *costs, struct wt_error *err)
{
    const char *model, *gpu;
    json_t *flags;
    load->measured = json_load_file(load->path, 0, NULL);
    if (json_unpack(load->measured, "{ss ss so}", "model", &model, "gpu", &gpu, "engine_flags", &flags))
        return wt_bad_input(err, "%s is not a result of host_fit.py", load->path);
    if (wt_llm_load(&load->llm, model, err) || wt_gpu_find(gpu, &load->gpu, err))
        return -1;
    for (size_t i = 0; i < MOST_FLAGS; i++)
        load->flags[i] = (char *)json_string_value(json_array_get(flags, i));
    bool open = number_at(load->measured, "request_rate") > 0;
    load->workload.count = (size_t)number_at(load->measured, "num_prompts");
    load->workload.requests = wt_alloc(load->workload.count, sizeof *load->workload.requests);
    for (size_t i = 0; i < load->workload.count; i++)
        load->workload.requests[i] =
            (struct wt_request){.arrival_ns = open ? llround(1e9 * element(load, "start_times", i)) : 0,
                                .prompt_tokens = (int32_t)element(load, "input_lens", i),
                                .output_tokens = (int32_t)element(load, "output_lens", i)};
    struct wt_deployment deployment = {&load->llm,
                                       &load->gpu,
                                       wt_model_shipped(),
                                       wt_engines[0],
                                       .layout = {.routing_skew = -1},
                                       .host_speed = 1,
                                       .engine_flags = load->flags,
                                       .host_costs = costs};
    load->estimator = wt_estimator_new(&deployment, err);
    return load->estimator ? 0 : -1;
}

static double error_of(const struct load *load, bool print)
{
    struct wt_trial trial = {&load->workload, .rate_scale = 1, .replicas = 1,
                             .max_concurrency = (int64_t)number_at(load->measured, "max_concurrency")};
    json_t *result = json_object();
    double error = 0;
    wt_estimator_run(load->estimator, &trial, result, NULL);
    for (size_t i = 0; i < WT_COUNT(FIGURES); i++) {
        double measured = number_at(load->measured, FIGURES[i]);
        double ratio = measured > 0 ? number_at(result, FIGURES[i]) / measured : 1;
        error += WEIGHTS[i] * fabs(log(ratio));
        if (print)
            printf("%9.2f %+5.0f%%", measured, 100 * (ratio - 1));
    }
    if (print)
        printf("  %s\n", load->path);
    json_decref(result);
    return error;
}

static double mean_error(const struct load *loads, size_t count, bool print)
{
    double error = 0;
    for (size_t i = 0; i < count; i++)
        error += error_of(&loads[i], print) / (double)count;
    return error;
}

/* A move must gain enough, so that a constant which the loads say little about stays where it is. */
static bool try_factor(double *cost, double factor, const struct load *loads, size_t count, double *least)
{
    double before = *cost;
    *cost *= factor;
    double error = mean_error(loads, count, false);
    bool better = error < *least - 0.002 * fabs(log(factor));
    *(better ? least : cost) = better ? error : before;
    return better;
}

static void try_trade(double *rising, double rise, double *falling, double factor, const struct load *loads,
                      size_t count, double *least)
{
    *rising += rise;
    if (!try_factor(falling, factor, loads, count, least))
        *rising -= rise;
}

/* Several constants often stand for the same time, so one can rise only if another falls: by the same share,
 * or by the same amount. */
static void try_trades(struct wt_host_costs *costs, const struct load *loads, size_t count, double *least)
{
    static const double SHARE = 0.2;
    for (size_t up = 0; up < WT_COUNT(COSTS); up++)
        for (size_t down = 0; down < WT_COUNT(COSTS); down++) {
            double *rising = cost_at(costs, up), *falling = cost_at(costs, down);
            if (up == down)
                continue;
            try_trade(rising, *rising * SHARE, falling, 1 - SHARE, loads, count, least);
            try_trade(rising, *falling * SHARE, falling, 1 - SHARE, loads, count, least);
        }
}

static void try_each(struct wt_host_costs *costs, double factor, const struct load *loads, size_t count,
                     double *least)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < WT_COUNT(COSTS); i++)
            moved |= try_factor(cost_at(costs, i), factor, loads, count, least) ||
                     try_factor(cost_at(costs, i), 1 / factor, loads, count, least);
    }
}

int main(int argc, char **argv)
{
    static const double FACTORS[] = {2, 1.4, 1.2, 1.1, 1.05, 1.02};
    struct wt_host_costs costs = wt_reference_host;
    struct wt_error err = {.message = "usage: host_fit RESULT.json..."};
    size_t count = (size_t)argc - 1;
    static struct load loads[256];
    bool valid = count > 0 && count <= WT_COUNT(loads);
    for (size_t i = 0; valid && i < count; i++) {
        loads[i].path = argv[i + 1];
        valid = read_load(&loads[i], &costs, &err) == 0;
    }
    if (!valid) {
        wt_say("%s", err.message);
        return 2;
    }
    double least = mean_error(loads, count, false);
    printf("mean error with the built-in constants: %.1f%%\n", 100 * least);
    for (size_t round = 0; round < WT_COUNT(FACTORS); round++) {
        try_each(&costs, FACTORS[round], loads, count, &least);
        if (FACTORS[round] > 1.1)
            try_trades(&costs, loads, count, &least);
    }
    for (size_t i = 0; i < WT_COUNT(FIGURES); i++)
        printf("%16s", FIGURES[i]);
    putchar('\n');
    printf("mean error after the fit: %.1f%%\n", 100 * mean_error(loads, count, true));
    for (size_t i = 0; i < WT_COUNT(COSTS); i++)
        printf("    .%s = %.1fe3,\n", COSTS[i].name, *cost_at(&costs, i) / 1e3);
    return 0;
}
