/* Demand: what an op asks of a GPU's parts, before any allowance for how well real kernels use them. */
#ifndef WT_MODEL_PRICE_DEMAND_H
#define WT_MODEL_PRICE_DEMAND_H

#include "model/price/constants.h"
#include "model/price/op.h"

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
    double balance;             /* The average SM's work over the busiest one's. */
    double dispatch_ns;         /* Handing out thread blocks. */
    double staged_bytes;        /* What the host must first copy to or from pinned memory. */
    double bytes;               /* Distinct bytes of the GPU's memory that it reads or writes. */
    double latency_ns, wire_ns; /* A collective's steps, and its bytes at the rate that its route sustains. */
};

/* The constants serve only to choose among tilings, as a library does from its own timings. */
struct wt_demand wt_op_demand(const struct wt_gpu *gpu, const struct wt_op *op,
                              const struct wt_constants *constants);

struct wt_demand wt_gemm_demand(const struct wt_gpu *gpu, const struct wt_gemm *gemm,
                                const struct wt_constants *constants);
struct wt_demand wt_block_gemm_demand(const struct wt_gpu *gpu, const struct wt_gemm *gemm);
struct wt_demand wt_attention_demand(const struct wt_gpu *gpu, const struct wt_attention *attention,
                                     enum wt_op_impl impl);
struct wt_demand wt_elementwise_demand(const struct wt_gpu *gpu, const struct wt_elementwise *work);
struct wt_demand wt_unknown_demand(const struct wt_gpu *gpu, const struct wt_unknown *launch);
struct wt_demand wt_copy_demand(const struct wt_gpu *gpu, const struct wt_copy *copy);
struct wt_demand wt_moe_demand(const struct wt_gpu *gpu, const struct wt_moe *moe,
                               const struct wt_constants *constants);
struct wt_demand wt_collective_demand(const struct wt_gpu *gpu, const struct wt_collective *collective,
                                      enum wt_op_impl impl);
struct wt_demand wt_linear_attention_demand(const struct wt_gpu *gpu,
                                            const struct wt_linear_attention *linear, enum wt_op_impl impl);
struct wt_demand wt_sparse_attention_demand(const struct wt_gpu *gpu,
                                            const struct wt_sparse_attention *sparse);
struct wt_demand wt_all_to_all_demand(const struct wt_gpu *gpu, const struct wt_all_to_all *exchange);
/* Fitted models correct the formulas' times on this network, which gives that op half of the host link. */
double wt_fitted_network_gb_per_s(const struct wt_gpu *gpu, const struct wt_op *op);

/* The keys that latent attention walks over at a time. */
int32_t wt_latent_block_keys(const struct wt_gpu *gpu, const struct wt_op *op);
/* Whether a scan is the series of Triton kernels, and not one fused kernel. */
bool wt_scans_in_triton(const struct wt_gpu *gpu, const struct wt_linear_attention *linear,
                        enum wt_op_impl impl);
/* The latent attention that a split ATTEND amounts to. It points into `lengths`. */
struct wt_attention wt_chosen_keys_attention(const struct wt_gpu *gpu,
                                             const struct wt_sparse_attention *sparse, int32_t lengths[3]);

/* What routing gives the busiest GPU of a mixture of experts. */
enum { WT_MOE_LOAD_CLASSES = 8 };
struct wt_moe_share {
    double rows;                            /* Pairs of a token and one of this GPU's experts. */
    double experts, touched_experts;        /* All that it has, and those expected to get a token. */
    double width;                           /* Its part of each expert's intermediate size. */
    double class_rows[WT_MOE_LOAD_CLASSES]; /* Per expert, in equally large classes of them. */
    bool drawn;                             /* The classes have the means of loads that vary by chance. */
};
struct wt_moe_share wt_moe_share(const struct wt_moe *moe);
/* The least that any routing could ask of the busiest GPU. Only the pipelines and `bytes` are filled in. */
struct wt_demand wt_moe_least_demand(const struct wt_gpu *gpu, const struct wt_moe *moe);

#endif
