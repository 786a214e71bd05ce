/* Tables of measured kernel times, read as the ops that each row ran. */
#ifndef WT_VALIDATION_MEASUREMENTS_H
#define WT_VALIDATION_MEASUREMENTS_H

#include "base/memory.h"
#include "model/constants.h"
#include "model/price.h"

#define WT_SUBJECTS(X)                                                                                       \
    X(GEMM_DECODE, "GEMM, LLM-sized, m to 64")                                                               \
    X(GEMM_PREFILL, "GEMM, LLM-sized, m 65 to 8192")                                                         \
    X(GEMM_OTHER, "GEMM, other 16-bit")                                                                      \
    X(GEMM_FP8, "GEMM, fp8")                                                                                 \
    X(GEMM_FP32, "GEMM, fp32")                                                                               \
    X(DECODE, "attention, decode")                                                                           \
    X(PREFILL, "attention, prefill")                                                                         \
    X(MIXED, "attention, mixed")                                                                             \
    X(ATTENTION_FP8, "attention, fp8 cache")                                                                 \
    X(ELEMENTWISE, "element-wise")                                                                           \
    X(COPY, "copy")

#define X(id, name) WT_SUBJECT_##id,
enum wt_subject { WT_SUBJECTS(X) WT_SUBJECT_COUNT };
#undef X

/* So many equal sequences of an attention batch. */
struct wt_sequence_run {
    int32_t count, query_tokens, context_tokens;
};

struct wt_measurement {
    const struct wt_gpu *gpu;
    enum wt_subject subject;
    double fit_weight; /* 0 for a row that the constants are not fitted on. */
    double time_ns;
    struct wt_op op; /* An attention op's lengths are in `runs`. */
    struct wt_sequence_run runs[2];
    struct wt_elementwise preparation; /* Quantising the input, or writing the KV cache; none if all zeros. */
    bool graph_launch;                 /* The time includes launching a graph that holds only this row. */
};

struct wt_measurements {
    size_t stride; /* Set by the caller: one row in so many is read. */
    WT_ARRAY(struct wt_measurement) rows;
    size_t warm_rows; /* Left out, because they ran from L2 and the model prices cold memory. */
};

int wt_measurements_read(const char *folder, struct wt_measurements *measurements, struct wt_error *err);
/* The sum of the prices of all that the row's time covers. */
double wt_measurement_predict_ns(const struct wt_measurement *row, const struct wt_constants *constants);

#endif
