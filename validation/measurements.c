#include "validation/measurements.h"

#include "model/row_ops.h"

#include <stdlib.h>
#include <string.h>

#define IS(label, text) (strcmp(m->row.labels[WT_LABEL_##label], text) == 0)

enum { WEIGHT_COPIES = 6 };
/* In the fit, shapes that LLMs seldom have count for this much. */
static const double unusual_weight = 0.15;

/* A profiler leaves out the gap between kernels, and some count in whole microseconds. */
static bool too_short_to_fit(const struct wt_measurement *m)
{
    return IS(TIMING, "profiler") && m->time_ns < 10e3;
}

static bool classify_gemm(struct wt_measurement *m, const struct wt_gemm *gemm)
{
    if (gemm->weights != WT_WEIGHTS_PLAIN)
        return false;
    if (wt_dtype_bits(gemm->dtype) != 16) {
        m->subject = gemm->dtype == WT_DTYPE_FP8 ? WT_SUBJECT_GEMM_FP8 : WT_SUBJECT_GEMM_FP32;
        return true;
    }
    bool llm_sized = gemm->n >= 2048 && gemm->k >= 2048 && gemm->n * gemm->k <= 1 << 30 && gemm->m <= 8192;
    m->subject = !llm_sized      ? WT_SUBJECT_GEMM_OTHER
                 : gemm->m <= 64 ? WT_SUBJECT_GEMM_DECODE
                                 : WT_SUBJECT_GEMM_PREFILL;
    /* Only vLLM 0.22.0's rows ran long enough to meet the power limit. Older GPUs have none of them. */
    bool burst =
        wt_architecture_of(m->row.gpu) >= WT_ARCHITECTURE_HOPPER && gemm->m > 64 && !IS(VERSION, "0.22.0");
    if (!burst && !too_short_to_fit(m))
        m->fit_weight = llm_sized ? 1 : unusual_weight;
    return true;
}

static bool is_usual_attention(const struct wt_row_ops *ops)
{
    const struct wt_attention *a = &ops->main.attention;
    bool short_contexts = ops->context_tokens[0] < 128 && ops->context_tokens[1] < 128;
    return a->head_dim == 128 && !a->window_tokens && a->heads > a->kv_heads && !short_contexts;
}

static bool classify_attention(struct wt_measurement *m, const struct wt_row_ops *ops)
{
    if (IS(KERNEL, "triton") || ops->main.attention.head_dim > 256)
        return false;
    m->subject = m->row.table == WT_TABLE_MIXED     ? WT_SUBJECT_MIXED
                 : m->row.table == WT_TABLE_PREFILL ? WT_SUBJECT_PREFILL
                                                    : WT_SUBJECT_DECODE;
    /* vLLM 0.22.0's rows are faster than 0.24.0's by about one cache write, which they seem not to include.
     * By that difference, the write reaches only a third of DRAM's rate, which must not be blamed on the
     * attention kernel. */
    bool write_shows = 2.0 * ops->others[0].read_bytes / m->row.gpu->memory_gb_per_s > 0.04 * m->time_ns;
    if (ops->main.attention.kv_dtype == WT_DTYPE_FP8)
        m->subject = WT_SUBJECT_ATTENTION_FP8;
    else if (IS(ENGINE, "vllm") && !IS(VERSION, "0.22.0") && !write_shows)
        m->fit_weight = is_usual_attention(ops) ? 1 : unusual_weight;
    return true;
}

static bool classify_elementwise(struct wt_measurement *m, const struct wt_elementwise *work)
{
    /* Reductions over a row and gathers are left out, since their traffic is unclear. */
    if (work->blocks || IS(KERNEL, "embedding"))
        return false;
    m->subject = WT_SUBJECT_ELEMENTWISE;
    /* The fit is on well vectorised kernels, like those that torch.compile makes. Sarathi's reach half their
     * rate. */
    bool launch_shows = IS(TIMING, "eager") && m->time_ns < 300e3;
    m->fit_weight =
        !IS(ENGINE, "sarathi") && !IS(KERNEL, "fp8_quant_per_token") && !launch_shows && !too_short_to_fit(m);
    return true;
}

/* Sets the subject and the weight. Returns false for a row that says nothing about the constants. */
static bool classify(struct wt_measurement *m)
{
    struct wt_row_ops ops;
    wt_row_ops(&m->row, &ops);
    m->kind = ops.main.kind;
    switch (m->kind) {
    case WT_OP_GEMM:
        return classify_gemm(m, &ops.main.gemm);
    case WT_OP_ATTENTION:
        return classify_attention(m, &ops);
    case WT_OP_ELEMENTWISE:
        return classify_elementwise(m, &ops.main.elementwise);
    case WT_OP_COPY:
        m->subject = WT_SUBJECT_COPY;
        m->fit_weight = 1;
        return true;
    default:
        return false;
    }
}

/* No benchmark flushed L2. That matters if a row's data fits there, and reading it cold would take a good
 * part of the row's time. Element-wise kernels are priced warm, so theirs stay. */
static bool ran_warm(const struct wt_measurement *m)
{
    if (m->kind != WT_OP_GEMM && m->kind != WT_OP_ATTENTION)
        return false;
    struct wt_demand demand = wt_row_analyse(&m->row).demand;
    double bytes = demand.bytes * (m->kind == WT_OP_GEMM && IS(TIMING, "graph") ? WEIGHT_COPIES : 1);
    return m->row.beats_dram ||
           (bytes < m->row.gpu->l2_mib * 0x1p20 && demand.pipeline_ns[WT_PIPELINE_DRAM] > m->time_ns / 4);
}

static int read_file(const char *path, struct wt_measurements *measurements, struct wt_error *err)
{
    struct wt_row_source source = {.path = path, .measured = true};
    struct wt_row_reader *reader = wt_row_reader_open(&measurements->labels, source, err);
    struct wt_row row;
    int status = -1;
    for (size_t index = 0; reader && (status = wt_row_reader_next(reader, &row, err)) > 0; index++) {
        struct wt_measurement m = {.row = row, .time_ns = row.latency_us * 1e3};
        if (index % measurements->stride || !classify(&m))
            continue;
        if (ran_warm(&m))
            measurements->warm_rows++;
        else
            WT_PUSH(measurements->rows, m);
    }
    wt_row_reader_close(reader);
    return status;
}

int wt_measurements_read(const char *folder, struct wt_measurements *measurements, struct wt_error *err)
{
    static const char *const files[] = {
        "gemm.csv.gz",         "attention_decode.csv.gz", "attention_prefill.csv.gz",
        "attention_mixed.csv", "elementwise.csv.gz",      "host_copies.csv"};
    int status = 0;
    for (size_t i = 0; i < WT_COUNT(files) && status == 0; i++) {
        char *path = wt_format("%s/%s", folder, files[i]);
        status = read_file(path, measurements, err);
        free(path);
    }
    return status;
}

void wt_measurements_release(struct wt_measurements *measurements)
{
    free(measurements->rows.items);
    wt_rows_release(&measurements->labels);
}

double wt_measurement_predict_ns(const struct wt_measurement *measurement,
                                 const struct wt_constants *constants)
{
    struct wt_row_analysis analysis = wt_row_analyse_with(&measurement->row, constants);
    return analysis.main_ns + analysis.others_ns;
}
