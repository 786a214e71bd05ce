/* The number formats that a model runs in, from its configs, the engine's flags and the GPU. */
#ifndef WT_MODEL_STEP_FORMATS_H
#define WT_MODEL_STEP_FORMATS_H

#include "base/memory.h"
#include "model/llm/checkpoint.h"
#include "model/step/step.h"

/* A new quantization_config for a value of the engines' flag, or NULL unless that needs a checkpoint and one
 * form of it is usual. */
json_t *wt_usual_checkpoint(const char *flag);

struct wt_llm_formats {
    enum wt_dtype activations, cache;
    /* As most layers have each part; as the rest have it, and their share. */
    struct wt_weight_format parts[WT_PART_COUNT], rests[WT_PART_COUNT];
    double rest_shares[WT_PART_COUNT];
    bool narrow_state;        /* Of recurrent layers: in 16 bits, and not in 32. */
    const char *quantization; /* The format's name, or NULL. */
    const char *method;       /* The checkpoint's, or NULL. */
    bool reordered;           /* As the checkpoint is. */
    bool widened;             /* The GPU lacks the format's arithmetic, and does it in 16 bits. */
    bool needs_checkpoint;    /* The flag names a format that an engine cannot make as it loads. */
    bool made_at_load;        /* It names one that an engine can. */
};
int wt_llm_formats_choose(struct wt_llm_formats *formats, const struct wt_llm *llm,
                          const struct wt_llm_shape *shape, const struct wt_layout *layout,
                          const struct wt_gpu *gpu, struct wt_error *err);
const struct wt_llm_formats *wt_stepper_formats(const struct wt_stepper *stepper);
/* A sentence for a result's assumptions if the built-in model has no measurements of these products. */
const char *wt_unmeasured_products(const struct wt_llm_formats *formats);

#endif
