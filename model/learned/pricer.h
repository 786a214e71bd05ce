/* Prices ops as a busy server runs them: the analytical price, corrected by a fitted model where that has
 * measurements of such work. */
#ifndef WT_MODEL_LEARNED_PRICER_H
#define WT_MODEL_LEARNED_PRICER_H

#include "model/learned/learned.h"

/* The times of the measured rows that an op is likened to, without and with the fitted correction; 0 if there
 * are none. */
struct wt_op_correction {
    double analytical_ns, corrected_ns;
    enum wt_provenance provenance;
};

/* It also fills in what the op leaves open: see wt_op_adopt. */
struct wt_op_correction wt_model_op_correction(const struct wt_model *model, const struct wt_gpu *gpu,
                                               struct wt_op *op);

struct wt_price wt_corrected_price(const struct wt_model *model, const struct wt_gpu *gpu,
                                   const struct wt_op *op, const struct wt_op_correction *correction);

/* Both of those. A pure function. */
struct wt_price wt_model_price(const struct wt_model *model, const struct wt_gpu *gpu,
                               const struct wt_op *op);

enum { WT_PRICER_KEY_WORDS = 9, WT_PRICER_SEQUENCES = 4096 };

/* The same for one model and GPU, remembering recent ops. Of attention over several sequences it remembers
 * the last batch, which is what a model's layers repeat. It is not thread-safe. Start it zeroed but for those
 * two. */
struct wt_pricer {
    const struct wt_model *model;
    const struct wt_gpu *gpu;
    struct wt_remembered {
        uint64_t key[WT_PRICER_KEY_WORDS];
        struct wt_price price;
    } slots[4096];
    uint64_t batch_number; /* It stands for these lengths in a key. */
    int32_t sequences, query_tokens[WT_PRICER_SEQUENCES], context_tokens[WT_PRICER_SEQUENCES];
};

struct wt_price wt_pricer_price(struct wt_pricer *pricer, const struct wt_op *op);

#endif
