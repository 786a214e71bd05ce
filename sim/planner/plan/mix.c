/* A fleet of several types of server, each for the sizes of request that it serves most cheaply. A router
 * knows a prompt's length and not its answer's, so the buckets are by prompt. */
#include "sim/estimate/excerpt.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/packing.h"
#include "sim/planner/plan/parallel.h"
#include "sim/planner/plan/rates.h"
#include "sim/planner/plan/search.h"
#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_BUCKETS = 8,
    SLICES = 8,
    SHORTEST_EDGE = 256,
    LEAST_BUCKET_REQUESTS = 100,
    SAMPLE_REQUESTS = 1000
};

struct bucket {
    int32_t shortest, longest; /* Prompts, both ends included. */
    double requests_per_s;     /* Planned, at the busiest time. */
    struct wt_traffic *sample;
};

struct cell {
    const struct wt_plan_request *request;
    struct wt_design design;
    const struct bucket *bucket;
    double max_requests_per_s;
};

struct mix {
    const struct wt_plan_request *request;
    const struct wt_traffic *traffic;
    struct bucket buckets[MOST_BUCKETS];
    size_t bucket_count;
    WT_ARRAY(struct wt_design) types;
    WT_ARRAY(double) usd_per_hour;
    int32_t *servers, *slices;
};

typedef WT_ARRAY(size_t) indexes;

static indexes select_prompts(const struct wt_workload *workload, int32_t shortest, int32_t longest)
{
    indexes chosen = {0};
    for (size_t i = 0; i < workload->count; i++)
        if (workload->requests[i].prompt_tokens >= shortest && workload->requests[i].prompt_tokens <= longest)
            WT_PUSH(chosen, i);
    return chosen;
}

/* The sample keeps the gaps between a busy run of the bucket's requests, at a rate of one a second. */
static void add_bucket(struct mix *mix, int32_t shortest, int32_t longest, indexes chosen)
{
    const struct wt_traffic *traffic = mix->traffic;
    struct wt_workload all = wt_excerpt(&traffic->whole, chosen.items, chosen.count);
    struct wt_workload sample = wt_excerpt_busiest(&all, SAMPLE_REQUESTS, 1);
    sample.reading.timed = true;
    double stretch =
        1e9 * (double)(sample.count - 1) / (double)WT_MAX(sample.requests[sample.count - 1].arrival_ns, 1);
    for (size_t i = 0; i < sample.count; i++)
        sample.requests[i].arrival_ns = llround((double)sample.requests[i].arrival_ns * stretch);
    wt_workload_free(&all);
    mix->buckets[mix->bucket_count++] = (struct bucket){
        shortest, longest,
        mix->request->growth * fmax(1, wt_traffic_peak_rate(traffic) / traffic->request_rate) *
            (double)chosen.count / traffic->period_s,
        wt_traffic_new(mix->request, sample, 1)};
}

/* Edges are powers of two. A bucket has enough requests for a percentile, and at least 1% of all. */
static void cut_buckets(struct mix *mix)
{
    const struct wt_workload *whole = &mix->traffic->whole;
    size_t least = WT_MAX(LEAST_BUCKET_REQUESTS, whole->count / 100), left = whole->count;
    for (int32_t shortest = 1, edge = SHORTEST_EDGE; left; edge *= 2) {
        indexes chosen = select_prompts(whole, shortest, edge);
        if (chosen.count == left ||
            (chosen.count >= least && left - chosen.count >= least && mix->bucket_count + 1 < MOST_BUCKETS)) {
            add_bucket(mix, shortest, edge, chosen);
            left -= chosen.count;
            shortest = edge + 1;
        }
        free(chosen.items);
    }
}

static void list_types(struct mix *mix, const struct wt_findings *findings)
{
    WT_EACH(design, findings->staples) {
        double usd = wt_gpu_usd_per_hour(mix->request, design->gpu);
        if (isnan(usd))
            continue;
        WT_PUSH(mix->types, *design);
        WT_PUSH(mix->usd_per_hour, usd * wt_design_gpus(design));
    }
}

/* Rates are measured on two replicas, as one alone overstates the queueing in a pool. */
static void profile(void *job)
{
    enum { HALVINGS = 8, REPLICAS = 2 };
    static const double PRECISION = 1.05;
    struct cell *cell = job;
    struct wt_rig *rig = wt_rig_new(cell->request, cell->bucket->sample, cell->design);
    struct wt_point point = wt_planned(rig, (struct wt_size){REPLICAS, 0});
    if (rig->estimator && !wt_rig_refusals(rig) && wt_rig_may_pass_idle(rig, point.slowdown)) {
        point.load =
            fmin(wt_rig_most_rate(rig, point.size), 2 * REPLICAS * cell->bucket->requests_per_s * SLICES);
        for (int i = 0; i < HALVINGS && cell->max_requests_per_s == 0; i++) {
            point.load /= 2;
            if (wt_rig_passes(rig, point))
                cell->max_requests_per_s = wt_most_load(rig, point, PRECISION, true) / REPLICAS;
        }
    }
    wt_rig_free(rig);
}

static int pack(struct mix *mix, struct wt_error *err)
{
    size_t count = mix->types.count * mix->bucket_count;
    struct cell *cells = wt_alloc(count, sizeof *cells);
    double *max_rates = wt_alloc(count, sizeof *max_rates), rates[MOST_BUCKETS];
    for (size_t i = 0; i < count; i++)
        cells[i] = (struct cell){mix->request, mix->types.items[i / mix->bucket_count],
                                 &mix->buckets[i % mix->bucket_count], 0};
    wt_in_parallel(profile, cells, count, sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        max_rates[i] = cells[i].max_requests_per_s;
        rates[i % mix->bucket_count] = cells[i].bucket->requests_per_s;
    }
    mix->servers = wt_alloc(mix->types.count, sizeof *mix->servers);
    mix->slices = wt_alloc(count, sizeof *mix->slices);
    struct wt_packing problem = {mix->types.count, mix->bucket_count, SLICES, mix->usd_per_hour.items, rates,
                                 max_rates};
    int status = wt_pack(&problem, mix->servers, mix->slices, err);
    free(max_rates);
    free(cells);
    return status;
}

/* A bucket's requests go to its slices in turn, in an order that spreads a type's slices out. */
static struct wt_fleet_part make_part(const struct mix *mix, size_t type)
{
    static const int32_t TURNS[SLICES] = {0, 4, 2, 6, 1, 5, 3, 7};
    const struct wt_workload *whole = &mix->traffic->whole;
    struct wt_fleet_part part = {.requests = json_array()};
    int32_t first[MOST_BUCKETS] = {0};
    size_t seen[MOST_BUCKETS] = {0};
    const int32_t *slices = &mix->slices[type * mix->bucket_count];
    for (size_t b = 0; b < mix->bucket_count; b++) {
        for (size_t earlier = 0; earlier < type; earlier++)
            first[b] += mix->slices[earlier * mix->bucket_count + b];
        if (slices[b])
            json_array_append_new(part.requests, json_pack("{s[ii] sf}", WT_KEY(prompt_tokens),
                                                           mix->buckets[b].shortest, mix->buckets[b].longest,
                                                           WT_KEY(share), (double)slices[b] / SLICES));
    }
    indexes chosen = {0};
    for (size_t i = 0; i < whole->count; i++) {
        size_t b = 0;
        while (whole->requests[i].prompt_tokens > mix->buckets[b].longest)
            b++;
        int32_t slice = TURNS[seen[b]++ % SLICES];
        if (slice >= first[b] && slice < first[b] + slices[b])
            WT_PUSH(chosen, i);
    }
    part.traffic = wt_traffic_new(mix->request, wt_excerpt(whole, chosen.items, chosen.count),
                                  (double)chosen.count / mix->traffic->period_s);
    part.rig = wt_rig_new(mix->request, part.traffic, mix->types.items[type]);
    free(chosen.items);
    return part;
}

static void size_part(void *job)
{
    struct wt_fleet_part *part = job;
    if (!wt_size_find(part->rig, WT_ANY_GPUS, &part->size))
        part->size.replicas = 0;
    part->needed = part->size;
}

static bool has_slices(const struct mix *mix, size_t type)
{
    for (size_t b = 0; b < mix->bucket_count; b++)
        if (mix->slices[type * mix->bucket_count + b])
            return true;
    return false;
}

/* The program's counts assume that loads add up. Each pool is sized anew on the requests that it really gets.
 */
static bool assemble(const struct mix *mix, struct wt_fleet *fleet, struct wt_miss *miss)
{
    size_t used = 0;
    for (size_t type = 0; type < mix->types.count; type++)
        if (has_slices(mix, type) && ++used <= WT_MOST_PARTS)
            fleet->parts[fleet->part_count++] = make_part(mix, type);
    if (used < 2 || used > WT_MOST_PARTS) {
        snprintf(miss->reason, sizeof miss->reason,
                 used < 2 ? "the cheapest assignment of sizes has only %zu type of server"
                          : "the cheapest assignment has %zu types of server, which is too many to run",
                 used);
        return false;
    }
    wt_in_parallel(size_part, fleet->parts, fleet->part_count, sizeof *fleet->parts);
    for (const struct wt_fleet_part *part = fleet->parts; part < fleet->parts + fleet->part_count; part++)
        if (!part->size.replicas) {
            snprintf(miss->reason, sizeof miss->reason,
                     "its pool of %s fails on the requests that it would get: %s", part->rig->design.gpu->id,
                     part->rig->miss.reason);
            return false;
        }
    return true;
}

int wt_search_mix(const struct wt_plan_request *request, const struct wt_traffic *traffic,
                  struct wt_findings *findings, struct wt_error *err)
{
    struct mix mix = {request, .traffic = traffic};
    cut_buckets(&mix);
    list_types(&mix, findings);
    struct wt_fleet fleet = {0};
    struct wt_miss miss = {WT_CAUSE_NO_MIX, 1,
                           .reason = "no GPU with a price meets the objectives for every size of request"};
    int status = mix.types.count ? pack(&mix, err) : wt_infeasible(err, "there is nothing to mix");
    if (status == 0 && assemble(&mix, &fleet, &miss)) {
        WT_PUSH(findings->fleets, fleet);
    } else {
        wt_fleet_release(&fleet);
        wt_reject(findings, NULL, wt_format("a mix"), 0, miss);
    }
    for (size_t b = 0; b < mix.bucket_count; b++)
        wt_traffic_free(mix.buckets[b].sample);
    free(mix.types.items);
    free(mix.usd_per_hour.items);
    free(mix.servers);
    free(mix.slices);
    return status && err->status != WT_INFEASIBLE ? -1 : 0;
}
