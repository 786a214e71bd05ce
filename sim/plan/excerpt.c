#include "sim/plan/excerpt.h"

#include "base/memory.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>

static size_t count_blocks(const struct wt_workload *workload)
{
    size_t blocks = 0;
    for (size_t i = 0; i < workload->count; i++)
        blocks = WT_MAX(blocks, workload->requests[i].first_block + workload->requests[i].block_count);
    return blocks;
}

static struct wt_workload like(const struct wt_workload *from, size_t count, size_t blocks)
{
    struct wt_workload made = *from;
    made.count = count;
    made.requests = wt_alloc(count + 1, sizeof *made.requests);
    made.block_ids = blocks ? wt_alloc(blocks, sizeof *made.block_ids) : NULL;
    return made;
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
    return made;
}

static int64_t tokens_of(const struct wt_request *request)
{
    return (int64_t)request->prompt_tokens + request->output_tokens;
}

struct wt_workload wt_excerpt_busiest(const struct wt_workload *from, size_t count, size_t stride)
{
    const struct wt_request *requests = from->requests;
    count = WT_MIN(count, from->count);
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
    size_t kept = (count + stride - 1) / stride, *indexes = wt_alloc(kept + 1, sizeof *indexes);
    for (size_t i = 0; i < kept; i++)
        indexes[i] = start + i * stride;
    struct wt_workload made = wt_excerpt(from, indexes, kept);
    free(indexes);
    return made;
}

static int by_lengths(const void *a, const void *b)
{
    const struct wt_request *left = a, *right = b;
    int longer = left->prompt_tokens - right->prompt_tokens;
    return longer ? longer : left->output_tokens - right->output_tokens;
}

static const struct wt_request *at_quantile(const struct wt_workload *sorted, double quantile)
{
    return &sorted->requests[(size_t)(quantile * (double)sorted->count)];
}

/* How far a sample's mean lengths are from the workload's, if it takes this point of each stratum. */
static double bias(const struct wt_workload *sorted, size_t count, double offset)
{
    double prompts[2] = {0}, outputs[2] = {0};
    for (size_t i = 0; i < sorted->count; i++) {
        prompts[0] += sorted->requests[i].prompt_tokens / (double)sorted->count;
        outputs[0] += sorted->requests[i].output_tokens / (double)sorted->count;
    }
    for (size_t i = 0; i < count; i++) {
        const struct wt_request *request = at_quantile(sorted, ((double)i + offset) / (double)count);
        prompts[1] += request->prompt_tokens / (double)count;
        outputs[1] += request->output_tokens / (double)count;
    }
    return fabs(prompts[1] / prompts[0] - 1) + fabs(outputs[1] / outputs[0] - 1);
}

struct wt_workload wt_excerpt_typical(const struct wt_workload *from, size_t count)
{
    enum { TRIES = 16 };
    struct wt_workload sorted = {wt_duplicate(from->requests, from->count * sizeof *from->requests),
                                 .count = from->count};
    qsort(sorted.requests, sorted.count, sizeof *sorted.requests, by_lengths);
    double offset = 0, least = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        double tried = (i + 0.5) / TRIES, error = bias(&sorted, count, tried);
        if (error < least)
            least = error, offset = tried;
    }
    struct wt_workload made = like(from, count, 0);
    struct wt_random random = {0};
    for (size_t i = 0; i < count; i++) {
        const struct wt_request *request = at_quantile(&sorted, ((double)i + offset) / (double)count);
        size_t place = wt_random_below(&random, i + 1);
        made.requests[i] = made.requests[place];
        made.requests[place] = (struct wt_request){.prompt_tokens = request->prompt_tokens,
                                                   .output_tokens = request->output_tokens};
    }
    free(sorted.requests);
    return made;
}

struct wt_workload wt_excerpt_repeated(const struct wt_workload *from, size_t copies, int64_t period_ns)
{
    size_t blocks = from->block_ids ? count_blocks(from) : 0;
    struct wt_workload made = like(from, copies * from->count, copies * blocks);
    struct wt_random random = {0};
    uint64_t salt = 0;
    for (size_t copy = 0; copy < copies; copy++, salt = wt_random_next(&random) >> 1) {
        for (size_t i = 0; i < from->count; i++) {
            struct wt_request *request = &made.requests[copy * from->count + i];
            *request = from->requests[i];
            request->arrival_ns += (int64_t)copy * period_ns;
            request->first_block += copy * blocks;
        }
        for (size_t i = 0; made.block_ids && i < blocks; i++)
            made.block_ids[copy * blocks + i] = (int64_t)((uint64_t)from->block_ids[i] ^ salt);
    }
    return made;
}
