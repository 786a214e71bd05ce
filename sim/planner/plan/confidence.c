#include "sim/planner/plan/confidence.h"

#include "model/llm/shape.h"
#include "sim/engines/errors.h"
#include "sim/estimate/contradictions.h"

#include <gsl/gsl_cdf.h>
#include <string.h>

const struct wt_measured_runs *wt_surest_runs(void)
{
    return &WELL_MEASURED_RUNS;
}

static bool is_among(const char *id, const char *const *ids)
{
    while (*ids && strcmp(*ids, id) != 0)
        ids++;
    return *ids;
}

const struct wt_measured_runs *wt_calibrated_runs(const struct wt_own_conditions *own)
{
    return own->loads >= CALIBRATED_LOADS && own->scatter <= CLOSE_FIT ? &CALIBRATED_RUNS : NULL;
}

bool wt_is_calibrated(const struct wt_measured_runs *runs)
{
    return runs == &CALIBRATED_RUNS;
}

static const struct wt_measured_runs *calibrated_for(const struct wt_plan_request *request,
                                                     const struct wt_design *design)
{
    const struct wt_own_conditions *own =
        request->cost_model ? wt_model_own(request->cost_model, design->gpu) : NULL;
    return own && own->tp == design->tp && design->pp == 1 && !design->prefill_tp && !design->quantization &&
                   strcmp(own->engine, request->engine->name) == 0 &&
                   own->parameters == wt_parameters_of(request->llm)
               ? wt_calibrated_runs(own)
               : NULL;
}

/* What few runs or none resemble could be as far off as the least known. */
const struct wt_measured_runs *wt_comparable_runs(const struct wt_plan_request *request,
                                                  const struct wt_design *design)
{
    const struct wt_measured_runs *calibrated = calibrated_for(request, design);
    struct wt_llm_shape shape;
    if (calibrated)
        return calibrated;
    if (is_among(design->gpu->id, POWER_LIMITED_GPUS))
        return &POWER_LIMITED_RUNS;
    if (!is_among(design->gpu->id, WELL_MEASURED_GPUS) || design->prefill_tp ||
        strcmp(request->engine->name, WELL_MEASURED_ENGINE) != 0 ||
        wt_llm_shape_read(&shape, request->llm, NULL))
        return &OTHER_RUNS;
    return shape.experts ? &EXPERT_RUNS : &WELL_MEASURED_RUNS;
}

double wt_slowdown(const struct wt_measured_runs *runs, double confidence)
{
    size_t above = 1;
    while (above + 1 < WT_SHARES && SHARES[above] < confidence)
        above++;
    double part = (confidence - SHARES[above - 1]) / (SHARES[above] - SHARES[above - 1]);
    return (1 - part) * runs->slowdowns[above - 1] + part * runs->slowdowns[above];
}

double wt_sigmas(double confidence)
{
    return confidence > WT_BEST_GUESS ? gsl_cdf_ugaussian_Pinv(confidence) : 0;
}
