#include "sim/planner/plan/layouts.h"

#include "model/gpu/links.h"

enum { MOST_STAGES = 16, MOST_STAGES_IN_NODE = 4, WIDEST_EXPERTS = 64 };

/* 0 where the degree is open. */
static int fix_degree(const char *name, int32_t option, int64_t flagged, int32_t *degree,
                      struct wt_error *err)
{
    *degree = flagged ? (int32_t)flagged : option;
    if (option && option != *degree)
        return wt_bad_input(err, "--%s %d contradicts the engine's flag, which says %d", name, option,
                            *degree);
    return 0;
}

/* A model with experts is also tried with them spread over the ranks, and then with attention on each alone.
 */
static void add_with_experts(wt_designs *layouts, struct wt_design design, const struct wt_design *fixed,
                             bool has_experts, bool separate_ranks)
{
    int32_t ranks = design.tp * (separate_ranks ? 1 : design.dp);
    bool may_spread = has_experts && fixed->ep != 1 && design.tp > 1 && design.pp == 1;
    design.ep = fixed->ep == WT_ALL_RANKS ? ranks : WT_MAX(fixed->ep, 1);
    WT_PUSH(*layouts, design);
    if (may_spread && !fixed->ep) {
        design.ep = ranks;
        WT_PUSH(*layouts, design);
    }
    if (may_spread && !fixed->tp && !fixed->dp) {
        design.dp = design.tp;
        design.tp = 1;
        WT_PUSH(*layouts, design);
    }
}

/* Tensor parallelism stays in a node, and stages cross nodes only once it fills them. Stages within a node
 * are for GPUs that NVLink does not join, whose all-reduces are slow. */
static bool is_sensible(const struct wt_design *design, int32_t gpus_per_node)
{
    bool fills_nodes = 2 * design->tp > gpus_per_node;
    bool in_one_node = design->tp * design->pp <= gpus_per_node;
    return design->pp == 1 || fills_nodes ||
           (in_one_node && design->pp <= MOST_STAGES_IN_NODE &&
            !wt_nvlink_joins(design->gpu, (int64_t)design->tp * design->pp));
}

int wt_list_layouts(wt_designs *layouts, const struct wt_plan_request *request, const struct wt_gpu *gpu,
                    char *quantization, struct wt_error *err)
{
    const struct wt_settings *flagged = &request->fixed;
    struct wt_design fixed = {.dp = (int32_t)flagged->dp, .ep = (int32_t)flagged->ep};
    struct wt_llm_shape shape;
    if (fix_degree("tp", request->tp, flagged->tp, &fixed.tp, err) ||
        fix_degree("pp", request->pp, flagged->pp, &fixed.pp, err) ||
        wt_llm_shape_read(&shape, request->llm, err))
        return -1;
    int32_t gpus_per_node = wt_gpus_per_node(gpu, request->gpus_per_node);
    int32_t most_tp = fixed.tp ? 1 : gpus_per_node, most_pp = fixed.pp ? 1 : MOST_STAGES;
    bool may_widen = shape.experts && !fixed.tp && fixed.pp <= 1 && !fixed.dp && fixed.ep != 1;
    for (int32_t size = 1; size <= WT_MAX(most_tp * most_pp, may_widen ? WIDEST_EXPERTS : 1); size *= 2) {
        for (int32_t pp = 1; pp <= WT_MIN(size, most_pp); pp *= 2) {
            struct wt_design design = {gpu, quantization, .tp = fixed.tp ? fixed.tp : size / pp,
                                       .pp = fixed.pp ? fixed.pp : pp, .dp = WT_MAX(fixed.dp, 1)};
            if (size / pp <= most_tp && (fixed.pp || is_sensible(&design, gpus_per_node)))
                add_with_experts(layouts, design, &fixed, shape.experts > 0, flagged->separate_ranks);
        }
        if (may_widen && size > most_tp && size <= WIDEST_EXPERTS && shape.experts % size == 0)
            WT_PUSH(*layouts,
                    (struct wt_design){gpu, quantization, .tp = 1, .pp = 1, .dp = size, .ep = size});
    }
    return 0;
}

static bool bounds_gaps(const struct wt_plan_request *request)
{
    for (size_t i = 0; i < request->slo_count; i++)
        if (request->slos[i].metric != WT_LATENCY_TTFT)
            return true;
    return false;
}

wt_designs wt_list_batch_limits(const struct wt_design *layout, const struct wt_plan_request *request,
                                struct wt_engine_limits limits, double mean_request_tokens)
{
    enum { FEW_RUNNING = 64, MANY_RUNNING = 1024 };
    static const int32_t STEP_TOKENS[] = {512, 2048, 8192};
    bool steps_are_open = !request->fixed.step_tokens;
    bool running_is_open = !request->fixed.running_requests;
    /* Smaller batches buy shorter gaps between tokens with longer waits for the first. */
    bool smaller_may_help = bounds_gaps(request);
    wt_designs designs = {0};
    for (size_t i = 0; steps_are_open && i < WT_COUNT(STEP_TOKENS); i++) {
        struct wt_design design = *layout;
        design.step_tokens = STEP_TOKENS[i];
        /* An engine may refuse to run more requests than a step has tokens. */
        if (limits.running_requests > design.step_tokens)
            design.running_requests = design.step_tokens;
        bool may_help = design.step_tokens > limits.step_tokens ||
                        (design.step_tokens < limits.step_tokens && smaller_may_help);
        if (may_help && (running_is_open || !design.running_requests))
            WT_PUSH(designs, design);
    }
    double cache_holds = (double)limits.kv_cache_tokens / (mean_request_tokens + (double)limits.state_tokens);
    struct wt_design fewer = *layout, more = *layout;
    fewer.running_requests = FEW_RUNNING;
    more.running_requests = WT_MIN(MANY_RUNNING, limits.step_tokens);
    if (running_is_open && smaller_may_help && WT_MIN(limits.running_requests, cache_holds) > FEW_RUNNING)
        WT_PUSH(designs, fewer);
    if (running_is_open && WT_MIN(more.running_requests, cache_holds) > limits.running_requests)
        WT_PUSH(designs, more);
    return designs;
}
