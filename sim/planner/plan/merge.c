#include "sim/planner/plan/merge.h"

#include "base/json.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdbool.h>

static const char *const LISTS[] = {WT_KEY(candidates), WT_KEY(tried), WT_KEY(rejected), NULL};

static void mark_fleets(const json_t *plan)
{
    size_t index;
    json_t *fleet;
    for (const char *const *list = LISTS; *list; list++)
        json_array_foreach(json_object_get(plan, *list), index, fleet) {
            json_object_set(fleet, WT_KEY(engine), json_object_get(plan, WT_KEY(engine)));
            json_object_set_new(
                fleet, WT_KEY(label),
                wt_sentence("%s on %s", wt_text_at(fleet, WT_KEY(label)), wt_text_at(plan, WT_KEY(engine))));
        }
}

/* Those that meet the objectives come first, and then it is by price, and by GPUs where that says nothing. */
static bool comes_before(const json_t *a, const json_t *b)
{
    bool a_meets = json_is_true(json_object_get(a, WT_KEY(meets_slo))),
         b_meets = json_is_true(json_object_get(b, WT_KEY(meets_slo)));
    double a_usd = fmin(wt_number_at(a, WT_KEY(usd_per_hour)), INFINITY),
           b_usd = fmin(wt_number_at(b, WT_KEY(usd_per_hour)), INFINITY);
    if (a_meets != b_meets)
        return a_meets;
    return a_usd != b_usd ? a_usd < b_usd
                          : wt_number_at(a, WT_KEY(gpus_needed)) < wt_number_at(b, WT_KEY(gpus_needed));
}

static json_t *fleet_at(const json_t *plan, const char *key)
{
    const json_t *index = json_object_get(plan, key);
    return json_is_integer(index)
               ? json_array_get(json_object_get(plan, WT_KEY(candidates)), json_integer_value(index))
               : NULL;
}

static void add_candidates(json_t *plan, const json_t *others)
{
    static const char *const INDEXES[] = {WT_KEY(recommended), WT_KEY(closest), NULL};
    json_t *candidates = json_object_get(plan, WT_KEY(candidates)), *fleet;
    size_t index;
    json_array_foreach(others, index, fleet) {
        size_t place = json_array_size(candidates);
        while (place && comes_before(fleet, json_array_get(candidates, place - 1)))
            place--;
        json_array_insert(candidates, place, fleet);
        for (const char *const *key = INDEXES; *key; key++) {
            const json_t *was = json_object_get(plan, *key);
            if (json_is_integer(was) && json_integer_value(was) >= (json_int_t)place)
                json_object_set_new(plan, *key, json_integer(json_integer_value(was) + 1));
        }
    }
}

json_t *wt_plans_merge(json_t *plans)
{
    json_t *best = json_array_get(plans, 0), *plan;
    size_t index;
    if (json_array_size(plans) == 1)
        return json_incref(best);
    json_array_foreach(plans, index, plan) {
        mark_fleets(plan);
        const json_t *fleet = fleet_at(plan, WT_KEY(recommended));
        best = fleet && comes_before(fleet, fleet_at(best, WT_KEY(recommended))) ? plan : best;
    }
    json_array_foreach(plans, index, plan) {
        if (plan == best)
            continue;
        add_candidates(best, json_object_get(plan, WT_KEY(candidates)));
        for (const char *const *list = LISTS + 1; *list; list++)
            json_array_extend(json_object_get(best, *list), json_object_get(plan, *list));
    }
    return json_incref(best);
}
