#include "sim/planner/plan/search.h"

#include "model/gpu/links.h"
#include "sim/planner/plan/learned_layouts.h"
#include "sim/planner/plan/offload.h"
#include "sim/planner/plan/parallel.h"
#include "sim/planner/plan/sizing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* One GPU type and quantisation. In it, fewer GPUs never cost more, so a design has to beat a count. */
struct group {
    wt_designs layouts;
    size_t next_layout;
    bool dp_is_far_off;             /* In one pool. */
    wt_designs pending;             /* For the next round. */
    wt_designs started;             /* The layouts that the engine starts with. */
    struct wt_design best, prefill; /* The second has no GPU unless one has been chosen. */
    double prefill_rate_per_gpu;
    bool may_offload;
    int64_t best_gpus;        /* 0 while there is none. */
    double most_rate_per_gpu; /* Of any design, when it is kept full. */
    int32_t
        too_wide; /* A replica of this many GPUs loses so much that wider ones are not tried. 0 for none. */
};

/* A type that has not been named is listed if it needs few GPUs, or costs less than so many times the
 * cheapest. */
enum { FEW_GPUS = 8, WORTH_LISTING = 2 };
/* So many types go first while no price is known, to set one that bounds the search of the others. */
enum { SCOUTS = 2 };
enum { SHORT_PROMPT_TOKENS = 2048 };

struct attempt {
    struct search *search;
    struct group *group;
    struct wt_design design;
    int64_t most_gpus;
    struct wt_rig *rig;
    struct wt_size size;
    bool found;
};

struct search {
    const struct wt_plan_request *request;
    const struct wt_traffic *traffic;
    struct wt_findings *findings;
    bool must_serve_all, has_experts;
    WT_ARRAY(struct group) groups;
    double least_usd_per_hour; /* Some fleet within the power cap costs at most this. */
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
    if (attempt->found)
        wt_rig_miss(rig, WT_CAUSE_DEARER, 1, "it needs %lld GPUs, and another design %lld", gpus, best_gpus);
    else if (attempt->most_gpus != WT_ANY_GPUS && rig->miss.cause >= WT_CAUSE_UNSTABLE)
        wt_rig_miss(rig, WT_CAUSE_DEARER, 1, "it would have to do with at most %lld GPUs, and %s",
                    (long long)attempt->most_gpus, rig->miss.reason);
    struct wt_fleet fleet = wt_fleet_of(rig, size);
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
    struct group *group = attempt->group;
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

/* A type that the user has named is searched for its own best fleet. Any other is searched for the cheapest
 * of all, and until it has a fleet, for one that is worth listing. */
static int64_t most_gpus_of(const struct search *search, const struct group *group)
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

static bool may_win(const struct search *search, const struct group *group, const struct wt_design *design,
                    int64_t most_gpus)
{
    if (wt_least_gpus(search->request, design) > most_gpus)
        return false;
    if (group->too_wide && design->tp * (design->prefill_tp ? 2 : 1) > group->too_wide)
        return false;
    double most_rate = FAR_BEHIND * group->most_rate_per_gpu * (double)most_gpus;
    return !design->prefill_tp || design->dp > 1 || most_rate == 0 ||
           most_rate > search->request->request_rate * search->request->growth;
}

static void settle(struct attempt *attempt)
{
    struct group *group = attempt->group;
    struct wt_rig *rig = attempt->rig;
    attempt->search->findings->some_refuse |= wt_rig_refusals(rig) > 0;
    note_throughput(attempt);
    follow_up(attempt);
    int64_t gpus = attempt->found ? wt_size_gpus(rig, attempt->size) : 0;
    if (gpus && (!group->best_gpus || gpus < group->best_gpus)) {
        group->best_gpus = gpus;
        if (!attempt->design.prefill_tp && !attempt->design.offload_gib)
            group->best = attempt->design;
        struct search *search = attempt->search;
        struct wt_fleet fleet = wt_fleet_of(rig, attempt->size);
        if (wt_fleet_peak_kw(&fleet) <= search->request->max_kw)
            search->least_usd_per_hour =
                fmin(search->least_usd_per_hour,
                     wt_pool_usd_per_hour(
                         search->request,
                         (struct wt_cost_pool){rig->design.gpu, gpus, NAN,
                                               wt_estimator_limits(rig->estimator).offload_gib_per_gpu}));
        WT_PUSH(search->findings->fleets, fleet);
        return;
    }
    if (gpus || *rig->miss.reason)
        reject_attempt(attempt);
    wt_note_trials(attempt->search->findings, rig);
    wt_rig_free(rig);
}

static bool is_scout(const struct search *search, const struct group *group)
{
    int faster = 0;
    WT_EACH(other, search->groups)
        faster += other->layouts.items[0].gpu->memory_gb_per_s > group->layouts.items[0].gpu->memory_gb_per_s;
    return faster < SCOUTS;
}

/* Every attempt of a round has to beat what was known before it, so none depends on another's timing. */
static int play_round(struct search *search, bool scouts_only, struct wt_error *err)
{
    WT_ARRAY(struct attempt) attempts = {0};
    WT_EACH(group, search->groups) {
        if (!group->pending.count || (scouts_only && !is_scout(search, group)))
            continue;
        int64_t most_gpus = most_gpus_of(search, group);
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
static bool is_worth_trying(const struct search *search, const struct group *group,
                            const struct wt_design *layout)
{
    enum { LARGEST_SERVER = 8, MOST_TIMES_WIDER = 8 };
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

static int search_layouts(struct search *search, struct wt_error *err)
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
        if ((scouts && play_round(search, true, err)) || play_round(search, false, err) ||
            play_round(search, false, err))
            return -1;
    }
    return 0;
}

static struct wt_design with_prefill_pool(struct wt_design decode, const struct wt_design *prefill)
{
    decode.prefill_tp = prefill->tp;
    decode.prefill_dp = prefill->dp;
    decode.prefill_ep = prefill->ep;
    return decode;
}

/* With tensor parallelism alone, or with DP attention. */
static bool suits_a_pool(const struct wt_design *design)
{
    return design->pp == 1 && (design->dp == 1 ? design->ep == 1 : design->ep > 1);
}

struct audition {
    const struct search *search;
    struct group *group;
    struct wt_design design;
    double rate_per_gpu; /* 0 if it does not start, or if a lone prompt is too slow on it. */
};

static void try_prefills(void *job)
{
    struct audition *one = job;
    struct wt_rig *rig =
        wt_rig_new(one->search->request, one->search->traffic, with_prefill_pool(one->design, &one->design));
    if (rig->estimator && !wt_rig_refusals(rig) && wt_rig_may_pass_idle(rig, 1))
        one->rate_per_gpu = wt_rig_full_rate(rig, WT_ROLE_PREFILL) / wt_design_gpus(&one->design);
    wt_rig_free(rig);
}

/* Experts' layouts differ much in what they prefill. Each group takes the one that does the most for each
 * GPU. */
static void choose_prefill_layouts(struct search *search)
{
    enum { WIDEST = 16 };
    WT_ARRAY(struct audition) auditions = {0};
    WT_EACH(group, search->groups)
        WT_EACH(design, group->started)
            if (suits_a_pool(design) && wt_design_gpus(design) <= WIDEST &&
                wt_design_gpus(design) < most_gpus_of(search, group))
                WT_PUSH(auditions, (struct audition){search, group, .design = *design});
    wt_in_parallel(try_prefills, auditions.items, auditions.count, sizeof *auditions.items);
    WT_EACH(one, auditions)
        if (one->rate_per_gpu > one->group->prefill_rate_per_gpu) {
            one->group->prefill_rate_per_gpu = one->rate_per_gpu;
            one->group->prefill = one->design;
        }
    free(auditions.items);
}

/* A decode pool of each layout that suits one. Without a chosen layout, its prefill replicas are as large, or
 * as small as can be. */
static int search_decode_pools(struct search *search, bool with_dp, struct wt_error *err)
{
    const struct wt_settings *fixed = &search->request->fixed;
    bool more = true;
    for (size_t index = 0; more; index++) {
        more = false;
        WT_EACH(group, search->groups) {
            if (index >= group->started.count)
                continue;
            more = true;
            struct wt_design design = group->started.items[index], smallest = design;
            if (!suits_a_pool(&design) || (design.dp > 1) != with_dp)
                continue;
            WT_PUSH(group->pending,
                    with_prefill_pool(design, group->prefill.gpu ? &group->prefill : &design));
            smallest.tp = group->started.items[0].tp;
            if (!group->prefill.gpu && design.dp == 1 && smallest.tp != design.tp && !fixed->tp)
                WT_PUSH(group->pending, with_prefill_pool(design, &smallest));
        }
        if (play_round(search, false, err))
            return -1;
    }
    return 0;
}

/* These come last, as their memory may cost more than the GPUs that they save. The best design goes first. */
static int search_offload(struct search *search, struct wt_error *err)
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
        if (play_round(search, false, err))
            return -1;
    }
    return 0;
}

/* DP attention mostly decodes the most, and so goes first to bound the others. */
static int search_prefill_pools(struct search *search, struct wt_error *err)
{
    const struct wt_settings *fixed = &search->request->fixed;
    if (search->has_experts && !fixed->tp && !fixed->dp && !fixed->ep)
        choose_prefill_layouts(search);
    return search_decode_pools(search, true, err) ? -1 : search_decode_pools(search, false, err);
}

static int make_groups(struct search *search, struct wt_error *err)
{
    WT_EACH(gpu, search->request->gpus) {
        if (!wt_admit(search->request, gpu, search->findings))
            continue;
        WT_EACH(quantization, search->request->quantizations) {
            struct group group = {0};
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
static void drop_far_larger(struct search *search, struct group *group)
{
    struct wt_findings *findings = search->findings;
    const struct wt_design *own = group->layouts.items;
    size_t kept = 0;
    WT_EACH(fleet, findings->fleets) {
        struct attempt attempt = {search, group, .rig = fleet->parts[0].rig, .size = fleet->parts[0].size,
                                  .found = true};
        if (attempt.rig->design.gpu != own->gpu || attempt.rig->design.quantization != own->quantization ||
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
    struct search search = {request, traffic, .findings = findings, .must_serve_all = must_serve_all,
                            .least_usd_per_hour = INFINITY};
    struct wt_llm_shape shape;
    search.has_experts = wt_llm_shape_read(&shape, request->llm, NULL) == 0 && shape.experts;
    int status = make_groups(&search, err) || search_layouts(&search, err) ? -1 : 0;
    if (status == 0 && (request->prefill_pool == WT_PREFILL_POOL_ONLY ||
                        (request->prefill_pool == WT_PREFILL_POOL_AUTO && !request->fixed.offload_bytes)))
        status = search_prefill_pools(&search, err);
    if (status == 0)
        status = search_offload(&search, err);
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
