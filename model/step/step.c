#include "model/gpu/links.h"
#include "model/step/profiled.h"

#include <stdlib.h>

static struct wt_layout with_defaults(struct wt_layout layout, const struct wt_gpu *gpu)
{
    layout.tp = WT_MAX(layout.tp, 1);
    layout.pp = WT_MAX(layout.pp, 1);
    layout.dp = WT_MAX(layout.dp, 1);
    layout.ep = WT_MAX(layout.ep, 1);
    layout.gpus_per_node = wt_gpus_per_node(gpu, layout.gpus_per_node);
    layout.routing_skew = layout.routing_skew < 0 ? WT_USUAL_ROUTING_SKEW : layout.routing_skew;
    return layout;
}

#define ASSUME(stepper, ...) WT_PUSH((stepper)->assumptions, wt_format(__VA_ARGS__))

static void list_assumptions(struct wt_stepper *stepper, bool skew_given)
{
    const struct wt_layout *layout = &stepper->layout;
    const struct wt_llm_formats *formats = &stepper->formats;
    const struct wt_llm_shape *shape = &stepper->shape;
    int64_t talking_gpus = (int64_t)layout->tp * layout->pp * (shape->experts ? layout->dp : 1);
    if (formats->widened)
        ASSUME(stepper,
               "the %s has no %s arithmetic, so those weights save memory but are multiplied in 16 bits",
               stepper->gpu->id, formats->quantization);
    const char *unmeasured = wt_unmeasured_products(formats);
    if (unmeasured)
        ASSUME(stepper, "%s", unmeasured);
    if (shape->experts && !skew_given)
        ASSUME(stepper, "the experts' loads are taken to follow a power law with exponent %g",
               layout->routing_skew);
    if (wt_groups_products(stepper))
        ASSUME(stepper, "the experts' grouped GEMMs behind DeepEP are priced as plain GEMMs of their size");
    for (int part = 0; layout->pp > 1 && part < WT_PART_COUNT; part++)
        if (formats->rest_shares[part] > 0) {
            ASSUME(stepper,
                   "the layers that are quantised otherwise are taken to be spread evenly over the stages");
            break;
        }
    if (shape->multimodal)
        ASSUME(stepper, "prompts are taken to be text alone, and %s",
               shape->vision_parameters
                   ? "the image encoder to need memory only for its weights"
                   : "the image encoder, which the config does not describe, to need no memory");
    char *links = wt_links_assumption(stepper->gpu, talking_gpus, layout->gpus_per_node);
    if (links)
        WT_PUSH(stepper->assumptions, links);
    char *estimates = wt_gpu_assumption(stepper->gpu);
    if (estimates)
        WT_PUSH(stepper->assumptions, estimates);
}

static int follow_config(struct wt_stepper *stepper, const struct wt_llm *llm, const struct wt_layout *layout,
                         struct wt_error *err)
{
    return wt_llm_shape_read(&stepper->shape, llm, err) ||
                   wt_llm_formats_choose(&stepper->formats, llm, &stepper->shape, layout, stepper->gpu, err)
               ? -1
               : wt_stepper_lay_out(stepper, err);
}

struct wt_stepper *wt_stepper_new(const struct wt_llm *llm, const struct wt_layout *layout,
                                  const struct wt_gpu *gpu, const struct wt_model *model,
                                  struct wt_error *err)
{
    struct wt_stepper *stepper = wt_alloc(1, sizeof *stepper);
    stepper->gpu = stepper->pricer.gpu = gpu;
    stepper->pricer.model = model ? model : wt_model_shipped();
    stepper->layout = with_defaults(*layout, gpu);
    struct wt_error cause;
    if (llm->profiles ? wt_stepper_follow_profile(stepper, llm, &cause)
                      : follow_config(stepper, llm, layout, &cause)) {
        wt_error_set(err, cause.status, "%s: %s", llm->name, cause.message);
        wt_stepper_free(stepper);
        return NULL;
    }
    list_assumptions(stepper, layout->routing_skew >= 0);
    return stepper;
}

void wt_stepper_free(struct wt_stepper *stepper)
{
    if (!stepper)
        return;
    WT_EACH(assumption, stepper->assumptions)
        free(*assumption);
    free(stepper->assumptions.items);
    free(stepper->lengths.items);
    free(stepper->stages);
    wt_step_tables_free(stepper->tables);
    wt_profiled_free(stepper->profiled);
    free(stepper);
}

const struct wt_llm_shape *wt_stepper_shape(const struct wt_stepper *stepper)
{
    return &stepper->shape;
}

const struct wt_llm_formats *wt_stepper_formats(const struct wt_stepper *stepper)
{
    return &stepper->formats;
}

const char *wt_stepper_assumption(const struct wt_stepper *stepper, size_t index)
{
    return index < stepper->assumptions.count ? stepper->assumptions.items[index] : NULL;
}
