/* One scheduler with its queue and its KV cache: a data-parallel rank of a replica.
 *
 * A sequence's context is what it attends to in its next step, the new token included. The scheduler runs
 * ahead of the GPU, so a step changes the sequences when it is planned, and leaves notes for when it has
 * ended. */
#ifndef WT_SIM_ESTIMATE_RANK_H
#define WT_SIM_ESTIMATE_RANK_H

#include "sim/estimate/journal.h"
#include "sim/estimate/spec.h"
#include "sim/serving/prefix_cache.h"

struct wt_sequence {
    int32_t request;
    int32_t last_context; /* That of the step that gives its last token here. */
    struct wt_prefix prefix;
    int64_t turn; /* Later admissions have higher ones. */
    bool joining; /* It has not yet decoded in its lane. */
};

struct wt_prefill {
    struct wt_sequence sequence;
    int32_t computed_tokens, total_tokens;
    int32_t
        matched_tokens; /* Those that an earlier prompt had too, whether or not it could resume after them. */
    int32_t chunk_tokens; /* In the step that is being planned. */
    int64_t held_bytes;
};

/* One whose cache is on its way back from host memory. */
struct wt_host_load {
    struct wt_prefill prefill;
    int32_t tokens;
    bool seen;       /* To have ended. */
    int64_t end_ns;  /* 0 until the copy is started. */
    int64_t next_ns; /* When the engine next does something about it. */
};

/* Sequences that decode together. There is a lane for each pipeline stage, and they take turns. While nothing
 * else happens a lane coasts: its steps were priced in advance, and touch none of its sequences. */
struct wt_lane {
    WT_ARRAY(struct wt_sequence) sequences;
    WT_ARRAY(int32_t) contexts; /* Each is `lag` too low. */
    int32_t lag, joining;
    int32_t steps_to_finish; /* Of the first to finish, counted as the contexts are. */
    int64_t held_bytes;
    struct wt_step_run run;
    int32_t run_step,
        roomy_steps; /* The next of the run, and those for which the cache is sure to have room. */
    enum wt_launch launch;
    int32_t padded_tokens;
    int64_t delivered_ns; /* When its latest tokens reached their clients. */
    int64_t streamed_ns,
        unstreamed_steps; /* If a chunk has several tokens: when the last was sent; the steps since. */
};

static inline int32_t wt_coasting_steps(const struct wt_lane *lane)
{
    return WT_MIN(lane->run.steps, lane->roomy_steps) - lane->run_step;
}

struct wt_note {
    enum wt_note_kind { WT_NOTE_TOKEN, WT_NOTE_FINISH, WT_NOTE_PREEMPTED } kind;
    int32_t request, lane, context_tokens;
    struct wt_prefix prefix;
    int64_t held_bytes;
};

struct wt_rank {
    const struct wt_replica_spec *spec;
    struct wt_journal *journal;
    bool hands_over; /* It only prefills. */
    struct wt_queue waiting;
    bool blocked; /* The first in the queue needs something to finish. */
    WT_ARRAY(struct wt_prefill) prefills;
    struct wt_lane *lanes, *lane; /* All, and the one whose turn it is. */
    int32_t decodes;              /* In all lanes. */
    int32_t running;              /* Prefills, decodes, and those whose last step is in flight. */
    int64_t admissions, decode_steps;
    int64_t own_bytes; /* Held by sequences, besides shared pieces. */
    struct wt_prefix_cache cache, host_cache;
    WT_ARRAY(struct wt_host_load) loads; /* They count as running. */
    int64_t link_free_ns;
    WT_ARRAY(struct wt_note) notes;
    size_t first_note; /* That of the oldest step in flight. */
    WT_ARRAY(int32_t) batch_queries;
    WT_ARRAY(int32_t) batch_contexts;
    uint64_t adapter_digest; /* Of the latest step. */
    /* For a scheduler that reserves room: the share of the remaining output that it reserved at that decode
     * step. */
    double reserve_share;
    int64_t reserve_step;
    /* For one that looks for new requests now and then: when it last did, and the decode step that it counts
     * from. */
    int64_t intake_ns, intake_step;
    bool prefilled_last;
};

void wt_rank_init(struct wt_rank *rank, const struct wt_replica_spec *spec, struct wt_journal *journal,
                  bool hands_over);
void wt_rank_release(struct wt_rank *rank);

static inline int64_t wt_rank_next_queued_ns(const struct wt_rank *rank)
{
    return rank->waiting.count ? rank->journal->tickets[rank->waiting.first].ready_ns : WT_NEVER;
}

static inline int64_t wt_rank_next_load_ns(const struct wt_rank *rank)
{
    return rank->loads.count ? rank->loads.items[0].next_ns : WT_NEVER;
}

/* A request that is blocked by loads has to wait for them. */
static inline int64_t wt_rank_next_ready_ns(const struct wt_rank *rank)
{
    if (!rank->loads.count)
        return wt_rank_next_queued_ns(rank);
    return WT_MIN(wt_rank_next_load_ns(rank), rank->blocked ? WT_NEVER : wt_rank_next_queued_ns(rank));
}

static inline int64_t wt_rank_free_bytes(const struct wt_rank *rank)
{
    return rank->spec->kv_bytes - rank->own_bytes - rank->cache.used_tokens * rank->spec->token_bytes;
}

/* What a sequence holds besides its shared pieces. */
static inline int64_t wt_own_bytes(const struct wt_replica_spec *spec, const struct wt_sequence *sequence,
                                   int32_t context_tokens, int32_t query_tokens)
{
    return wt_kv_bytes(spec, context_tokens, query_tokens) - sequence->prefix.tokens * spec->token_bytes;
}

/* The first in the queue, as it would start now. */
struct wt_candidate {
    struct wt_prefill prefill;
    struct wt_prefix_match match;
    int64_t needed_bytes; /* Of those that are free, for all of its prompt. */
    bool prefilled;
    int32_t offloaded_tokens; /* Those after its computed ones that host memory has. */
};

/* False if there is none, or no place for another. */
bool wt_rank_next_candidate(struct wt_rank *rank, int64_t now_ns, struct wt_candidate *candidate);
/* One that is prefilled joins the decodes, one with offloaded tokens the loads, and any other becomes the
 * last of the prefills. */
void wt_rank_admit(struct wt_rank *rank, const struct wt_candidate *candidate, int32_t chunk_tokens);
void wt_rank_give_chunk(struct wt_rank *rank, struct wt_prefill *prefill, int32_t chunk_tokens);
/* Lets later requests share the prompt, if this chunk completes it. */
void wt_rank_share(struct wt_rank *rank, struct wt_prefill *prefill);
/* Both send a sequence back to the head of the queue. Lanes must have no lag. */
void wt_rank_preempt_decode(struct wt_rank *rank, struct wt_lane *lane, size_t index);
void wt_rank_preempt_last_prefill(struct wt_rank *rank);

/* Moves a sequence, and the bytes that it holds, into the lane whose turn it is. */
void wt_rank_join(struct wt_rank *rank, struct wt_sequence sequence, int32_t context_tokens,
                  int64_t held_bytes);
/* Frees what a sequence held, once its last step has ended. */
void wt_rank_finish(struct wt_rank *rank, const struct wt_note *note);

#endif
