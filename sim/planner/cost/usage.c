#include "sim/planner/cost/usage.h"

#include "base/json.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <string.h>

void wt_gpu_usage_add(struct wt_gpu_usage *usage, int64_t gpus, double share)
{
    size_t place = 0, count = usage->levels.count;
    while (place < count && usage->levels.items[place].gpus < gpus)
        place++;
    if (place == count || usage->levels.items[place].gpus != gpus) {
        WT_PUSH(usage->levels, (struct wt_gpu_usage_level){0});
        struct wt_gpu_usage_level *level = &usage->levels.items[place];
        memmove(level + 1, level, (count - place) * sizeof *level);
        *level = (struct wt_gpu_usage_level){gpus, 0};
    }
    usage->levels.items[place].share += share;
}

int64_t wt_gpu_usage_peak(const struct wt_gpu_usage *usage)
{
    return usage->levels.items[usage->levels.count - 1].gpus;
}

double wt_gpu_usage_mean_of(const struct wt_gpu_usage *usage, int64_t gpus)
{
    double mean = 0;
    WT_EACH(level, usage->levels)
        mean += level->share * (double)WT_MIN(level->gpus, gpus);
    return mean;
}

void wt_gpu_usage_describe(const struct wt_gpu_usage *usage, json_t *pool)
{
    json_t *levels = json_array();
    WT_EACH(level, usage->levels)
        json_array_append_new(
            levels, json_pack("{sI sf}", WT_KEY(gpus), (json_int_t)level->gpus, WT_KEY(share), level->share));
    json_object_update_new(pool, json_pack("{sI so}", WT_KEY(replica_gpus), (json_int_t)usage->replica_gpus,
                                           WT_KEY(usage), levels));
}

int wt_gpu_usage_read(struct wt_gpu_usage *usage, const json_t *pool, int64_t gpus, struct wt_error *err)
{
    usage->replica_gpus = json_integer_value(json_object_get(pool, WT_KEY(replica_gpus)));
    if (usage->replica_gpus < 1 || usage->replica_gpus > gpus)
        return wt_bad_input(err, "replica_gpus is not a count from 1 to its pool's %lld", (long long)gpus);
    const json_t *level;
    size_t index;
    double total = 0;
    json_array_foreach(json_object_get(pool, WT_KEY(usage)), index, level) {
        double needed = wt_number_at(level, WT_KEY(gpus)), share = wt_number_at(level, WT_KEY(share));
        if (!(needed >= 0 && needed <= (double)gpus && needed == floor(needed) && share > 0))
            return wt_bad_input(err, "element %zu of usage needs gpus from 0 to %lld, and a share above 0",
                                index + 1, (long long)gpus);
        wt_gpu_usage_add(usage, (int64_t)needed, share);
        total += share;
    }
    /* A result's numbers are rounded. */
    if (fabs(total - 1) > 1e-4)
        return wt_bad_input(err, "the shares of usage add up to %g, and not to 1", total);
    return 0;
}
