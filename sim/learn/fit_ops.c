/* Launches that differ only in their sizes make a series. In each step a series has a count and a mean op.
 * The counts go into a table, and each member that varies gets a formula. */
#include "model/learned/pricer.h"
#include "sim/learn/fit.h"
#include "sim/learn/formula.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ALL_KINDS = (1 << WT_STEP_KIND_COUNT) - 1 };
/* Above this error, each kind of step gets a formula of its own. */
static const double LOOSE_FIT = 0.05;
/* The share of a step's time by which rounding may change it. */
static const double NEGLIGIBLE = 0.002;

/* A series in one step. */
struct sighting {
    int32_t count;
    double sums[WT_MOST_VARYING_FIELDS];
    struct wt_sequence_group lengths; /* Summed over the launches. */
    double plain_ns, added_ns;        /* The price of the ops as they are described, and what they added. */
};

struct series {
    struct wt_profiled_op like;
    int section; /* Before the layers, in them, or after them. */
    bool beside;
    struct sighting *sightings; /* One for each step. */
};

struct fitting {
    const struct wt_recorded_steps *recording;
    WT_ARRAY(struct series) series;
    struct wt_pricer pricer;
};

/* An engine may change a product's kernel with its size, but the price goes by the rest. */
static bool are_alike(const struct wt_profiled_op *like, const char *name, const struct wt_op *op)
{
    bool by_name =
        op->kind == WT_OP_ELEMENTWISE || op->kind == WT_OP_UNKNOWN || op->kind == WT_OP_LINEAR_ATTENTION;
    if (like->op.kind != op->kind || like->op.impl != op->impl || (by_name && like->name != name))
        return false;
    for (const struct wt_op_field *field = wt_op_fields(op->kind); field->name; field++)
        if (!field->grain && wt_field_get(op, field) != wt_field_get(&like->op, field))
            return false;
    return true;
}

static struct series *series_of(struct fitting *fitting, const struct wt_recorded_step *step,
                                const struct wt_op_record *op)
{
    const char *name = fitting->recording->names.items[op->timed.name];
    int section = (op >= step->layers) + (op >= step->logits);
    bool beside = wt_is_beside(step, op);
    WT_EACH(series, fitting->series)
        if (series->section == section && series->beside == beside && are_alike(&series->like, name, &op->op))
            return series;
    WT_PUSH(fitting->series,
            (struct series){{name, op->op, .samples = op >= step->logits},
                            section,
                            beside,
                            wt_alloc(fitting->recording->steps.count, sizeof(struct sighting))});
    return &fitting->series.items[fitting->series.count - 1];
}

/* With only what a file holds of it, so that the factor covers all else. */
static double plain_ns(struct fitting *fitting, const struct wt_op_record *record)
{
    const struct wt_op *op = &record->op;
    if (op->kind == WT_OP_ATTENTION)
        return (double)record->price_ns;
    struct wt_op plain;
    memset(&plain, 0, sizeof plain);
    plain.kind = op->kind;
    plain.impl = op->impl;
    for (const struct wt_op_field *field = wt_op_fields(op->kind); field->name; field++)
        wt_field_set(&plain, field, wt_field_get(op, field));
    if (op->kind == WT_OP_MOE)
        plain.moe.skew = op->moe.skew;
    return (double)wt_pricer_price(&fitting->pricer, &plain).time_ns;
}

static void sight(struct fitting *fitting, const struct wt_recorded_step *step, const struct wt_op_record *op)
{
    struct sighting *sighting =
        &series_of(fitting, step, op)->sightings[step - fitting->recording->steps.items];
    const struct wt_op_field *fields = wt_op_fields(op->op.kind);
    sighting->count++;
    for (int i = 0; fields[i].grain; i++)
        sighting->sums[i] += (double)wt_field_get(&op->op, &fields[i]);
    sighting->lengths.query_tokens += op->decodes.query_tokens + op->prefills.query_tokens;
    sighting->lengths.context_tokens += op->decodes.context_tokens + op->prefills.context_tokens;
    sighting->plain_ns += plain_ns(fitting, op);
    sighting->added_ns += (double)op->price_ns * (wt_is_beside(step, op) ? step->beside_share : 1);
}

#define EACH_STEP(step, sighting, recording, series)                                                         \
    for (const struct sighting *sighting = (series)->sightings; sighting; sighting = NULL)                   \
        for (const struct wt_recorded_step *step = (recording)->steps.items;                                 \
             step < (recording)->steps.items + (recording)->steps.count; step++, sighting++)

static int bracket_of(const struct series *series, const struct wt_recorded_step *step)
{
    return wt_profiled_bracket(series->like.samples, &step->sizes);
}

static double misfit(int64_t predicted, double seen)
{
    return fabs((double)predicted - seen) / fmax(fmax((double)predicted, seen), 1);
}

static enum wt_selection choose_selection(const struct wt_recorded_steps *recording,
                                          const struct series *series)
{
    double errors[WT_SELECTION_COUNT] = {0};
    enum wt_selection best = WT_SELECT_ALL;
    for (enum wt_selection selection = 0; selection < WT_SELECTION_COUNT; selection++) {
        EACH_STEP(step, sighting, recording, series)
        {
            int64_t queries = 0, contexts = 0;
            for (int i = 0; sighting->count && i < WT_STEP_GROUPS; i++) {
                queries += wt_select(selection, step->groups[i]).query_tokens;
                contexts += wt_select(selection, step->groups[i]).context_tokens;
            }
            double count = WT_MAX(sighting->count, 1);
            errors[selection] += misfit(queries, (double)sighting->lengths.query_tokens / count) +
                                 misfit(contexts, (double)sighting->lengths.context_tokens / count);
        }
        best = errors[selection] < errors[best] ? selection : best;
    }
    return best;
}

/* The size without which the series never occurs, if that explains why it is absent from steps like its own.
 */
static enum wt_step_size choose_need(const struct wt_recorded_steps *recording, const struct series *series)
{
    static const enum wt_step_size CANDIDATES[] = {WT_SIZE_ABSORBED_TOKENS, WT_SIZE_EXPANDED_TOKENS,
                                                   WT_SIZE_CACHED_TOKENS};
    bool occurs[WT_STEP_KIND_COUNT][WT_BRACKETS] = {0};
    EACH_STEP(step, sighting, recording, series)
    occurs[wt_step_kind_of(&step->sizes)][bracket_of(series, step)] |= sighting->count > 0;
    enum wt_step_size best = WT_SIZE_ONE;
    int most = 0;
    for (size_t i = 0; i < WT_COUNT(CANDIDATES); i++) {
        int explained = 0;
        bool refuted = false;
        EACH_STEP(step, sighting, recording, series)
        {
            bool lacks = !step->sizes.of[CANDIDATES[i]];
            refuted |= lacks && sighting->count;
            explained += lacks && occurs[wt_step_kind_of(&step->sizes)][bracket_of(series, step)];
        }
        if (!refuted && explained > most) {
            most = explained;
            best = CANDIDATES[i];
        }
    }
    return best;
}

/* The steps of one kind and bracket. */
struct cell {
    double steps, step_ns, count, plain_ns, added_ns;
};

static struct wt_launches launches_of(const struct cell *cell)
{
    if (cell->count == 0)
        return (struct wt_launches){0};
    struct wt_launches exact = {cell->count / cell->steps, cell->added_ns / fmax(cell->plain_ns, 1)};
    double slack = NEGLIGIBLE * cell->step_ns / fmax(cell->plain_ns, 1);
    bool whole = fabs(round(exact.count) / exact.count - 1) <= slack / 4,
         plain = fabs(exact.factor - 1) <= slack / 4;
    double steps = fabs(round(10 * exact.factor) / 10 - exact.factor) <= slack ? 10 : 100;
    return (struct wt_launches){whole ? round(exact.count) : round(100 * exact.count) / 100,
                                plain ? 1 : round(steps * exact.factor) / steps};
}

/* The next bracket above with any steps, or else the highest below. NULL if there is none. */
static const struct cell *nearest(const struct cell cells[WT_BRACKETS], int bracket)
{
    for (int i = bracket; i < WT_BRACKETS; i++)
        if (cells[i].steps > 0)
            return &cells[i];
    while (bracket-- > 0)
        if (cells[bracket].steps > 0)
            return &cells[bracket];
    return NULL;
}

/* An engine that never mixes prefills with decodes is taken to launch for such a step what it does for those.
 */
static void fill_launches(struct wt_profiled_op *op, struct cell cells[WT_STEP_KIND_COUNT][WT_BRACKETS])
{
    for (int kind = 0; kind < WT_STEP_KIND_COUNT; kind++)
        for (int bracket = 0; bracket < WT_BRACKETS; bracket++) {
            const struct cell *cell = nearest(cells[kind], bracket);
            if (!cell && kind != WT_STEP_DECODE)
                cell = nearest(cells[kind == WT_STEP_MIXED ? WT_STEP_PREFILL : WT_STEP_MIXED], bracket);
            op->launches[kind][bracket] = cell ? launches_of(cell) : (struct wt_launches){0};
        }
}

/* Each cell weighs the same, however many steps it has. Returns the error. */
static double fit_field(struct wt_profiled_op *op, int field, const struct wt_recorded_steps *recording,
                        const struct series *series, struct cell cells[WT_STEP_KIND_COUNT][WT_BRACKETS],
                        unsigned kinds)
{
    struct wt_observed observed = {0};
    EACH_STEP(step, sighting, recording, series)
    {
        enum wt_step_kind kind = wt_step_kind_of(&step->sizes);
        if (sighting->count && step->sizes.of[op->needs] && kinds >> kind & 1)
            wt_observe(&observed, &step->sizes, sighting->sums[field] / sighting->count,
                       (double)wt_op_fields(op->op.kind)[field].grain,
                       1 / cells[kind][bracket_of(series, step)].steps);
    }
    return observed.weight > 0 ? wt_formula_fit(&op->formulas[field], &observed) : 0;
}

static void add_for_kinds(struct wt_profile *profile, struct wt_profiled_op op, unsigned kinds)
{
    bool occurs = false;
    for (int kind = 0; kind < WT_STEP_KIND_COUNT; kind++)
        for (int bracket = 0; bracket < WT_BRACKETS; bracket++) {
            struct wt_launches *launches = &op.launches[kind][bracket];
            launches->count = kinds >> kind & 1 ? launches->count : 0;
            occurs |= launches->count > 0;
        }
    if (occurs)
        WT_PUSH(profile->ops, op);
}

static void add_where(struct wt_profile *profile, const struct wt_recorded_steps *recording,
                      const struct series *series, enum wt_step_size needs)
{
    struct wt_profiled_op op = series->like;
    struct cell cells[WT_STEP_KIND_COUNT][WT_BRACKETS] = {0};
    op.needs = needs;
    op.selection = op.op.kind == WT_OP_ATTENTION ? choose_selection(recording, series) : WT_SELECT_ALL;
    double most_share = 0;
    EACH_STEP(step, sighting, recording, series)
    {
        struct cell *cell = &cells[wt_step_kind_of(&step->sizes)][bracket_of(series, step)];
        if (step->sizes.of[op.needs])
            *cell =
                (struct cell){cell->steps + 1, cell->step_ns + step->busy_ns, cell->count + sighting->count,
                              cell->plain_ns + sighting->plain_ns, cell->added_ns + sighting->added_ns};
        most_share = fmax(most_share, sighting->added_ns / step->busy_ns);
    }
    fill_launches(&op, cells);
    unsigned loose = 0;
    for (int field = 0; wt_op_fields(op.op.kind)[field].grain; field++) {
        double error = fit_field(&op, field, recording, series, cells, ALL_KINDS);
        loose |= (error > LOOSE_FIT && error * most_share > NEGLIGIBLE ? 1U : 0) << field;
    }
    if (!loose)
        add_for_kinds(profile, op, ALL_KINDS);
    for (int kind = 0; loose && kind < WT_STEP_KIND_COUNT; kind++) {
        struct wt_profiled_op own = op;
        for (int field = 0; field < WT_MOST_VARYING_FIELDS; field++)
            if (loose >> field & 1)
                fit_field(&own, field, recording, series, cells, 1U << kind);
        add_for_kinds(profile, own, 1U << kind);
    }
}

/* Whether steps with cached tokens have more of it than all others of their kind and size, at a cost. */
static bool grows_with_cache(const struct wt_recorded_steps *recording, const struct series *series)
{
    int32_t most[WT_STEP_KIND_COUNT][WT_BRACKETS] = {0};
    for (int cached = 0; cached < 2; cached++)
        EACH_STEP(step, sighting, recording, series)
        {
            int32_t *without = &most[wt_step_kind_of(&step->sizes)][bracket_of(series, step)];
            if (step->sizes.of[WT_SIZE_NONE_CACHED])
                *without = WT_MAX(*without, sighting->count);
            else if (cached && *without && sighting->count > *without &&
                     sighting->added_ns > NEGLIGIBLE * step->busy_ns)
                return true;
        }
    return false;
}

/* Latent attention expands a prefill's cached tokens with the same launches as its new ones. */
static void add_series(struct wt_profile *profile, const struct wt_recorded_steps *recording,
                       const struct series *series)
{
    enum wt_step_size needs = choose_need(recording, series);
    bool splits = needs != WT_SIZE_CACHED_TOKENS && grows_with_cache(recording, series);
    add_where(profile, recording, series, splits ? WT_SIZE_NONE_CACHED : needs);
    if (splits)
        add_where(profile, recording, series, WT_SIZE_CACHED_TOKENS);
}

void wt_fit_ops(struct wt_profile *profile, const struct wt_recorded_steps *recording,
                const struct wt_gpu *gpu)
{
    struct fitting *fitting = wt_alloc(1, sizeof *fitting);
    fitting->recording = recording;
    fitting->pricer.model = wt_model_shipped();
    fitting->pricer.gpu = gpu;
    WT_EACH(step, recording->steps)
        for (const struct wt_op_record *op = step->first; op < step->end; op++)
            if (!wt_is_aside(step, op))
                sight(fitting, step, op);
    for (int section = 0; section < 3; section++)
        WT_EACH(series, fitting->series)
            if (series->section == section)
                add_series(profile, recording, series);
    WT_EACH(series, fitting->series)
        free(series->sightings);
    free(fitting->series.items);
    free(fitting);
}
