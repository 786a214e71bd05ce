/* Demand: what an op asks of a GPU's parts, before any allowance for how well real kernels use them. */
#ifndef WT_MODEL_DEMAND_H
#define WT_MODEL_DEMAND_H

#include "model/constants.h"
#include "model/op.h"

enum wt_pipeline {
    WT_PIPELINE_TENSOR,
    WT_PIPELINE_FMA,
    WT_PIPELINE_SPECIAL,
    WT_PIPELINE_DRAM,
    WT_PIPELINE_L2,
    WT_PIPELINE_LINK,
    WT_PIPELINE_COUNT
};

/* The work of the SM that finishes last, with the padding of partly filled tiles. Times are at peak rates. */
struct wt_sm_demand {
    double tiles;
    double empty_tiles; /* Blocks that are launched, find nothing to do, and exit. */
    double math_ns;     /* Multiply-adds, on whichever pipeline does them. */
    double special_ns;  /* Exponentials. */
    double bytes;       /* To and from L2, while it computes. */
    double edge_bytes;  /* The same, before or after a tile's main loop. */
    bool split;         /* Tiles cover parts of a sum, and leave partial results to be added up. */
};

struct wt_demand {
    enum wt_family family;
    /* The work that no implementation could avoid, spread over the whole GPU at peak rates. */
    double pipeline_ns[WT_PIPELINE_COUNT];
    struct wt_sm_demand sm;
    double balance;      /* The average SM's work over the busiest one's. */
    double dispatch_ns;  /* Handing out thread blocks. */
    double staged_bytes; /* What the host must first copy to or from pinned memory. */
};

/* The constants serve only to choose among tilings, as a library does from its own timings. */
struct wt_demand wt_op_demand(const struct wt_gpu *gpu, const struct wt_op *op,
                              const struct wt_constants *constants);

struct wt_demand wt_gemm_demand(const struct wt_gpu *gpu, const struct wt_gemm *gemm,
                                const struct wt_constants *constants);
struct wt_demand wt_attention_demand(const struct wt_gpu *gpu, const struct wt_attention *attention,
                                     enum wt_op_impl impl);
struct wt_demand wt_elementwise_demand(const struct wt_gpu *gpu, const struct wt_elementwise *work);
struct wt_demand wt_unknown_demand(const struct wt_gpu *gpu, const struct wt_unknown *launch);
struct wt_demand wt_copy_demand(const struct wt_gpu *gpu, const struct wt_copy *copy);

#endif
