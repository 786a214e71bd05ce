#include "model/learned/layer_rows.h"

#include "base/memory.h"
#include "model/gpu/links.h"

#include <string.h>

const char *const wt_linear_families[] = {
    [WT_RECURRENCE_GATED_DELTA] = "gdn", [WT_RECURRENCE_KDA] = "kda", NULL};
enum { PREFILL, DECODE, VERIFY };
const char *const wt_linear_phases[] = {"prefill", "decode", "verify", NULL};
const char *const wt_sparse_ops[] = {[WT_SPARSE_SCORES] = "index_scores",
                                     [WT_SPARSE_TOP_K] = "index_top_k",
                                     [WT_SPARSE_ATTEND] = "attention",
                                     NULL};
#define X(id, name) name,
const char *const wt_exchange_kernels[] = {WT_EXCHANGES(X) NULL};
#undef X
enum { DISPATCH, COMBINE, NARROW_COMBINE, PREPARE };
const char *const wt_exchange_ops[] = {"dispatch", "combine", "combine_low_precision", "prepare", NULL};

/* 0 if the label is not there. */
static int place_of(const char *const *names, const struct wt_row *row, enum wt_label label)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], row->labels[label]) == 0)
            return i;
    return 0;
}

static int32_t size_at(const struct wt_row *row, int field)
{
    return (int32_t)WT_MIN(row->shape[field], INT32_MAX);
}

bool wt_is_convolution(const char *kernel)
{
    return strstr(kernel, "conv1d");
}

struct wt_op wt_linear_row_op(const struct wt_row *row)
{
    const char *kernel = row->labels[WT_LABEL_KERNEL];
    bool prefill = place_of(wt_linear_phases, row, WT_LABEL_VARIANT) == PREFILL;
    bool triton = strncmp(kernel, "chunk_", strlen("chunk_")) == 0 && !strstr(kernel, "flashinfer");
    return (struct wt_op){WT_OP_LINEAR_ATTENTION, triton ? WT_IMPL_TRITON : WT_IMPL_UNSPECIFIED,
                          .linear = {place_of(wt_linear_families, row, WT_LABEL_FORM),
                                     wt_is_convolution(kernel) ? WT_LINEAR_CONVOLUTION
                                     : prefill                 ? WT_LINEAR_SCAN
                                                               : WT_LINEAR_UPDATE,
                                     row->shape[0], row->shape[0] * row->shape[1], 0, size_at(row, 2),
                                     size_at(row, 3), size_at(row, 4), size_at(row, 5), size_at(row, 6),
                                     false}};
}

static const char *linear_kernel(const struct wt_gpu *gpu, const struct wt_op *op, int phase)
{
    bool kda = op->linear.recurrence == WT_RECURRENCE_KDA;
    if (op->linear.part == WT_LINEAR_CONVOLUTION)
        return phase == PREFILL ? "causal_conv1d_fn" : "causal_conv1d_update";
    if (phase == VERIFY)
        return "fused_recurrent_kda";
    if (phase == DECODE)
        return kda ? "fused_recurrent_kda_packed_decode" : "fused_recurrent_gated_delta_rule_packed_decode";
    if (wt_scans_in_triton(gpu, &op->linear, op->impl))
        return kda ? "chunk_kda" : "chunk_gated_delta_rule";
    return kda ? "flashkda_fwd" : "chunk_gated_delta_rule_flashinfer";
}

/* The convolution is one kernel whatever follows it, and only KDA's updates of several tokens were measured.
 * A narrow state is likened to a batch with as many bytes. */
bool wt_linear_op_row(const struct wt_op *op, struct wt_row *row)
{
    const struct wt_linear_attention *linear = &op->linear;
    bool convolves = linear->part == WT_LINEAR_CONVOLUTION;
    if ((linear->recurrence == WT_RECURRENCE_MAMBA && !convolves) || linear->sequences <= 0 ||
        linear->tokens < linear->sequences || linear->key_heads <= 0 || linear->key_dim <= 0 ||
        linear->value_heads <= 0 || linear->value_dim <= 0)
        return false;
    int64_t length = linear->tokens / linear->sequences, batch = linear->sequences;
    int phase = linear->part == WT_LINEAR_SCAN ? PREFILL
                : length == 1                  ? DECODE
                : convolves                    ? PREFILL
                                               : VERIFY;
    if (linear->part == WT_LINEAR_UPDATE && linear->narrow_state)
        batch -= batch / 2;
    row->table = WT_TABLE_LINEAR;
    WT_SET_SHAPE(row, WT_MIN(batch, INT32_MAX), WT_MIN(length, INT32_MAX), linear->key_heads, linear->key_dim,
                 linear->value_heads, linear->value_dim, linear->conv_width);
    row->labels[WT_LABEL_FORM] = wt_linear_families[phase == VERIFY ? WT_RECURRENCE_KDA
                                                    : convolves     ? WT_RECURRENCE_GATED_DELTA
                                                                    : linear->recurrence];
    row->labels[WT_LABEL_VARIANT] = wt_linear_phases[phase];
    row->labels[WT_LABEL_KERNEL] = linear_kernel(row->gpu, op, phase);
    return true;
}

struct wt_op wt_sparse_row_op(const struct wt_row *row)
{
    struct wt_op op = {
        WT_OP_SPARSE_ATTENTION,
        .sparse = {place_of(wt_sparse_ops, row, WT_LABEL_VARIANT), .heads = size_at(row, 3),
                   .head_dim = size_at(row, 4), .value_dim = size_at(row, 5), .top_k = size_at(row, 6),
                   .kv_dtype =
                       strcmp(row->labels[WT_LABEL_DTYPE], "fp8") == 0 ? WT_DTYPE_FP8 : WT_DTYPE_BF16}};
    wt_sparse_add_sequences(&op.sparse, row->shape[0], row->shape[1], row->shape[1] + row->shape[2]);
    return op;
}

/* The row is an even batch with as many queries and pairs. No split kernel was measured alone. Equal scores
 * are the worst case of a top-k, which a model's do not come near. */
bool wt_sparse_op_row(const struct wt_op *op, struct wt_row *row)
{
    static const char *const dtypes[] = {
        [WT_SPARSE_SCORES] = "fp8", [WT_SPARSE_TOP_K] = "fp32", [WT_SPARSE_ATTEND] = "bf16"};
    const struct wt_sparse_attention *sparse = &op->sparse;
    bool ranks = sparse->part == WT_SPARSE_TOP_K, scores = sparse->part == WT_SPARSE_SCORES;
    if ((sparse->split && !ranks) || sparse->sequences <= 0 || sparse->query_tokens < sparse->sequences)
        return false;
    int64_t queries = WT_MIN(sparse->query_tokens / sparse->sequences, INT32_MAX);
    int64_t cached = sparse->pairs / sparse->query_tokens - (queries + 1) / 2;
    row->table = WT_TABLE_SPARSE;
    WT_SET_SHAPE(row, WT_MIN(sparse->sequences, INT32_MAX), queries, WT_MIN(WT_MAX(cached, 0), INT32_MAX),
                 ranks ? 0 : sparse->heads, ranks ? 0 : sparse->head_dim,
                 ranks || scores ? 0 : sparse->value_dim, scores ? 0 : sparse->top_k);
    row->labels[WT_LABEL_DTYPE] = dtypes[sparse->part];
    row->labels[WT_LABEL_FORM] = ranks ? "top_last" : "";
    row->labels[WT_LABEL_VARIANT] = wt_sparse_ops[sparse->part];
    return true;
}

/* A row's dtype is that of the experts' inputs. Their results come back in 16 bits unless its op says
 * otherwise, and preparing sends only the choices. A row's nodes are hosts, which NVLink may join. */
struct wt_op wt_all_to_all_row_op(const struct wt_row *row)
{
    const char *type = row->labels[WT_LABEL_DTYPE];
    int which = place_of(wt_exchange_ops, row, WT_LABEL_VARIANT);
    int32_t gpus = size_at(row, 4), host_gpus = gpus / WT_MAX(size_at(row, 5), 1);
    enum wt_dtype dtype = strcmp(type, "nvfp4") == 0 ? WT_DTYPE_FP4
                          : strcmp(type, "fp8") == 0 ? WT_DTYPE_FP8
                                                     : WT_DTYPE_BF16;
    bool racked = row->gpu->nvlink_switch && gpus <= row->gpu->nvlink_domain_gpus;
    return (struct wt_op){WT_OP_ALL_TO_ALL,
                          .all_to_all = {place_of(wt_exchange_kernels, row, WT_LABEL_KERNEL),
                                         which == COMBINE || which == NARROW_COMBINE, row->shape[0],
                                         size_at(row, which == PREPARE ? 3 : 1), size_at(row, 2),
                                         size_at(row, 3), gpus, racked ? gpus : WT_MAX(host_gpus, 1),
                                         size_at(row, 6),
                                         which == PREPARE   ? WT_DTYPE_FP32
                                         : which == COMBINE ? WT_DTYPE_BF16
                                                            : dtype}};
}

/* As with collectives, the one network that was measured says nothing of the user's. */
bool wt_all_to_all_op_row(const struct wt_op *op, struct wt_row *row)
{
    const struct wt_all_to_all *exchange = &op->all_to_all;
    if (exchange->tokens <= 0 || exchange->hidden <= 0 || exchange->top_k <= 0 || exchange->gpus < 2 ||
        !row->gpu->nvlink_switch || exchange->gpus > row->gpu->nvlink_domain_gpus ||
        (exchange->gpus_per_node > 0 && exchange->gpus_per_node < exchange->gpus))
        return false;
    int32_t hosts = (exchange->gpus - 1) / WT_MAX(row->gpu->gpus_per_host, 1) + 1;
    int32_t sms = exchange->exchange != WT_EXCHANGE_NORMAL ? 0
                  : exchange->sms > 0                      ? exchange->sms
                                                           : WT_USUAL_EXCHANGE_SMS;
    bool narrow = wt_dtype_bits(exchange->dtype) < 16;
    row->table = WT_TABLE_ALL_TO_ALL;
    WT_SET_SHAPE(row, exchange->tokens, exchange->hidden, exchange->experts, exchange->top_k, exchange->gpus,
                 hosts, sms);
    row->labels[WT_LABEL_DTYPE] = exchange->dtype == WT_DTYPE_FP4 ? "nvfp4" : narrow ? "fp8" : "bf16";
    row->labels[WT_LABEL_KERNEL] = wt_exchange_kernels[exchange->exchange];
    row->labels[WT_LABEL_VARIANT] = wt_exchange_ops[!exchange->combine ? DISPATCH
                                                    : narrow           ? NARROW_COMBINE
                                                                       : COMBINE];
    return true;
}
