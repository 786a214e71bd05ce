#include "sim/planner/plan/search.h"

#include "model/gpu/links.h"
#include "sim/planner/plan/learned_layouts.h"
#include "sim/planner/plan/offload.h"
#include "sim/planner/plan/parallel.h"
#include "sim/planner/plan/rates.h"
#include "sim/planner/plan/search_state.h"
#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A type that has not been named is listed if it needs few GPUs, or costs less than so many times the
 * cheapest. */
enum { FEW_GPUS = 8, WORTH_LISTING = 2 };
/* So many types go first while no price is known, to set one that bounds the search of the others. */
enum { SCOUTS = 2 };
enum { SHORT_PROMPT_TOKENS = 2048 };

struct attempt {
    struct wt_search *search;
    struct wt_group *group;
    struct wt_design design;
    double most_gpus;
    struct wt_rig *rig;
    struct wt_size size;
    bool found;
};

static void try_design(void *job)
{
    struct attempt *attempt = job;
    attempt->rig = wt_rig_new(attempt->search->request, attempt->search->traffic, attempt->design);
    const struct wt_plan_request *request = attempt->search->request;
    bool only_starts = !attempt->design.prefill_tp &&
                       (request->prefill_pool == WT_PREFILL_POOL_ONLY ||
                        (attempt->group->dp_is_far_off && wt_design_is_wide(&attempt->design, request)));
    size_t refused = attempt->search->must_serve_all ? wt_rig_refusals(attempt->rig) : 0;
    double share = (double)refused / (double)attempt->search->traffic->whole.count;
    if (refused)
        wt_rig_miss(attempt->rig, WT_CAUSE_TOO_LONG, share,
                    "its cache is too small for %.3g%% of the requests, which it would refuse", 100 * share);
    attempt->found =
        !only_starts && !refused && wt_size_find(attempt->rig, attempt->most_gpus, &attempt->size);
    if (attempt->found && attempt->design.offload_gib)
        attempt->rig = wt_shrink_offload(attempt->rig, attempt->size);
}

static void reject_attempt(const struct attempt *attempt)
{
    struct wt_rig *rig = attempt->rig;
    struct wt_size size = attempt->found ? attempt->size : rig->miss.size;
    long long gpus = size.replicas ? wt_size_gpus(rig, size) : 0, best_gpus = attempt->group->best_gpus;
    struct wt_fleet fleet = wt_fleet_of(rig, size);
    double least_usd = attempt->search->least_usd_per_hour;
    bool is_bounded = attempt->most_gpus != WT_ANY_GPUS && rig->miss.cause >= WT_CAUSE_UNSTABLE;
    if (attempt->found && rig->design.prefill_gpu)
        wt_rig_miss(rig, WT_CAUSE_DEARER, 1, "it costs $%.2f an hour, and another fleet $%.2f",
                    wt_fleet_price_at(&fleet, NAN), least_usd);
    else if (attempt->found)
        wt_rig_miss(rig, WT_CAUSE_DEARER, 1, "it needs %lld GPUs, and another design %lld", gpus, best_gpus);
    else if (is_bounded && rig->design.prefill_gpu)
        wt_rig_miss(rig, WT_CAUSE_DEARER, 1, "it would have to cost under $%.2f an hour, and %s", least_usd,
                    rig->miss.reason);
    else if (is_bounded)
        wt_rig_miss(rig, WT_CAUSE_DEARER, 1, "it would have to do with at most %lld GPUs, and %s",
                    (long long)attempt->most_gpus, rig->miss.reason);
    wt_reject(attempt->search->findings, rig->design.gpu->id,
              gpus ? wt_fleet_label(&fleet) : wt_design_label(&rig->design), gpus, rig->miss);
}

/* A fleet that would need this many times its throughput is not saved by other chunks or by a prefill pool,
 * which move the same work around. */
static const double FAR_BEHIND = 1.3;

static bool is_far_behind(const struct attempt *attempt)
{
    const struct wt_miss *miss = &attempt->rig->miss;
    return !attempt->found && miss->cause == WT_CAUSE_UNSTABLE && miss->ratio > FAR_BEHIND;
}

static void note_throughput(const struct attempt *attempt)
{
    struct wt_group *group = attempt->group;
    int32_t gpus = wt_design_gpus(&attempt->design);
    double per_gpu = attempt->design.prefill_tp || !wt_full_rates_bind(attempt->rig->traffic)
                         ? 0
                         : attempt->rig->full_rates[0] / gpus;
    bool is_plain =
        gpus == attempt->design.tp && attempt->design.ep == 1 && !attempt->design.running_requests;
    if (is_plain && is_far_behind(attempt) && per_gpu > 0 && FAR_BEHIND * per_gpu < group->most_rate_per_gpu)
        group->too_wide = gpus;
    group->most_rate_per_gpu = fmax(group->most_rate_per_gpu, per_gpu);
}

/* A layout that starts is followed by its other batch limits. */
static void follow_up(const struct attempt *attempt)
{
    const struct wt_design *design = &attempt->design;
    const struct wt_rig *rig = attempt->rig;
    if (!rig->estimator || design->step_tokens || design->running_requests || design->prefill_tp ||
        design->offload_gib)
        return;
    attempt->group->may_offload = wt_may_offload(rig);
    WT_PUSH(attempt->group->started, *design);
    /* Each prefill holds all ranks of DP attention up. If prompts are short, no other limit or width ends
     * that. */
    if (design->dp > 1 && design->ep > 1 && !attempt->found && rig->miss.cause == WT_CAUSE_LATE &&
        rig->miss.ratio > FAR_BEHIND && rig->traffic->mean_input_tokens <= SHORT_PROMPT_TOKENS) {
        attempt->group->dp_is_far_off = true;
        return;
    }
    if (rig->request->prefill_pool == WT_PREFILL_POOL_ONLY || wt_design_is_wide(design, rig->request) ||
        (!attempt->found && rig->miss.cause == WT_CAUSE_TOO_LONG))
        return;
    struct wt_engine_limits limits = wt_estimator_limits(rig->estimator);
    wt_designs others = wt_list_batch_limits(
        design, rig->request, limits, rig->traffic->mean_input_tokens + rig->traffic->mean_output_tokens / 2);
    WT_EACH(other, others)
        if (!is_far_behind(attempt) || other->running_requests > limits.running_requests)
            WT_PUSH(attempt->group->pending, *other);
    free(others.items);
}

int64_t wt_most_gpus_of(const struct wt_search *search, const struct wt_group *group)
{
    int64_t most = group->best_gpus ? group->best_gpus - 1 : WT_ANY_GPUS;
    if (search->request->gpus_are_named || isinf(search->least_usd_per_hour))
        return most;
    double budget = search->least_usd_per_hour * (group->best_gpus ? 1 : WORTH_LISTING);
    int64_t within = 0;
    for (int64_t stride = 1 << 20; stride; stride /= 2)
        if (within + stride <= most &&
            wt_pool_usd_per_hour(search->request, (struct wt_cost_pool){group->layouts.items[0].gpu,
                                                                        .gpus = within + stride}) < budget)
            within += stride;
    return group->best_gpus ? within : WT_MAX(within, FEW_GPUS);
}

/* Two types of GPU have to give the cheapest fleet of all. */
static double most_worth_of(const struct wt_search *search, const struct wt_group *group)
{
    if (!group->partner)
        return (double)wt_most_gpus_of(search, group);
    return fmin(search->least_usd_per_hour / group->gpu_usd_per_hour, WT_ANY_GPUS);
}

static bool least_servers_are_cheaper(const struct wt_search *search, const struct wt_design *design)
{
    const struct wt_design pools[] = {*design, wt_design_of_prefill(design)};
    double usd_per_hour = 0;
    for (size_t i = 0; i < WT_COUNT(pools); i++) {
        int64_t gpus = (int64_t)(1 + search->request->spare) * wt_design_gpus(&pools[i]);
        usd_per_hour += wt_pool_usd_per_hour(
            search->request, (struct wt_cost_pool){pools[i].gpu, gpus, .power_per_gpu_w = NAN});
    }
    return usd_per_hour < search->least_usd_per_hour;
}

static bool may_win(const struct wt_search *search, const struct wt_group *group,
                    const struct wt_design *design, double most_gpus)
{
    if (wt_size_worth(search->request, design, (struct wt_size){1, 1}) > most_gpus)
        return false;
    if (group->too_wide && design->tp * (design->prefill_tp ? 2 : 1) > group->too_wide)
        return false;
    const struct wt_group *partner = group->partner;
    if (partner && !least_servers_are_cheaper(search, design))
        return false;
    double rate_per_gpu =
        fmax(group->most_rate_per_gpu,
             partner ? partner->most_rate_per_gpu * group->gpu_usd_per_hour / partner->gpu_usd_per_hour : 0);
    double most_rate = FAR_BEHIND * rate_per_gpu * most_gpus;
    return !design->prefill_tp || design->dp > 1 || most_rate == 0 ||
           most_rate > search->request->request_rate * search->request->growth;
}

/* Whether the fleet that it has found is worth listing. */
static bool take_lead(const struct attempt *attempt, const struct wt_fleet *fleet)
{
    struct wt_search *search = attempt->search;
    struct wt_group *group = attempt->group;
    double usd_per_hour = wt_fleet_price_at(fleet, NAN);
    int64_t gpus = wt_fleet_gpus(fleet);
    if (group->partner ? usd_per_hour >= search->least_usd_per_hour
                       : group->best_gpus && gpus >= group->best_gpus)
        return false;
    if (!group->partner)
        group->best_gpus = gpus;
    if (!attempt->design.prefill_tp && !attempt->design.offload_gib)
        group->best = attempt->design;
    if (wt_fleet_peak_kw(fleet) <= search->request->max_kw)
        search->least_usd_per_hour = fmin(search->least_usd_per_hour, usd_per_hour);
    return true;
}

static void settle(struct attempt *attempt)
{
    struct wt_findings *findings = attempt->search->findings;
    struct wt_rig *rig = attempt->rig;
    findings->some_refuse |= wt_rig_refusals(rig) > 0;
    note_throughput(attempt);
    follow_up(attempt);
    struct wt_fleet fleet = wt_fleet_of(rig, attempt->size);
    if (attempt->found && take_lead(attempt, &fleet)) {
        WT_PUSH(findings->fleets, fleet);
        return;
    }
    if (attempt->found || *rig->miss.reason)
        reject_attempt(attempt);
    wt_note_trials(findings, rig);
    wt_rig_free(rig);
}

static bool is_scout(const struct wt_search *search, const struct wt_group *group)
{
    int faster = 0;
    WT_EACH(other, search->groups)
        faster += other->layouts.items[0].gpu->memory_gb_per_s > group->layouts.items[0].gpu->memory_gb_per_s;
    return faster < SCOUTS;
}

int wt_play_round(struct wt_search *search, bool scouts_only, struct wt_error *err)
{
    WT_ARRAY(struct attempt) attempts = {0};
    WT_EACH(group, search->groups) {
        if (!group->pending.count || (scouts_only && !is_scout(search, group)))
            continue;
        double most_gpus = most_worth_of(search, group);
        WT_EACH(design, group->pending)
            if (may_win(search, group, design, most_gpus))
                WT_PUSH(attempts, (struct attempt){search, group, *design, .most_gpus = most_gpus});
        group->pending.count = 0;
    }
    wt_in_parallel(try_design, attempts.items, attempts.count, sizeof *attempts.items);
    int status = 0;
    WT_EACH(attempt, attempts) {
        if (status == 0 && attempt->rig->error) {
            *err = *attempt->rig->error;
            status = -1;
        }
        settle(attempt);
    }
    free(attempts.items);
    return status;
}

/* More stages only add memory, so a replica leaves its node only as far as it needs that. Experts gain from
 * more GPUs the larger they are, and then with DP attention. */
static bool is_worth_trying(const struct wt_search *search, const struct wt_group *group,
                            const struct wt_design *layout)
{
    enum { LARGEST_SERVER = 8, MOST_TIMES_WIDER = 8 };
    if (wt_design_is_wide(layout, search->request) && !wt_suits_deepep(layout->gpu) &&
        !search->request->fixed.dp)
        return false;
    if (!group->started.count)
        return true;
    int32_t gpus = wt_design_gpus(layout), least = wt_design_gpus(group->started.items);
    if (layout->dp > 1 && layout->ep > LARGEST_SERVER && !search->request->fixed.dp)
        return gpus <= MOST_TIMES_WIDER * least;
    int32_t node = wt_gpus_per_node(layout->gpu, search->request->gpus_per_node);
    if (search->has_experts)
        return gpus <= WT_MAX(WT_MIN(node, LARGEST_SERVER), layout->pp > 1 ? 2 * least : least);
    return gpus <= node || gpus <= 2 * least;
}

static int search_layouts(struct wt_search *search, struct wt_error *err)
{
    for (bool more = true; more;) {
        more = false;
        WT_EACH(group, search->groups)
            while (group->next_layout < group->layouts.count && !group->pending.count) {
                const struct wt_design *layout = &group->layouts.items[group->next_layout++];
                if (is_worth_trying(search, group, layout))
                    WT_PUSH(group->pending, *layout);
                more = true;
            }
        /* The second round has the batch limits that the first has asked for. */
        bool scouts = !search->request->gpus_are_named && isinf(search->least_usd_per_hour);
        if ((scouts && wt_play_round(search, true, err)) || wt_play_round(search, false, err) ||
            wt_play_round(search, false, err))
            return -1;
    }
    return 0;
}

/* These come last, as their memory may cost more than the GPUs that they save. The best design goes first. */
static int search_offload(struct wt_search *search, struct wt_error *err)
{
    bool more = true;
    for (size_t index = 0; more; index++) {
        more = false;
        WT_EACH(group, search->groups) {
            if (!group->may_offload || index > group->started.count)
                continue;
            more = true;
            const struct wt_design *best = &group->best,
                                   *design = index ? &group->started.items[index - 1] : best;
            bool is_best = design->tp == best->tp && design->pp == best->pp && design->dp == best->dp &&
                           design->ep == best->ep && !best->step_tokens && !best->running_requests;
            if (design->gpu && !(index && is_best))
                WT_PUSH(group->pending, wt_with_offload(*design));
        }
        if (wt_play_round(search, false, err))
            return -1;
    }
    return 0;
}

static int make_groups(struct wt_search *search, struct wt_error *err)
{
    WT_EACH(gpu, search->request->gpus) {
        if (!wt_admit(search->request, gpu, search->findings))
            continue;
        WT_EACH(quantization, search->request->quantizations) {
            struct wt_group group = {.gpu_usd_per_hour = wt_gpu_usd_per_hour(search->request, gpu)};
            if (search->request->llm->profiles)
                wt_list_learned_layouts(&group.layouts, search->request, gpu, *quantization,
                                        search->findings);
            else if (wt_list_layouts(&group.layouts, search->request, gpu, *quantization, err))
                return -1;
            if (group.layouts.count)
                WT_PUSH(search->groups, group);
        }
    }
    return 0;
}

static void reject_as_dear(struct wt_findings *findings, const struct wt_gpu *gpu)
{
    struct wt_miss miss = {WT_CAUSE_DEARER, .ratio = 0};
    snprintf(miss.reason, sizeof miss.reason,
             "no fleet will do for under %d times the lowest price; name it in --gpu to look further",
             WORTH_LISTING);
    wt_reject(findings, gpu->id, wt_format("%s", gpu->id), 0, miss);
}

/* The plainest design is sized first, and may be far from the best of its group. */
static void drop_far_larger(struct wt_search *search, struct wt_group *group)
{
    struct wt_findings *findings = search->findings;
    const struct wt_design *own = group->layouts.items;
    size_t kept = 0;
    WT_EACH(fleet, findings->fleets) {
        struct attempt attempt = {search, group, .rig = fleet->parts[0].rig, .size = fleet->parts[0].size,
                                  .found = true};
        if (attempt.rig->design.gpu != own->gpu || attempt.rig->design.prefill_gpu ||
            attempt.rig->design.quantization != own->quantization ||
            wt_fleet_gpus(fleet) <= WT_MAX(WORTH_LISTING * group->best_gpus, FEW_GPUS)) {
            findings->fleets.items[kept++] = *fleet;
            continue;
        }
        reject_attempt(&attempt);
        wt_fleet_release(fleet);
    }
    findings->fleets.count = kept;
}

int wt_search(const struct wt_plan_request *request, const struct wt_traffic *traffic, bool must_serve_all,
              struct wt_findings *findings, struct wt_error *err)
{
    struct wt_search search = {request, traffic, .findings = findings, .must_serve_all = must_serve_all,
                               .least_usd_per_hour = INFINITY};
    struct wt_llm_shape shape;
    search.has_experts = wt_llm_shape_read(&shape, request->llm, NULL) == 0 && shape.experts;
    int status = make_groups(&search, err) || search_layouts(&search, err) ? -1 : 0;
    bool with_pools = request->prefill_pool == WT_PREFILL_POOL_ONLY ||
                      (request->prefill_pool == WT_PREFILL_POOL_AUTO && !request->fixed.offload_bytes);
    if (status == 0 && with_pools)
        status = wt_search_prefill_pools(&search, err);
    if (status == 0)
        status = search_offload(&search, err);
    if (status == 0 && with_pools)
        status = wt_search_two_types(&search, err);
    WT_EACH(group, search.groups) {
        if (group->started.count &&
            (!group->best.gpu || wt_design_gpus(&group->best) > wt_design_gpus(group->started.items)))
            WT_PUSH(findings->staples, group->started.items[0]);
        if (!group->best_gpus && !request->gpus_are_named && isfinite(search.least_usd_per_hour))
            reject_as_dear(findings, group->layouts.items[0].gpu);
        if (group->best.gpu)
            WT_PUSH(findings->staples, group->best);
        drop_far_larger(&search, group);
        free(group->layouts.items);
        free(group->pending.items);
        free(group->started.items);
    }
    free(search.groups.items);
    return status;
}
