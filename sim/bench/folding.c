#include "sim/bench/folding.h"

#include "base/json.h"

#include <stdlib.h>
#include <string.h>

/* Otherwise a group's first rank is nearer to the next group, or to its own last rank, than the others are.
 */
static bool groups_line_up(int tp, int gpus, int neighbours)
{
    return neighbours == 0 || gpus <= neighbours || neighbours % tp == 0 || tp % neighbours == 0;
}

/* Whether `./dev accept folded-kinds` has a case like it. */
static bool gpus_are_checked(const struct wt_gpu *gpu, int tp)
{
    bool pcie_peers = gpu->pcie_peer_access && gpu->nvlink_one_way_gb_per_s == 0;
    return gpu->compute_major >= 8 && gpu->compute_major <= 10 &&
           (gpu->nvlink_switch || (pcie_peers && tp <= 4));
}

static const char *why_ranks_differ(const struct wt_servers_setup *setup,
                                    const struct wt_session_setup *hardware)
{
    const struct wt_layout *layout = &setup->fleet->layout;
    const struct wt_gpu *gpu = &hardware->gpu;
    struct wt_llm_shape shape;
    if (!groups_line_up(layout->tp, hardware->gpus, hardware->gpus_per_node) ||
        !groups_line_up(layout->tp, hardware->gpus, gpu->nvlink_switch ? 0 : gpu->nvlink_domain_gpus))
        return "the tensor-parallel groups do not line up with the nodes or NVLink's bridges";
    bool known = wt_llm_shape_read(&shape, setup->llm, NULL) == 0;
    /* A reader of ops gets only the first rank's, whatever the others do. */
    if (!known && !hardware->op_reader)
        return "warptime does not know this model's layers, and so whether its ranks are alike";
    if (known && shape.experts % layout->ep)
        return "the ranks have unequal numbers of experts";
    if (!gpus_are_checked(gpu, layout->tp))
        return "folding has not been shown to hold with so many GPUs of this kind";
    return NULL;
}

static bool keeps_ranks_alike(const struct wt_folding_rules *rules, const struct wt_given_flag *given)
{
    const char *value = given->values[0];
    if (!given->flag)
        return false;
    if (wt_flag_is_usual(given))
        return true;
    for (const struct wt_unfolded_flag *flag = rules->flags; flag->name; flag++)
        if (strcmp(given->name, flag->name) == 0)
            return (flag->only_with && !strstr(value, flag->only_with)) ||
                   (flag->unless && strcmp(value, flag->unless) == 0);
    for (const char *const *name = rules->alike_flags; *name; name++)
        if (strcmp(given->name, *name) == 0)
            return true;
    return given->flag->kind != WT_FLAG_GPUS && given->flag->kind != WT_FLAG_MEMORY;
}

static char *why_not_by_rules(const struct wt_folding_rules *rules, const struct wt_situation *situation)
{
    for (const char *const *name = rules->variables; *name; name++)
        if (getenv(*name))
            return wt_format("folding cannot go with the variable %s", *name);
    WT_EACH(given, situation->flags->given)
        if (!given->taken && !keeps_ranks_alike(rules, given))
            return wt_format("ranks may not be alike with the engine flag %s", given->name);
    const char *reason = rules->why_not ? rules->why_not(situation) : NULL;
    return reason ? wt_format("%s", reason) : NULL;
}

static char *why_another_version(const struct wt_engine *engine, const char *program)
{
    char *version = engine->launcher->find_version(program, NULL);
    char *reason = version && strcmp(version, engine->version) == 0
                       ? NULL
                       : wt_format("only %s %s can be folded, and the version of this one is %s",
                                   engine->title, engine->version, version ? version : "not known");
    free(version);
    return reason;
}

/* NULL if they can be folded. */
static char *why_every_rank(const struct wt_servers_setup *setup, const struct wt_session_setup *hardware)
{
    const struct wt_bench_fleet *fleet = setup->fleet;
    const struct wt_engine *engine = fleet->engine;
    if (fleet->every_rank)
        return wt_format("--every-rank was given");
    if (!engine->launcher->folding)
        return wt_format("%s's ranks cannot be folded", engine->title);
    const char *difference = why_ranks_differ(setup, hardware);
    char *reason = difference ? wt_format("%s", difference) : why_another_version(engine, setup->program);
    struct wt_situation situation = {&hardware->gpu, hardware->gpus / fleet->replicas, setup->llm,
                                     &fleet->layout, setup->flags->all};
    return reason ? reason : why_not_by_rules(engine->launcher->folding, &situation);
}

void wt_folding_choose(const struct wt_servers_setup *setup, struct wt_session_setup *hardware,
                       json_t *result)
{
    int tp = setup->fleet->layout.tp;
    char *reason = tp > 1 ? why_every_rank(setup, hardware) : NULL;
    hardware->fold = reason ? 1 : tp;
    if (reason && !setup->fleet->every_rank)
        wt_say("every rank is run, which takes longer: %s", reason);
    json_object_update_new(result, json_pack("{si so}", "real_ranks", hardware->gpus / hardware->fold,
                                             "every_rank_because", wt_json_text(reason)));
    free(reason);
}
