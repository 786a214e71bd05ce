/* Quick prices of steps. Sections come from curves over their counts. Attention is priced analytically at its
 * true lengths, which is cheap, and its learned correction is remembered. Linear and sparse attention are
 * priced exactly. */
#include "model/learned/op_rows.h"
#include "model/learned/stage.h"
#include "model/price/efficiency.h"
#include "model/step/bins.h"
#include "model/step/curve.h"
#include "model/step/profiled.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Engines pad steps to a few dozen sizes up to the first. Beyond it, tiles change at multiples of the second.
 */
enum { EXACT_TOKENS = 512, TILE_TOKENS = 32, LONGEST_RUN_STEPS = 128 };
enum { LONE_RUN_BITS = 13 };
/* The bend and the rise that may be smoothed over, as fractions of a step's time. */
static const double section_tolerance = 0.003, run_tolerance = 0.008;
/* A run that seems to rise by less is drawn from its first step's slope, and its last is not priced. */
static const double slight_rise = 0.002;

enum { KINDS = WT_MOST_PROFILED_ATTENTIONS }; /* Of attention. */
_Static_assert((int)KINDS >= WT_ATTENTION_KINDS, "a config has fewer");

enum phase { DECODE, PREFILL, PHASES };

/* The correction of attention over equal sequences. The pricer corrects any batch as it does such ones. */
struct even_point {
    struct wt_op_correction correction;
    /* What the pricer makes of the op's own. */
    enum wt_op_impl impl;
    enum wt_dtype dtype;
};

struct wt_step_tables {
    struct wt_curves sections, even_batches;
    struct wt_op attention_ops[KINDS]; /* Their lengths are not valid. */
    WT_ARRAY(int32_t) later_contexts;
    struct wt_length_bins bins;
    /* The sections of recent steps that only decode, by the number of their sequences. */
    struct decoding {
        int32_t sequences, padded_tokens, sampled;
        struct wt_tally tally;
    } decodings[128];
    /* Recent runs of one sequence, which are most of what an idle fleet does. */
    struct lone_run {
        struct lone_key {
            int32_t context_tokens, padded_tokens, sampled, most_steps;
        } key;
        struct wt_step_run run;
    } * lone_runs;
};

/* Through all stages. */
static double total_ns(const struct wt_tally *tally)
{
    double ns = 0;
    for (int i = 0; i < WT_PROVENANCE_COUNT; i++)
        ns += tally->split.provenance_ns[i];
    return ns;
}

static double factor_of(const struct wt_op_correction *correction)
{
    return correction->analytical_ns > 0 ? correction->corrected_ns / correction->analytical_ns : 1;
}

static double evaluate_section(void *stepper, uint32_t section, uint32_t count, void *point)
{
    struct wt_op_sink sink = {.stepper = stepper};
    wt_section_ops(&sink, section, count);
    *(struct wt_tally *)point = sink.tally;
    return total_ns(point);
}

static uint32_t even_curve(int kind, enum phase phase, int64_t sequences)
{
    return ((uint32_t)WT_MIN(sequences, 1 << 24) * PHASES + phase) * KINDS + kind;
}

static double evaluate_even_batch(void *context, uint32_t curve, uint32_t tokens, void *point)
{
    struct wt_stepper *stepper = context;
    struct wt_op op = stepper->tables->attention_ops[curve % KINDS];
    int32_t length = (int32_t)tokens, query = curve / KINDS % PHASES == PREFILL ? length : 1;
    int32_t repeats = (int32_t)(curve / KINDS / PHASES);
    op.attention.sequences = 1;
    op.attention.query_tokens = &query;
    op.attention.context_tokens = &length;
    op.attention.repeats = &repeats;
    struct wt_op_correction correction = wt_model_op_correction(stepper->pricer.model, stepper->gpu, &op);
    *(struct even_point *)point = (struct even_point){correction, op.impl, op.attention.dtype};
    return factor_of(&correction);
}

static struct wt_step_tables *tables_of(struct wt_stepper *stepper)
{
    if (!stepper->tables) {
        stepper->tables = wt_alloc(1, sizeof *stepper->tables);
        stepper->tables->sections =
            (struct wt_curves){evaluate_section, stepper, .point_bytes = sizeof(struct wt_tally)};
        stepper->tables->even_batches =
            (struct wt_curves){evaluate_even_batch, stepper, .point_bytes = sizeof(struct even_point)};
    }
    return stepper->tables;
}

void wt_step_tables_free(struct wt_step_tables *tables)
{
    if (!tables)
        return;
    wt_curves_release(&tables->sections);
    wt_curves_release(&tables->even_batches);
    free(tables->later_contexts.items);
    free(tables->lone_runs);
    free(tables->bins.room.items);
    free(tables);
}

static void add_tally(struct wt_tally *restrict sum, const struct wt_tally *restrict part, double weight,
                      const struct wt_stepper *stepper)
{
    for (int scope = 0; scope < wt_tally_scopes(stepper); scope++) {
        sum->ns[scope] += weight * part->ns[scope];
        sum->joules[scope] += weight * part->joules[scope];
    }
    wt_time_split_add(&sum->split, &part->split, weight);
}

static struct wt_tally tally_counts(struct wt_stepper *stepper, const int64_t counts[WT_SECTION_COUNT])
{
    struct wt_tally tally = {0};
    for (int section = 0; section < WT_SECTION_COUNT; section++) {
        if (counts[section] <= 0)
            continue;
        uint32_t count = WT_MIN(counts[section], INT32_MAX);
        /* Experts fill their tiles at no regular count of tokens. */
        bool smooth = count > EXACT_TOKENS && section != WT_SECTION_EXPERTS;
        uint32_t widest = smooth ? WT_MAX(count / 256, TILE_TOKENS) : 0;
        struct wt_curve_span span =
            wt_curve_at(&tables_of(stepper)->sections, section, count, widest, section_tolerance);
        add_tally(&tally, span.low, 1 - span.weight, stepper);
        if (span.weight > 0)
            add_tally(&tally, span.high, span.weight, stepper);
    }
    return tally;
}

static struct wt_tally tally_sections(struct wt_stepper *stepper, const struct wt_batch *batch)
{
    if (stepper->profiled)
        return wt_profiled_tally(stepper, batch);
    int64_t counts[WT_SECTION_COUNT];
    wt_section_counts(stepper, batch, counts);
    return tally_counts(stepper, counts);
}

static const struct wt_tally *decoding_sections(struct wt_stepper *stepper, const struct wt_batch *batch)
{
    struct wt_step_tables *tables = tables_of(stepper);
    struct decoding *known = &tables->decodings[batch->sequences % WT_COUNT(tables->decodings)];
    if (known->sequences != batch->sequences || known->padded_tokens != batch->padded_tokens ||
        known->sampled != batch->sampled)
        *known = (struct decoding){batch->sequences, batch->padded_tokens, batch->sampled,
                                   tally_sections(stepper, batch)};
    return &known->tally;
}

struct wt_step_cost wt_sections_cost(struct wt_stepper *stepper, const int64_t counts[WT_SECTION_COUNT])
{
    struct wt_tally tally = tally_counts(stepper, counts);
    return wt_tally_cost(&tally, stepper);
}

struct wt_step_cost wt_step_pool(struct wt_stepper *stepper, struct wt_pool pool)
{
    int64_t counts[WT_SECTION_COUNT] = {0};
    wt_pool_counts(stepper, pool, counts);
    return wt_sections_cost(stepper, counts);
}

static void add_point(struct even_point *sum, const struct even_point *point)
{
    sum->correction.analytical_ns += point->correction.analytical_ns;
    sum->correction.corrected_ns += point->correction.corrected_ns;
    sum->correction.provenance = WT_MAX(sum->correction.provenance, point->correction.provenance);
    sum->impl = sum->impl == WT_IMPL_UNSPECIFIED ? point->impl : sum->impl;
    sum->dtype = point->dtype;
}

/* Follows the pricer: as many decodes at the mean context, and as many fresh prefills with as many scores. */
static struct even_point even_equivalent(struct wt_curves *curves, int kind,
                                         const struct wt_attention *attention)
{
    int64_t counts[PHASES] = {0}, keys = 0;
    double pairs = 0;
    bool has_prefix = false;
    for (int32_t i = 0; i < attention->sequences; i++) {
        int64_t query = attention->query_tokens[i], context = WT_MAX(attention->context_tokens[i], query);
        int64_t repeats = attention->repeats ? attention->repeats[i] : 1;
        if (query == 1) {
            counts[DECODE] += repeats;
            keys += repeats * context;
        } else if (query > 1) {
            counts[PREFILL] += repeats;
            pairs += (double)(repeats * query) * ((double)context - (double)query / 2);
            has_prefix |= context > query;
        }
    }
    struct even_point sum = {0};
    for (int phase = 0; phase < PHASES; phase++) {
        double count = (double)counts[phase];
        if (count == 0)
            continue;
        double tokens = phase == DECODE ? (double)keys / count : sqrt(2 * pairs / count);
        add_point(&sum,
                  wt_curve_point(curves, even_curve(kind, phase, counts[phase]), wt_even_tokens(tokens)));
    }
    if (counts[PREFILL] && (has_prefix || counts[DECODE]))
        sum.correction.provenance = WT_MAX(sum.correction.provenance, WT_PROVENANCE_EXTRAPOLATED);
    return sum;
}

static struct wt_price attention_price(struct wt_stepper *stepper, int kind,
                                       struct wt_attention_launch *launch)
{
    struct wt_step_tables *tables = tables_of(stepper);
    struct wt_op *op = &launch->op;
    tables->attention_ops[kind] = *op;
    struct even_point even = even_equivalent(&tables->even_batches, kind, &op->attention);
    if (even.correction.analytical_ns > 0) {
        op->impl = even.impl;
        op->attention.dtype = even.dtype;
    }
    tables->bins.latent_block_keys = wt_latent_block_keys(stepper->gpu, op);
    wt_merge_decodes(&tables->bins, &op->attention);
    return wt_corrected_price(stepper->pricer.model, stepper->gpu, op, &even.correction);
}

/* About the share of its price that decodes add with another token each: the time for which attention fills
 * the GPU goes with the keys that it sees. */
static double growth_of(const struct wt_attention *attention, const struct wt_price *price)
{
    int64_t growing = 0, keys = 0, most = attention->window_tokens > 0 ? attention->window_tokens : INT64_MAX;
    for (int32_t i = 0; i < attention->sequences; i++) {
        int64_t repeats = attention->repeats ? attention->repeats[i] : 1;
        growing += attention->context_tokens[i] < most ? repeats : 0;
        keys += repeats * WT_MIN(attention->context_tokens[i], most);
    }
    return price->share * (double)growing / (double)WT_MAX(keys, 1);
}

/* Latent attention rises in stairs, and the others have more ops that grow. */
static bool has_slope(const struct wt_stepper *stepper)
{
    return !stepper->shape.kv_rank && !stepper->shape.index_top_k && !stepper->profiled;
}

/* `slope` is NULL, or gets that growth if the stepper has one. */
static void tally_attention(struct wt_stepper *stepper, const struct wt_batch *batch, struct wt_tally *tally,
                            struct wt_tally *slope)
{
    if (stepper->profiled) {
        wt_profiled_tally_contexts(stepper, batch, tally, attention_price);
        return;
    }
    struct wt_attention_launch launch;
    for (int kind = 0; kind < WT_ATTENTION_KINDS; kind++) {
        if (!wt_attention_launch(stepper, batch, kind, &launch))
            continue;
        struct wt_price price = attention_price(stepper, kind, &launch);
        wt_tally_price(tally, stepper, launch.scope, launch.op.kind, &price, 1);
        if (slope)
            wt_tally_price(slope, stepper, launch.scope, launch.op.kind, &price,
                           growth_of(&launch.op.attention, &price));
    }
    if (stepper->shape.index_top_k || stepper->shape.recurrent.value_heads) {
        struct wt_op_sink sink = {.stepper = stepper};
        wt_batch_ops(&sink, batch);
        add_tally(tally, &sink.tally, 1, stepper);
    }
}

struct wt_step_cost wt_step_quick(struct wt_stepper *stepper, const struct wt_batch *batch)
{
    struct wt_tally tally = tally_sections(stepper, batch);
    tally_attention(stepper, batch, &tally, NULL);
    return wt_tally_cost(&tally, stepper);
}

static struct wt_batch batch_after(struct wt_step_tables *tables, struct wt_batch batch, int32_t steps)
{
    int32_t *contexts = tables->later_contexts.items =
        wt_reserve(tables->later_contexts.items, &tables->later_contexts.capacity, batch.sequences + 1,
                   sizeof *contexts);
    for (int32_t i = 0; i < batch.sequences; i++)
        contexts[i] = WT_MIN(batch.context_tokens[i], INT32_MAX - steps) + steps;
    batch.context_tokens = contexts;
    return batch;
}

/* Changes `first`. */
static struct wt_step_run run_from(struct wt_stepper *stepper, struct wt_tally *first,
                                   const struct wt_tally *slope, int32_t steps)
{
    add_tally(first, slope, (steps - 1) / 2.0, stepper);
    return (struct wt_step_run){steps, wt_tally_cost(first, stepper),
                                steps > 1 ? total_ns(slope) / total_ns(first) : 0};
}

static double mean_context(const struct wt_batch *batch)
{
    int64_t tokens = 0;
    for (int32_t i = 0; i < batch->sequences; i++)
        tokens += batch->context_tokens[i];
    return (double)WT_MAX(tokens, 1) / WT_MAX(batch->sequences, 1);
}

/* A run ends where attention gets another correction. */
static int32_t steps_of_one_correction(double context, int32_t most_steps)
{
    int64_t tokens = wt_even_tokens(context);
    int32_t low = wt_even_tokens(context + most_steps - 1) == tokens ? most_steps : 1, high = most_steps;
    while (low < high) {
        int32_t middle = (low + high + 1) / 2;
        if (wt_even_tokens(context + middle - 1) == tokens)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static struct wt_step_run price_run(struct wt_stepper *stepper, const struct wt_batch *batch, int32_t steps)
{
    const struct wt_tally *sections = decoding_sections(stepper, batch);
    struct wt_tally first = *sections, slope = {0};
    tally_attention(stepper, batch, &first, &slope);
    double first_ns = total_ns(&first);
    steps = first_ns > 0 ? steps : 1;
    if (has_slope(stepper) && total_ns(&slope) * (steps - 1) <= slight_rise * first_ns)
        return run_from(stepper, &first, &slope, steps);
    for (; steps > 1; steps /= 2) {
        struct wt_batch later = batch_after(stepper->tables, *batch, steps - 1);
        struct wt_tally last = *sections;
        tally_attention(stepper, &later, &last, NULL);
        if (fabs(total_ns(&last) - first_ns) > run_tolerance * first_ns)
            continue;
        slope = (struct wt_tally){0};
        add_tally(&slope, &last, 1.0 / (steps - 1), stepper);
        add_tally(&slope, &first, -1.0 / (steps - 1), stepper);
        break;
    }
    return run_from(stepper, &first, &slope, steps);
}

struct wt_step_run wt_step_run(struct wt_stepper *stepper, const struct wt_batch *batch, int32_t most_steps)
{
    int32_t steps = steps_of_one_correction(mean_context(batch), WT_MIN(most_steps, LONGEST_RUN_STEPS));
    if (batch->sequences != 1)
        return price_run(stepper, batch, steps);
    struct wt_step_tables *tables = tables_of(stepper);
    if (!tables->lone_runs)
        tables->lone_runs = wt_alloc(1 << LONE_RUN_BITS, sizeof *tables->lone_runs);
    struct lone_key key = {*batch->context_tokens, batch->padded_tokens, batch->sampled, steps};
    uint32_t hash = ((uint32_t)key.context_tokens * LONGEST_RUN_STEPS + steps) * 0x9e3779b9U;
    struct lone_run *known = &tables->lone_runs[hash >> (32 - LONE_RUN_BITS)];
    if (memcmp(&known->key, &key, sizeof key) != 0)
        *known = (struct lone_run){key, price_run(stepper, batch, steps)};
    return known->run;
}
