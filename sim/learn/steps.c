#include "sim/learn/steps.h"

#include "model/profile/fields.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int by_serial(const void *a, const void *b)
{
    uint64_t first = ((const struct wt_op_record *)a)->serial,
             second = ((const struct wt_op_record *)b)->serial;
    return (first > second) - (first < second);
}

int wt_steps_take_ops(void *context, const struct wt_timeline_source *source, struct wt_error *err)
{
    struct wt_recorded_steps *recording = context;
    struct wt_op_record batch[256];
    ssize_t bytes;
    for (off_t offset = 0; (bytes = TEMP_FAILURE_RETRY(pread(source->spool_fd, batch, sizeof batch,
                                                             offset))) >= (ssize_t)sizeof *batch;)
        for (size_t i = 0; i < bytes / sizeof *batch; i++, offset += sizeof *batch) {
            const struct wt_timeline_record *timed = &batch[i].timed;
            if (timed->gpu == 0 && timed->start_ns >= source->origin_ns && timed->name < source->name_count)
                WT_PUSH(recording->ops, batch[i]);
        }
    if (bytes < 0)
        return wt_fail(err, "cannot read the run's record of its ops: %s", strerror(errno));
    if (recording->ops.count)
        qsort(recording->ops.items, recording->ops.count, sizeof *batch, by_serial);
    for (size_t i = 0; i < source->name_count; i++)
        WT_PUSH(recording->names, wt_format("%s", source->names[i]));
    return 0;
}

static bool copies(const struct wt_op_record *op, enum wt_copy_route route)
{
    return op->op.kind == WT_OP_COPY && op->op.copy.route == route;
}

bool wt_is_aside(const struct wt_recorded_step *step, const struct wt_op_record *op)
{
    return wt_is_beside(step, op) && (copies(op, WT_COPY_TO_HOST) || copies(op, WT_COPY_TO_DEVICE));
}

static int by_start(const void *a, const void *b)
{
    int64_t first = ((const struct wt_timeline_record *)a)->start_ns,
            second = ((const struct wt_timeline_record *)b)->start_ns;
    return (first > second) - (first < second);
}

static void time_step(struct wt_recorded_step *step)
{
    struct wt_timeline_record *spans = wt_alloc(step->end - step->first, sizeof *spans);
    size_t count = 0;
    double main_ns = 0, beside_ns = 0;
    for (const struct wt_op_record *op = step->first; op < step->end; op++) {
        if (wt_is_aside(step, op))
            continue;
        spans[count++] = op->timed;
        *(wt_is_beside(step, op) ? &beside_ns : &main_ns) += (double)op->price_ns;
    }
    qsort(spans, count, sizeof *spans, by_start);
    int64_t reached_ns = 0;
    for (size_t i = 0; i < count; i++) {
        step->busy_ns += (double)WT_MAX(spans[i].end_ns - WT_MAX(spans[i].start_ns, reached_ns), 0);
        reached_ns = WT_MAX(reached_ns, spans[i].end_ns);
    }
    step->beside_share = beside_ns > 0 ? fmin(fmax((step->busy_ns - main_ns) / beside_ns, 0), 1) : 1;
    free(spans);
}

/* Windows that restart cut a sequence into several, with fewer keys. */
static void keep_fullest(struct wt_sequence_group *group, struct wt_length_sums sums)
{
    if (sums.query_tokens > group->query_tokens ||
        (sums.query_tokens == group->query_tokens && sums.context_tokens > group->context_tokens))
        *group = (struct wt_sequence_group){sums.sequences, sums.query_tokens, sums.context_tokens,
                                            group->absorbed};
}

/* Where a prefill attends to its cached part in ops of their own, those are not causal. */
static void read_batch(struct wt_recorded_step *step, bool latent)
{
    struct wt_sequence_group *decodes = step->groups, *absorbed = decodes + 1, *expanded = decodes + 2;
    int64_t cached_tokens = 0, layers = 0;
    decodes->absorbed = latent;
    absorbed->absorbed = true;
    for (const struct wt_op_record *op = step->first; op < step->logits; op++) {
        const struct wt_attention *attention = &op->op.attention;
        if (op->op.kind != WT_OP_ATTENTION)
            continue;
        keep_fullest(decodes, op->decodes);
        if (attention->latent) {
            keep_fullest(absorbed, op->prefills);
        } else if (attention->causal) {
            keep_fullest(expanded, op->prefills);
            layers += op->prefills.sequences > 0;
        } else {
            cached_tokens += op->prefills.context_tokens;
        }
    }
    if (layers && expanded->context_tokens == expanded->query_tokens)
        expanded->context_tokens += cached_tokens / layers;
    step->sizes = wt_empty_step(step->layers->op.gemm.m);
    for (int i = 0; i < WT_STEP_GROUPS; i++)
        wt_step_add(&step->sizes, step->groups[i]);
    for (const struct wt_op_record *op = step->first; op < step->logits && step->sizes.of[WT_SIZE_PREFILLS];
         op++)
        step->sizes.of[WT_SIZE_LONGEST_PREFILL] =
            WT_MAX(step->sizes.of[WT_SIZE_LONGEST_PREFILL], op->longest_query_tokens);
}

/* The engine's limit is taken to be the power of two that is next above those that were seen. */
static int32_t longest_absorbed_tokens(const struct wt_recorded_steps *recording)
{
    int32_t longest = 0;
    WT_EACH(op, recording->ops)
        if (op->op.kind == WT_OP_ATTENTION && op->op.attention.latent)
            longest = WT_MAX(longest, op->longest_query_tokens);
    return longest ? 1 << wt_bracket_of(longest) : 0;
}

/* A layer may have as wide a product, but attention or another product follows it before any sampling. */
static bool makes_logits(const struct wt_op_record *op, int64_t logits)
{
    enum { MOST_PADDING = 1024 };
    return op->op.kind == WT_OP_GEMM && op->op.gemm.n >= logits && op->op.gemm.n <= logits + MOST_PADDING;
}

int wt_refuse_sparse_attention(struct wt_error *err)
{
    return wt_bad_input(
        err, "this model has sparse attention, which `learn` cannot follow. `warptime bench` runs it");
}

/* A step ends as the tokens that were sampled from its logits are copied to the host. */
int wt_steps_cut(struct wt_recorded_steps *recording, int64_t logits, struct wt_error *err)
{
    recording->longest_absorbed_tokens = longest_absorbed_tokens(recording);
    struct wt_recorded_step step = {.first = recording->ops.items};
    size_t seen = 0;
    WT_EACH(op, recording->ops) {
        if (op->op.kind == WT_OP_SPARSE_ATTENTION)
            return wt_refuse_sparse_attention(err);
        if (!wt_op_fields(op->op.kind))
            return wt_fail(err, "a learned file cannot hold an op of the kind '%s'",
                           wt_op_kind_name(op->op.kind));
        /* A convolution does not touch the state, and has its width from whichever launch came before. */
        if (op->op.kind == WT_OP_LINEAR_ATTENTION && op->op.linear.part == WT_LINEAR_CONVOLUTION)
            op->op.linear.narrow_state = false;
        if (op->op.kind == WT_OP_GEMM) {
            step.logits = step.layers && makes_logits(op, logits) ? op : NULL;
            step.layers = step.layers ? step.layers : op;
        }
        if (!step.logits || !copies(op, WT_COPY_TO_HOST))
            continue;
        step.end = op + 1;
        seen++;
        read_batch(&step, recording->longest_absorbed_tokens > 0);
        time_step(&step);
        if (step.sizes.of[WT_SIZE_TOKENS])
            WT_PUSH(recording->steps, step);
        step = (struct wt_recorded_step){.first = op + 1};
    }
    if (!seen)
        return wt_bad_input(err,
                            "no step of this model ends in a product for its logits that warptime knows, so "
                            "`learn` cannot tell its steps apart. `warptime bench` runs it");
    if (recording->steps.count < seen)
        return wt_bad_input(err,
                            "%zu of this model's %zu steps have no attention kernel that warptime knows, so "
                            "`learn` cannot tell their sequences. `warptime bench` runs it",
                            seen - recording->steps.count, seen);
    return 0;
}

void wt_steps_release(struct wt_recorded_steps *recording)
{
    WT_EACH(name, recording->names)
        free(*name);
    free(recording->names.items);
    free(recording->ops.items);
    free(recording->steps.items);
}
