/* An op: a plain description of one piece of GPU work, as one launch performs it. */
#ifndef WT_MODEL_PRICE_OP_H
#define WT_MODEL_PRICE_OP_H

#include <stdbool.h>
#include <stdint.h>

#define WT_DTYPES(X)                                                                                         \
    X(BF16, "bf16", 16)                                                                                      \
    X(FP16, "fp16", 16)                                                                                      \
    X(FP32, "fp32", 32)                                                                                      \
    X(TF32, "tf32", 32)                                                                                      \
    X(FP64, "fp64", 64)                                                                                      \
    X(FP8, "fp8", 8)                                                                                         \
    X(FP4, "fp4", 4)                                                                                         \
    X(INT8, "int8", 8)

#define WT_OP_KINDS(X)                                                                                       \
    X(GEMM, "gemm")                                                                                          \
    X(ATTENTION, "attention")                                                                                \
    X(ELEMENTWISE, "elementwise")                                                                            \
    X(COPY, "copy")                                                                                          \
    X(UNKNOWN, "unknown")                                                                                    \
    X(MOE, "moe")                                                                                            \
    X(COLLECTIVE, "collective")                                                                              \
    X(LINEAR_ATTENTION, "linear_attention")                                                                  \
    X(SPARSE_ATTENTION, "sparse_attention")                                                                  \
    X(ALL_TO_ALL, "all_to_all")

#define WT_COLLECTIVES(X)                                                                                    \
    X(ALL_REDUCE, "all_reduce")                                                                              \
    X(ALL_GATHER, "all_gather")                                                                              \
    X(REDUCE_SCATTER, "reduce_scatter")                                                                      \
    X(ALL_TO_ALL, "all_to_all")                                                                              \
    X(SEND_RECV, "send_recv")

#define WT_OP_IMPLS(X)                                                                                       \
    X(UNSPECIFIED, "")                                                                                       \
    X(CUBLAS, "cublas")                                                                                      \
    X(FLASH_ATTENTION_2, "flash_attention_2")                                                                \
    X(FLASH_ATTENTION_3, "flash_attention_3")                                                                \
    X(TRITON, "triton")                                                                                      \
    X(FLASHINFER, "flashinfer")                                                                              \
    X(MARLIN, "marlin")                                                                                      \
    X(CUTLASS, "cutlass")                                                                                    \
    X(PEER_MEMORY, "peer_memory") /* A collective whose one kernel reads the other GPUs' memory. */

#define X(id, name, bits) WT_DTYPE_##id,
enum wt_dtype { WT_DTYPES(X) WT_DTYPE_COUNT };
#undef X
#define X(id, name) WT_OP_##id,
enum wt_op_kind { WT_OP_KINDS(X) WT_OP_KIND_COUNT };
#undef X
#define X(id, name) WT_IMPL_##id,
enum wt_op_impl { WT_OP_IMPLS(X) WT_IMPL_COUNT };
#undef X
#define X(id, name) WT_COLLECTIVE_##id,
enum wt_collective_kind { WT_COLLECTIVES(X) WT_COLLECTIVE_COUNT };
#undef X

/* How weights are stored. PLAIN is in the type of the arithmetic; the rest have a scale for each block. */
enum wt_weights {
    WT_WEIGHTS_PLAIN,
    WT_WEIGHTS_FP8_BLOCK,
    WT_WEIGHTS_NVFP4,
    WT_WEIGHTS_MXFP4,
    WT_WEIGHTS_INT4,
    WT_WEIGHTS_INT8,
    WT_WEIGHTS_BLOCKS, /* Of a GEMM only, whose inputs are in blocks too. */
};

struct wt_weight_block {
    int32_t values, bytes;
};

/* `batch` products of an m x k input (m tokens) and a k x n weight. */
struct wt_gemm {
    int64_t m, n, k, batch;
    enum wt_dtype dtype, out_dtype;
    enum wt_weights weights;
    struct wt_weight_block block; /* For WT_WEIGHTS_BLOCKS. */
};

/* The attention kernel alone: writing the new keys and values to the cache is another op. */
struct wt_attention {
    int32_t sequences;
    const int32_t *query_tokens;   /* Per sequence; 0 for a padding row. */
    const int32_t *context_tokens; /* Per sequence: cached tokens plus the query's own. */
    int32_t heads, kv_heads, head_dim, value_dim;
    int32_t window_tokens; /* 0 for none. */
    bool causal;
    enum wt_dtype dtype, kv_dtype;
    const int32_t *repeats; /* Per sequence: how many equal ones it stands for. NULL for one each. */
    bool latent;            /* MLA's absorbed form: the values are part of the keys, and are cached once. */
};

/* The expert GEMMs of a mixture-of-experts layer, on the busiest GPU. Sizes are those of the whole layer. */
struct wt_moe {
    int64_t tokens, hidden, intermediate, experts, top_k;
    int32_t tp, ep; /* A GPU has experts / ep experts, each intermediate / tp wide. */
    double skew;    /* The exponent of the power law that the experts' loads follow; 0 for equal loads. */
    enum wt_dtype dtype;
    enum wt_weights weights;
    bool gated;         /* An expert has three matrices, not two. */
    double more_spread; /* Of drawn loads: their range is (experts / top_k) to the power of 1 plus this. */
    bool dealt; /* A benchmark gave each expert its load. Otherwise each token draws its experts by chance. */
};

struct wt_collective {
    enum wt_collective_kind kind;
    int64_t bytes; /* The whole buffer: after gathering, before scattering. */
    int32_t gpus, gpus_per_node;
};

/* How a token changes a head's state. */
enum wt_recurrence { WT_RECURRENCE_GATED_DELTA, WT_RECURRENCE_KDA, WT_RECURRENCE_MAMBA };

enum wt_linear_part {
    WT_LINEAR_CONVOLUTION, /* Over the queries, keys and values, before either of the others. */
    WT_LINEAR_SCAN,        /* A prefill, in chunks. It stands for all the launches of one call. */
    WT_LINEAR_UPDATE,      /* Decodes, token by token. It saves the state after each. */
};

/* A layer that keeps a state of key_dim x value_dim for each value head and sequence, in place of a KV cache.
 * In Mamba 2 the groups are the key heads, and the state's size is key_dim. A scan's `impl` is TRITON for the
 * kernels of flash-linear-attention, and otherwise stands for the one that vLLM chooses on the GPU. */
struct wt_linear_attention {
    enum wt_recurrence recurrence;
    enum wt_linear_part part;
    int64_t sequences, tokens; /* Of the whole batch, without padding. */
    int64_t longest_tokens;    /* Of one sequence; 0 if all are equally long. */
    int32_t key_heads, key_dim, value_heads, value_dim, conv_width;
    bool narrow_state; /* It is kept in 16 bits, and not in 32. */
};

enum wt_sparse_part {
    WT_SPARSE_SCORES, /* The indexer's score for each pair of a query and a key that it can see. */
    WT_SPARSE_TOP_K,  /* Choosing each query's best keys. */
    WT_SPARSE_ATTEND, /* Latent attention over those. */
};

/* One launch of DeepSeek's sparse attention. Start the four sums at 0, and call wt_sparse_add_sequences. */
struct wt_sparse_attention {
    enum wt_sparse_part part;
    int64_t sequences, query_tokens, keys, pairs;
    /* The indexer's for SCORES, which has no values. For ATTEND the heads that run, padding included. */
    int32_t heads, head_dim, value_dim;
    int32_t top_k; /* ATTEND takes as long for fewer keys, unless it is split. */
    enum wt_dtype kv_dtype;
    bool split; /* A kernel for decodes, which shares a sequence's keys among SMs. */
};

/* Adds `count` causal sequences, whose `context` includes their queries. */
void wt_sparse_add_sequences(struct wt_sparse_attention *sparse, int64_t count, int64_t query,
                             int64_t context);

#define WT_EXCHANGES(X)                                                                                      \
    X(LOW_LATENCY, "deepep_low_latency") /* A copy of a token for each of its experts. */                    \
    X(NORMAL, "deepep_normal")           /* One for each GPU that has any of them, sent by a few SMs. */     \
    X(ONE_SIDED, "nvlinkonesided")       /* TensorRT-LLM's two, which FlashInfer has too. */                 \
    X(TWO_SIDED, "nvlinktwosided")

#define X(id, name) WT_EXCHANGE_##id,
enum wt_exchange_kernel { WT_EXCHANGES(X) WT_EXCHANGE_COUNT };
#undef X

enum { WT_USUAL_EXCHANGE_SMS = 20 };

/* Dispatches each GPU's tokens to the GPUs of their experts, or combines the results on the way back. */
struct wt_all_to_all {
    enum wt_exchange_kernel exchange;
    bool combine;
    int64_t tokens; /* Of one GPU. */
    int32_t hidden, experts, top_k, gpus, gpus_per_node;
    int32_t sms;         /* That NORMAL may use; 0 for its default. */
    enum wt_dtype dtype; /* On the wire. */
};

/* Streaming work: maps, norms, reductions, gathers, fills. With no bytes it is the shortest possible kernel.
 */
struct wt_elementwise {
    int64_t read_bytes, write_bytes; /* Distinct bytes of global memory. */
    int64_t flops;                   /* Outside the tensor cores; 0 where not counted. */
    int64_t blocks;                  /* Thread blocks launched; 0 where not known. */
};

enum wt_copy_route { WT_COPY_TO_DEVICE, WT_COPY_TO_HOST, WT_COPY_ON_DEVICE, WT_COPY_PEER, WT_COPY_FILL };

struct wt_copy {
    int64_t bytes;
    enum wt_copy_route route;
    bool pageable; /* The host side is not pinned. */
};

/* A kernel that nothing recognised. */
struct wt_unknown {
    int64_t blocks, threads_per_block;
    int64_t buffer_bytes; /* Of what it seems to work on. */
};

struct wt_op {
    enum wt_op_kind kind;
    enum wt_op_impl impl;
    union {
        struct wt_gemm gemm;
        struct wt_attention attention;
        struct wt_elementwise elementwise;
        struct wt_copy copy;
        struct wt_unknown unknown;
        struct wt_moe moe;
        struct wt_collective collective;
        struct wt_linear_attention linear;
        struct wt_sparse_attention sparse;
        struct wt_all_to_all all_to_all;
    };
    bool back_to_back; /* A collective with no product since the last one, so that the ranks come together. */
};

const char *wt_dtype_name(enum wt_dtype dtype);
int wt_dtype_bits(enum wt_dtype dtype);
/* Per weight, with its part of the scales. */
double wt_weight_bytes(enum wt_weights weights, enum wt_dtype dtype);
const char *wt_op_kind_name(enum wt_op_kind kind);

/* Four numbers that sum an op up, for timelines, and their names for a kind (NULL where one is unused). */
enum { WT_OP_SHAPE_FIELDS = 4 };
void wt_op_shape(const struct wt_op *op, int64_t shape[WT_OP_SHAPE_FIELDS]);
const char *wt_op_shape_name(enum wt_op_kind kind, int field);

#endif
