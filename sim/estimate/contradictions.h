/* Whether result files can be runs of one deployment, by what they say of themselves. */
#ifndef WT_SIM_ESTIMATE_CONTRADICTIONS_H
#define WT_SIM_ESTIMATE_CONTRADICTIONS_H

#include "sim/estimate/estimate.h"
#include "sim/estimate/observed.h"

/* `estimated` is any result of the deployment, which has its layout as the engine's flags make it. */
int wt_refuse_contradictions(const struct wt_observed_runs *all, const struct wt_deployment *deployment,
                             const json_t *estimated, struct wt_error *err);

/* 0 for a model whose layers are not known. */
int64_t wt_parameters_of(const struct wt_llm *llm);

#endif
