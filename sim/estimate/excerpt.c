#include "sim/estimate/excerpt.h"

#include "base/memory.h"
#include "base/random.h"
#include "sim/serving/samples.h"

#include <math.h>
#include <stdlib.h>

static struct wt_workload like(const struct wt_workload *from, size_t count, size_t blocks)
{
    struct wt_workload made = *from;
    made.count = count;
    made.requests = wt_alloc(count + 1, sizeof *made.requests);
    made.block_ids = blocks ? wt_alloc(blocks, sizeof *made.block_ids) : NULL;
    if (from->passages.items)
        made.passages.items =
            wt_duplicate(from->passages.items, from->passages.count * sizeof *from->passages.items);
    made.passages.capacity = made.passages.count;
    return made;
}

/* A turn still waits for the one before if that is among them. */
static void relink(struct wt_workload *made, size_t from_count, const size_t *indexes)
{
    int32_t *places = wt_alloc(from_count, sizeof *places);
    for (size_t i = 0; i < made->count; i++)
        places[indexes[i]] = (int32_t)i + 1;
    for (size_t i = 0; i < made->count; i++) {
        struct wt_request *request = &made->requests[i];
        size_t earlier = indexes[i] - (size_t)request->after;
        request->after = earlier < from_count && places[earlier] ? (int32_t)i + 1 - places[earlier] : 0;
    }
    free(places);
}

struct wt_workload wt_excerpt(const struct wt_workload *from, const size_t *indexes, size_t count)
{
    size_t blocks = 0;
    for (size_t i = 0; i < count; i++)
        blocks += from->requests[indexes[i]].block_count;
    struct wt_workload made = like(from, count, blocks);
    for (size_t i = 0, block = 0; i < count; i++) {
        const struct wt_request *request = &from->requests[indexes[i]];
        made.requests[i] = *request;
        made.requests[i].arrival_ns -= from->requests[indexes[0]].arrival_ns;
        made.requests[i].first_block = block;
        for (size_t k = 0; made.block_ids && k < request->block_count; k++)
            made.block_ids[block++] = from->block_ids[request->first_block + k];
    }
    if (from->turns_wait)
        relink(&made, from->count, indexes);
    return made;
}

static int64_t tokens_of(const struct wt_request *request)
{
    return (int64_t)request->prompt_tokens + request->output_tokens;
}

struct wt_workload wt_excerpt_view(const struct wt_workload *from, size_t first, size_t count)
{
    struct wt_workload view = *from;
    view.requests += first;
    view.count = count;
    return view;
}

size_t wt_busiest_start(const struct wt_workload *from, size_t count)
{
    const struct wt_request *requests = from->requests;
    size_t start = 0;
    double most_per_ns = 0;
    int64_t tokens = 0;
    for (size_t last = 0; last < from->count; last++) {
        tokens += tokens_of(&requests[last]);
        if (last + 1 < count)
            continue;
        size_t first = last + 1 - count;
        double per_ns = (double)tokens / (double)(1 + requests[last].arrival_ns - requests[first].arrival_ns);
        if (per_ns > most_per_ns)
            most_per_ns = per_ns, start = first;
        tokens -= tokens_of(&requests[first]);
    }
    return start;
}

struct wt_workload wt_excerpt_busiest(const struct wt_workload *from, size_t count, size_t stride)
{
    count = WT_MIN(count, from->count);
    size_t start = wt_busiest_start(from, count);
    size_t kept = (count + stride - 1) / stride, *indexes = wt_alloc(kept + 1, sizeof *indexes);
    for (size_t i = 0; i < kept; i++)
        indexes[i] = start + i * stride;
    struct wt_workload made = wt_excerpt(from, indexes, kept);
    free(indexes);
    return made;
}

/* Two lengths as one number, which sorts by the first. Both fit into a double's 53 bits. */
static const int64_t MINOR = 1 << 26;

static double pair(int64_t major, int64_t minor)
{
    return (double)(major * MINOR + minor);
}

/* The requests are cut into strata by their prompts, and each stratum is sorted by output. Then multiples of
 * two irrational numbers pick the stratum and the place in it, which covers both evenly from any start. */
struct wt_workload wt_excerpt_typical(const struct wt_workload *from, size_t count)
{
    enum { MOST_SORTED = 32768, STRATA = 128 };
    static const double STRATUM_STEP = 0.6180339887498949, PLACE_STEP = M_SQRT2 - 1;
    size_t sorted = WT_MIN(from->count, MOST_SORTED);
    double *pairs = wt_alloc(sorted, sizeof *pairs);
    for (size_t i = 0; i < sorted; i++) {
        const struct wt_request *request = &from->requests[i * from->count / sorted];
        pairs[i] = pair(request->prompt_tokens, request->output_tokens);
    }
    wt_sort_samples(pairs, sorted);
    size_t stratum = WT_MAX(sorted / STRATA, (size_t)sqrt((double)sorted));
    stratum = WT_MAX(stratum, 1);
    for (size_t i = 0; i < sorted; i++)
        pairs[i] = pair((int64_t)pairs[i] % MINOR, (int64_t)pairs[i] / MINOR);
    for (size_t first = 0; first < sorted; first += stratum)
        wt_sort_samples(pairs + first, WT_MIN(stratum, sorted - first));
    struct wt_workload lengths = *from;
    lengths.passages = (__typeof__(lengths.passages)){0};
    lengths.users = lengths.sessions = lengths.turns_wait = 0;
    struct wt_workload made = like(&lengths, count, 0);
    for (size_t i = 0; i < count; i++) {
        size_t first = (size_t)(fmod(0.5 + (double)i * STRATUM_STEP, 1) * (double)sorted) / stratum * stratum;
        double place = fmod(0.5 + (double)i * PLACE_STEP, 1) * (double)WT_MIN(stratum, sorted - first);
        int64_t chosen = (int64_t)pairs[first + (size_t)place];
        made.requests[i] = (struct wt_request){.prompt_tokens = (int32_t)(chosen % MINOR),
                                               .output_tokens = (int32_t)(chosen / MINOR)};
    }
    free(pairs);
    return made;
}

struct wt_workload wt_excerpt_cycled(const struct wt_workload *from, size_t count, int64_t period_ns)
{
    size_t blocks = 0;
    for (size_t i = 0; from->block_ids && i < count; i++)
        blocks += from->requests[i % from->count].block_count;
    struct wt_workload made = like(from, count, blocks);
    struct wt_random random = {0};
    for (size_t i = 0, block = 0, copy = 0, salt = 0; i < count; copy++, salt = wt_random_next(&random) >> 1)
        for (const struct wt_request *one = from->requests; one < from->requests + from->count && i < count;
             one++, i++) {
            made.requests[i] = *one;
            made.requests[i].arrival_ns += (int64_t)copy * period_ns;
            made.requests[i].first_block = block;
            made.requests[i].copy += (uint32_t)salt;
            made.requests[i].session += one->session ? (int32_t)copy * from->sessions : 0;
            for (size_t k = 0; made.block_ids && k < one->block_count; k++)
                made.block_ids[block++] = (int64_t)((uint64_t)from->block_ids[one->first_block + k] ^ salt);
        }
    made.sessions *= (int32_t)((count + from->count - 1) / WT_MAX(from->count, 1));
    return made;
}
