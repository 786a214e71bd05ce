#include "sim/estimate/fleet.h"

#include <math.h>
#include <stdlib.h>

/* Leaves room in 64 bits for whatever is in flight by then. */
static const int64_t LONGEST_RUN_NS = (int64_t)100 * 365 * 86400 * 1000000000;

/* What reaches the router later: the end of a request, or of its prefill. */
struct message {
    int64_t at_ns;
    int32_t request;
};

/* The decode replicas come first, and the prefill replicas after them. */
struct fleet {
    const struct wt_pools *pools;
    const struct wt_trial *trial;
    struct wt_clients *clients;
    struct wt_journal *journal;
    struct wt_replica **replicas;
    struct wt_fabric fabric;
    struct wt_tournament events;
    struct wt_router decoders, prefillers;
    WT_ARRAY(struct message) messages; /* A heap. */
    int64_t now_ns;
    size_t sent, ended, to_send;
    size_t *misses; /* The requests above the limit of each objective. */
};

static bool earlier(struct message a, struct message b)
{
    return a.at_ns < b.at_ns || (a.at_ns == b.at_ns && a.request < b.request);
}

static void post(struct fleet *fleet, struct message message)
{
    size_t place = fleet->messages.count;
    WT_PUSH(fleet->messages, message);
    for (; place && earlier(message, fleet->messages.items[(place - 1) / 2]); place = (place - 1) / 2)
        fleet->messages.items[place] = fleet->messages.items[(place - 1) / 2];
    fleet->messages.items[place] = message;
}

static struct message collect(struct fleet *fleet)
{
    struct message *heap = fleet->messages.items, first = heap[0], last = heap[--fleet->messages.count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < fleet->messages.count; place = child) {
        child += child + 1 < fleet->messages.count && earlier(heap[child + 1], heap[child]);
        if (!earlier(heap[child], last))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return first;
}

/* A replica that coasts is left behind, and then takes many steps at a visit, while it is in the CPU's cache.
 */
static void note_next_visit(struct fleet *fleet, int32_t index)
{
    wt_tournament_set(&fleet->events, index, wt_replica_quiet_until_ns(fleet->replicas[index]));
}

static void catch_up(struct fleet *fleet, int32_t index)
{
    if (!fleet->replicas[index] || wt_replica_next_ns(fleet->replicas[index]) >= fleet->now_ns)
        return;
    wt_replica_advance(fleet->replicas[index], fleet->now_ns);
    note_next_visit(fleet, index);
}

static void deliver(struct fleet *fleet, int32_t request)
{
    const struct wt_pools *pools = fleet->pools;
    int32_t index = fleet->journal->tickets[request].replica;
    bool prefills = index >= pools->replicas;
    if (!fleet->replicas[index])
        fleet->replicas[index] = wt_replica_new(prefills ? pools->prefill_spec : pools->spec, fleet->journal,
                                                pools->prefill_replicas ? &fleet->fabric : NULL, prefills);
    catch_up(fleet, index);
    wt_replica_add_request(fleet->replicas[index], request, fleet->now_ns);
    note_next_visit(fleet, index);
}

/* A percentile is above a limit for certain once even the lower of the two ranks that it lies between is. */
static bool is_lost(struct fleet *fleet, const struct wt_request_timing *timing)
{
    const struct wt_trial *trial = fleet->trial;
    double measured = (double)(trial->workload->count - trial->warm_up - trial->cool_down);
    bool lost = false;
    for (size_t i = 0; i < trial->slo_count; i++) {
        const struct wt_slo *slo = &trial->slos[i];
        if (slo->mean || slo->metric == WT_LATENCY_ITL)
            continue;
        fleet->misses[i] += timing->error || wt_latency_ms(timing, slo->metric) > slo->limit_ms;
        lost |= (double)fleet->misses[i] > (1 - slo->percentile / 100) * measured + 2;
    }
    return lost;
}

static void end_request(struct fleet *fleet, int32_t request)
{
    struct wt_journal *journal = fleet->journal;
    fleet->ended++;
    wt_clients_end(fleet->clients, request, journal->timings[request].sent_ns, fleet->now_ns);
    if (fleet->trial->give_up && (size_t)request >= fleet->trial->warm_up && fleet->sent < journal->end &&
        is_lost(fleet, &journal->timings[request]))
        fleet->to_send = journal->end = journal->next_block = fleet->sent;
}

static const char *refusal(const struct wt_replica_spec *spec, int32_t tokens)
{
    if (tokens <= spec->limits.context_tokens)
        return NULL;
    return spec->context_was_cut ? "longer than the KV cache" : "longer than the context";
}

static void send_next(struct fleet *fleet)
{
    const struct wt_pools *pools = fleet->pools;
    struct wt_journal *journal = fleet->journal;
    /* Without a warm-up, time counts from the start of the load. */
    if (fleet->sent == journal->next_block) {
        for (int32_t i = 0; i < fleet->events.count; i++)
            catch_up(fleet, i);
        wt_journal_start_block(journal, fleet->sent, fleet->sent ? fleet->now_ns : 0);
    }
    int32_t index = (int32_t)fleet->sent++;
    wt_clients_send(fleet->clients, index);
    const struct wt_request *request = &journal->workload->requests[index];
    const char *error = refusal(pools->spec, request->prompt_tokens + request->output_tokens);
    if (!error && pools->prefill_replicas)
        error = refusal(pools->prefill_spec, request->prompt_tokens + 1);
    if (request->prompt_tokens < 1 || request->output_tokens < 1)
        error = "no prompt or no output";
    journal->timings[index] = (struct wt_request_timing){
        fleet->now_ns, -1, -1, request->prompt_tokens, request->output_tokens, error};
    if (error) {
        end_request(fleet, index);
        return;
    }
    journal->origin_ns = WT_MIN(journal->origin_ns, fleet->now_ns);
    journal->tickets[index].known_tokens = request->prompt_tokens;
    journal->tickets[index].replica = pools->prefill_replicas
                                          ? pools->replicas + wt_router_choose(&fleet->prefillers, index)
                                          : wt_router_choose(&fleet->decoders, index);
    deliver(fleet, index);
}

static void hand_over(struct fleet *fleet, int32_t request)
{
    struct wt_ticket *ticket = &fleet->journal->tickets[request];
    wt_router_done(&fleet->prefillers, ticket->replica - fleet->pools->replicas);
    ticket->replica = wt_router_choose(&fleet->decoders, request);
    ticket->prefilled = true;
    deliver(fleet, request);
}

static void handle(struct fleet *fleet, struct message message)
{
    int32_t replica = fleet->journal->tickets[message.request].replica;
    if (replica >= fleet->pools->replicas) {
        hand_over(fleet, message.request);
    } else {
        wt_router_done(&fleet->decoders, replica);
        end_request(fleet, message.request);
    }
}

static int64_t next_send_ns(const struct fleet *fleet)
{
    const struct wt_trial *trial = fleet->trial;
    if (fleet->sent == fleet->to_send ||
        (trial->max_concurrency && (int64_t)(fleet->sent - fleet->ended) >= trial->max_concurrency))
        return WT_NEVER;
    double arrival_ns = wt_clients_due_ns(fleet->clients, fleet->sent, trial->rate_scale);
    return WT_MAX(fleet->now_ns, (int64_t)WT_MIN(arrival_ns, (double)LONGEST_RUN_NS));
}

static void advance_replica(struct fleet *fleet, int64_t send_ns, int64_t message_ns)
{
    int32_t index = fleet->events.tree[1].index;
    /* Replicas must not pass each other where a request that leaves one sets off work in another.
     * Elsewhere one may lead while the journal's counts for each second are still open. */
    bool coupled = fleet->pools->prefill_replicas || fleet->trial->max_concurrency || fleet->clients->turns;
    int64_t other_ns = coupled ? wt_tournament_runner_up(&fleet->events)
                               : fleet->now_ns + (int64_t)WT_OPEN_SECONDS / 2 * 1000000000;
    int64_t horizon_ns =
        WT_MIN(WT_MIN(send_ns, other_ns), coupled ? WT_MIN(message_ns, LONGEST_RUN_NS) : LONGEST_RUN_NS);
    wt_replica_advance(fleet->replicas[index], horizon_ns);
    note_next_visit(fleet, index);
    WT_EACH(departure, fleet->journal->departures)
        post(fleet, (struct message){departure->at_ns, departure->request});
    fleet->journal->departures.count = 0;
    /* The next one to start can have its memory. */
    if (!coupled && fleet->sent == fleet->to_send && wt_replica_next_ns(fleet->replicas[index]) == WT_NEVER) {
        wt_replica_free(fleet->replicas[index]);
        fleet->replicas[index] = NULL;
    }
}

static int run(struct fleet *fleet, struct wt_error *err)
{
    while (fleet->ended < fleet->to_send) {
        int64_t message_ns = fleet->messages.count ? fleet->messages.items[0].at_ns : WT_NEVER;
        int64_t send_ns = next_send_ns(fleet), outside_ns = WT_MIN(message_ns, send_ns);
        fleet->now_ns = WT_MIN(outside_ns, fleet->events.tree[1].key);
        if (fleet->now_ns >= LONGEST_RUN_NS)
            return wt_infeasible(
                err, "the load would take more than 100 years: only %zu of %zu requests end by then",
                fleet->ended, fleet->trial->workload->count);
        if (fleet->now_ns == message_ns)
            handle(fleet, collect(fleet));
        else if (fleet->now_ns == send_ns)
            send_next(fleet);
        else
            advance_replica(fleet, send_ns, message_ns);
    }
    if (fleet->journal->next_block == fleet->sent)
        wt_journal_start_block(fleet->journal, fleet->sent, fleet->now_ns);
    return 0;
}

/* A replica is NULL until it gets a request. */
static int32_t cached_tokens(const void *pool, int32_t index, int32_t request)
{
    const struct wt_replica *replica = ((struct wt_replica *const *)pool)[index];
    return replica ? wt_replica_cached_tokens(replica, request) : 0;
}

int wt_fleet_serve(const struct wt_pools *pools, const struct wt_trial *trial, struct wt_clients *clients,
                   struct wt_journal *journal, struct wt_error *err)
{
    int32_t count = pools->replicas + pools->prefill_replicas;
    struct fleet fleet = {.pools = pools,
                          .trial = trial,
                          .clients = clients,
                          .journal = journal,
                          .to_send = trial->workload->count,
                          .replicas = wt_alloc((size_t)count, sizeof *fleet.replicas),
                          .fabric = {pools->link, pools->spec, pools->prefill_spec,
                                     wt_alloc(pools->prefill_replicas ? trial->workload->count : 0,
                                              sizeof *fleet.fabric.sources)},
                          .misses = wt_alloc(trial->slo_count, sizeof *fleet.misses)};
    wt_tournament_init(&fleet.events, count, WT_NEVER);
    wt_router_init(&fleet.decoders,
                   pools->prefill_replicas ? wt_decode_routing(pools->routing) : pools->routing,
                   pools->replicas, trial->workload, cached_tokens, fleet.replicas);
    if (pools->prefill_replicas)
        wt_router_init(&fleet.prefillers, pools->routing, pools->prefill_replicas, trial->workload,
                       cached_tokens, fleet.replicas + pools->replicas);
    int status = run(&fleet, err);
    for (int32_t i = 0; i < count; i++)
        wt_replica_free(fleet.replicas[i]);
    wt_router_release(&fleet.decoders);
    wt_router_release(&fleet.prefillers);
    free(fleet.events.tree);
    free(fleet.messages.items);
    free(fleet.replicas);
    free(fleet.fabric.sources);
    free(fleet.misses);
    return status;
}
