/* The steps of a profile. For quick prices, the ops that depend on the same one size are summed in curves. */
#include "model/step/profiled.h"

#include "model/step/curve.h"

#include <math.h>
#include <stdlib.h>

enum { EXACT_SIZES = 512, TILE_TOKENS = 32 };
static const double curve_tolerance = 0.003;

typedef WT_ARRAY(const struct wt_profiled_op *) op_list;

struct wt_profiled {
    const struct wt_profile *profile;
    op_list attentions, by_context, by_several;
    op_list by_one[2][WT_SIZE_COUNT]; /* By whether they sample, and that size. */
    struct wt_curves curves;
};

/* What a curve's number stands for. */
union curve {
    struct {
        uint8_t kind, bracket, size;
        bool samples : 1, at_zero : 1;
    };
    uint32_t number;
};

static void add_priced(struct wt_op_sink *sink, const char *name, const struct wt_op *op,
                       struct wt_price price, struct wt_launches launches)
{
    wt_tally_price(&sink->tally, sink->stepper, WT_IN_STAGE, op->kind, &price,
                   launches.count * launches.factor);
    if (!sink->visit)
        return;
    int32_t count = WT_MAX((int32_t)lround(launches.count), 1);
    price = wt_price_times(price, launches.count * launches.factor / count);
    sink->visit(sink->context, &(struct wt_step_op){name, count, *op, price});
}

static void add_op(struct wt_op_sink *sink, const struct wt_profiled_op *profiled,
                   const struct wt_step_sizes *sizes, struct wt_launches launches)
{
    struct wt_op op;
    if (launches.count == 0 || !wt_profiled_op_at(profiled, sizes, &op))
        return;
    if (op.kind == WT_OP_MOE)
        op.moe.skew = sink->stepper->layout.routing_skew;
    add_priced(sink, profiled->name, &op, wt_pricer_price(&sink->stepper->pricer, &op), launches);
}

static void add_ops(struct wt_op_sink *sink, const op_list *ops, const struct wt_step_sizes *sizes)
{
    WT_EACH(op, *ops)
        add_op(sink, *op, sizes, wt_profiled_launches(*op, sizes));
}

static struct wt_sequence_group sequence_at(const struct wt_stepper *stepper, const struct wt_batch *batch,
                                            int32_t index)
{
    int32_t query = batch->query_tokens[index];
    return (struct wt_sequence_group){query > 0, query, batch->context_tokens[index],
                                      query <= stepper->profiled->profile->longest_absorbed_tokens};
}

static struct wt_step_sizes sizes_of(const struct wt_stepper *stepper, const struct wt_batch *batch)
{
    struct wt_step_sizes sizes = wt_empty_step(batch->padded_tokens);
    for (int32_t i = 0; i < batch->sequences; i++)
        wt_step_add(&sizes, sequence_at(stepper, batch, i));
    return sizes;
}

/* False if it takes none of the sequences. Its arrays last until the next call. */
static bool attention_of(struct wt_stepper *stepper, const struct wt_profiled_op *profiled,
                         const struct wt_batch *batch, struct wt_op *op)
{
    *op = profiled->op;
    struct wt_attention *attention = &op->attention;
    attention->sequences = batch->sequences;
    attention->query_tokens = batch->query_tokens;
    attention->context_tokens = batch->context_tokens;
    if (profiled->selection == WT_SELECT_ALL)
        return batch->sequences > 0;
    int32_t *queries = stepper->lengths.items = wt_reserve(stepper->lengths.items, &stepper->lengths.capacity,
                                                           2 * (size_t)batch->sequences + 1, sizeof *queries);
    int32_t *contexts = queries + batch->sequences, count = 0;
    for (int32_t i = 0; i < batch->sequences; i++) {
        struct wt_sequence_group taken = wt_select(profiled->selection, sequence_at(stepper, batch, i));
        queries[count] = (int32_t)taken.query_tokens;
        contexts[count] = (int32_t)taken.context_tokens;
        count += taken.sequences && taken.context_tokens;
    }
    attention->sequences = count;
    attention->query_tokens = queries;
    attention->context_tokens = contexts;
    return count > 0;
}

void wt_profiled_ops(struct wt_op_sink *sink, const struct wt_batch *batch)
{
    struct wt_stepper *stepper = sink->stepper;
    struct wt_step_sizes sizes = sizes_of(stepper, batch);
    WT_EACH(profiled, stepper->profiled->profile->ops) {
        struct wt_launches launches = wt_profiled_launches(profiled, &sizes);
        struct wt_op op;
        if (profiled->op.kind != WT_OP_ATTENTION)
            add_op(sink, profiled, &sizes, launches);
        else if (launches.count > 0 && attention_of(stepper, profiled, batch, &op))
            add_priced(sink, profiled->name, &op, wt_pricer_price(&stepper->pricer, &op), launches);
    }
}

static double evaluate(void *context, uint32_t number, uint32_t x, void *point)
{
    struct wt_op_sink sink = {.stepper = context};
    union curve curve = {.number = number};
    struct wt_step_sizes sizes = wt_empty_step(0);
    sizes.of[curve.size] = curve.at_zero ? 0 : x;
    WT_EACH(op, sink.stepper->profiled->by_one[curve.samples][curve.size])
        add_op(&sink, *op, &sizes, (*op)->launches[curve.kind][curve.bracket]);
    struct wt_step_cost *cost = point;
    *cost = wt_tally_cost(&sink.tally, sink.stepper);
    return cost->total_ns;
}

static void add_curves(struct wt_step_cost *sum, struct wt_profiled *profiled,
                       const struct wt_step_sizes *sizes, bool samples)
{
    union curve curve = {.number = 0};
    curve.kind = wt_step_kind_of(sizes);
    curve.bracket = wt_profiled_bracket(samples, sizes);
    curve.samples = samples;
    for (; curve.size < WT_SIZE_COUNT; curve.size++) {
        if (!profiled->by_one[samples][curve.size].count)
            continue;
        curve.at_zero = sizes->of[curve.size] == 0;
        uint32_t x = WT_MIN(WT_MAX(sizes->of[curve.size], 1), INT32_MAX);
        /* Experts take the tokens without padding, and fill their tiles at no regular count. */
        bool smooth = x > EXACT_SIZES && curve.size != WT_SIZE_TOKENS;
        struct wt_curve_span span = wt_curve_at(&profiled->curves, curve.number, x,
                                                smooth ? WT_MAX(x / 256, TILE_TOKENS) : 0, curve_tolerance);
        wt_step_cost_add(sum, *(const struct wt_step_cost *)span.low, 1 - span.weight);
        wt_step_cost_add(sum, *(const struct wt_step_cost *)span.high, span.weight);
    }
}

struct wt_tally wt_profiled_tally(struct wt_stepper *stepper, const struct wt_batch *batch)
{
    struct wt_step_sizes sizes = sizes_of(stepper, batch);
    struct wt_step_cost sum = {0};
    add_curves(&sum, stepper->profiled, &sizes, false);
    add_curves(&sum, stepper->profiled, &sizes, true);
    struct wt_op_sink sink = {
        stepper, {{[WT_IN_STAGE] = sum.total_ns}, {[WT_IN_STAGE] = sum.energy_j}, sum.split}, .visit = NULL};
    add_ops(&sink, &stepper->profiled->by_several, &sizes);
    return sink.tally;
}

void wt_profiled_tally_contexts(struct wt_stepper *stepper, const struct wt_batch *batch,
                                struct wt_tally *tally,
                                struct wt_price (*price)(struct wt_stepper *, int kind,
                                                         struct wt_attention_launch *))
{
    const struct wt_profiled *profiled = stepper->profiled;
    struct wt_step_sizes sizes = sizes_of(stepper, batch);
    struct wt_op_sink sink = {stepper, *tally, .visit = NULL};
    WT_EACH(op, profiled->attentions) {
        struct wt_launches launches = wt_profiled_launches(*op, &sizes);
        struct wt_attention_launch launch;
        if (launches.count > 0 && attention_of(stepper, *op, batch, &launch.op))
            add_priced(&sink, (*op)->name, &launch.op,
                       price(stepper, (int)(op - profiled->attentions.items), &launch), launches);
    }
    add_ops(&sink, &profiled->by_context, &sizes);
    *tally = sink.tally;
}

static op_list *list_for(struct wt_profiled *profiled, const struct wt_profiled_op *op)
{
    unsigned sizes = wt_profiled_op_sizes(op);
    if (op->op.kind == WT_OP_ATTENTION)
        return &profiled->attentions;
    if (sizes >> WT_SIZE_CONTEXT_TOKENS & 1)
        return &profiled->by_context;
    if (op->needs != WT_SIZE_ONE || sizes & (sizes - 1))
        return &profiled->by_several;
    return &profiled->by_one[op->samples][sizes ? __builtin_ctz(sizes) : WT_SIZE_ONE];
}

static void list_assumptions(struct wt_stepper *stepper, const struct wt_profile *profile)
{
    WT_PUSH(
        stepper->assumptions,
        wt_format("the ops, memory and host work are those of %s, learned on the %s from steps of up to %d "
                  "tokens and %d sequences. Larger ones are extrapolated",
                  profile->path, profile->gpu, profile->most_tokens, profile->most_sequences));
    for (size_t i = 0; i < json_array_size(profile->assumptions); i++)
        WT_PUSH(stepper->assumptions,
                wt_format("%s", json_string_value(json_array_get(profile->assumptions, i))));
}

int wt_stepper_follow_profile(struct wt_stepper *stepper, const struct wt_llm *llm, struct wt_error *err)
{
    const struct wt_layout *layout = &stepper->layout;
    if (layout->pp > 1 || (layout->dp > 1 && llm->profiled_shape->experts))
        return wt_bad_input(err, "a learned file holds no %s. Use --tp and --replicas, or `warptime bench`",
                            layout->pp > 1 ? "pipeline stages" : "data-parallel ranks that share experts");
    const struct wt_profile *profile =
        wt_profile_choose(llm->profiles,
                          &(struct wt_profile_query){stepper->gpu, layout->quantization, layout->tp,
                                                     layout->ep, layout->gpus_per_node},
                          err);
    if (!profile)
        return -1;
    struct wt_profiled *profiled = stepper->profiled = wt_alloc(1, sizeof *profiled);
    profiled->profile = profile;
    profiled->curves = (struct wt_curves){evaluate, stepper, .point_bytes = sizeof(struct wt_step_cost)};
    WT_EACH(op, profile->ops) {
        op_list *list = list_for(profiled, op);
        WT_PUSH(*list, op);
    }
    wt_profile_shape(profile, &stepper->shape);
    wt_profile_formats(profile, &stepper->formats);
    stepper->whole.counts[WT_IN_STAGE] = 1;
    stepper->stages = wt_duplicate(&stepper->whole, sizeof stepper->whole);
    list_assumptions(stepper, profile);
    return 0;
}

void wt_profiled_free(struct wt_profiled *profiled)
{
    if (!profiled)
        return;
    for (int size = 0; size < WT_SIZE_COUNT; size++) {
        free(profiled->by_one[false][size].items);
        free(profiled->by_one[true][size].items);
    }
    free(profiled->attentions.items);
    free(profiled->by_context.items);
    free(profiled->by_several.items);
    wt_curves_release(&profiled->curves);
    free(profiled);
}

const struct wt_profile *wt_stepper_profile(const struct wt_stepper *stepper)
{
    return stepper->profiled ? stepper->profiled->profile : NULL;
}
