/* Prices ops as a busy server runs them: the analytical price, corrected by a fitted model where that has
 * measurements of such work. */
#ifndef WT_MODEL_PRICER_H
#define WT_MODEL_PRICER_H

#include "model/learned.h"

/* A pure function. */
struct wt_price wt_model_price(const struct wt_model *model, const struct wt_gpu *gpu,
                               const struct wt_op *op);

enum { WT_PRICER_KEY_WORDS = 9 };

/* The same for one model and GPU, remembering recent ops, but for attention over several sequences. It is not
 * thread-safe. Start it zeroed but for those two. */
struct wt_pricer {
    const struct wt_model *model;
    const struct wt_gpu *gpu;
    struct wt_remembered {
        uint64_t key[WT_PRICER_KEY_WORDS];
        struct wt_price price;
    } slots[4096];
};

struct wt_price wt_pricer_price(struct wt_pricer *pricer, const struct wt_op *op);

#endif
