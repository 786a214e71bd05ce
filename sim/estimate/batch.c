#include "sim/estimate/batch.h"

#include "sim/estimate/features.h"
#include "sim/estimate/learned.h"

#include <string.h>

/* Brings the contexts up to date, and takes the memory for the next token of each. */
static void catch_up(struct wt_rank *rank, struct wt_lane *lane)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < lane->sequences.count; i++) {
        lane->contexts.items[i] += lane->lag;
        bytes += wt_own_bytes(rank->spec, &lane->sequences.items[i], lane->contexts.items[i], 1);
    }
    rank->own_bytes += bytes - lane->held_bytes;
    lane->held_bytes = bytes;
    lane->steps_to_finish -= lane->lag;
    lane->lag = 0;
}

static void note_token(struct wt_rank *rank, const struct wt_sequence *sequence)
{
    WT_PUSH(rank->notes, (struct wt_note){.kind = WT_NOTE_TOKEN, .request = sequence->request});
}

static void note_finish(struct wt_rank *rank, const struct wt_sequence *sequence, int64_t held_bytes)
{
    WT_PUSH(rank->notes, (struct wt_note){.kind = WT_NOTE_FINISH,
                                          .request = sequence->request,
                                          .context_tokens = sequence->last_context,
                                          .prefix = sequence->prefix,
                                          .held_bytes = held_bytes});
}

static void drop_finished(struct wt_rank *rank, struct wt_lane *lane)
{
    size_t kept = 0;
    lane->steps_to_finish = INT32_MAX;
    for (size_t i = 0; i < lane->sequences.count; i++) {
        const struct wt_sequence *sequence = &lane->sequences.items[i];
        int32_t steps = sequence->last_context - lane->contexts.items[i] + 1;
        if (steps > lane->lag) {
            lane->steps_to_finish = WT_MIN(lane->steps_to_finish, steps);
            lane->contexts.items[kept] = lane->contexts.items[i];
            lane->sequences.items[kept++] = *sequence;
            continue;
        }
        int64_t held_bytes = wt_own_bytes(rank->spec, sequence, sequence->last_context, 1);
        note_finish(rank, sequence, held_bytes);
        lane->held_bytes -= held_bytes;
        lane->run.steps = 0;
        rank->decodes--;
    }
    lane->sequences.count = lane->contexts.count = kept;
}

static void decode(struct wt_rank *rank, struct wt_planned_step *step, struct wt_step_output *output)
{
    struct wt_lane *lane = rank->lane;
    step->sequences = output->tokens = (int32_t)lane->sequences.count;
    output->continuing = output->tokens - lane->joining;
    output->decoded = true;
    for (size_t i = lane->sequences.count; lane->joining > 0; lane->joining--) {
        lane->sequences.items[--i].joining = false;
        note_token(rank, &lane->sequences.items[i]);
    }
    rank->decode_steps++;
    if (++lane->lag == lane->steps_to_finish)
        drop_finished(rank, lane);
}

static void coast(struct wt_rank *rank, struct wt_planned_step *step, struct wt_step_output *output)
{
    struct wt_lane *lane = rank->lane;
    step->launch = lane->launch;
    step->tokens = (int32_t)lane->sequences.count;
    step->padded_tokens = lane->padded_tokens;
    step->cost = &lane->run.mean;
    step->scale = 1 + lane->run.growth * (lane->run_step++ - (lane->run.steps - 1) / 2.0);
    decode(rank, step, output);
}

/* Between steps the queries are all 1. */
static void reserve_batch(struct wt_rank *rank, size_t sequences)
{
    while (rank->batch_queries.count < sequences) {
        WT_PUSH(rank->batch_queries, 1);
        WT_PUSH(rank->batch_contexts, 0);
    }
}

static int32_t steps_with_room(const struct wt_rank *rank)
{
    const struct wt_replica_spec *spec = rank->spec;
    int64_t block = spec->settings.block_tokens;
    int64_t round_bytes =
        rank->decodes * (block * (spec->token_bytes + spec->window_token_bytes) + spec->checkpoint_bytes);
    int64_t steps = 1 + WT_MAX(wt_rank_free_bytes(rank), 0) / round_bytes * block;
    return (int32_t)WT_MIN(steps, rank->lane->steps_to_finish);
}

/* The run ends when a sequence does, if not before. */
static void price_run(struct wt_rank *rank, struct wt_planned_step *step)
{
    const struct wt_replica_spec *spec = rank->spec;
    struct wt_lane *lane = rank->lane;
    int32_t count = (int32_t)lane->sequences.count;
    reserve_batch(rank, lane->sequences.count);
    struct wt_batch batch = {count, rank->batch_queries.items, lane->contexts.items, .sampled = count};
    lane->launch = wt_launch_of(spec, false, count, &batch.padded_tokens);
    lane->padded_tokens = batch.padded_tokens;
    lane->run = wt_step_run(spec->stepper, &batch, lane->steps_to_finish);
    lane->run_step = 0;
    if (spec->features.lora.adapters) {
        double base_ns = lane->run.mean.total_ns;
        wt_add_adapters(rank, lane->sequences.count, count, batch.padded_tokens, &lane->run.mean, step);
        lane->run.growth *= base_ns / lane->run.mean.total_ns;
    }
}

static void price_with_prefills(struct wt_rank *rank, size_t decodes, struct wt_planned_step *step)
{
    reserve_batch(rank, decodes + rank->prefills.count);
    int32_t *queries = rank->batch_queries.items, *contexts = rank->batch_contexts.items;
    int32_t tokens = (int32_t)decodes;
    struct wt_batch batch = {tokens, queries, contexts, .sampled = tokens};
    if (decodes)
        memcpy(contexts, rank->lane->contexts.items, decodes * sizeof *contexts);
    WT_EACH(prefill, rank->prefills)
        if (prefill->chunk_tokens) {
            tokens += queries[batch.sequences] = prefill->chunk_tokens;
            contexts[batch.sequences++] = prefill->computed_tokens + prefill->chunk_tokens;
            batch.sampled++;
        }
    if (rank->spec->drafter) {
        tokens = wt_price_with_drafts(rank, &batch, (int32_t)decodes, step);
    } else {
        step->launch = wt_launch_of(rank->spec, true, tokens, &batch.padded_tokens);
        step->own_cost = wt_step_quick(rank->spec->stepper, &batch);
    }
    if (rank->spec->features.lora.adapters)
        wt_add_adapters(rank, decodes, tokens, batch.padded_tokens, &step->own_cost, step);
    step->tokens = tokens;
    step->padded_tokens = batch.padded_tokens;
    step->cost = &step->own_cost;
    step->scale = 1;
    for (size_t i = decodes; i < (size_t)batch.sequences; i++)
        queries[i] = 1;
}

static void advance_prefills(struct wt_rank *rank, struct wt_planned_step *step,
                             struct wt_step_output *output)
{
    size_t kept = 0;
    WT_EACH(prefill, rank->prefills) {
        step->sequences += prefill->chunk_tokens > 0;
        prefill->computed_tokens += prefill->chunk_tokens;
        prefill->chunk_tokens = 0;
        if (prefill->computed_tokens < prefill->total_tokens) {
            rank->prefills.items[kept++] = *prefill;
            continue;
        }
        output->tokens++;
        note_token(rank, &prefill->sequence);
        if (prefill->total_tokens == prefill->sequence.last_context)
            note_finish(rank, &prefill->sequence, prefill->held_bytes);
        else
            wt_rank_join(rank, prefill->sequence, prefill->total_tokens + 1, prefill->held_bytes);
    }
    rank->prefills.count = kept;
}

static void plan_afresh(struct wt_rank *rank, int64_t now_ns, struct wt_planned_step *step,
                        struct wt_step_output *output)
{
    int64_t earlier_admissions = rank->admissions;
    for (int32_t i = 0; i < rank->spec->layout.pp; i++)
        catch_up(rank, &rank->lanes[i]);
    bool with_decodes = rank->spec->scheduler->schedule(rank, now_ns) && rank->lane->sequences.count;
    bool with_prefills = false;
    WT_EACH(prefill, rank->prefills)
        with_prefills |= prefill->chunk_tokens > 0;
    step->admitted = (int32_t)(rank->admissions - earlier_admissions);
    /* Sequences with drafts move unevenly, so they never coast. */
    if (with_prefills || (with_decodes && rank->spec->drafter)) {
        price_with_prefills(rank, with_decodes ? rank->lane->sequences.count : 0, step);
        if (with_decodes && rank->spec->drafter)
            output->accepted = wt_accept_drafts(rank);
        if (with_decodes) {
            rank->lane->run.steps = 0;
            decode(rank, step, output);
        }
        advance_prefills(rank, step, output);
    } else if (with_decodes) {
        /* A full cache is looked at before every step, and mostly leaves the batch as it was. */
        if (rank->lane->run_step >= rank->lane->run.steps)
            price_run(rank, step);
        rank->lane->roomy_steps = rank->lane->run_step + steps_with_room(rank);
        coast(rank, step, output);
    }
}

void wt_plan_step(struct wt_rank *rank, int64_t now_ns, struct wt_planned_step *step,
                  struct wt_step_output *output)
{
    struct wt_lane *lane = ++rank->lane;
    if (lane == rank->lanes + rank->spec->layout.pp)
        lane = rank->lane = rank->lanes;
    size_t earlier_notes = rank->notes.count;
    step->sequences = step->admitted = 0;
    step->cost = NULL;
    step->extra_host_ns = step->before_wait_ns = step->after_wait_ns = 0;
    *output = (struct wt_step_output){.lane = (int32_t)(lane - rank->lanes)};
    bool quiet = rank->prefills.count == 0 && (rank->blocked || wt_rank_next_queued_ns(rank) > now_ns) &&
                 wt_rank_next_load_ns(rank) > now_ns;
    if (quiet && wt_coasting_steps(lane) > 0)
        coast(rank, step, output);
    else if (!quiet || lane->sequences.count)
        plan_afresh(rank, now_ns, step, output);
    if (step->cost && rank->spec->host == &rank->spec->learned_host)
        step->extra_host_ns += wt_learned_layers_ns(rank->spec, step, output->decoded);
    output->notes = (int32_t)(rank->notes.count - earlier_notes);
    for (size_t i = earlier_notes; i < rank->notes.count; i++)
        output->finished += rank->notes.items[i].kind == WT_NOTE_FINISH;
}

/* The first step of a run may have work for the host that the others lack. */
int32_t wt_steps_like(const struct wt_rank *rank, const struct wt_planned_step *last)
{
    const struct wt_lane *lane = rank->lane;
    if (last->cost != &lane->run.mean || lane->run_step < 2 || rank->prefills.count || rank->loads.count)
        return 0;
    return WT_MIN(wt_coasting_steps(lane), lane->steps_to_finish - lane->lag - 1);
}

void wt_skip_steps(struct wt_rank *rank, int32_t steps)
{
    rank->lane->run_step += steps;
    rank->lane->lag += steps;
    rank->decode_steps += steps;
}
