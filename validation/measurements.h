/* The measured rows on which the analytical model's constants are fitted and checked. */
#ifndef WT_VALIDATION_MEASUREMENTS_H
#define WT_VALIDATION_MEASUREMENTS_H

#include "model/row_reader.h"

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

struct wt_measurement {
    struct wt_row row;
    enum wt_op_kind kind; /* Of its main op. */
    enum wt_subject subject;
    double fit_weight; /* 0 for a row that the constants are not fitted on. */
    double time_ns;
};

struct wt_measurements {
    size_t stride; /* Set by the caller: one row in so many is read. */
    WT_ARRAY(struct wt_measurement) rows;
    size_t warm_rows;      /* Left out, because they ran from L2 and the model prices cold memory. */
    struct wt_rows labels; /* Owns the rows' strings. */
};

int wt_measurements_read(const char *folder, struct wt_measurements *measurements, struct wt_error *err);
void wt_measurements_release(struct wt_measurements *measurements);
/* The sum of the prices of all that the row's time covers. */
double wt_measurement_predict_ns(const struct wt_measurement *measurement,
                                 const struct wt_constants *constants);

#endif
