#include "sim/serving/placement.h"

static bool can_lay_out(const struct wt_llm *llm, const struct wt_layout *layout, const struct wt_gpu *gpu,
                        struct wt_error *err)
{
    struct wt_stepper *stepper = wt_stepper_new(llm, layout, gpu, NULL, err);
    bool can = stepper;
    wt_stepper_free(stepper);
    return can;
}

/* The engine runs more models than `estimate` knows, and then has to judge the layout itself. */
static int check_layout(const struct wt_layout *layout, const struct wt_llm *llm, const struct wt_gpu *gpu,
                        struct wt_error *err)
{
    struct wt_layout degrees = {layout->tp, layout->pp, layout->dp, .ep = layout->ep};
    if (can_lay_out(llm, &(struct wt_layout){0}, gpu, NULL))
        return can_lay_out(llm, &degrees, gpu, err) ? 0 : -1;
    if (layout->ep > 1 && layout->ep != layout->tp * layout->dp)
        return wt_bad_input(err, "ep must be 1 or tp x dp, which is %d, and not %d", layout->tp * layout->dp,
                            layout->ep);
    return 0;
}

int wt_placement_make(const struct wt_bench_fleet *fleet, const struct wt_llm *llm,
                      struct wt_session_setup *hardware, struct wt_error *err)
{
    const struct wt_layout *layout = &fleet->layout;
    int64_t gpus = (int64_t)layout->tp * layout->pp * layout->dp;
    if (check_layout(layout, llm, &hardware->gpu, err))
        return -1;
    if (gpus > WT_MAX_GPUS)
        return wt_bad_input(err, "this deployment has %lld GPUs, and bench runs at most %d. Use `estimate`",
                            (long long)gpus, WT_MAX_GPUS);
    hardware->gpus = (int)gpus;
    hardware->gpus_per_node = layout->gpus_per_node;
    hardware->expert_slices = layout->tp * layout->dp / layout->ep;
    hardware->routing_skew = layout->routing_skew < 0 ? WT_USUAL_ROUTING_SKEW : layout->routing_skew;
    return 0;
}

void wt_placement_describe(const struct wt_bench_fleet *fleet, json_t *result)
{
    const struct wt_layout *layout = &fleet->layout;
    json_object_update_new(result, json_pack("{si si si si}", "tp", layout->tp, "pp", layout->pp, "dp",
                                             layout->dp, "ep", layout->ep));
}
