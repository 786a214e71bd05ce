#include "sim/estimate/rank.h"

#include "sim/estimate/offload.h"

#include <stdlib.h>
#include <string.h>

void wt_rank_init(struct wt_rank *rank, const struct wt_replica_spec *spec, struct wt_journal *journal,
                  bool hands_over)
{
    *rank = (struct wt_rank){.spec = spec,
                             .journal = journal,
                             .hands_over = hands_over,
                             .lanes = wt_alloc((size_t)spec->layout.pp, sizeof *rank->lanes)};
    rank->lane = rank->lanes;
}

void wt_rank_release(struct wt_rank *rank)
{
    for (int32_t i = 0; i < rank->spec->layout.pp; i++) {
        free(rank->lanes[i].sequences.items);
        free(rank->lanes[i].contexts.items);
    }
    free(rank->lanes);
    free(rank->prefills.items);
    free(rank->notes.items);
    free(rank->batch_queries.items);
    free(rank->batch_contexts.items);
    free(rank->loads.items);
    wt_prefix_cache_release(&rank->cache);
    wt_prefix_cache_release(&rank->host_cache);
}

/* Memory that sequences take comes out of the cache's queue. That is settled only when it matters: before the
 * queue is searched or added to. */
static void trim_cache(struct wt_rank *rank)
{
    const struct wt_replica_spec *spec = rank->spec;
    wt_prefix_cache_trim(&rank->cache,
                         wt_rank_free_bytes(rank) / (spec->token_bytes + spec->window_token_bytes));
}

static void stop_coasting(struct wt_rank *rank)
{
    for (int32_t i = 0; i < rank->spec->layout.pp; i++)
        rank->lanes[i].run.steps = 0;
}

bool wt_rank_next_candidate(struct wt_rank *rank, int64_t now_ns, struct wt_candidate *candidate)
{
    const struct wt_replica_spec *spec = rank->spec;
    if (rank->blocked || wt_rank_next_queued_ns(rank) > now_ns)
        return false;
    rank->blocked = rank->running >= spec->settings.running_requests;
    if (rank->blocked)
        return false;
    int32_t index = rank->waiting.first, block = (int32_t)spec->settings.block_tokens;
    const struct wt_request *request = &rank->journal->workload->requests[index];
    const struct wt_ticket *ticket = &rank->journal->tickets[index];
    struct wt_prefix_match match = {0};
    if (!spec->settings.no_prefix_cache) {
        trim_cache(rank);
        match = wt_prefix_cache_match(&rank->cache, rank->journal->workload, index);
    }
    /* The last token is always computed, for its logits. */
    int32_t total = ticket->known_tokens, cached = WT_MIN(match.shared.tokens + match.own_tokens, total - 1);
    if (spec->state_grid_tokens)
        cached = wt_prefix_cache_find_state(&rank->cache, match.shared, total - 1, spec->cached_states);
    int32_t computed = ticket->prefilled ? total - 1 : cached / block * block;
    struct wt_sequence sequence = {.request = index,
                                   .last_context = request->prompt_tokens +
                                                   (rank->hands_over ? 0 : request->output_tokens - 1),
                                   .prefix = match.shared,
                                   .turn = rank->admissions};
    int32_t chunk = (int32_t)WT_MIN(total - computed, spec->settings.step_tokens);
    *candidate = (struct wt_candidate){
        {sequence, .computed_tokens = computed, .total_tokens = total, .matched_tokens = match.shared.tokens},
        match,
        wt_own_bytes(spec, &sequence, total, chunk) + match.queued_tokens * spec->token_bytes,
        ticket->prefilled,
        spec->limits.offload_tokens ? WT_MAX(wt_offload_find(rank, index, total) - computed, 0) : 0};
    return true;
}

static void hold(struct wt_rank *rank, struct wt_prefill *prefill)
{
    int64_t bytes = wt_own_bytes(rank->spec, &prefill->sequence,
                                 prefill->computed_tokens + prefill->chunk_tokens, prefill->chunk_tokens);
    rank->own_bytes += bytes - prefill->held_bytes;
    prefill->held_bytes = bytes;
}

void wt_rank_give_chunk(struct wt_rank *rank, struct wt_prefill *prefill, int32_t chunk_tokens)
{
    prefill->chunk_tokens = chunk_tokens;
    hold(rank, prefill);
    stop_coasting(rank);
}

/* Engines keep a prompt's last state, and that where it parts from an earlier prompt. */
static void keep_states(struct wt_rank *rank, const struct wt_prefill *prefill)
{
    int32_t grid = (int32_t)rank->spec->state_grid_tokens, last = (prefill->total_tokens - 1) / grid * grid;
    int32_t parting = prefill->matched_tokens / grid * grid;
    if (parting > 0 && parting < last)
        wt_prefix_cache_keep_state(&rank->cache, prefill->sequence.prefix, parting);
    wt_prefix_cache_keep_state(&rank->cache, prefill->sequence.prefix, last);
}

void wt_rank_share(struct wt_rank *rank, struct wt_prefill *prefill)
{
    if (prefill->computed_tokens + prefill->chunk_tokens < prefill->total_tokens)
        return;
    if (rank->spec->limits.offload_tokens)
        wt_offload_use(rank, prefill->sequence.request, true);
    if (rank->spec->settings.no_prefix_cache)
        return;
    wt_prefix_cache_share(&rank->cache, rank->journal->workload, prefill->sequence.request,
                          &prefill->sequence.prefix);
    if (rank->spec->state_grid_tokens)
        keep_states(rank, prefill);
    hold(rank, prefill);
}

void wt_rank_admit(struct wt_rank *rank, const struct wt_candidate *candidate, int32_t chunk_tokens)
{
    struct wt_prefill prefill = candidate->prefill;
    struct wt_ticket *ticket = &rank->journal->tickets[prefill.sequence.request];
    if (!ticket->prefilled && !ticket->preempted && !rank->spec->settings.no_prefix_cache) {
        rank->journal->prefix_queried_tokens += prefill.total_tokens;
        rank->journal->prefix_hit_tokens += prefill.computed_tokens;
    }
    if (!ticket->preempted) {
        rank->journal->offload_queried_tokens += prefill.total_tokens;
        rank->journal->offload_hit_tokens += candidate->offloaded_tokens;
    }
    prefill.computed_tokens += candidate->offloaded_tokens;
    ticket->prefilled = false;
    wt_queue_take(&rank->waiting, rank->journal->tickets);
    rank->admissions++;
    rank->running++;
    wt_prefix_cache_take(&rank->cache, prefill.sequence.request, &candidate->match);
    wt_rank_give_chunk(rank, &prefill, chunk_tokens);
    if (candidate->prefilled) {
        wt_rank_share(rank, &prefill);
        wt_rank_join(rank, prefill.sequence, prefill.total_tokens, prefill.held_bytes);
    } else if (candidate->offloaded_tokens) {
        wt_offload_add_load(rank, prefill, candidate->offloaded_tokens);
    } else {
        WT_PUSH(rank->prefills, prefill);
    }
}

void wt_rank_join(struct wt_rank *rank, struct wt_sequence sequence, int32_t context_tokens,
                  int64_t held_bytes)
{
    struct wt_lane *lane = rank->lane;
    int32_t steps = sequence.last_context - context_tokens + 1 + lane->lag;
    lane->steps_to_finish = lane->sequences.count ? WT_MIN(lane->steps_to_finish, steps) : steps;
    sequence.joining = true;
    WT_PUSH(lane->sequences, sequence);
    WT_PUSH(lane->contexts, context_tokens - lane->lag);
    lane->held_bytes += held_bytes;
    lane->joining++;
    lane->run.steps = 0;
    rank->decodes++;
}

static void give_back(struct wt_rank *rank, const struct wt_note *note, int32_t kept_tokens)
{
    if (!rank->spec->settings.no_prefix_cache) {
        trim_cache(rank);
        /* The state after its last token stays as well, though no prompt here goes on from it. */
        int64_t state_tokens = rank->spec->state_grid_tokens ? rank->spec->limits.state_tokens : 0;
        if (rank->spec->state_grid_tokens)
            wt_prefix_cache_keep_state(&rank->cache, note->prefix, 0);
        wt_prefix_cache_give_back(&rank->cache, note->request, note->prefix,
                                  (int32_t)WT_MIN(note->context_tokens + state_tokens, INT32_MAX),
                                  kept_tokens);
    }
    rank->own_bytes -= note->held_bytes;
    rank->running--;
    rank->blocked = false;
}

void wt_rank_finish(struct wt_rank *rank, const struct wt_note *note)
{
    if (rank->spec->limits.offload_tokens)
        wt_offload_use(rank, note->request, false);
    give_back(rank, note, 0);
}

static void preempt(struct wt_rank *rank, const struct wt_sequence *sequence, int32_t computed_tokens,
                    int64_t held_bytes)
{
    struct wt_journal *journal = rank->journal;
    struct wt_ticket *ticket = &journal->tickets[sequence->request];
    struct wt_note held = {.request = sequence->request,
                           .context_tokens = computed_tokens,
                           .prefix = sequence->prefix,
                           .held_bytes = held_bytes};
    int32_t prompt_tokens = journal->workload->requests[sequence->request].prompt_tokens;
    give_back(rank, &held,
              rank->spec->scheduler->caches_preempted_output ? computed_tokens
                                                             : WT_MIN(computed_tokens, prompt_tokens));
    stop_coasting(rank);
    journal->preemptions++;
    ticket->preempted = true;
    wt_queue_prepend(&rank->waiting, journal->tickets, sequence->request);
}

void wt_rank_preempt_decode(struct wt_rank *rank, struct wt_lane *lane, size_t index)
{
    struct wt_sequence *sequence = &lane->sequences.items[index];
    int32_t *context = &lane->contexts.items[index];
    int64_t held_bytes = wt_own_bytes(rank->spec, sequence, *context, 1);
    rank->journal->tickets[sequence->request].known_tokens = *context;
    preempt(rank, sequence, *context - 1, held_bytes);
    if (!sequence->joining)
        WT_PUSH(rank->notes, (struct wt_note){.kind = WT_NOTE_PREEMPTED,
                                              .request = sequence->request,
                                              .lane = (int32_t)(lane - rank->lanes)});
    lane->held_bytes -= held_bytes;
    lane->joining -= sequence->joining;
    rank->decodes--;
    lane->contexts.count = --lane->sequences.count;
    memmove(sequence, sequence + 1, (lane->sequences.count - index) * sizeof *sequence);
    memmove(context, context + 1, (lane->contexts.count - index) * sizeof *context);
}

void wt_rank_preempt_last_prefill(struct wt_rank *rank)
{
    const struct wt_prefill *prefill = &rank->prefills.items[--rank->prefills.count];
    preempt(rank, &prefill->sequence, prefill->computed_tokens, prefill->held_bytes);
}
