/* The work of the thread that launches a step, which is counted apart from its waits. */
#include "sim/learn/fit.h"
#include "sim/learn/formula.h"

#include <gsl/gsl_statistics_double.h>
#include <stdlib.h>

static double layers_ns(const struct wt_recorded_step *step)
{
    return (double)(step->logits->host_ns - step->layers->host_ns);
}

/* Whether any two of its layers' ops were launched at once. */
static bool has_graph(const struct wt_recorded_step *step)
{
    for (const struct wt_op_record *op = step->layers; op + 1 < step->logits; op++)
        if (op->launch_ns == op[1].launch_ns && op->op.kind == WT_OP_GEMM)
            return true;
    return false;
}

static double median_layers_ns(const struct wt_recorded_steps *recording, bool decodes, bool graph)
{
    WT_ARRAY(double) times = {0};
    WT_EACH(step, recording->steps)
        if ((wt_step_kind_of(&step->sizes) == WT_STEP_DECODE) == decodes && has_graph(step) == graph)
            WT_PUSH(times, WT_MAX(layers_ns(step), 1));
    double median = times.count ? gsl_stats_median(times.items, 1, times.count) : 0;
    free(times.items);
    return median;
}

/* From the end of the step before, where both have the same decodes: any other work is a request's own. */
static void fit_rest(struct wt_profiled_host *host, const struct wt_recorded_steps *recording)
{
    struct wt_observed observed = {0};
    double counts[WT_BRACKETS] = {0};
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 2; i < recording->steps.count; i++) {
            const struct wt_recorded_step *step = &recording->steps.items[i];
            int64_t decodes = step->sizes.of[WT_SIZE_DECODES];
            if (step->sizes.of[WT_SIZE_TOKENS] != decodes || step[-1].sizes.of[WT_SIZE_PREFILLS] ||
                step[-2].sizes.of[WT_SIZE_PREFILLS] || step[-2].sizes.of[WT_SIZE_DECODES] != decodes)
                continue;
            double rest_ns = (double)(step->end[-1].host_ns - step->first[-1].host_ns) - layers_ns(step);
            struct wt_step_sizes sizes = {{[WT_SIZE_ONE] = 1, [WT_SIZE_DECODES] = decodes}};
            if (pass == 0)
                counts[wt_bracket_of(decodes)]++;
            else if (rest_ns > 0)
                wt_observe(&observed, &sizes, rest_ns, 1, 1 / counts[wt_bracket_of(decodes)]);
        }
    struct wt_formula formula;
    wt_formula_fit(&formula, &observed);
    host->step_ns = formula.slopes[WT_SIZE_ONE];
    host->sequence_ns = formula.slopes[WT_SIZE_DECODES];
}

void wt_fit_host(struct wt_profiled_host *host, const struct wt_recorded_steps *recording)
{
    *host = (struct wt_profiled_host){.decode_ns = median_layers_ns(recording, true, false),
                                      .graph_decode_ns = median_layers_ns(recording, true, true),
                                      .prefill_ns = median_layers_ns(recording, false, false),
                                      .graph_prefill_ns = median_layers_ns(recording, false, true)};
    fit_rest(host, recording);
}
