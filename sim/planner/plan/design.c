#include "sim/planner/plan/design.h"

#include "model/gpu/links.h"
#include "sim/estimate/spec.h"
#include "sim/serving/secrets.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int32_t wt_design_gpus(const struct wt_design *design)
{
    return design->tp * design->pp * design->dp;
}

struct wt_design wt_design_of_prefill(const struct wt_design *design)
{
    struct wt_design prefill = *design;
    prefill.gpu = design->prefill_gpu ? design->prefill_gpu : design->gpu;
    prefill.tp = design->prefill_tp;
    prefill.dp = design->prefill_dp;
    prefill.ep = design->prefill_ep;
    return prefill;
}

struct wt_prefill_choices wt_design_prefill_choices(const struct wt_design *design,
                                                    const struct wt_plan_request *request)
{
    const struct wt_gpu *gpu = design->prefill_gpu;
    return (struct wt_prefill_choices){design->prefill_tp, design->prefill_dp, design->prefill_ep,
                                       gpu ? wt_gpus_per_node(gpu, request->gpus_per_node) : 0, .gpu = gpu};
}

bool wt_design_is_wide(const struct wt_design *design, const struct wt_plan_request *request)
{
    enum { LARGEST_SERVER = 8 };
    return design->dp > 1 && design->ep > LARGEST_SERVER && !request->fixed.separate_ranks &&
           !wt_flag_given(request->flags, request->engine->exchange_flag);
}

/* The larger replicas go first, and the smaller fill the gaps. */
int64_t wt_design_span(const struct wt_design *design, int64_t replicas, int64_t prefill_replicas,
                       int32_t node)
{
    struct wt_design prefill = wt_design_of_prefill(design);
    struct {
        int64_t gpus, count;
    } pools[] = {{wt_design_gpus(design), replicas},
                 {wt_design_gpus(&prefill), prefill.tp ? prefill_replicas : 0}},
      large = pools[pools[1].gpus > pools[0].gpus], small = pools[pools[1].gpus <= pools[0].gpus];
    int64_t all = large.gpus * large.count + small.gpus * small.count;
    if (large.gpus > node || large.gpus < 1)
        return all;
    int64_t each = node / large.gpus, full = large.count / each, last = large.count % each * large.gpus;
    int64_t left =
        small.count > 0 && small.gpus > 0 ? small.count - full * (node % large.gpus / small.gpus) : 0;
    if (left <= 0)
        return WT_MAX(all, last ? full * node + last : (full - 1) * node + each * large.gpus);
    if (last + left * small.gpus <= node)
        return full * node + last + left * small.gpus;
    left -= (node - last) / small.gpus;
    each = node / small.gpus;
    return (full + 1 + (left - 1) / each) * node + ((left - 1) % each + 1) * small.gpus;
}

static void add_flags(struct wt_words *words, const struct wt_design *design,
                      const struct wt_plan_request *request, enum wt_role role)
{
    wt_words_add_all(words, request->engine_flags);
    if (wt_design_is_wide(design, request)) {
        wt_words_add(words, request->engine->exchange_flag);
        wt_words_add(words, request->engine->exchanges[role]);
    }
    wt_settings_spell(&(struct wt_settings){.context_tokens = design->context_tokens,
                                            .step_tokens = design->step_tokens,
                                            .running_requests = design->running_requests,
                                            .quantization = design->quantization},
                      request->flags, words);
    if (design->offload_gib) {
        wt_words_add(words, request->engine->scheduler->offload_flag);
        WT_PUSH(words->list, wt_format("%d", design->offload_gib));
    }
}

char **wt_design_flags(const struct wt_design *design, const struct wt_plan_request *request,
                       enum wt_role role)
{
    struct wt_words words = {0};
    add_flags(&words, design, request, role);
    return wt_words_end(&words);
}

char **wt_design_prefill_flags(const struct wt_design *design, const struct wt_plan_request *request)
{
    const struct wt_engine *engine = request->engine;
    struct wt_design prefill = wt_design_of_prefill(design);
    bool wide = wt_design_is_wide(&prefill, request);
    if (!design->prefill_tp || (!wide && !wt_design_is_wide(design, request)))
        return NULL;
    struct wt_words words = {0};
    wt_words_add(&words, engine->exchange_flag);
    wt_words_add(&words, wide ? engine->exchanges[WT_ROLE_PREFILL] : engine->usual_exchange);
    return wt_words_end(&words);
}

/* An engine knows neither warptime's presets nor a config.json. */
static char *model_for_engine(const struct wt_llm *llm)
{
    struct stat info;
    const char *name = llm->hub_name ? llm->hub_name : llm->name;
    char *copy = wt_format("%s", name),
         *model = wt_format(
             "%s", !llm->hub_name && stat(name, &info) == 0 && !S_ISDIR(info.st_mode) ? dirname(copy) : name);
    free(copy);
    return model;
}

char *wt_design_launch(const struct wt_design *design, const struct wt_plan_request *request,
                       enum wt_role role)
{
    const struct wt_engine *engine = request->engine;
    struct wt_llm_shape shape;
    struct wt_words words = {0};
    WT_PUSH(words.list, model_for_engine(request->llm));
    wt_layout_spell(&(struct wt_layout){design->tp, design->pp, design->dp, .ep = design->ep},
                    wt_llm_shape_read(&shape, request->llm, NULL) == 0 && shape.experts, request->flags,
                    &words);
    if (engine->roles[role] && !request->fixed.transfers_kv) {
        wt_words_add(&words, engine->role_flag);
        wt_words_add(&words, engine->roles[role]);
    }
    add_flags(&words, design, request, role);
    char **all = wt_words_end(&words), *command = wt_format("%s", engine->serve_command);
    wt_append_masked(&command, engine, all);
    wt_words_free(all);
    return command;
}

char *wt_design_label(const struct wt_design *design)
{
    char *pool = wt_format("prefill pool of %s%stp ", design->prefill_gpu ? design->prefill_gpu->id : "",
                           design->prefill_gpu ? ", " : "");
    const struct {
        int32_t count, usual;
        const char *before, *after;
    } parts[] = {{design->tp, 1, "tp ", ""},
                 {design->pp, 1, "pp ", ""},
                 {design->dp, 1, "dp ", ""},
                 {design->ep, 1, "ep ", ""},
                 {design->prefill_tp, 0, pool, ""},
                 {WT_MAX(design->prefill_dp, 1), 1, "dp ", ""},
                 {WT_MAX(design->prefill_ep, 1), 1, "ep ", ""},
                 {design->step_tokens, 0, "", " tokens a step"},
                 {design->running_requests, 0, "", " at once"},
                 {design->offload_gib, 0, "", " GiB offloaded"}};
    char *details = wt_format("%s", design->quantization ? design->quantization : "");
    for (size_t i = 0; i < WT_COUNT(parts); i++)
        if (parts[i].count != parts[i].usual)
            wt_append(&details, ", ", "%s%d%s", parts[i].before, parts[i].count, parts[i].after);
    char *label =
        *details ? wt_format("%s (%s)", design->gpu->id, details) : wt_format("%s", design->gpu->id);
    free(details);
    free(pool);
    return label;
}
