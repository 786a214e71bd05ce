#include "sim/learn/replay.h"

#include "model/step/step.h"
#include "sim/emulator/run/span.h"

#include <math.h>
#include <stdlib.h>

/* Of the mean error of a kind of step. */
static const double DOUBTFUL = 0.03, UNUSABLE = 0.10;

/* The recording has only sums, so the sequences of a group are taken to be equal. */
static double price_ns(struct wt_stepper *stepper, const struct wt_recorded_step *step)
{
    size_t sequences = step->sizes.of[WT_SIZE_SEQUENCES];
    int32_t *queries = wt_alloc(2 * sequences, sizeof *queries), *contexts = queries + sequences, count = 0;
    for (const struct wt_sequence_group *group = step->groups; group < step->groups + WT_STEP_GROUPS; group++)
        for (int64_t i = 0; i < group->sequences; i++, count++) {
            queries[count] = (int32_t)((group->query_tokens + i) / group->sequences);
            contexts[count] =
                WT_MAX((int32_t)((group->context_tokens + i) / group->sequences), queries[count]);
        }
    struct wt_batch batch = {count, queries, contexts, (int32_t)step->sizes.of[WT_SIZE_PADDED_TOKENS],
                             .sampled = count};
    double ns = wt_step_quick(stepper, &batch).total_ns;
    free(queries);
    return ns;
}

static int check_kind(struct wt_stepper *stepper, const struct wt_recorded_steps *recording,
                      enum wt_step_kind kind, json_t *result, struct wt_error *err)
{
#define X(id, name) name,
    static const char *const NAMES[] = {WT_STEP_KINDS(X)};
#undef X
    double sum = 0, worst = 0;
    int count = 0;
    WT_EACH(step, recording->steps) {
        if (wt_step_kind_of(&step->sizes) != kind)
            continue;
        double error = fabs(price_ns(stepper, step) / step->busy_ns - 1);
        sum += error;
        worst = fmax(worst, error);
        count++;
    }
    if (!count)
        return kind == WT_STEP_MIXED ? 0
                                     : wt_fail(err, "the engine ran no %s step to learn from", NAMES[kind]);
    double mean = sum / count;
    json_object_set_new(json_object_get(result, "step_errors"), NAMES[kind],
                        json_pack("{si sf sf}", "steps", count, "mean", mean, "worst", worst));
    if (mean > UNUSABLE)
        return wt_fail(
            err,
            "this model's ops do not follow from the sizes of its steps: its %s steps would be priced "
            "%.0f%% off, so no file is written. `warptime bench` runs it",
            NAMES[kind], 100 * mean);
    if (mean > DOUBTFUL)
        wt_result_warn(result,
                       "the file prices the recorded %s steps %.1f%% off, so check its estimates with bench",
                       NAMES[kind], 100 * mean);
    return 0;
}

int wt_replay_check(struct wt_profile *profile, const struct wt_recorded_steps *recording,
                    const struct wt_gpu *gpu, json_t *result, struct wt_error *err)
{
    struct wt_llm_shape shape;
    wt_profile_shape(profile, &shape);
    struct wt_llm llm = {.name = (char *)profile->model,
                         .profiles = &(struct wt_profiles){{profile, 1, 1}},
                         .profiled_shape = &shape};
    struct wt_layout layout = {.tp = profile->tp,
                               .ep = profile->ep,
                               .gpus_per_node = profile->gpus_per_node,
                               .routing_skew = WT_USUAL_ROUTING_SKEW,
                               .quantization = profile->quantization};
    struct wt_stepper *stepper = wt_stepper_new(&llm, &layout, gpu, NULL, err);
    json_object_set_new(result, "step_errors", json_object());
    int status = stepper ? 0 : -1;
    for (int kind = 0; status == 0 && kind < WT_STEP_KIND_COUNT; kind++)
        status = check_kind(stepper, recording, kind, result, err);
    wt_stepper_free(stepper);
    return status;
}
