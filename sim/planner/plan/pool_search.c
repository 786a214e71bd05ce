/* The search for fleets with a prefill pool. */
#include "sim/planner/plan/parallel.h"
#include "sim/planner/plan/search_state.h"
#include "sim/planner/plan/verdict.h"

#include <math.h>
#include <stdlib.h>

static struct wt_design with_prefill_pool(struct wt_design decode, const struct wt_design *prefill)
{
    decode.prefill_gpu = prefill->gpu != decode.gpu ? prefill->gpu : NULL;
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
    const struct wt_search *search;
    struct wt_group *group;
    struct wt_design design;
    double rate_per_gpu; /* 0 if it does not start, or if a lone prompt is too slow on it. */
};

typedef WT_ARRAY(struct audition) auditions;

static void try_prefills(void *job)
{
    struct audition *one = job;
    struct wt_rig *rig =
        wt_rig_new(one->search->request, one->search->traffic, with_prefill_pool(one->design, &one->design));
    if (rig->estimator && !wt_rig_refusals(rig) && wt_rig_may_prefill_idle(rig))
        one->rate_per_gpu = wt_rig_full_rate(rig, WT_ROLE_PREFILL) / wt_design_gpus(&one->design);
    wt_rig_free(rig);
}

/* Each group takes the layout that does the most for each GPU. It releases the array. */
static void hold_auditions(auditions all, void (*try_one)(void *job))
{
    wt_in_parallel(try_one, all.items, all.count, sizeof *all.items);
    WT_EACH(one, all)
        if (one->rate_per_gpu > one->group->prefill_rate_per_gpu) {
            one->group->prefill_rate_per_gpu = one->rate_per_gpu;
            one->group->prefill = one->design;
        }
    free(all.items);
}

/* Experts' layouts differ much in what they prefill. */
static void choose_prefill_layouts(struct wt_search *search)
{
    enum { WIDEST = 16 };
    auditions all = {0};
    WT_EACH(group, search->groups)
        WT_EACH(design, group->started)
            if (suits_a_pool(design) && wt_design_gpus(design) <= WIDEST &&
                wt_design_gpus(design) < wt_most_gpus_of(search, group))
                WT_PUSH(all, (struct audition){search, group, .design = *design});
    hold_auditions(all, try_prefills);
}

/* A decode pool of each layout that suits one. Without a chosen layout, its prefill replicas are as large, or
 * as small as can be. */
static int search_decode_pools(struct wt_search *search, bool with_dp, bool two_types, struct wt_error *err)
{
    const struct wt_settings *fixed = &search->request->fixed;
    bool more = true;
    for (size_t index = 0; more; index++) {
        more = false;
        WT_EACH(group, search->groups) {
            if (index >= group->started.count || (two_types && !group->partner))
                continue;
            more = true;
            struct wt_design design =
                                 group->started.items[with_dp ? group->started.count - 1 - index : index],
                             smallest = design;
            if (!suits_a_pool(&design) || (design.dp > 1) != with_dp)
                continue;
            const struct wt_design *chosen = &(two_types ? group->partner : group)->prefill;
            WT_PUSH(group->pending, with_prefill_pool(design, chosen->gpu ? chosen : &design));
            smallest.tp = group->started.items[0].tp;
            if (!chosen->gpu && design.dp == 1 && smallest.tp != design.tp && !fixed->tp)
                WT_PUSH(group->pending, with_prefill_pool(design, &smallest));
        }
        if (wt_play_round(search, false, err))
            return -1;
    }
    return 0;
}

/* DP attention mostly decodes the most, and the more the wider it is. So it goes first, from its widest, to
 * bound the others. */
static int search_all_decode_pools(struct wt_search *search, bool two_types, struct wt_error *err)
{
    return search_decode_pools(search, true, two_types, err)
               ? -1
               : search_decode_pools(search, false, two_types, err);
}

int wt_search_prefill_pools(struct wt_search *search, struct wt_error *err)
{
    const struct wt_settings *fixed = &search->request->fixed;
    if (search->has_experts && !fixed->tp && !fixed->dp && !fixed->ep)
        choose_prefill_layouts(search);
    return search_all_decode_pools(search, false, err);
}

static bool can_be_paired(const struct wt_search *search, const struct wt_group *group)
{
    return group->started.count && group->gpu_usd_per_hour > 0 &&
           wt_has_price(search->request->pricing, group->started.items->gpu->id, search->request->basis);
}

static bool are_a_pair(const struct wt_search *search, const struct wt_group *a, const struct wt_group *b)
{
    return a != b && can_be_paired(search, a) && can_be_paired(search, b) &&
           a->started.items->quantization == b->started.items->quantization &&
           wt_caches_are_alike(a->started.items->gpu, b->started.items->gpu);
}

/* The narrowest layout that is fast enough does the most for each GPU. */
static void choose_narrowest_prefill(void *job)
{
    struct audition *one = job;
    WT_EACH(design, one->group->started) {
        if (one->rate_per_gpu > 0 || !suits_a_pool(design))
            continue;
        one->design = *design;
        try_prefills(one);
    }
}

static void choose_missing_prefill_layouts(struct wt_search *search)
{
    auditions all = {0};
    WT_EACH(group, search->groups) {
        bool has_pair = false;
        WT_EACH(other, search->groups)
            has_pair |= are_a_pair(search, group, other);
        if (has_pair && !group->prefill.gpu)
            WT_PUSH(all, (struct audition){search, .group = group});
    }
    hold_auditions(all, choose_narrowest_prefill);
}

static double prefills_per_usd(const struct wt_group *group)
{
    return group->prefill_rate_per_gpu / group->gpu_usd_per_hour;
}

/* Each type is given the one that prefills the most for the money, unless it does nearly as much itself. */
int wt_search_two_types(struct wt_search *search, struct wt_error *err)
{
    static const double WORTH_ANOTHER_TYPE = 1.05;
    choose_missing_prefill_layouts(search);
    WT_EACH(group, search->groups)
        WT_EACH(other, search->groups)
            if (are_a_pair(search, group, other) &&
                prefills_per_usd(other) > (group->partner ? prefills_per_usd(group->partner)
                                                          : WORTH_ANOTHER_TYPE * prefills_per_usd(group)))
                group->partner = other;
    return search_all_decode_pools(search, true, err);
}
