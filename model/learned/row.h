/* A row of a table of kernel measurements: one timed region, which may cover several launches. */
#ifndef WT_MODEL_LEARNED_ROW_H
#define WT_MODEL_LEARNED_ROW_H

#include "model/price/demand.h"
#include "model/price/price.h"

/* X(id, the table's name, its shape columns in the order of struct wt_row's `shape`) */
#define WT_TABLES(X)                                                                                         \
    X(GEMM, "gemm", "m", "n", "k")                                                                           \
    X(PREFILL, "attention_prefill", "batch", "query_tokens", "heads", "kv_heads", "head_dim",                \
      "window_tokens")                                                                                       \
    X(DECODE, "attention_decode", "batch", "context_tokens", "heads", "kv_heads", "head_dim",                \
      "window_tokens")                                                                                       \
    X(MIXED, "attention_mixed", "prefill_tokens", "prefill_cached_tokens", "decode_batch", "context_tokens", \
      "heads", "kv_heads", "head_dim")                                                                       \
    X(MLA, "mla", "batch", "query_tokens", "context_tokens", "heads", "qk_dim", "v_dim")                     \
    X(MOE, "moe", "tokens", "hidden", "intermediate", "experts", "top_k", "gated", "tp", "ep")               \
    X(ELEMENTWISE, "elementwise", "tokens", "width")                                                         \
    X(COLLECTIVES, "collectives", "message_bytes", "gpus", "gpus_per_node")                                  \
    X(COPIES, "host_copies", "message_bytes")                                                                \
    X(LINEAR, "linear_attention", "batch", "query_tokens", "k_heads", "k_dim", "v_heads", "v_dim",           \
      "conv_width")                                                                                          \
    X(SPARSE, "sparse_attention", "batch", "query_tokens", "cached_tokens", "heads", "qk_dim", "v_dim",      \
      "top_k")                                                                                               \
    X(ALL_TO_ALL, "all_to_all", "tokens", "hidden", "experts", "top_k", "gpus", "nodes", "sms")

#define X(id, ...) WT_TABLE_##id,
enum wt_table_kind { WT_TABLES(X) WT_TABLE_COUNT };
#undef X

/* VARIANT is a table's `routing`, `phase` or `op`. Tables with no cache have FORM in the place of its type:
 * linear attention's `family`, or the `scores` that a top-k was given. */
enum wt_label {
    WT_LABEL_SOURCE,
    WT_LABEL_ENGINE,
    WT_LABEL_VERSION,
    WT_LABEL_TIMING,
    WT_LABEL_KERNEL,
    WT_LABEL_DTYPE,
    WT_LABEL_KV_DTYPE,
    WT_LABEL_FORM = WT_LABEL_KV_DTYPE,
    WT_LABEL_VARIANT,
    WT_LABEL_COUNT
};

/* The `timing` of an op that `record` found alone between two events. */
#define WT_TIMING_OF_RECORDINGS "events"

enum { WT_ROW_SHAPE_FIELDS = 8 };

struct wt_row {
    enum wt_table_kind table;
    bool beats_dram;
    const struct wt_gpu *gpu;
    const char *labels[WT_LABEL_COUNT]; /* In lower case; "" where there is none, never NULL. */
    int64_t shape[WT_ROW_SHAPE_FIELDS];
    double latency_us, power_w; /* 0 where not measured. */
};

#define WT_SET_SHAPE(row, ...)                                                                               \
    memcpy((row)->shape, (int64_t[WT_ROW_SHAPE_FIELDS]){__VA_ARGS__}, sizeof(row)->shape)

/* What the analytical model says of a row. */
struct wt_row_analysis {
    struct wt_demand demand; /* Of its main op. */
    double main_ns;        /* That op's time at sustained clocks, with L2 as warm as a benchmark leaves it. */
    double cold_ns;        /* The same with all its data in DRAM, as in a server. */
    double unthrottled_ns; /* main_ns, if the power limit did not lower the clock. */
    double others_ns;      /* The launches around it: quantising, cache write, combining, a graph's launch. */
    double floor_ns;       /* Of the whole row, with as much of its data in L2 as fits, as in a benchmark. */
    double roofline_ns;    /* The textbook one: the larger of its arithmetic and its DRAM traffic at peak. */
};

const char *wt_table_name(enum wt_table_kind table);
/* NULL after the last. */
const char *wt_table_shape_name(enum wt_table_kind table, int field);

/* Pure and thread-safe, and takes about a microsecond whatever the batch size. */
struct wt_row_analysis wt_row_analyse(const struct wt_row *row, const struct wt_constants *constants);

/* The floor alone, which needs no fitted model. */
double wt_row_floor_ns(const struct wt_row *row);

/* Equal for the rows of a table that share a shape group, on every GPU: n and k, a head or expert geometry,
 * an element-wise kernel and width, or a collective's message size. Sparse attention was measured with one
 * geometry, so its group is the batch's count of queries. */
uint64_t wt_row_group(const struct wt_row *row);

#endif
