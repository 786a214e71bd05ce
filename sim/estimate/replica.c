/* The engine's loop plans and launches steps until the most are in flight, and then waits for the oldest. So
 * host time hides behind the GPU's where it is shorter, and a new request misses the steps already in flight.
 */
#include "sim/estimate/replica.h"

#include "sim/estimate/offload.h"
#include "sim/estimate/pool.h"
#include "sim/estimate/stretch.h"

#include <stdlib.h>

struct wt_replica {
    const struct wt_replica_spec *spec;
    struct wt_journal *journal;
    struct wt_rank *ranks;
    struct wt_front *fronts;
    const struct wt_fabric *fabric;
    struct wt_fetches *fetches;
    bool fetching;                   /* It is in a decode pool. */
    struct wt_planned_step *planned; /* Room for the next step of each rank. */
    /* The steps in flight, as a ring. Each has an output for every rank. */
    int64_t *ends_ns;
    struct wt_step_output *outputs;
    int32_t oldest, in_flight;
    int64_t *lane_ends_ns; /* A lane's next tokens need its last ones. */
    int64_t host_free_ns, first_stage_free_ns, last_end_ns;
    int64_t counted_ns; /* Until then, its time is in the journal's loaded_ns or had no request. */
    int64_t loop_next_ns;
    bool waits_for_step; /* That is what it does then, before it plans another. */
};

struct wt_replica *wt_replica_new(const struct wt_replica_spec *spec, struct wt_journal *journal,
                                  const struct wt_fabric *fabric, bool hands_over)
{
    struct wt_replica *replica = wt_alloc(1, sizeof *replica);
    size_t ranks = (size_t)spec->ranks, steps = (size_t)spec->steps_in_flight;
    *replica =
        (struct wt_replica){.spec = spec,
                            .journal = journal,
                            .ranks = wt_alloc(ranks, sizeof *replica->ranks),
                            .fronts = wt_alloc(ranks, sizeof *replica->fronts),
                            .fabric = fabric,
                            .fetches = wt_alloc(ranks, sizeof *replica->fetches),
                            .fetching = fabric && !hands_over,
                            .planned = wt_alloc(ranks, sizeof *replica->planned),
                            .ends_ns = wt_alloc(steps, sizeof *replica->ends_ns),
                            .outputs = wt_alloc(steps * ranks, sizeof *replica->outputs),
                            .lane_ends_ns = wt_alloc((size_t)spec->layout.pp, sizeof *replica->lane_ends_ns),
                            .loop_next_ns = WT_NEVER};
    for (size_t i = 0; i < ranks; i++) {
        wt_rank_init(&replica->ranks[i], spec, journal, hands_over);
        wt_front_init(&replica->fronts[i], &replica->ranks[i]);
        if (replica->fetching)
            replica->fronts[i].outlet = &replica->fetches[i].arrived;
    }
    return replica;
}

void wt_replica_free(struct wt_replica *replica)
{
    if (!replica)
        return;
    for (int32_t i = 0; i < replica->spec->ranks; i++) {
        wt_rank_release(&replica->ranks[i]);
        wt_front_release(&replica->fronts[i]);
    }
    free(replica->ranks);
    free(replica->fronts);
    free(replica->fetches);
    free(replica->planned);
    free(replica->ends_ns);
    free(replica->outputs);
    free(replica->lane_ends_ns);
    free(replica);
}

/* What the slowest rank needs. */
struct step_times {
    double prepare_ns, host_ns; /* Until the first layer is launched, and in all. */
    double after_wait_ns;       /* The part of both that follows a wait for the GPU. */
    double stage_ns, total_ns;  /* On the GPU. */
    const struct wt_planned_step *longest;
    bool decoded;
};

static void add_rank(struct step_times *times, const struct wt_replica_spec *spec,
                     const struct wt_planned_step *step)
{
    const struct wt_host_costs *host = spec->host;
    const struct wt_step_cost *cost = step->cost;
    double prepare_ns = host->prepare_ns + host->sequence_ns * step->sequences +
                        host->admit_ns * step->admitted + (step->admitted ? host->admitting_ns : 0) +
                        spec->adapted_step_ns + step->before_wait_ns + step->after_wait_ns;
    double layer_ns = host->layer_ns[step->launch] + spec->adapted_layer_ns[step->launch];
    double host_ns = prepare_ns + layer_ns * spec->footprint.layers + host->sample_ns +
                     host->sampled_ns * step->sequences + step->extra_host_ns;
    double unfused = spec->habits.unfused ? spec->conditions->unfused_host_factor : 1;
    double experts_ns = host->experts_ns * (spec->footprint.quantization ? unfused : 1);
    if (step->launch == spec->launch_without_graph)
        host_ns += (experts_ns + (spec->ranks > 1 ? host->pooling_ns : 0)) * spec->footprint.sparse_layers +
                   (spec->layout.tp > 1 ? 2 * host->all_reduce_ns * spec->footprint.layers : 0);
    if (step->launch == WT_LAUNCH_EAGER && wt_stepper_shape(spec->stepper)->kv_rank)
        host_ns += (unfused * host->latent_ns + spec->indexer_host_ns) * spec->footprint.attention_layers;
    if (step->tokens > step->sequences * spec->decode_tokens)
        host_ns += unfused * host->recurrent_ns * spec->footprint.recurrent_layers;
    times->after_wait_ns = WT_MAX(times->after_wait_ns, step->after_wait_ns);
    times->prepare_ns = WT_MAX(times->prepare_ns, prepare_ns);
    times->host_ns = WT_MAX(times->host_ns, host_ns);
    if (cost->total_ns * step->scale <= times->total_ns)
        return;
    times->stage_ns = cost->time_ns * step->scale;
    times->total_ns = cost->total_ns * step->scale;
    times->longest = step;
}

/* So many steps have been launched, which together cost `scale` times `cost`. */
static void count_work(struct wt_replica *replica, const struct wt_step_cost *cost, double scale,
                       int32_t steps)
{
    struct wt_journal *journal = replica->journal;
    const struct wt_layout *layout = &replica->spec->layout;
    double stage_gpus = layout->tp * replica->spec->ranks;
    wt_time_split_add(&journal->gpu_time, &cost->split, scale * stage_gpus);
    journal->loaded_ns += (double)(replica->last_end_ns - replica->counted_ns) * stage_gpus * layout->pp;
    replica->counted_ns = replica->last_end_ns;
    journal->gpu_j +=
        cost->energy_j * scale * (layout->pp > 1 ? cost->total_ns / cost->time_ns : 1) * stage_gpus;
    journal->steps += steps;
}

static void run_on_gpus(struct wt_replica *replica, const struct step_times *times, int32_t lane)
{
    if (times->after_wait_ns > 0)
        replica->host_free_ns = WT_MAX(
            replica->host_free_ns, replica->first_stage_free_ns -
                                       wt_host_ns(replica->spec, times->prepare_ns - times->after_wait_ns));
    int64_t start_ns = WT_MAX(replica->host_free_ns + wt_host_ns(replica->spec, times->prepare_ns),
                              replica->first_stage_free_ns);
    if (times->decoded)
        start_ns = WT_MAX(start_ns, replica->lane_ends_ns[lane]);
    replica->host_free_ns += wt_host_ns(replica->spec, times->host_ns);
    /* The GPU cannot end what has not been launched. */
    replica->first_stage_free_ns = WT_MAX(start_ns + (int64_t)times->stage_ns, replica->host_free_ns);
    replica->last_end_ns = WT_MAX(replica->first_stage_free_ns + (int64_t)(times->total_ns - times->stage_ns),
                                  replica->last_end_ns + (int64_t)times->stage_ns);
    replica->lane_ends_ns[lane] = replica->last_end_ns;
    count_work(replica, times->longest->cost, times->longest->scale, 1);
}

/* A step with nothing in it takes a place too, as it does in the engines. */
static void launch(struct wt_replica *replica)
{
    const struct wt_replica_spec *spec = replica->spec;
    int32_t place = replica->oldest + replica->in_flight++;
    place -= place < spec->steps_in_flight ? 0 : spec->steps_in_flight;
    struct wt_step_output *outputs = &replica->outputs[place * spec->ranks];
    struct step_times times = {0};
    for (int32_t i = 0; i < spec->ranks; i++)
        wt_plan_step(&replica->ranks[i], replica->host_free_ns, &replica->planned[i], &outputs[i]);
    int64_t posting_ns = 0;
    for (int32_t i = 0; replica->fetching && i < spec->ranks; i++) {
        int64_t own_ns = wt_fetches_start(&replica->fetches[i], &replica->ranks[i], replica->fabric,
                                          replica->host_free_ns);
        posting_ns = WT_MAX(posting_ns, own_ns);
    }
    replica->host_free_ns += posting_ns;
    if (spec->ranks > 1 || spec->settings.overlaps)
        wt_pool_steps(spec, replica->planned);
    for (int32_t i = 0; i < spec->ranks; i++) {
        times.decoded |= outputs[i].decoded;
        if (replica->planned[i].cost)
            add_rank(&times, spec, &replica->planned[i]);
    }
    if (times.longest)
        run_on_gpus(replica, &times, outputs->lane);
    replica->ends_ns[place] = replica->last_end_ns;
    for (int32_t i = 0; spec->limits.offload_tokens && i < spec->ranks; i++)
        wt_offload_after_launch(&replica->ranks[i], replica->host_free_ns, replica->last_end_ns);
    for (int32_t i = 0; replica->fetching && i < spec->ranks; i++)
        wt_fetches_poll(&replica->fetches[i], &replica->ranks[i], replica->host_free_ns,
                        replica->last_end_ns);
}

static void retire(struct wt_replica *replica)
{
    const struct wt_replica_spec *spec = replica->spec;
    const struct wt_step_output *outputs = &replica->outputs[replica->oldest * spec->ranks];

    for (int32_t i = 0; i < spec->ranks; i++) {
        struct wt_rank *rank = &replica->ranks[i];
        for (int32_t n = 0; n < outputs[i].notes; n++, rank->first_note++)
            if (rank->notes.items[rank->first_note].kind == WT_NOTE_FINISH)
                wt_rank_finish(rank, &rank->notes.items[rank->first_note]);
        if (outputs[i].tokens || outputs[i].notes)
            wt_front_add_output(
                &replica->fronts[i], &outputs[i],
                replica->host_free_ns +
                    wt_host_ns(spec, spec->host->handover_ns + spec->host->update_ns * outputs[i].tokens));
    }
    replica->oldest = replica->oldest + 1 < spec->steps_in_flight ? replica->oldest + 1 : 0;
    replica->in_flight--;
}

static int64_t work_ready_ns(const struct wt_replica *replica)
{
    int64_t ready_ns = WT_NEVER;
    for (int32_t i = 0; i < replica->spec->ranks && ready_ns > replica->host_free_ns; i++) {
        const struct wt_rank *rank = &replica->ranks[i];
        ready_ns = WT_MIN(ready_ns, rank->decodes || rank->prefills.count ? 0 : wt_rank_next_ready_ns(rank));
        if (replica->fetching)
            ready_ns = WT_MIN(ready_ns, wt_fetches_next_ns(&replica->fetches[i], rank));
    }
    return WT_MAX(ready_ns, replica->host_free_ns);
}

/* Only with pipeline stages does a new request interrupt the wait for a step. */
static void choose_next(struct wt_replica *replica)
{
    const struct wt_replica_spec *spec = replica->spec;
    int64_t end_ns = WT_MAX(replica->ends_ns[replica->oldest], replica->host_free_ns);
    int64_t ready_ns = replica->in_flight < spec->steps_in_flight ? work_ready_ns(replica) : WT_NEVER;
    replica->waits_for_step =
        replica->in_flight && ready_ns > (spec->layout.pp > 1 ? end_ns : replica->host_free_ns);
    replica->loop_next_ns = replica->waits_for_step ? end_ns : ready_ns;
}

static void turn_loop(struct wt_replica *replica)
{
    replica->host_free_ns = replica->loop_next_ns;
    if (replica->waits_for_step)
        retire(replica);
    if (work_ready_ns(replica) == replica->host_free_ns)
        launch(replica);
}

static struct wt_front *earliest_front(const struct wt_replica *replica)
{
    struct wt_front *earliest = replica->fronts;
    for (int32_t i = 1; i < replica->spec->ranks; i++)
        if (replica->fronts[i].next_ns < earliest->next_ns)
            earliest = &replica->fronts[i];
    return earliest;
}

/* The next steps of a replica that is in its stride: all places for steps are taken, and the API server has
 * sent the last tokens and sleeps. It has none if the host and the GPU have yet to settle which of them
 * waits. */
static struct wt_stretch stretch_ahead(const struct wt_replica *replica, int32_t steps)
{
    const struct wt_replica_spec *spec = replica->spec;
    const struct wt_step_run *run = &replica->ranks->lane->run;
    struct step_times last = {0};
    add_rank(&last, spec, replica->planned);
    double host_ns = (double)wt_host_ns(spec, last.host_ns),
           prepare_ns = (double)wt_host_ns(spec, last.prepare_ns);
    double gpu_ns = last.stage_ns + (spec->steps_in_flight == 1 ? prepare_ns : 0);
    double growth_ns = run->growth * run->mean.time_ns, later_ns = gpu_ns + steps * growth_ns;
    if (WT_MIN(gpu_ns, later_ns) >= host_ns && replica->host_free_ns <= replica->ends_ns[replica->oldest])
        return (struct wt_stretch){steps, gpu_ns + growth_ns, growth_ns};
    double gpu_behind_ns = (double)(replica->last_end_ns - replica->host_free_ns);
    if (WT_MAX(gpu_ns, later_ns) <= host_ns &&
        gpu_behind_ns <= WT_MAX(prepare_ns + last.stage_ns - host_ns, 0))
        return (struct wt_stretch){steps, host_ns, 0};
    return (struct wt_stretch){0};
}

/* Puts a stretch in before the steps in flight, which are like its own, and so makes all that goes on later.
 */
static void skip_steps(struct wt_replica *replica, int64_t horizon_ns)
{
    enum { FEWEST_STEPS = 2 };
    const struct wt_replica_spec *spec = replica->spec;
    struct wt_rank *rank = replica->ranks;
    struct wt_front *front = replica->fronts;
    int32_t steps = wt_steps_like(rank, replica->planned);
    if (steps < FEWEST_STEPS || replica->in_flight < spec->steps_in_flight ||
        front->free_ns != rank->lane->delivered_ns || front->free_ns > replica->loop_next_ns ||
        (replica->fetching && wt_fetches_next_ns(replica->fetches, rank) != WT_NEVER))
        return;
    struct wt_stretch stretch = stretch_ahead(replica, steps);
    if (!stretch.steps || (double)(replica->loop_next_ns - front->free_ns) > stretch.first_ns)
        return;
    int64_t until_ns = WT_MIN(horizon_ns, rank->blocked ? WT_NEVER : wt_rank_next_queued_ns(rank));
    if (!(steps = stretch.steps = wt_stretch_steps_within(stretch, until_ns - front->free_ns)))
        return;
    int64_t span_ns = wt_stretch_ns(stretch, steps);
    wt_stretch_stream(stretch, front->free_ns, rank->decodes, replica->journal);
    wt_skip_steps(rank, steps);
    rank->lane->delivered_ns = front->free_ns += span_ns;
    for (int32_t i = 0; i < spec->steps_in_flight; i++)
        replica->ends_ns[i] += span_ns;
    replica->host_free_ns += span_ns;
    replica->loop_next_ns += span_ns;
    replica->first_stage_free_ns = *replica->lane_ends_ns = replica->last_end_ns += span_ns;
    const struct wt_step_run *run = &rank->lane->run;
    count_work(replica, &run->mean, steps * (replica->planned->scale + run->growth * (steps + 1) / 2), steps);
    replica->planned->scale += run->growth * steps;
}

/* Its steps cost what their run says. */
static bool has_one_lane(const struct wt_replica_spec *spec)
{
    return spec->ranks == 1 && spec->layout.pp == 1 && !spec->settings.overlaps;
}

void wt_replica_advance(struct wt_replica *replica, int64_t horizon_ns)
{
    struct wt_front *front = earliest_front(replica);
    bool may_skip = has_one_lane(replica->spec) && replica->spec->settings.stream_tokens <= 1;
    do {
        if (front->next_ns <= replica->loop_next_ns)
            wt_front_turn(front);
        else
            turn_loop(replica);
        choose_next(replica);
        if (replica->journal->departures.count)
            return;
        front = earliest_front(replica);
        if (may_skip && front->next_ns == WT_NEVER && !replica->ranks->notes.count)
            skip_steps(replica, horizon_ns);
    } while (WT_MIN(front->next_ns, replica->loop_next_ns) < horizon_ns);
}

static int64_t load_of(const struct wt_replica *replica, int32_t rank)
{
    const struct wt_front *front = &replica->fronts[rank];
    return replica->fetches[rank].arrived.count + replica->fetches[rank].copying.count +
           front->rank->running + front->rank->waiting.count + front->connecting.count +
           front->reusing.count + front->inside.count + front->threadless.count + front->tokenising.count;
}

void wt_replica_add_request(struct wt_replica *replica, int32_t request, int64_t now_ns)
{
    int32_t least = 0;
    bool is_idle = true;
    for (int32_t i = 0; i < replica->spec->ranks; i++) {
        is_idle &= load_of(replica, i) == 0;
        least = load_of(replica, i) < load_of(replica, least) ? i : least;
    }
    if (is_idle)
        replica->counted_ns = WT_MAX(replica->counted_ns, now_ns);
    if (replica->fabric && !replica->fetching)
        replica->fabric->sources[request] = &replica->fetches[least].port_free_ns;
    wt_front_add_request(&replica->fronts[least], request, now_ns);
}

int64_t wt_replica_next_ns(const struct wt_replica *replica)
{
    return WT_MIN(earliest_front(replica)->next_ns, replica->loop_next_ns);
}

/* No request ends before the last step of a run that was priced in advance. The journal's counts for each
 * second are open only for a while, so it is a second at most. */
int64_t wt_replica_quiet_until_ns(const struct wt_replica *replica)
{
    const struct wt_rank *rank = replica->ranks;
    int64_t next_ns = wt_replica_next_ns(replica);
    const struct wt_step_run *run = &rank->lanes->run;
    int32_t steps = wt_coasting_steps(rank->lanes);
    if (steps <= 0 || !has_one_lane(replica->spec) || rank->notes.count ||
        load_of(replica, 0) != rank->decodes || next_ns == WT_NEVER)
        return next_ns;
    double step_ns =
        run->mean.time_ns * (1 + run->growth * (rank->lanes->run_step - (run->steps - steps) / 2.0));
    int64_t end_ns = replica->last_end_ns + steps * (int64_t)(step_ns - 1);
    return WT_MAX(next_ns, WT_MIN(end_ns, next_ns + 1000000000));
}

int32_t wt_replica_cached_tokens(const struct wt_replica *replica, int32_t request)
{
    int32_t most = 0;
    for (int32_t i = 0; i < replica->spec->ranks; i++) {
        struct wt_prefix_match match =
            wt_prefix_cache_match(&replica->ranks[i].cache, replica->journal->workload, request);
        most = WT_MAX(most, match.shared.tokens);
    }
    return most;
}
