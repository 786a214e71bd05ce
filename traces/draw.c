/* These few distributions are not GSL's, so that this library stays free of the GPL. */
#include "traces/draw.h"

#include "base/memory.h"

#include <math.h>

/* Uniform on (0, 1], so that its logarithm is finite. */
static double draw_positive(struct wt_random *random)
{
    return 1 - wt_random_unit(random);
}

/* Box and Muller's method. */
static double draw_normal(struct wt_random *random)
{
    double radius = sqrt(-2 * log(draw_positive(random)));
    return radius * cos(2 * M_PI * wt_random_unit(random));
}

/* Marsaglia and Tsang's method (2000). */
double wt_draw_gamma(struct wt_random *random, double shape)
{
    if (shape < 1) {
        double boosted = wt_draw_gamma(random, shape + 1);
        return boosted * pow(draw_positive(random), 1 / shape);
    }
    double d = shape - 1.0 / 3;
    for (;;) {
        double x = draw_normal(random);
        double v = pow(1 + x / sqrt(9 * d), 3);
        if (v > 0 && log(draw_positive(random)) < x * x / 2 + d * (1 - v + log(v)))
            return d * v;
    }
}

static const double levels[] = {0, .01, .05, .1, .2, .3, .4, .5, .6, .7, .8, .9, .95, .99, .999, 1};

/* Either quantiles at those levels, joined by straight lines, or a log-normal distribution with a ceiling. */
struct lengths {
    int32_t quantiles[WT_COUNT(levels)];
    double median, sigma, ceiling;
};

static const struct {
    const char *name;
    struct lengths prompt, output;
} presets[] = {
    /* The 19,366 requests of Azure's 2023 conversation trace (Microsoft, CC BY 4.0; Patel et al.,
     * "Splitwise", ISCA 2024). Its means are 1,155 and 211. */
    {"chat",
     {.quantiles = {2, 29, 181, 207, 387, 403, 703, 1020, 1071, 1130, 1315, 2734, 4083, 4142, 6179, 14050}},
     {.quantiles = {7, 16, 41, 54, 77, 91, 103, 129, 177, 384, 400, 424, 451, 601, 954, 1000}}},
    /* Published figures of Azure's 2023 code trace: the paper's medians, and sigmas that give the trace's
     * means of 2,048 and 27.9. The log-normal shape and the ceilings are assumptions. */
    {"code",
     {.median = 1500, .sigma = 0.846, .ceiling = 7500},
     {.median = 13, .sigma = 1.236, .ceiling = 2048}},
    /* The 28,257 arXiv papers and abstracts in Vidur's list of lengths (Microsoft, MIT licence). Its means
     * are 2,588 and 291. */
    {"summarize",
     {.quantiles = {1, 73, 749, 1242, 1802, 2150, 2453, 2730, 2996, 3249, 3490, 3702, 3813, 3933, 4012,
                    4054}},
     {.quantiles = {5, 36, 60, 78, 104, 125, 145, 167, 192, 222, 268, 372, 736, 3271, 3844, 4056}}},
};

static double draw_length(struct wt_random *random, const struct lengths *lengths)
{
    if (lengths->median > 0)
        return fmin(lengths->ceiling, fmax(1, lengths->median * exp(lengths->sigma * draw_normal(random))));
    double level = wt_random_unit(random);
    size_t above = 1;
    while (above + 1 < WT_COUNT(levels) && levels[above] <= level)
        above++;
    double part = (level - levels[above - 1]) / (levels[above] - levels[above - 1]);
    return (1 - part) * lengths->quantiles[above - 1] + part * lengths->quantiles[above];
}

void wt_draw_preset(struct wt_random *random, size_t preset, struct wt_request *request)
{
    request->prompt_tokens = (int32_t)lround(draw_length(random, &presets[preset].prompt));
    request->output_tokens = (int32_t)lround(draw_length(random, &presets[preset].output));
}

/* From the 802 turns of 26 Claude Code sessions in kv-cache-tester (Callan Fox, WEKA; Apache-2.0). The median
 * of turns is that of all its 739 sessions, and their spread is an assumption. Pauses end at half an hour,
 * after which a user counts as gone. The history is cut down so that a request fits into 131,072 tokens. */
static const struct {
    struct lengths turns, growth, output, think_s;
    int32_t system_tokens, most_tokens, summary_tokens;
    double rewritten_share; /* Of the turns, whose history has changed from its start. */
} agent = {{.median = 45, .sigma = 0.9, .ceiling = 600},
           {.quantiles = {131, 158, 232, 289, 375, 489, 665, 846, 1206, 1823, 3143, 4315, 6207, 16825, 42420,
                          55872}},
           {.quantiles = {54, 73, 102, 128, 158, 194, 236, 275, 324, 410, 531, 854, 1283, 2905, 6299, 9183}},
           {.quantiles = {0, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 80, 180, 1596, 1800, 1800}},
           .system_tokens = 15000,
           .most_tokens = 120000,
           .summary_tokens = 18000,
           .rewritten_share = 0.02};

bool wt_preset_has_sessions(size_t preset)
{
    return preset == WT_COUNT(presets);
}

static void draw_turn(struct wt_random *random, struct wt_workload *workload, int32_t system,
                      struct wt_request *turn)
{
    struct wt_passage passage = {system, .end_tokens = agent.system_tokens};
    if (turn->after) {
        passage.parent = wt_random_unit(random) < agent.rewritten_share ? system : turn[-1].passage;
        passage.end_tokens = turn[-1].prompt_tokens;
        turn->think_ns = llround(1e9 * draw_length(random, &agent.think_s));
    }
    passage.end_tokens += (int32_t)lround(draw_length(random, &agent.growth));
    if (passage.end_tokens > agent.most_tokens)
        passage = (struct wt_passage){system, .end_tokens = agent.system_tokens + agent.summary_tokens};
    turn->passage = wt_workload_add_passage(workload, passage);
    turn->prompt_tokens = passage.end_tokens;
    turn->output_tokens = (int32_t)lround(draw_length(random, &agent.output));
}

void wt_draw_sessions(struct wt_random *random, size_t count, struct wt_workload *workload)
{
    int32_t system = wt_workload_add_passage(workload, (struct wt_passage){0, agent.system_tokens, true});
    workload->requests = wt_alloc(workload->count = count, sizeof *workload->requests);
    workload->turns_wait = true;
    long turns_left = 0;
    for (struct wt_request *turn = workload->requests; turn < workload->requests + count;
         turn++, turns_left--) {
        turn->after = turns_left > 0;
        if (!turn->after)
            turns_left = lround(draw_length(random, &agent.turns));
        turn->session = workload->sessions += !turn->after;
        draw_turn(random, workload, system, turn);
    }
}

const char *wt_workload_preset_name(size_t index)
{
    return index < WT_COUNT(presets) ? presets[index].name : wt_preset_has_sessions(index) ? "agent" : NULL;
}
