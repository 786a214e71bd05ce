/* Many rates are sized by a few verdicts, since each bounds them all. Replicas that pass a rate pass any
 * lower one, and k times as many pass k times the rate, because a larger fleet evens out its arrivals better.
 * The same two rules carry a miss the other way. A row gets its upper bound, so it is never short, wherever
 * this stops. */
#include "sim/planner/plan/row_sizes.h"

#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdlib.h>

/* After the first so many verdicts, it stops once the bounds are within this share of the replica-hours. */
enum { FIRST_VERDICTS = 8, MOST_VERDICTS = 20, MOST_TRIED_LEVELS = 48 };
static const double CLOSE_ENOUGH = 0.03;
/* Loads within this factor of each other count as the highest of them. */
static const double SAME_LOAD = 1.005;

/* Loads are shares of the highest row's, and counts are of the larger pool. */
struct level {
    double load, rows;
    int32_t low, high;
};

struct test {
    int32_t count;
    double load;
};

struct bounds {
    struct wt_rig *rig;
    struct wt_size peak;
    int32_t most;
    bool scales_up;                /* Not with shared prefixes, which more replicas find less often. */
    WT_ARRAY(struct level) levels; /* From the highest load down. */
    size_t *level_of_row;
};

/* The first count at which each pool is at least `times` as large as at the test's, or the first at which one
 * is more than that. */
static int32_t count_for(const struct bounds *bounds, int32_t count, double times, bool more)
{
    struct wt_size size = wt_size_in_proportion(bounds->peak, count);
    const int32_t pools[][2] = {{size.replicas, bounds->peak.replicas},
                                {size.prefill_replicas, bounds->peak.prefill_replicas}};
    double found = more ? bounds->most : 1;
    for (size_t i = 0; i < WT_COUNT(pools) && pools[i][1]; i++) {
        double fewer = more ? floor(times * pools[i][0]) : ceil(times * pools[i][0] * (1 - 1e-12)) - 1;
        found = (more ? fmin : fmax)(found, floor(fewer * bounds->most / pools[i][1]) + 1);
    }
    return (int32_t)fmin(found, bounds->most);
}

static int32_t high_after_pass(const struct bounds *bounds, const struct level *level, struct test test)
{
    int32_t count = level->load <= test.load ? test.count
                    : bounds->scales_up      ? count_for(bounds, test.count, level->load / test.load, false)
                                             : level->high;
    return WT_MIN(count, level->high);
}

static int32_t low_after_miss(const struct bounds *bounds, const struct level *level, struct test test)
{
    int32_t count = level->load >= test.load ? test.count + 1
                                             : count_for(bounds, test.count, level->load / test.load, true);
    return WT_MAX(WT_MIN(count, level->high), level->low);
}

static void learn(struct bounds *bounds, struct test test, bool passed)
{
    WT_EACH(level, bounds->levels) {
        if (passed)
            level->high = high_after_pass(bounds, level, test);
        level->low = passed ? WT_MIN(level->low, level->high) : low_after_miss(bounds, level, test);
    }
}

/* It is highest for a test that narrows the bounds much whichever way it goes. A pass counts for more, as
 * the truth is mostly near the lower bound. */
static double worth(const struct bounds *bounds, struct test test)
{
    double if_passed = 0, if_missed = 0;
    WT_EACH(level, bounds->levels) {
        int32_t high = high_after_pass(bounds, level, test);
        if_passed += level->rows * (level->high - WT_MAX(high, level->low));
        if_missed += level->rows * (low_after_miss(bounds, level, test) - level->low);
    }
    return pow(if_passed, 3) * if_missed;
}

static struct test best_test(const struct bounds *bounds)
{
    size_t open = 0, seen = 0;
    WT_EACH(level, bounds->levels)
        open += level->low < level->high;
    struct test best = {0};
    double most = 0;
    WT_EACH(level, bounds->levels) {
        if (level->low == level->high || seen++ % (1 + open / MOST_TRIED_LEVELS))
            continue;
        for (int halves = 0; halves <= 2; halves++) {
            int32_t count = level->low + (level->high - 1 - level->low) * halves / 2;
            /* Fewer replicas, as busy as those, settle the rows between too if they pass. */
            for (int32_t fewer = count; fewer > 0; fewer /= 3) {
                struct test test = {fewer, level->load * ((double)fewer / count)};
                double own = worth(bounds, test);
                if (own > most)
                    best = test, most = own;
            }
        }
    }
    return best;
}

static double open_share(const struct bounds *bounds)
{
    double open = 0, all = 0;
    WT_EACH(level, bounds->levels) {
        open += level->rows * (level->high - level->low);
        all += level->rows * level->high;
    }
    return open / all;
}

struct row_load {
    double load;
    size_t row;
};

static int by_falling_load(const void *a, const void *b)
{
    double left = ((const struct row_load *)a)->load, right = ((const struct row_load *)b)->load;
    return (left < right) - (left > right);
}

/* An hour of a trace is as heavy as its tokens. */
static double load_of(const struct wt_rig *rig, const struct wt_load_row *row)
{
    double tokens = 0;
    for (size_t i = row->first_request; i < row->first_request + row->requests; i++)
        tokens +=
            rig->traffic->whole.requests[i].prompt_tokens + rig->traffic->whole.requests[i].output_tokens;
    return row->requests ? tokens / row->duration_s : row->request_rate;
}

static void list_levels(struct bounds *bounds)
{
    const struct wt_load_curve *curve = bounds->rig->request->scaling.curve;
    struct row_load *loads = wt_alloc(curve->rows.count, sizeof *loads);
    for (size_t i = 0; i < curve->rows.count; i++)
        loads[i] = (struct row_load){load_of(bounds->rig, &curve->rows.items[i]), i};
    qsort(loads, curve->rows.count, sizeof *loads, by_falling_load);
    bounds->level_of_row = wt_alloc(curve->rows.count, sizeof *bounds->level_of_row);
    struct level *levels = bounds->levels.items = wt_alloc(curve->rows.count, sizeof *levels);
    size_t count = 0;
    for (size_t i = 0; i < curve->rows.count; i++) {
        /* A run at next to no load would last for years. */
        double load = loads[i].load > 0 ? fmax(loads[i].load / loads[0].load, 1e-6) : 0;
        if (!count || load * SAME_LOAD < levels[count - 1].load)
            levels[count++] = (struct level){load, 0, load > 0, load > 0 ? bounds->most : 0};
        levels[count - 1].rows++;
        bounds->level_of_row[loads[i].row] = count - 1;
    }
    bounds->levels.count = count;
    free(loads);
}

static struct wt_point point_of(const struct bounds *bounds, struct test test)
{
    struct wt_point point = wt_planned(bounds->rig, wt_size_in_proportion(bounds->peak, test.count));
    point.load *= test.load;
    return point;
}

static void rule_out_those_that_fall_behind(struct bounds *bounds)
{
    WT_EACH(level, bounds->levels)
        for (; level->low < level->high; level->low++) {
            struct wt_point point = point_of(bounds, (struct test){level->low, level->load});
            if (wt_rig_most_rate(bounds->rig, point.size) >
                bounds->rig->traffic->request_rate * point.load * point.slowdown)
                break;
        }
}

/* The search has shown that the peak misses with a replica fewer. */
static struct bounds first_bounds(struct wt_rig *rig, struct wt_size peak)
{
    struct bounds bounds = {rig, peak, WT_MAX(peak.replicas, peak.prefill_replicas),
                            .scales_up = wt_full_rates_bind(rig->traffic)};
    list_levels(&bounds);
    if (bounds.most > 1)
        learn(&bounds, (struct test){bounds.most - 1, 1}, false);
    if (rig->request->scaling.curve->path)
        rule_out_those_that_fall_behind(&bounds);
    return bounds;
}

static void finish(struct bounds *bounds, bool hopeful, struct wt_size *sizes)
{
    for (size_t row = 0; row < bounds->rig->request->scaling.curve->rows.count; row++) {
        const struct level *level = &bounds->levels.items[bounds->level_of_row[row]];
        sizes[row] = wt_size_in_proportion(bounds->peak, hopeful ? level->low : level->high);
    }
    free(bounds->levels.items);
    free(bounds->level_of_row);
}

void wt_forecast_row_sizes(struct wt_rig *rig, struct wt_size peak, struct wt_size *sizes)
{
    struct bounds bounds = first_bounds(rig, peak);
    finish(&bounds, true, sizes);
}

void wt_size_rates(struct wt_rig *rig, struct wt_size peak, struct wt_size *sizes)
{
    struct bounds bounds = first_bounds(rig, peak);
    int most_verdicts = bounds.scales_up ? MOST_VERDICTS : 2 * MOST_VERDICTS;
    for (int made = 0;
         made < most_verdicts && open_share(&bounds) > (made < FIRST_VERDICTS ? 0 : CLOSE_ENOUGH); made++) {
        struct test test = best_test(&bounds);
        learn(&bounds, test, wt_rig_passes(rig, point_of(&bounds, test)));
    }
    finish(&bounds, false, sizes);
}
