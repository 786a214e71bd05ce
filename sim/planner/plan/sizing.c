#include "sim/planner/plan/sizing.h"

#include "sim/planner/plan/rates.h"

#include <math.h>

enum { MOST_REPLICAS = 100000, MOST_TIMES_MORE = 4 };

/* Fleets in order of size, by one count. */
struct ladder {
    struct wt_rig *rig;
    struct wt_point point;
    enum { BY_REPLICAS, BY_PREFILL_REPLICAS, IN_PROPORTION } kind;
    int32_t last_tried;
};

static struct wt_point at_confidence(const struct wt_rig *rig, struct wt_size size, double confidence)
{
    return (struct wt_point){size, rig->request->growth, wt_slowdown(rig->comparable, confidence),
                             wt_sigmas(confidence)};
}

struct wt_point wt_planned(const struct wt_rig *rig, struct wt_size size)
{
    return at_confidence(rig, size, rig->request->confidence);
}

struct wt_point wt_predicted(const struct wt_rig *rig, struct wt_size size, double load)
{
    return (struct wt_point){size, load, 1, wt_sigmas(rig->request->confidence)};
}

static double prefill_worth(const struct wt_plan_request *request, const struct wt_design *design)
{
    struct wt_design prefill = wt_design_of_prefill(design);
    return wt_design_gpus(&prefill) * (design->prefill_gpu ? wt_gpu_usd_per_hour(request, prefill.gpu) /
                                                                 wt_gpu_usd_per_hour(request, design->gpu)
                                                           : 1);
}

int64_t wt_size_gpus(const struct wt_rig *rig, struct wt_size size)
{
    struct wt_design prefill = wt_design_of_prefill(&rig->design);
    int64_t spare = rig->request->spare;
    return (size.replicas + spare) * wt_design_gpus(&rig->design) +
           (size.prefill_replicas + spare) * wt_design_gpus(&prefill);
}

double wt_size_worth(const struct wt_plan_request *request, const struct wt_design *design,
                     struct wt_size size)
{
    return (double)(size.replicas + request->spare) * wt_design_gpus(design) +
           (size.prefill_replicas + request->spare) * prefill_worth(request, design);
}

static int32_t as_count(double count)
{
    return (int32_t)fmax(1, fmin(count, MOST_REPLICAS));
}

struct wt_size wt_size_in_proportion(struct wt_size size, int32_t count)
{
    double larger = WT_MAX(size.replicas, size.prefill_replicas);
    return (struct wt_size){(int32_t)ceil((double)size.replicas * count / larger),
                            (int32_t)ceil((double)size.prefill_replicas * count / larger)};
}

static struct wt_point rung(const struct ladder *ladder, int32_t count)
{
    struct wt_point point = ladder->point;
    struct wt_size *size = &point.size;
    if (ladder->kind == IN_PROPORTION)
        *size = wt_size_in_proportion(*size, count);
    else
        *(ladder->kind == BY_REPLICAS ? &size->replicas : &size->prefill_replicas) = count;
    return point;
}

/* With a replica for each request in flight, more of them change nothing, unless sessions need their caches.
 */
static bool more_may_help(const struct ladder *ladder, int32_t count)
{
    struct wt_rig *rig = ladder->rig;
    if (rig->error || rig->miss.cause == WT_CAUSE_TOO_LONG ||
        (ladder->kind == BY_PREFILL_REPLICAS && rig->miss.blames_decodes))
        return false;
    if (rig->traffic->whole.users && wt_workload_shares(&rig->traffic->whole))
        return count < rig->traffic->whole.users;
    return !(rig->miss.most_in_flight > 0 && count >= rig->miss.most_in_flight);
}

/* The lowest count in [low, high] that passes, or 0. It strides away from the guess, and then bisects. */
static int32_t climb(struct ladder *ladder, wt_test *passes, int32_t low, int32_t high, int32_t guess)
{
    enum { FIRST_STRIDE_PARTS = 32 };
    int32_t failing = low - 1, passing = 0, count = WT_MAX(low, WT_MIN(guess, high));
    bool bracketed = false;
    for (int32_t stride = 1 + count / FIRST_STRIDE_PARTS; low <= high; stride *= 2) {
        ladder->last_tried = count;
        if (passes(ladder->rig, rung(ladder, count))) {
            passing = count;
        } else if (!passing && (count == high || !more_may_help(ladder, count))) {
            break;
        } else {
            failing = count;
            bracketed = true;
        }
        if (passing == failing + 1)
            break;
        stride = WT_MIN(stride, MOST_REPLICAS);
        count = !passing    ? WT_MIN(count + stride, high)
                : bracketed ? (failing + passing) / 2
                            : WT_MAX(count - stride, low);
    }
    return passing;
}

static int32_t fewest_to_keep_up(struct wt_rig *rig, enum wt_role role)
{
    if (!wt_full_rates_bind(rig->traffic))
        return 1;
    struct wt_point point = wt_planned(rig, (struct wt_size){0});
    return as_count(
        floor(rig->traffic->request_rate * point.load * point.slowdown / wt_rig_full_rate(rig, role)) + 1);
}

/* The same by verdicts, which are dear. Forecasts choose where to start, before the first verdict and again
 * after it. */
static int32_t find_fewest(struct ladder ladder, int32_t low, int32_t high)
{
    low = WT_MIN(low, high);
    int32_t guess =
        low == high ? high : climb(&ladder, wt_rig_seems_to_pass, low, high, high < 3 * low ? high : low);
    /* A fleet near the limit mostly fails, and then the largest settles the matter at once. */
    guess = !guess ? ladder.last_tried : 4 * high < 5 * guess ? high : guess;
    if (wt_rig_passes(ladder.rig, rung(&ladder, guess)))
        high = guess;
    else if (guess == high || !more_may_help(&ladder, guess))
        return 0;
    else
        low = guess + 1;
    guess = climb(&ladder, wt_rig_seems_to_pass, low, high, guess);
    return climb(&ladder, wt_rig_passes, low, high, guess ? guess : ladder.last_tried);
}

static bool find_one_pool(struct wt_rig *rig, double most_gpus, struct wt_size *size)
{
    double affordable = floor(most_gpus / wt_design_gpus(&rig->design)) - rig->request->spare;
    *size = (struct wt_size){0};
    struct ladder ladder = {rig, wt_planned(rig, *size), .kind = BY_REPLICAS};
    size->replicas = find_fewest(ladder, fewest_to_keep_up(rig, WT_ROLE_SERVE), as_count(affordable));
    return size->replicas > 0;
}

/* The most replicas of each pool that leave room for the other's count in `least`. */
static struct wt_size most_beside(const struct wt_rig *rig, struct wt_size least, double most_gpus)
{
    static const double ROUNDING = 1e-6;
    double room = most_gpus - wt_size_worth(rig->request, &rig->design, least) + ROUNDING;
    return (struct wt_size){
        as_count(least.replicas + floor(room / wt_design_gpus(&rig->design))),
        as_count(least.prefill_replicas + floor(room / prefill_worth(rig->request, &rig->design)))};
}

static bool is_within(struct wt_rig *rig, struct wt_size least, double most_gpus)
{
    double worth = wt_size_worth(rig->request, &rig->design, least);
    return worth <= most_gpus ||
           wt_rig_miss(rig, WT_CAUSE_DEARER, worth / most_gpus, "its two pools need at least %lld GPUs",
                       (long long)wt_size_gpus(rig, least));
}

/* Users who are answered more slowly ask less often, so a smaller pool of either kind eases the other. */
static void shrink_in_turn(struct wt_rig *rig, struct wt_size *size)
{
    for (bool prefill = true;; prefill = !prefill) {
        struct ladder ladder = {rig, wt_planned(rig, *size),
                                .kind = prefill ? BY_PREFILL_REPLICAS : BY_REPLICAS};
        int32_t count = prefill ? size->prefill_replicas : size->replicas;
        int32_t fewer = climb(&ladder, wt_rig_passes, 1, count - 1, count - 1);
        if (!fewer)
            return;
        *size = rung(&ladder, fewer).size;
    }
}

/* The prefill pool is sized beside an ample decode pool, as TTFT is mostly its doing. Then the decode pool
 * shrinks. */
static bool find_two_pools(struct wt_rig *rig, double most_gpus, struct wt_size *size)
{
    struct wt_size least = {1, fewest_to_keep_up(rig, WT_ROLE_PREFILL)};
    if (!is_within(rig, least, most_gpus))
        return false;
    least.replicas = fewest_to_keep_up(rig, WT_ROLE_DECODE);
    if (!is_within(rig, least, most_gpus))
        return false;
    struct wt_size most = most_beside(rig, least, most_gpus);
    if (most_gpus == WT_ANY_GPUS) {
        struct ladder both = {rig, wt_planned(rig, (struct wt_size){1, 1}), .kind = IN_PROPORTION};
        int32_t each = find_fewest(both, WT_MAX(least.replicas, least.prefill_replicas), MOST_REPLICAS);
        if (!each)
            return false;
        most = (struct wt_size){each, each};
    }
    struct ladder prefill = {rig, wt_planned(rig, most), .kind = BY_PREFILL_REPLICAS};
    least.prefill_replicas = find_fewest(prefill, least.prefill_replicas, most.prefill_replicas);
    if (!least.prefill_replicas)
        return false;
    most.replicas = WT_MIN(most.replicas, most_beside(rig, least, most_gpus).replicas);
    struct ladder decode = {rig, wt_planned(rig, least), .kind = BY_REPLICAS};
    *size = (struct wt_size){find_fewest(decode, least.replicas, most.replicas), least.prefill_replicas};
    if (size->replicas && rig->traffic->kind == WT_TRAFFIC_USERS)
        shrink_in_turn(rig, size);
    return size->replicas > 0;
}

bool wt_size_find(struct wt_rig *rig, double most_gpus, struct wt_size *size)
{
    if (!rig->estimator || !wt_rig_may_pass_idle(rig, wt_planned(rig, *size).slowdown))
        return false;
    return rig->design.prefill_tp ? find_two_pools(rig, most_gpus, size)
                                  : find_one_pool(rig, most_gpus, size);
}

struct wt_size wt_size_for_confidence(struct wt_rig *rig, struct wt_size size, double from, double confidence,
                                      wt_test *passes)
{
    if (confidence == from)
        return size;
    struct ladder ladder = {rig, at_confidence(rig, size, confidence), .kind = IN_PROPORTION};
    int32_t count = WT_MAX(size.replicas, size.prefill_replicas);
    int32_t guess = as_count(round(count * ladder.point.slowdown / wt_slowdown(rig->comparable, from)));
    if (confidence < from) {
        int32_t fewer = climb(&ladder, passes, 1, count - 1, guess);
        return rung(&ladder, fewer ? fewer : count).size;
    }
    bool possible = wt_rig_may_pass_idle(rig, ladder.point.slowdown);
    int32_t most = as_count((double)MOST_TIMES_MORE * count);
    return rung(&ladder, possible ? climb(&ladder, passes, count, most, guess) : 0).size;
}

static struct wt_point under(struct wt_point point, double load)
{
    point.load = load;
    return point;
}

static double bisect_load(struct wt_rig *rig, wt_test *passes, struct wt_point passing, double failing,
                          double precision)
{
    static const double MOST_LOAD = 1e9;
    double first_failing = failing;
    for (int tries = 0; failing > precision * passing.load && passing.load < MOST_LOAD; tries++) {
        double load = isinf(failing) ? 2 * passing.load : sqrt(passing.load * failing);
        /* What has passed twice mostly does so until it cannot keep up. */
        if (tries == 2 && failing == first_failing && isfinite(failing))
            load = fmax(load, failing / precision * (1 + 1e-9));
        *(passes(rig, under(passing, load)) ? &passing.load : &failing) = load;
    }
    return passing.load;
}

/* If the forecast fails its check, verdicts stride down from it, and bisect the last stride. */
double wt_most_load(struct wt_rig *rig, struct wt_point passing, double precision, bool checked)
{
    double failing = wt_rig_most_rate(rig, passing.size) / passing.slowdown / rig->traffic->request_rate;
    double load = bisect_load(rig, wt_rig_seems_to_pass, passing, failing, precision), stride = precision;
    failing = load;
    while (checked && load > passing.load && !wt_rig_passes(rig, under(passing, load))) {
        failing = load;
        load = fmax(passing.load, load / stride);
        stride *= stride;
    }
    return bisect_load(rig, wt_rig_passes, under(passing, load), failing, precision * precision * precision);
}
