/* Prices ops as they are listed, and adds them up for each stage. */
#include "model/step/parts.h"

#include <math.h>

void wt_tally_price(struct wt_tally *tally, const struct wt_stepper *stepper, enum wt_scope scope,
                    enum wt_op_kind kind, const struct wt_price *price, double share)
{
    bool staged = wt_tally_scopes(stepper) > 1;
    double count = share * stepper->whole.counts[scope], weight = staged ? share : count;
    tally->ns[staged ? scope : WT_IN_STAGE] += weight * (double)price->time_ns;
    tally->joules[staged ? scope : WT_IN_STAGE] += weight * price->energy_j;
    tally->split.kind_ns[kind] += count * (double)price->time_ns;
    tally->split.provenance_ns[price->provenance] += count * (double)price->time_ns;
}

struct wt_step_cost wt_tally_cost(const struct wt_tally *tally, const struct wt_stepper *stepper)
{
    struct wt_step_cost cost = {.split = tally->split};
    for (int32_t i = 0; i < stepper->layout.pp; i++) {
        const double *counts = stepper->stages[i].counts;
        double ns = 0, joules = 0;
        for (int scope = 0; scope < wt_tally_scopes(stepper); scope++) {
            ns += counts[scope] * tally->ns[scope];
            joules += counts[scope] * tally->joules[scope];
        }
        cost.total_ns += ns;
        if (ns > cost.time_ns) {
            cost.time_ns = ns;
            cost.energy_j = joules;
        }
    }
    return cost;
}

void wt_sink_op(struct wt_op_sink *sink, const char *name, enum wt_scope scope, const struct wt_op *op)
{
    int32_t count = (int32_t)lround((1 - sink->absent) * sink->stepper->whole.counts[scope]);
    if (!count)
        return;
    struct wt_price price = wt_pricer_price(&sink->stepper->pricer, op);
    if (sink->beside)
        price.time_ns = WT_MAX(llround(price.share * (double)price.time_ns), price.floor_ns);
    wt_tally_price(&sink->tally, sink->stepper, scope, op->kind, &price, 1 - sink->absent);
    if (sink->visit)
        sink->visit(sink->context, &(struct wt_step_op){name, count, *op, price});
}

void wt_sink_pass(struct wt_op_sink *sink, const char *name, enum wt_scope scope, struct wt_elementwise work)
{
    wt_sink_op(sink, name, scope, &(struct wt_op){WT_OP_ELEMENTWISE, .elementwise = work});
}

void wt_sink_launches(struct wt_op_sink *sink, const char *name, enum wt_scope scope, int launches)
{
    for (int i = 0; i < launches; i++)
        wt_sink_pass(sink, name, scope, (struct wt_elementwise){0});
}

void wt_step_cost_add(struct wt_step_cost *sum, struct wt_step_cost cost, double times)
{
    sum->time_ns += times * cost.time_ns;
    sum->total_ns += times * cost.total_ns;
    sum->energy_j += times * cost.energy_j;
    wt_time_split_add(&sum->split, &cost.split, times);
}
