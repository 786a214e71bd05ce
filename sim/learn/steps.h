/* A run's ops, cut into steps. Nothing tells the engine's batch but its attention ops, so that is where each
 * step's sequences are read from. */
#ifndef WT_SIM_LEARN_STEPS_H
#define WT_SIM_LEARN_STEPS_H

#include "model/profile/sizes.h"
#include "traces/op_record.h"

enum { WT_STEP_GROUPS = 3 };

struct wt_recorded_step {
    /* Its ops are from `first` to before `end`. The layers begin with the first product. */
    const struct wt_op_record *first, *layers, *logits, *end;
    struct wt_sequence_group groups[WT_STEP_GROUPS]; /* Decodes, absorbed prefills and other prefills. */
    struct wt_step_sizes sizes;
    double busy_ns;      /* With any of its ops running. */
    double beside_share; /* What the ops on other streams than the logits' add to that, of their prices. */
};

struct wt_recorded_steps {
    WT_ARRAY(struct wt_op_record) ops; /* Of the first GPU, in the order of their launches. */
    WT_ARRAY(char *) names;
    WT_ARRAY(struct wt_recorded_step) steps;
    int32_t longest_absorbed_tokens;
};

/* A wt_op_reader for steps that start zeroed. */
int wt_steps_take_ops(void *recording, const struct wt_timeline_source *source, struct wt_error *err);
/* `logits` is the least width that one GPU's part of them can have. */
int wt_steps_cut(struct wt_recorded_steps *recording, int64_t logits, struct wt_error *err);
void wt_steps_release(struct wt_recorded_steps *recording);
/* Its ops do not show the sequences. Returns -1. */
int wt_refuse_sparse_attention(struct wt_error *err);

/* Copies to and from the host on a stream of their own take none of the GPU's time. */
bool wt_is_aside(const struct wt_recorded_step *step, const struct wt_op_record *op);

static inline bool wt_is_beside(const struct wt_recorded_step *step, const struct wt_op_record *op)
{
    return op->timed.stream != step->logits->timed.stream;
}

#endif
