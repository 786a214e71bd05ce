#include "model/learned/row_ops.h"

#include "base/memory.h"
#include "model/learned/layer_rows.h"

#include <stdlib.h>
#include <string.h>

static const struct format {
    const char *name;
    enum wt_dtype dtype; /* Of the arithmetic. */
    enum wt_weights weights;
} formats[] = {
    /* The first so many are also types of activations and caches. */
    {"bf16", WT_DTYPE_BF16, WT_WEIGHTS_PLAIN},         {"fp16", WT_DTYPE_FP16, WT_WEIGHTS_PLAIN},
    {"fp32", WT_DTYPE_FP32, WT_WEIGHTS_PLAIN},         {"fp8", WT_DTYPE_FP8, WT_WEIGHTS_PLAIN},
    {"tf32", WT_DTYPE_TF32, WT_WEIGHTS_PLAIN},         {"int8", WT_DTYPE_INT8, WT_WEIGHTS_PLAIN},
    {"fp8_block", WT_DTYPE_FP8, WT_WEIGHTS_FP8_BLOCK}, {"nvfp4", WT_DTYPE_FP4, WT_WEIGHTS_NVFP4},
    {"int4_wo", WT_DTYPE_BF16, WT_WEIGHTS_INT4},       {"int8_wo", WT_DTYPE_BF16, WT_WEIGHTS_INT8},
    {"w4a16_mxfp4", WT_DTYPE_BF16, WT_WEIGHTS_MXFP4},  {"w4a8_mxfp4_mxfp8", WT_DTYPE_FP8, WT_WEIGHTS_MXFP4},
};
enum { ACTIVATION_FORMATS = 4, GEMM_WEIGHT_COPIES = 6 };

/* Traffic is in tensors of tokens x width. */
static const struct streaming_kernel {
    const char *name;
    double reads, writes, avoidable;
    bool block_per_token;
} streaming_kernels[] = {
    {"add", 2, 1, 0, false},
    {"mul", 2, 1, 0, false},
    {"gelu", 1, 1, 0, false},
    {"silu_and_mul", 2, 1, 0, true},
    {"rope", 1, 1, 1, true}, /* In place, so it touches one tensor. */
    {"fused_add_rms_norm", 2, 2, 2, false},
    {"fp8_quant_static", 1, 0.5, 0, true},
    {"fp8_quant_per_token", 1, 0.5, 0, true},
    {"rms_norm", 1, 1, 0, true},
    {"layer_norm", 1, 1, 0, true},
    {"softmax", 1, 1, 0, true},
    {"embedding", 1, 1, 1, false},    /* Every token could be the same one. */
    {"sample_greedy", 3, 2, 4, true}, /* The logits are widened to fp32, then searched. */
};

#define X(id, name) name,
static const char *const collectives[] = {WT_COLLECTIVES(X)};
#undef X
static const char *const directions[] = {
    [WT_COPY_TO_DEVICE] = "pinned_host_to_device", [WT_COPY_TO_HOST] = "device_to_pinned_host"};
static const char *const phases[] = {"decode", "prefill"};

/* A view of an array whose elements each start with a name. */
struct names {
    const void *items;
    size_t count, size;
};
#define NAMES(array) ((struct names){array, WT_COUNT(array), sizeof *(array)})

static const char *name_at(struct names names, size_t index)
{
    const char *name;
    memcpy((void *)&name, (const char *)names.items + index * names.size, sizeof name);
    return name;
}

/* 0 if it is not there. */
static size_t index_of(struct names names, const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(name_at(names, i), name) == 0)
            return i;
    return 0;
}

static bool has_label(const struct wt_row *row, enum wt_label label, const char *text)
{
    return strcmp(row->labels[label], text) == 0;
}

static const struct format *format_of(const struct wt_row *row, enum wt_label label)
{
    return &formats[index_of(NAMES(formats), row->labels[*row->labels[label] ? label : WT_LABEL_DTYPE])];
}

const char *wt_row_dtype_label(enum wt_dtype dtype, enum wt_weights weights)
{
    for (const struct format *format = formats; format < formats + WT_COUNT(formats); format++)
        if (format->dtype == (dtype == WT_DTYPE_FP16 ? WT_DTYPE_BF16 : dtype) && format->weights == weights)
            return format->name;
    return NULL;
}

const char *wt_row_collective_label(enum wt_collective_kind kind)
{
    return (unsigned)kind < WT_COUNT(collectives) ? collectives[kind] : "";
}

double wt_routing_skew(const char *routing)
{
    static const char prefix[] = "power_law_";
    if (strncmp(routing, prefix, sizeof prefix - 1) != 0)
        return !*routing || strcmp(routing, "balanced") == 0 ? 0 : -1;
    char *end;
    double skew = strtod(routing + sizeof prefix - 1, &end);
    return !*end && skew > 0 && skew <= 10 ? skew : -1;
}

static int32_t narrow(int64_t count)
{
    return (int32_t)WT_MIN(count, INT32_MAX);
}

static struct wt_elementwise traffic(double read_bytes, double write_bytes)
{
    return (struct wt_elementwise){.read_bytes = (int64_t)WT_MIN(read_bytes, 0x1p62),
                                   .write_bytes = (int64_t)WT_MIN(write_bytes, 0x1p62)};
}

static void add_other(struct wt_row_ops *ops, double read_bytes, double write_bytes)
{
    ops->others[ops->other_count++] = traffic(read_bytes, write_bytes);
}

/* Narrow types are made from 16-bit activations. */
static void add_quantising(struct wt_row_ops *ops, enum wt_dtype dtype, double values)
{
    if (wt_dtype_bits(dtype) < 16)
        add_other(ops, 2 * values, values * wt_dtype_bits(dtype) / 8);
}

static void gemm_ops(const struct wt_row *row, struct wt_row_ops *ops)
{
    const struct format *format = format_of(row, WT_LABEL_DTYPE);
    int64_t m = row->shape[0], n = row->shape[1], k = row->shape[2];
    enum wt_dtype out_dtype = wt_dtype_bits(format->dtype) < 16 ? WT_DTYPE_BF16 : format->dtype;
    ops->main = (struct wt_op){WT_OP_GEMM,
                               .gemm = {m, n, k, 1, format->dtype, out_dtype, .weights = format->weights}};
    bool profiled = has_label(row, WT_LABEL_TIMING, "profiler");
    /* A recording is of a model at work, whose weights are never in L2. */
    bool recorded = has_label(row, WT_LABEL_TIMING, WT_TIMING_OF_RECORDINGS);
    ops->copies = recorded ? 0 : profiled ? 1 : GEMM_WEIGHT_COPIES;
    /* Both have the product's own time. */
    if (!profiled && !recorded)
        add_quantising(ops, format->dtype, (double)m * k);
}

static void add_sequences(struct wt_row_ops *ops, int64_t repeats, int64_t query, int64_t context)
{
    int32_t i = ops->main.attention.sequences++;
    ops->repeats[i] = narrow(repeats);
    ops->query_tokens[i] = narrow(query);
    ops->context_tokens[i] = narrow(context);
}

static void set_heads(struct wt_attention *a, int64_t heads, int64_t kv_heads, int64_t head_dim)
{
    a->heads = narrow(heads);
    a->kv_heads = narrow(kv_heads);
    a->head_dim = a->value_dim = narrow(head_dim);
}

static void attention_shape(const struct wt_row *row, struct wt_row_ops *ops)
{
    const int64_t *shape = row->shape;
    struct wt_attention *a = &ops->main.attention;
    if (row->table == WT_TABLE_MIXED) {
        add_sequences(ops, shape[2], 1, shape[3]);
        add_sequences(ops, 1, shape[0], shape[0] + shape[1]);
        set_heads(a, shape[4], shape[5], shape[6]);
    } else if (row->table == WT_TABLE_MLA) {
        add_sequences(ops, shape[0], shape[1], shape[2]);
        /* The latent vector is 512 wide; a head's own values are at most half of that. */
        a->latent = shape[5] > 256 && shape[5] <= shape[4];
        set_heads(a, shape[3], a->latent ? 1 : shape[3], shape[4]);
        a->value_dim = narrow(shape[5]);
    } else {
        add_sequences(ops, shape[0], row->table == WT_TABLE_PREFILL ? shape[1] : 1, shape[1]);
        set_heads(a, shape[2], shape[3], shape[4]);
        a->window_tokens = narrow(shape[5]);
        /* SGLang's rows with heads of 192 are latent prefills. */
        if (a->head_dim == 192 && has_label(row, WT_LABEL_ENGINE, "sglang"))
            a->value_dim = 128;
    }
}

static enum wt_op_impl attention_impl(const struct wt_row *row)
{
    const char *kernel = row->labels[WT_LABEL_KERNEL];
    if (strstr(kernel, "triton"))
        return WT_IMPL_TRITON;
    if (strstr(kernel, "flashinfer"))
        return WT_IMPL_FLASHINFER;
    /* An engine's name for its build of FlashAttention 3, which runs on Ampere too. */
    return strcmp(kernel, "flash_attention") == 0 ? WT_IMPL_FLASH_ATTENTION_3 : WT_IMPL_UNSPECIFIED;
}

static void attention_ops(const struct wt_row *row, struct wt_row_ops *ops)
{
    ops->main =
        (struct wt_op){WT_OP_ATTENTION, .attention = {.query_tokens = ops->query_tokens,
                                                      .context_tokens = ops->context_tokens,
                                                      .repeats = ops->repeats,
                                                      .causal = true,
                                                      .dtype = format_of(row, WT_LABEL_DTYPE)->dtype,
                                                      .kv_dtype = format_of(row, WT_LABEL_KV_DTYPE)->dtype}};
    attention_shape(row, ops);
    ops->copies = 1;
    ops->main.impl = attention_impl(row);
    struct wt_attention *a = &ops->main.attention;
    /* From Hopper on, an fp8 cache means fp8 arithmetic; for a latent cache, from Blackwell on. */
    enum wt_architecture first = a->latent ? WT_ARCHITECTURE_BLACKWELL : WT_ARCHITECTURE_HOPPER;
    if (a->kv_dtype == WT_DTYPE_FP8 && wt_architecture_of(row->gpu) >= first)
        a->dtype = WT_DTYPE_FP8;
    double tokens = (double)ops->repeats[0] * ops->query_tokens[0] + ops->query_tokens[1];
    double values = tokens * a->kv_heads * ((double)a->head_dim + (a->latent ? 0 : a->value_dim));
    add_other(ops, 2 * values, values * wt_dtype_bits(a->kv_dtype) / 8);
    /* A graph's launch was never measured alone, and is taken to cost as much as an empty kernel. */
    if (!has_label(row, WT_LABEL_TIMING, "profiler"))
        add_other(ops, 0, 0);
}

static void moe_ops(const struct wt_row *row, struct wt_row_ops *ops)
{
    const int64_t *shape = row->shape;
    const struct format *format = format_of(row, WT_LABEL_DTYPE);
    double skew = wt_routing_skew(row->labels[WT_LABEL_VARIANT]);
    struct wt_moe moe = {.tokens = shape[0],
                         .hidden = shape[1],
                         .intermediate = shape[2],
                         .experts = shape[3],
                         .top_k = shape[4],
                         .gated = shape[5],
                         .tp = narrow(shape[6]),
                         .ep = narrow(shape[7]),
                         .skew = WT_MAX(skew, 0),
                         .dealt = true,
                         .dtype = format->dtype,
                         .weights = format->weights};
    ops->main = (struct wt_op){WT_OP_MOE, .moe = moe};
    ops->copies = 1;
    struct wt_moe_share share = wt_moe_share(&moe);
    double tokens = moe.tokens, inner_values = share.rows * share.width, row_bytes = 2.0 * moe.hidden;
    add_other(ops, 4 * tokens * moe.experts, 8 * tokens * moe.top_k);     /* Choosing experts. */
    add_other(ops, 4 * tokens * moe.top_k, 4 * share.rows);               /* Sorting by expert. */
    add_other(ops, (moe.gated ? 4 : 2) * inner_values, 2 * inner_values); /* The activation. */
    add_other(ops, 0, 0);                                                 /* The second GEMM's launch. */
    add_other(ops, share.rows * row_bytes, tokens * row_bytes);           /* Combining. */
    add_quantising(ops, moe.dtype, tokens * moe.hidden);
    add_quantising(ops, moe.dtype, inner_values);
}

static void elementwise_ops(const struct wt_row *row, struct wt_row_ops *ops)
{
    const struct streaming_kernel *kernel =
        &streaming_kernels[index_of(NAMES(streaming_kernels), row->labels[WT_LABEL_KERNEL])];
    double bytes =
        (double)row->shape[0] * row->shape[1] * wt_dtype_bits(format_of(row, WT_LABEL_DTYPE)->dtype) / 8;
    ops->main = (struct wt_op){WT_OP_ELEMENTWISE,
                               .elementwise = traffic(bytes * kernel->reads, bytes * kernel->writes)};
    ops->main.elementwise.blocks = kernel->block_per_token ? row->shape[0] : 0;
    ops->avoidable_bytes = bytes * kernel->avoidable;
}

static void collective_ops(const struct wt_row *row, struct wt_row_ops *ops)
{
    bool engines_own = has_label(row, WT_LABEL_KERNEL, "engine_all_reduce");
    ops->main = (struct wt_op){WT_OP_COLLECTIVE, engines_own ? WT_IMPL_PEER_MEMORY : WT_IMPL_UNSPECIFIED,
                               .collective = {index_of(NAMES(collectives), row->labels[WT_LABEL_VARIANT]),
                                              row->shape[0], narrow(row->shape[1]), narrow(row->shape[2])}};
    /* A round figure for a call from Python; the measured ones take 20 to 70 us. */
    ops->host_ns = engines_own && has_label(row, WT_LABEL_TIMING, "eager") ? 35e3 : 0;
}

void wt_row_ops(const struct wt_row *row, struct wt_row_ops *ops)
{
    *ops = (struct wt_row_ops){0};
    switch (row->table) {
    case WT_TABLE_GEMM:
        gemm_ops(row, ops);
        break;
    case WT_TABLE_MOE:
        moe_ops(row, ops);
        break;
    case WT_TABLE_ELEMENTWISE:
        elementwise_ops(row, ops);
        break;
    case WT_TABLE_COLLECTIVES:
        collective_ops(row, ops);
        break;
    case WT_TABLE_COPIES:
        ops->main.kind = WT_OP_COPY;
        ops->main.copy =
            (struct wt_copy){row->shape[0], index_of(NAMES(directions), row->labels[WT_LABEL_KERNEL]), false};
        break;
    case WT_TABLE_LINEAR:
        ops->main = wt_linear_row_op(row);
        ops->copies = 1;
        break;
    case WT_TABLE_SPARSE:
        ops->main = wt_sparse_row_op(row);
        ops->copies = ops->main.sparse.part != WT_SPARSE_TOP_K;
        break;
    case WT_TABLE_ALL_TO_ALL:
        ops->main = wt_all_to_all_row_op(row);
        break;
    default:
        attention_ops(row, ops);
    }
}

static int check_name(const char *column, const char *name, struct names names, struct wt_error *err)
{
    if (strcmp(name_at(names, index_of(names, name)), name) == 0)
        return 0;
    struct wt_error why;
    if (*name)
        wt_error_set(&why, WT_BAD_INPUT, "unknown %s '%.100s'; it must be one of", column, name);
    else
        wt_error_set(&why, WT_BAD_INPUT, "%s is missing; it must be one of", column);
    for (size_t i = 0; i < names.count; i++)
        wt_error_set(&why, WT_BAD_INPUT, "%s%s %s", why.message, i ? "," : "", name_at(names, i));
    return wt_bad_input(err, "%s", why.message);
}

static int check_at_most(const struct wt_row *row, int field, int limit_field, struct wt_error *err)
{
    if (row->shape[field] <= row->shape[limit_field])
        return 0;
    return wt_bad_input(err, "%s (%lld) is more than %s (%lld)", wt_table_shape_name(row->table, field),
                        (long long)row->shape[field], wt_table_shape_name(row->table, limit_field),
                        (long long)row->shape[limit_field]);
}

static int check_listed(const char *column, const char *name, const char *const *list, struct wt_error *err)
{
    struct names names = {(const void *)list, 0, sizeof *list};
    while (list[names.count])
        names.count++;
    return check_name(column, name, names, err);
}

/* Each of its ops has sizes that it needs, and may leave the others empty. */
static int check_sparse(const struct wt_row *row, struct wt_error *err)
{
    static const int needed[][2] = {
        [WT_SPARSE_SCORES] = {3, 4}, [WT_SPARSE_TOP_K] = {6, 6}, [WT_SPARSE_ATTEND] = {3, 6}};
    if (check_listed("op", row->labels[WT_LABEL_VARIANT], wt_sparse_ops, err))
        return -1;
    const int *fields = needed[wt_sparse_row_op(row).sparse.part];
    for (int field = fields[0]; field <= fields[1]; field++)
        if (!row->shape[field])
            return wt_bad_input(err, "%s is missing, which %s needs", wt_table_shape_name(row->table, field),
                                row->labels[WT_LABEL_VARIANT]);
    return 0;
}

static int check_work(const struct wt_row *row, struct wt_error *err)
{
    const char *kernel = row->labels[WT_LABEL_KERNEL], *variant = row->labels[WT_LABEL_VARIANT];
    switch (row->table) {
    case WT_TABLE_PREFILL:
    case WT_TABLE_DECODE:
        return check_at_most(row, 3, 2, err);
    case WT_TABLE_MIXED:
        if (row->shape[2] ? !row->shape[3] : !row->shape[0])
            return wt_bad_input(err, "%s",
                                row->shape[2] ? "context_tokens is 0, but there are decodes"
                                              : "prefill_tokens and decode_batch are both 0");
        return check_at_most(row, 5, 4, err);
    case WT_TABLE_MLA:
        return *variant && check_name("phase", variant, NAMES(phases), err) ? -1
                                                                            : check_at_most(row, 1, 2, err);
    case WT_TABLE_MOE:
        if (wt_routing_skew(variant) < 0)
            return wt_bad_input(err, "unknown routing '%s'; it must be balanced, or like power_law_1.2",
                                variant);
        return check_at_most(row, 4, 3, err) || check_at_most(row, 6, 2, err) ? -1
                                                                              : check_at_most(row, 7, 3, err);
    case WT_TABLE_ELEMENTWISE:
        return check_name("kernel", kernel, NAMES(streaming_kernels), err);
    case WT_TABLE_COLLECTIVES:
        return check_name("op", variant, NAMES(collectives), err);
    case WT_TABLE_COPIES:
        return check_name("kernel", kernel, NAMES(directions), err);
    case WT_TABLE_LINEAR:
        if (!*kernel)
            return wt_bad_input(err, "kernel is missing; with conv1d in its name a row is the convolution");
        return check_listed("family", row->labels[WT_LABEL_FORM], wt_linear_families, err)
                   ? -1
                   : check_listed("phase", variant, wt_linear_phases, err);
    case WT_TABLE_SPARSE:
        return check_sparse(row, err);
    case WT_TABLE_ALL_TO_ALL:
        return check_listed("kernel", kernel, wt_exchange_kernels, err) ||
                       check_listed("op", variant, wt_exchange_ops, err) || check_at_most(row, 3, 2, err)
                   ? -1
                   : check_at_most(row, 5, 4, err);
    default:
        return 0;
    }
}

int wt_row_check(const struct wt_row *row, struct wt_error *err)
{
    const char *dtype = row->labels[WT_LABEL_DTYPE], *kv_dtype = row->labels[WT_LABEL_KV_DTYPE];
    struct names plain = {formats, ACTIVATION_FORMATS, sizeof *formats};
    bool has_weights =
        row->table == WT_TABLE_GEMM || row->table == WT_TABLE_MOE || row->table == WT_TABLE_ALL_TO_ALL;
    if (*dtype && check_name("dtype", dtype, has_weights ? NAMES(formats) : plain, err))
        return -1;
    if (*kv_dtype && row->table < WT_TABLE_LINEAR && check_name("kv_dtype", kv_dtype, plain, err))
        return -1;
    return check_work(row, err);
}
