/* The part of a KV cache that outlives its requests. Prompts that start alike share a chain of pieces. Pieces
 * that nobody uses wait in a queue with all other freed tokens, and the oldest are overwritten first. */
#ifndef WT_SIM_SERVING_PREFIX_CACHE_H
#define WT_SIM_SERVING_PREFIX_CACHE_H

#include "base/memory.h"
#include "traces/workload.h"

/* Links are indexes into the pieces, of which 0 stands for none and heads the queue. */
struct wt_piece {
    uint64_t key;
    int32_t tokens, users;
    int32_t parent, next_in_bucket, older, newer;
    int64_t spent_tokens; /* Just ahead of it in the queue, and of no use to any later prompt. */
    /* The prompt's tokens that the last recurrent state within it stands for, or 0; when that was last used.
     */
    int32_t state_tokens;
    int64_t state_turn;
};

/* All zeros is an empty one. */
struct wt_prefix_cache {
    WT_ARRAY(struct wt_piece) pieces;
    int32_t *buckets;
    size_t bucket_count;
    int32_t first_spare;
    int64_t used_tokens, queued_tokens;
    int64_t state_turns; /* How many states have been kept. */
};

/* The leading tokens of a prompt that are in shared pieces. */
struct wt_prefix {
    int32_t tokens, last_piece;
};

struct wt_prefix_match {
    struct wt_prefix shared;
    int32_t queued_tokens; /* Those of the shared ones that nobody uses now. */
    int32_t own_tokens;    /* What follows them, left from when the request was preempted. */
};

void wt_prefix_cache_release(struct wt_prefix_cache *cache);
/* Overwrites the oldest of the queue until it fits. */
void wt_prefix_cache_trim(struct wt_prefix_cache *cache, int64_t room_tokens);

struct wt_prefix_match wt_prefix_cache_match(const struct wt_prefix_cache *cache,
                                             const struct wt_workload *workload, int32_t request);
/* Takes a match that was just made out of the queue. */
void wt_prefix_cache_take(struct wt_prefix_cache *cache, int32_t request,
                          const struct wt_prefix_match *match);
/* Once a prompt is computed, puts all of it that others may share into pieces. */
void wt_prefix_cache_share(struct wt_prefix_cache *cache, const struct wt_workload *workload, int32_t request,
                           struct wt_prefix *prefix);

/* Recurrent layers can resume a prompt only where their state was kept. This keeps the one after `tokens`,
 * which is of use if a piece of the prefix has that token. */
void wt_prefix_cache_keep_state(struct wt_prefix_cache *cache, struct wt_prefix prefix, int32_t tokens);
/* The most tokens of a prefix, up to `most_tokens`, that one of the last `slots` states stands for. */
int32_t wt_prefix_cache_find_state(const struct wt_prefix_cache *cache, struct wt_prefix prefix,
                                   int32_t most_tokens, int64_t slots);

/* Queues a sequence of `tokens`, its end first. The request will come back for the first `kept_tokens`. */
void wt_prefix_cache_give_back(struct wt_prefix_cache *cache, int32_t request, struct wt_prefix prefix,
                               int32_t tokens, int32_t kept_tokens);

#endif
