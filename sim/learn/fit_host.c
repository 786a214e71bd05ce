/* The work of the thread that launches a step, which is counted apart from its waits. */
#include "sim/learn/fit.h"
#include "sim/learn/formula.h"

#include <math.h>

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

/* 0 if there is no such step. Some of a bracket may do more, as when a prompt passes a saved state. */
static double mean_layers_ns(const struct wt_recorded_steps *recording, enum wt_step_kind kind, bool graph,
                             int bracket)
{
    double sum_ns = 0, count = 0;
    WT_EACH(step, recording->steps)
        if (wt_step_kind_of(&step->sizes) == kind && wt_profiled_bracket(false, &step->sizes) == bracket &&
            has_graph(step) == graph) {
            sum_ns += WT_MAX(layers_ns(step), 1);
            count++;
        }
    return sum_ns / fmax(count, 1);
}

/* A bracket with no steps, or with nearly the time of the one below, takes that. Those before the first take
 * its. */
static void fit_layers(double times_ns[WT_BRACKETS], const struct wt_recorded_steps *recording,
                       enum wt_step_kind kind, bool graph)
{
    static const double ALIKE = 0.01;
    double below_ns = 0;
    for (int i = 0; i < WT_BRACKETS; i++) {
        double ns = mean_layers_ns(recording, kind, graph, i);
        times_ns[i] = below_ns = ns > 0 && fabs(ns - below_ns) > ALIKE * ns ? ns : below_ns;
    }
    for (int i = WT_BRACKETS - 2; i >= 0; i--)
        times_ns[i] = times_ns[i] > 0 ? times_ns[i] : times_ns[i + 1];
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
    for (int kind = 0; kind < WT_STEP_KIND_COUNT; kind++)
        for (int graph = 0; graph < 2; graph++)
            fit_layers(host->layers_ns[kind][graph], recording, kind, graph);
    fit_rest(host, recording);
}
