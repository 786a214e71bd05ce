#include "sim/serving/prefix_cache.h"

#include "base/random.h"

#include <stdbool.h>
#include <stdlib.h>

enum { FIRST_BUCKETS = 64 };

/* A stretch of a prompt that others may share. Its key covers all that comes before it. */
struct stretch {
    uint64_t key;
    int32_t start, tokens;
    size_t next_block; /* Or the next of the passages. */
    int32_t *passages;
};

static uint64_t mix(uint64_t key, uint64_t value)
{
    struct wt_random random = {key};
    random.state = wt_random_next(&random) ^ value;
    return wt_random_next(&random);
}

static uint64_t own_key(int32_t request, struct wt_prefix after)
{
    return mix(~(uint64_t)after.tokens, (uint64_t)request);
}

/* Release its passages with free(). */
static struct stretch before_prompt(const struct wt_workload *workload, int32_t index)
{
    const struct wt_request *request = &workload->requests[index];
    return (struct stretch){.passages = request->passage ? wt_workload_passages(workload, request) : NULL};
}

/* Gives the workload's common prefix, and then each of the request's blocks or passages. Requests of
 * different adapters share nothing. */
static bool next_stretch(struct stretch *stretch, const struct wt_workload *workload, int32_t index)
{
    const struct wt_request *request = &workload->requests[index];
    stretch->start += stretch->tokens;
    if (workload->adapters && stretch->start == 0)
        stretch->key = (uint64_t)wt_workload_adapter(workload, (size_t)index);
    if (stretch->start < workload->prefix_tokens) {
        stretch->tokens = workload->prefix_tokens;
        return true;
    }
    if (stretch->start >= request->prompt_tokens)
        return false;
    if (stretch->passages) {
        int32_t passage = stretch->passages[stretch->next_block++];
        int32_t end = workload->prefix_tokens + workload->passages.items[passage].end_tokens;
        stretch->key = mix(stretch->key, wt_passage_key(workload, request, passage));
        stretch->tokens = WT_MIN(end, request->prompt_tokens) - stretch->start;
        return passage;
    }
    if (stretch->next_block == request->block_count)
        return false;
    stretch->key =
        mix(stretch->key, (uint64_t)workload->block_ids[request->first_block + stretch->next_block++]);
    stretch->tokens = WT_MIN(wt_workload_block_tokens(workload), request->prompt_tokens - stretch->start);
    return true;
}

static int32_t *bucket_of(const struct wt_prefix_cache *cache, uint64_t key)
{
    return &cache->buckets[key & (cache->bucket_count - 1)];
}

static int32_t find(const struct wt_prefix_cache *cache, uint64_t key)
{
    int32_t id = cache->buckets ? *bucket_of(cache, key) : 0;
    while (id && cache->pieces.items[id].key != key)
        id = cache->pieces.items[id].next_in_bucket;
    return id;
}

static void file(struct wt_prefix_cache *cache, int32_t id)
{
    int32_t *bucket = bucket_of(cache, cache->pieces.items[id].key);
    cache->pieces.items[id].next_in_bucket = *bucket;
    *bucket = id;
}

static void make_head(struct wt_prefix_cache *cache)
{
    if (cache->pieces.count == 0)
        WT_PUSH(cache->pieces, (struct wt_piece){0});
}

/* Called only when no piece is spare, so all of them are filed again. */
static int32_t grow(struct wt_prefix_cache *cache)
{
    make_head(cache);
    if (cache->pieces.count > cache->bucket_count) {
        cache->bucket_count = WT_MAX(2 * cache->bucket_count, FIRST_BUCKETS);
        free(cache->buckets);
        cache->buckets = wt_alloc(cache->bucket_count, sizeof *cache->buckets);
        for (size_t id = 1; id < cache->pieces.count; id++)
            file(cache, (int32_t)id);
    }
    WT_PUSH(cache->pieces, (struct wt_piece){0});
    return (int32_t)cache->pieces.count - 1;
}

/* The piece is empty, and has one user. */
static int32_t add(struct wt_prefix_cache *cache, uint64_t key, int32_t parent)
{
    int32_t id = cache->first_spare ? cache->first_spare : grow(cache);
    cache->first_spare = cache->pieces.items[id].next_in_bucket;
    cache->pieces.items[id] = (struct wt_piece){.key = key, .users = 1, .parent = parent};
    file(cache, id);
    return id;
}

static void leave_queue(struct wt_prefix_cache *cache, int32_t id)
{
    struct wt_piece *pieces = cache->pieces.items, *piece = &pieces[id];
    pieces[piece->older].newer = piece->newer;
    pieces[piece->newer].older = piece->older;
    pieces[piece->newer].spent_tokens += piece->spent_tokens;
    cache->queued_tokens -= piece->tokens;
}

static void discard(struct wt_prefix_cache *cache, int32_t id)
{
    struct wt_piece *pieces = cache->pieces.items;
    leave_queue(cache, id);
    int32_t *link = bucket_of(cache, pieces[id].key);
    while (*link != id)
        link = &pieces[*link].next_in_bucket;
    *link = pieces[id].next_in_bucket;
    pieces[id].next_in_bucket = cache->first_spare;
    cache->first_spare = id;
}

static void use(struct wt_prefix_cache *cache, int32_t id)
{
    if (cache->pieces.items[id].users++ == 0) {
        leave_queue(cache, id);
        cache->used_tokens += cache->pieces.items[id].tokens;
    }
}

static void lengthen(struct wt_prefix_cache *cache, int32_t id, int32_t tokens)
{
    int32_t more = WT_MAX(tokens - cache->pieces.items[id].tokens, 0);
    cache->pieces.items[id].tokens += more;
    cache->used_tokens += more;
}

static void stop_using(struct wt_prefix_cache *cache, int32_t id)
{
    struct wt_piece *head = cache->pieces.items, *piece = head + id;
    if (--piece->users)
        return;
    cache->used_tokens -= piece->tokens;
    cache->queued_tokens += piece->tokens;
    piece->spent_tokens = head->spent_tokens;
    head->spent_tokens = 0;
    piece->older = head->older;
    piece->newer = 0;
    head[head->older].newer = id;
    head->older = id;
}

void wt_prefix_cache_release(struct wt_prefix_cache *cache)
{
    free(cache->pieces.items);
    free(cache->buckets);
}

void wt_prefix_cache_trim(struct wt_prefix_cache *cache, int64_t room_tokens)
{
    for (int64_t excess; (excess = cache->queued_tokens - WT_MAX(room_tokens, 0)) > 0;) {
        int32_t id = cache->pieces.items[0].newer;
        struct wt_piece *oldest = &cache->pieces.items[id];
        if (oldest->spent_tokens) {
            int64_t overwritten = WT_MIN(excess, oldest->spent_tokens);
            oldest->spent_tokens -= overwritten;
            cache->queued_tokens -= overwritten;
        } else if (excess < oldest->tokens) {
            oldest->tokens -= (int32_t)excess;
            cache->queued_tokens -= excess;
        } else {
            discard(cache, id);
        }
    }
}

struct wt_prefix_match wt_prefix_cache_match(const struct wt_prefix_cache *cache,
                                             const struct wt_workload *workload, int32_t request)
{
    struct wt_prefix_match match = {0};
    struct stretch stretch = before_prompt(workload, request);
    while (next_stretch(&stretch, workload, request)) {
        int32_t id = find(cache, stretch.key);
        if (!id)
            break;
        const struct wt_piece *piece = &cache->pieces.items[id];
        match.shared = (struct wt_prefix){stretch.start + WT_MIN(piece->tokens, stretch.tokens), id};
        match.queued_tokens += piece->users ? 0 : piece->tokens;
        if (piece->tokens < stretch.tokens)
            break;
    }
    free(stretch.passages);
    int32_t own = find(cache, own_key(request, match.shared));
    match.own_tokens = own ? cache->pieces.items[own].tokens : 0;
    return match;
}

void wt_prefix_cache_take(struct wt_prefix_cache *cache, int32_t request, const struct wt_prefix_match *match)
{
    for (int32_t id = match->shared.last_piece; id; id = cache->pieces.items[id].parent)
        use(cache, id);
    if (match->own_tokens)
        discard(cache, find(cache, own_key(request, match->shared)));
}

void wt_prefix_cache_share(struct wt_prefix_cache *cache, const struct wt_workload *workload, int32_t request,
                           struct wt_prefix *prefix)
{
    struct stretch stretch = before_prompt(workload, request);
    while (next_stretch(&stretch, workload, request)) {
        if (stretch.start + stretch.tokens <= prefix->tokens)
            continue;
        int32_t id = find(cache, stretch.key);
        if (!id)
            id = add(cache, stretch.key, prefix->last_piece);
        else if (id != prefix->last_piece)
            use(cache, id);
        lengthen(cache, id, stretch.tokens);
        *prefix = (struct wt_prefix){stretch.start + stretch.tokens, id};
    }
    free(stretch.passages);
}

void wt_prefix_cache_keep_state(struct wt_prefix_cache *cache, struct wt_prefix prefix, int32_t tokens)
{
    struct wt_piece *pieces = cache->pieces.items;
    int32_t id = tokens > 0 && tokens <= prefix.tokens ? prefix.last_piece : 0;
    for (int32_t end = prefix.tokens; id && pieces[id].parent && end - pieces[id].tokens >= tokens;
         id = pieces[id].parent)
        end -= pieces[id].tokens;
    cache->state_turns += !id || pieces[id].state_tokens != tokens;
    if (id && tokens >= pieces[id].state_tokens) {
        pieces[id].state_tokens = tokens;
        pieces[id].state_turn = cache->state_turns;
    }
}

int32_t wt_prefix_cache_find_state(const struct wt_prefix_cache *cache, struct wt_prefix prefix,
                                   int32_t most_tokens, int64_t slots)
{
    for (int32_t id = prefix.last_piece; id; id = cache->pieces.items[id].parent) {
        const struct wt_piece *piece = &cache->pieces.items[id];
        if (piece->state_tokens && piece->state_tokens <= WT_MIN(prefix.tokens, most_tokens) &&
            cache->state_turns - piece->state_turn < slots)
            return piece->state_tokens;
    }
    return 0;
}

void wt_prefix_cache_give_back(struct wt_prefix_cache *cache, int32_t request, struct wt_prefix prefix,
                               int32_t tokens, int32_t kept_tokens)
{
    int32_t spent_tokens = WT_MAX(tokens - WT_MAX(prefix.tokens, kept_tokens), 0);
    make_head(cache);
    cache->pieces.items[0].spent_tokens += spent_tokens;
    cache->queued_tokens += spent_tokens;
    if (kept_tokens > prefix.tokens) {
        int32_t own = add(cache, own_key(request, prefix), 0);
        lengthen(cache, own, kept_tokens - prefix.tokens);
        stop_using(cache, own);
    }
    for (int32_t id = prefix.last_piece; id; id = cache->pieces.items[id].parent)
        stop_using(cache, id);
}
