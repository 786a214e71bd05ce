/* Prices ops as a busy server runs them: the analytical price, corrected by a fitted model where that has
 * measurements of such work. */
#ifndef WT_MODEL_PRICER_H
#define WT_MODEL_PRICER_H

#include "model/learned.h"

/* A pure function. */
struct wt_price wt_model_price(const struct wt_model *model, const struct wt_gpu *gpu,
                               const struct wt_op *op);

/* The same for one model and GPU, remembering recent GEMMs. It is not thread-safe. Start it zeroed but for
 * those two. */
struct wt_pricer {
    const struct wt_model *model;
    const struct wt_gpu *gpu;
    struct wt_remembered_gemm {
        struct wt_gemm gemm;
        struct wt_price price;
    } gemms[4096];
};

struct wt_price wt_pricer_price(struct wt_pricer *pricer, const struct wt_op *op);

#endif
