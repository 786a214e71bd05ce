#include "model/step/overlap.h"

#include "model/step/parts.h"

/* DeepEP's low-latency kernels leave the SMs alone while tokens are on their way, and the normal ones do not.
 */
static double free_share_of_sms(const struct wt_stepper *stepper, int64_t pooled_tokens)
{
    return wt_exchange_for(&stepper->layout, pooled_tokens) == WT_EXCHANGE_NORMAL
               ? WT_MAX(1 - (double)WT_USUAL_EXCHANGE_SMS / stepper->gpu->sms, 0)
               : 1;
}

/* Each half reads all weights. Attention is taken to cost the same in halves. */
struct wt_step_cost wt_step_overlapped(struct wt_stepper *stepper, struct wt_step_cost whole,
                                       int64_t padded_tokens, struct wt_pool pool)
{
    if (!stepper->layout.kernels.exchanges)
        return whole;
    int64_t counts[WT_SECTION_COUNT] = {[WT_SECTION_LAYERS] = padded_tokens};
    wt_pool_counts(stepper, pool, counts);
    struct wt_step_cost cost = whole;
    wt_step_cost_add(&cost, wt_sections_cost(stepper, counts), -1);
    for (int section = 0; section < WT_SECTION_COUNT; section++)
        counts[section] = (counts[section] + 1) / 2;
    wt_step_cost_add(&cost, wt_sections_cost(stepper, counts), 2);

    int64_t pooled_tokens = counts[WT_SECTION_POOLING];
    struct wt_step_cost exchange =
        wt_sections_cost(stepper, (int64_t[WT_SECTION_COUNT]){[WT_SECTION_POOLING] = pooled_tokens});
    const double *layers = stepper->whole.counts;
    double computing_ns =
        (cost.total_ns - 2 * exchange.total_ns) * layers[WT_IN_SPARSE_LAYER] / layers[WT_IN_LAYER];
    double hidden_ns =
        WT_MIN(2 * exchange.total_ns * free_share_of_sms(stepper, pooled_tokens), computing_ns);
    if (hidden_ns > 0)
        wt_step_cost_add(&cost, exchange, -hidden_ns / exchange.total_ns);
    return cost;
}
