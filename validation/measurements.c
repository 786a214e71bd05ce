#include "validation/measurements.h"

#include "base/table.h"
#include "model/demand.h"

#include <stdlib.h>
#include <string.h>

#define COLUMNS(X)                                                                                           \
    X(gpu)                                                                                                   \
    X(engine)                                                                                                \
    X(engine_version)                                                                                        \
    X(timing)                                                                                                \
    X(kernel) X(latency_us) X(dtype) X(kv_dtype) X(beats_dram) X(m) X(n) X(k) X(heads) X(kv_heads)           \
        X(head_dim) X(window_tokens) X(batch) X(query_tokens) X(context_tokens) X(prefill_tokens)            \
            X(prefill_cached_tokens) X(decode_batch) X(tokens) X(width) X(message_bytes)
#define X(name) COLUMN_##name,
enum { COLUMNS(X) };
#undef X
#define X(name) #name,
static const struct wt_table_layout layout = {"kernel measurements", COLUMN_latency_us + 1, {COLUMNS(X)}};
#undef X

#define TEXT(column) wt_table_cell(table, COLUMN_##column)
#define IS(column, text) (strcmp(TEXT(column), text) == 0)
#define WHOLE(column) ((int32_t)strtol(TEXT(column), NULL, 10))

enum { MAX_SEQUENCES = 4096, WEIGHT_COPIES = 6 };
/* In the fit, shapes that LLMs seldom have count for this much. */
static const double unusual_weight = 0.15;

static enum wt_dtype dtype_named(const char *name)
{
    enum wt_dtype dtype = 0;
    while (dtype < WT_DTYPE_COUNT && strcmp(name, wt_dtype_name(dtype)) != 0)
        dtype++;
    return dtype;
}

/* A profiler leaves out the gap between kernels, and some count in whole microseconds. */
static bool too_short_to_fit(const struct wt_table *table, const struct wt_measurement *row)
{
    return IS(timing, "profiler") && row->time_ns < 10e3;
}

static bool read_gemm(const struct wt_table *table, struct wt_measurement *row)
{
    enum wt_dtype dtype = dtype_named(TEXT(dtype));
    int64_t m = WHOLE(m), n = WHOLE(n), k = WHOLE(k);
    row->op = (struct wt_op){
        WT_OP_GEMM, .gemm = {m, n, k, 1, dtype, .out_dtype = dtype == WT_DTYPE_FP8 ? WT_DTYPE_BF16 : dtype}};
    if (dtype == WT_DTYPE_FP8)
        row->preparation = (struct wt_elementwise){.read_bytes = 2 * m * k, .write_bytes = m * k};
    if (wt_dtype_bits(dtype) != 16) {
        row->subject = dtype == WT_DTYPE_FP8 ? WT_SUBJECT_GEMM_FP8 : WT_SUBJECT_GEMM_FP32;
        return dtype != WT_DTYPE_COUNT;
    }
    bool llm_sized = n >= 2048 && k >= 2048 && n * k <= 1 << 30 && m <= 8192;
    row->subject = !llm_sized ? WT_SUBJECT_GEMM_OTHER
                   : m <= 64  ? WT_SUBJECT_GEMM_DECODE
                              : WT_SUBJECT_GEMM_PREFILL;
    /* Only vLLM 0.22.0's rows ran long enough to meet the power limit. Older GPUs have none of them. */
    bool burst =
        wt_architecture_of(row->gpu) >= WT_ARCHITECTURE_HOPPER && m > 64 && !IS(engine_version, "0.22.0");
    if (!burst && !too_short_to_fit(table, row))
        row->fit_weight = llm_sized ? 1 : unusual_weight;
    return true;
}

static bool is_usual_attention(const struct wt_measurement *row)
{
    const struct wt_attention *a = &row->op.attention;
    bool short_contexts = row->runs[0].context_tokens < 128 && row->runs[1].context_tokens < 128;
    return a->head_dim == 128 && !a->window_tokens && a->heads > a->kv_heads && !short_contexts;
}

static bool read_attention(const struct wt_table *table, struct wt_measurement *row)
{
    if (IS(kernel, "triton") || WHOLE(head_dim) > 256)
        return false;
    if (wt_table_has(table, COLUMN_prefill_tokens)) {
        row->subject = WT_SUBJECT_MIXED;
        row->runs[0] = (struct wt_sequence_run){WHOLE(decode_batch), 1, WHOLE(context_tokens)};
        row->runs[1] = (struct wt_sequence_run){1, WHOLE(prefill_tokens),
                                                WHOLE(prefill_tokens) + WHOLE(prefill_cached_tokens)};
    } else if (wt_table_has(table, COLUMN_query_tokens)) {
        row->subject = WT_SUBJECT_PREFILL;
        row->runs[0] = (struct wt_sequence_run){WHOLE(batch), WHOLE(query_tokens), WHOLE(query_tokens)};
    } else {
        row->subject = WT_SUBJECT_DECODE;
        row->runs[0] = (struct wt_sequence_run){WHOLE(batch), 1, WHOLE(context_tokens)};
    }
    /* From Hopper on, an fp8 cache means fp8 arithmetic. */
    enum wt_dtype kv_dtype = IS(kv_dtype, "fp8") ? WT_DTYPE_FP8 : WT_DTYPE_BF16;
    enum wt_dtype dtype = wt_architecture_of(row->gpu) >= WT_ARCHITECTURE_HOPPER ? kv_dtype : WT_DTYPE_BF16;
    struct wt_attention *a = &row->op.attention;
    row->op.kind = WT_OP_ATTENTION;
    *a = (struct wt_attention){.heads = WHOLE(heads),
                               .kv_heads = WHOLE(kv_heads),
                               .head_dim = WHOLE(head_dim),
                               .value_dim = WHOLE(head_dim),
                               .window_tokens = WHOLE(window_tokens),
                               .causal = true,
                               .dtype = dtype,
                               .kv_dtype = kv_dtype};
    int64_t tokens = (int64_t)row->runs[0].count * row->runs[0].query_tokens + row->runs[1].query_tokens;
    int64_t values = 2 * tokens * a->kv_heads * a->head_dim;
    row->preparation = (struct wt_elementwise){.read_bytes = 2 * values,
                                               .write_bytes = values * wt_dtype_bits(kv_dtype) / 8};
    row->graph_launch = IS(timing, "graph");
    /* vLLM 0.22.0's rows are faster than 0.24.0's by about one cache write, which they seem not to include.
     * By that difference, the write reaches only a third of DRAM's rate, which must not be blamed on the
     * attention kernel. */
    bool write_shows = 4.0 * values / row->gpu->memory_gb_per_s > 0.04 * row->time_ns;
    if (kv_dtype == WT_DTYPE_FP8)
        row->subject = WT_SUBJECT_ATTENTION_FP8;
    else if (IS(engine, "vllm") && !IS(engine_version, "0.22.0") && !write_shows)
        row->fit_weight = is_usual_attention(row) ? 1 : unusual_weight;
    return row->runs[0].count >= 0 && row->runs[0].count < MAX_SEQUENCES;
}

static bool read_elementwise(const struct wt_table *table, struct wt_measurement *row)
{
    /* Tensors of tokens x width read and written. Kernels whose traffic is unclear are left out. */
    static const struct {
        const char *kernel;
        double reads, writes;
    } traffic[] = {{"add", 2, 1},
                   {"mul", 2, 1},
                   {"gelu", 1, 1},
                   {"silu_and_mul", 2, 1},
                   {"rope", 1, 1},
                   {"fused_add_rms_norm", 2, 2},
                   {"fp8_quant_static", 1, 0.5},
                   {"fp8_quant_per_token", 1, 0.5}};
    double bytes = (double)WHOLE(tokens) * WHOLE(width) * wt_dtype_bits(dtype_named(TEXT(dtype))) / 8;
    for (size_t i = 0; i < WT_COUNT(traffic); i++) {
        if (!IS(kernel, traffic[i].kernel))
            continue;
        row->subject = WT_SUBJECT_ELEMENTWISE;
        row->op =
            (struct wt_op){WT_OP_ELEMENTWISE, .elementwise = {.read_bytes = bytes * traffic[i].reads,
                                                              .write_bytes = bytes * traffic[i].writes}};
        /* The fit is on well vectorised kernels, like those that torch.compile makes. Sarathi's reach half
         * their rate. */
        bool launch_shows = IS(timing, "eager") && row->time_ns < 300e3;
        row->fit_weight = !IS(engine, "sarathi") && !IS(kernel, "fp8_quant_per_token") && !launch_shows &&
                          !too_short_to_fit(table, row);
        return true;
    }
    return false;
}

static bool read_copy(const struct wt_table *table, struct wt_measurement *row)
{
    enum wt_copy_route route = IS(kernel, "pinned_host_to_device") ? WT_COPY_TO_DEVICE : WT_COPY_TO_HOST;
    row->subject = WT_SUBJECT_COPY;
    row->op = (struct wt_op){WT_OP_COPY, .copy = {WHOLE(message_bytes), route, false}};
    row->fit_weight = 1;
    return true;
}

/* The op with its lengths, which last until the next call. */
static struct wt_op op_of(const struct wt_measurement *row)
{
    static int32_t query_tokens[MAX_SEQUENCES], context_tokens[MAX_SEQUENCES];
    struct wt_op op = row->op;
    if (op.kind != WT_OP_ATTENTION)
        return op;
    for (const struct wt_sequence_run *run = row->runs; run < row->runs + WT_COUNT(row->runs); run++) {
        for (int32_t i = 0; i < run->count; i++) {
            query_tokens[op.attention.sequences] = run->query_tokens;
            context_tokens[op.attention.sequences++] = run->context_tokens;
        }
    }
    op.attention.query_tokens = query_tokens;
    op.attention.context_tokens = context_tokens;
    return op;
}

/* No benchmark flushed L2. That matters if a row's data fits there, and reading it cold would take a good
 * part of the row's time. Element-wise kernels are priced warm, so theirs stay. */
static bool ran_warm(const struct wt_table *table, const struct wt_measurement *row)
{
    if (row->op.kind != WT_OP_GEMM && row->op.kind != WT_OP_ATTENTION)
        return false;
    struct wt_op op = op_of(row);
    double dram_ns = wt_op_demand(row->gpu, &op, wt_constants_of(wt_architecture_of(row->gpu)))
                         .pipeline_ns[WT_PIPELINE_DRAM];
    double bytes = dram_ns * row->gpu->memory_gb_per_s *
                   (op.kind == WT_OP_GEMM && IS(timing, "graph") ? WEIGHT_COPIES : 1);
    return IS(beats_dram, "1") || (bytes < row->gpu->l2_mib * 0x1p20 && dram_ns > row->time_ns / 4);
}

static const struct wt_gpu *gpu_named(const char *id)
{
    for (size_t i = 0; i < wt_gpu_count(); i++)
        if (strcmp(wt_gpu_at(i)->id, id) == 0)
            return wt_gpu_at(i);
    return NULL;
}

typedef bool row_reader(const struct wt_table *table, struct wt_measurement *row);

static int read_rows(struct wt_table *table, const char *path, row_reader *read_row,
                     struct wt_measurements *measurements, struct wt_error *err)
{
    int more;
    for (size_t index = 0; (more = wt_table_next(table, err)) > 0; index++) {
        if (index % measurements->stride)
            continue;
        long double latency_us;
        if (wt_table_number(table, COLUMN_latency_us, false, &latency_us, err))
            return -1;
        struct wt_measurement row = {.gpu = gpu_named(TEXT(gpu)), .time_ns = (double)latency_us * 1e3};
        if (!row.gpu)
            return wt_bad_input(err, "%s: GPU '%s' is not in the catalogue", path, TEXT(gpu));
        if (row.time_ns <= 0 || !read_row(table, &row))
            continue;
        if (ran_warm(table, &row))
            measurements->warm_rows++;
        else
            WT_PUSH(measurements->rows, row);
    }
    return more;
}

int wt_measurements_read(const char *folder, struct wt_measurements *measurements, struct wt_error *err)
{
    static const struct {
        const char *name;
        row_reader *read_row;
    } files[] = {{"gemm.csv.gz", read_gemm},
                 {"attention_decode.csv.gz", read_attention},
                 {"attention_prefill.csv.gz", read_attention},
                 {"attention_mixed.csv", read_attention},
                 {"elementwise.csv.gz", read_elementwise},
                 {"host_copies.csv", read_copy}};
    int result = 0;
    for (size_t i = 0; i < WT_COUNT(files) && result == 0; i++) {
        char *path = wt_format("%s/%s", folder, files[i].name);
        struct wt_text *text = wt_text_open(path, err);
        struct wt_table *table = text ? wt_table_open(text, &layout, 1, err) : NULL;
        result = table ? read_rows(table, path, files[i].read_row, measurements, err) : -1;
        wt_table_close(table);
        wt_text_close(text);
        free(path);
    }
    return result;
}

double wt_measurement_predict_ns(const struct wt_measurement *row, const struct wt_constants *constants)
{
    struct wt_op op = op_of(row), small = {.kind = WT_OP_ELEMENTWISE};
    double time_ns = wt_price_op_with(row->gpu, &op, constants).time_ns;
    /* FlashAttention adds up split results in a launch of its own. Blackwell's rows are of other kernels. */
    bool combines = op.kind == WT_OP_ATTENTION && wt_architecture_of(row->gpu) != WT_ARCHITECTURE_BLACKWELL &&
                    wt_op_demand(row->gpu, &op, constants).sm.split;
    /* A graph's launch was never measured alone, and is taken to cost as much as an empty kernel. */
    int empty_kernels = row->graph_launch + combines;
    if (empty_kernels)
        time_ns += empty_kernels * wt_price_op_with(row->gpu, &small, constants).time_ns;
    small.elementwise = row->preparation;
    return row->preparation.read_bytes ? time_ns + wt_price_op_with(row->gpu, &small, constants).time_ns
                                       : time_ns;
}
