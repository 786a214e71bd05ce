/* It is to bring about each kind of step at two sizes in each bracket. The engine makes the batches, so a
 * slow GPU, on which the rounds overlap, only gives other ones. Time between the rounds costs nothing. */
#include "sim/learn/probes.h"

#include "base/memory.h"

#include <math.h>

enum { LONGEST_PROMPT = 20000, MOST_AT_ONCE = 300 };
static const int64_t MILLISECOND_NS = 1000000;

struct probes {
    WT_ARRAY(struct wt_request) requests;
    int64_t now_ns;
    int32_t context_tokens;
};

static void send(struct probes *probes, int32_t prompt_tokens, int32_t output_tokens)
{
    output_tokens = WT_MIN(output_tokens, probes->context_tokens / 2);
    WT_PUSH(probes->requests,
            (struct wt_request){probes->now_ns, WT_MIN(prompt_tokens, probes->context_tokens - output_tokens),
                                .output_tokens = output_tokens});
}

static void pause_for(struct probes *probes, int64_t milliseconds)
{
    probes->now_ns += milliseconds * MILLISECOND_NS;
}

/* A power of two, and one of about 0.7 of the next that no graph has exactly. */
static int32_t rung(int index)
{
    int32_t power = 2 << index / 2;
    return index % 2 ? (int32_t)lround(1.4 * power) | 1 : power;
}

/* Each prompt alone, and then beside a few decodes. The longest take several steps. */
static void climb(struct probes *probes)
{
    for (int i = 0; i == 0 || rung(i - 1) < WT_MIN(LONGEST_PROMPT, probes->context_tokens); i++) {
        int32_t tokens = WT_MIN(rung(i), LONGEST_PROMPT);
        send(probes, tokens, 2);
        pause_for(probes, 300 + tokens / 8);
        for (int decode = 0; decode <= i % 3; decode++)
            send(probes, 20 + 7 * decode, 12);
        pause_for(probes, 25);
        send(probes, tokens - tokens / 16, 1); /* With the decodes it is still in its bracket. */
        pause_for(probes, 700 + tokens / 8);
    }
}

/* All are there before the first ends. Then their number falls to 0.7 of itself every few steps. */
static void crowd(struct probes *probes, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        int32_t level = (int32_t)(2 * log2((double)count / (count - i)));
        send(probes, 5 + i * 7 % 60, 12 + count / 6 + 7 * level);
    }
    pause_for(probes, 2000 + 20 * count);
}

/* Several long prompts in a step, and decodes with long contexts. */
static void pile(struct probes *probes)
{
    for (int32_t i = 0; i < 20; i++)
        send(probes, 300 + i * 1237 % 2900, 8 + i % 7);
}

void wt_probes_make(struct wt_workload *workload, int32_t context_tokens, int64_t running_requests)
{
    struct probes probes = {.context_tokens = WT_MAX(context_tokens, 2)};
    climb(&probes);
    crowd(&probes, (int32_t)(running_requests > 0 ? WT_MIN(running_requests, MOST_AT_ONCE) : MOST_AT_ONCE));
    pile(&probes);
    *workload = (struct wt_workload){probes.requests.items, probes.requests.count, .source = "synthetic"};
}
