#include "sim/estimate/fetch.h"

#include <string.h>

/* Host time at a speed of 1: finding a request's blocks and posting their copy. */
static const double POSTING_NS = 310e3;
/* An engine with nothing to run sleeps for so long between two looks at its copies. */
enum { PAUSE_NS = 1000000 };

static int64_t first_ready_ns(const struct wt_queue *queue, const struct wt_rank *rank)
{
    return queue->count ? rank->journal->tickets[queue->first].ready_ns : WT_NEVER;
}

int64_t wt_fetches_next_ns(const struct wt_fetches *fetches, const struct wt_rank *rank)
{
    int64_t copied_ns = first_ready_ns(&fetches->copying, rank);
    return WT_MIN(first_ready_ns(&fetches->arrived, rank),
                  fetches->copying.count ? copied_ns + PAUSE_NS / 2 : WT_NEVER);
}

/* Each decode GPU reads all that it holds, with one copy of the recurrent states. Where several hold the
 * same, the prefill GPUs send it to each. */
static double busiest_bytes(const struct wt_fabric *fabric, const struct wt_rank *rank, int32_t request)
{
    const struct wt_replica_spec *spec = fabric->spec;
    int32_t tokens = rank->journal->tickets[request].known_tokens;
    int64_t held_states =
        spec->state_bytes + (tokens > spec->settings.block_tokens ? spec->checkpoint_bytes : 0);
    double bytes = (double)(wt_kv_bytes(spec, tokens, 1) - held_states) + spec->footprint.state_bytes;
    if (spec->scheduler->fetches_only_misses && !spec->settings.no_prefix_cache) {
        int64_t known = wt_prefix_cache_match(&rank->cache, rank->journal->workload, request).shared.tokens;
        bytes -= (double)((known - known % spec->settings.block_tokens) * spec->token_bytes);
    }
    return bytes * WT_MAX((double)spec->layout.tp / fabric->prefill_spec->layout.tp, 1);
}

int64_t wt_fetches_start(struct wt_fetches *fetches, struct wt_rank *rank, const struct wt_fabric *fabric,
                         int64_t now_ns)
{
    struct wt_ticket *tickets = rank->journal->tickets;
    int64_t host_ns = 0;
    while (first_ready_ns(&fetches->arrived, rank) <= now_ns) {
        int32_t request = wt_queue_take(&fetches->arrived, tickets);
        int64_t *source_free_ns = fabric->sources[request];
        host_ns += wt_host_ns(rank->spec, POSTING_NS);
        int64_t start_ns = WT_MAX(now_ns + host_ns, WT_MAX(*source_free_ns, fetches->port_free_ns));
        *source_free_ns = fetches->port_free_ns =
            start_ns + (int64_t)(busiest_bytes(fabric, rank, request) / fabric->link.bytes_per_ns);
        tickets[request].ready_ns = fetches->port_free_ns + (int64_t)fabric->link.latency_ns;
        wt_queue_append(&fetches->copying, tickets, request);
    }
    return host_ns;
}

void wt_fetches_poll(struct wt_fetches *fetches, struct wt_rank *rank, int64_t now_ns, int64_t outputs_ns)
{
    struct wt_ticket *tickets = rank->journal->tickets;
    bool polls = rank->spec->habits.polls_copies;
    while (first_ready_ns(&fetches->copying, rank) <= (polls ? WT_MAX(now_ns, outputs_ns) : now_ns)) {
        int32_t request = wt_queue_take(&fetches->copying, tickets);
        tickets[request].ready_ns = WT_MAX(now_ns, polls ? tickets[request].ready_ns : outputs_ns);
        wt_queue_append(&rank->waiting, tickets, request);
    }
}

int wt_check_cache_types(const struct wt_replica_spec *spec, const struct wt_replica_spec *prefill_spec,
                         struct wt_error *err)
{
    const char *own = spec->footprint.kv_cache_dtype, *other = prefill_spec->footprint.kv_cache_dtype;
    if (strcmp(own, other) == 0)
        return 0;
    return wt_bad_input(err,
                        "the prefill pool's KV cache would be in %s and the decode pool's in %s, and %s does "
                        "not convert it. Give both the same type, after `--`",
                        other, own, spec->engine->title);
}

void wt_assume_prefill_pool(const struct wt_replica_spec *spec, struct wt_cache_link link,
                            json_t *assumptions)
{
    const char *own;
    for (size_t i = 0; (own = wt_stepper_assumption(spec->stepper, i)); i++) {
        bool listed = false;
        for (size_t j = 0; j < json_array_size(assumptions); j++)
            listed |= strcmp(own, json_string_value(json_array_get(assumptions, j))) == 0;
        if (!listed)
            json_array_append_new(assumptions, json_sprintf("in the prefill pool, %s", own));
    }
    json_array_append_new(assumptions, wt_cache_link_assumption(link));
}
