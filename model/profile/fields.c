#include "model/profile/fields.h"

#include "base/memory.h"

#include <string.h>

#define MOST_TOKENS (INT64_C(1) << 26)
#define MOST_WORK (INT64_C(1) << 50)
enum { MOST_WIDTH = 1 << 22, MOST_COUNT = 1 << 12, GRAIN_BYTES = 1 << 17, GRAIN_BLOCKS = 32 };

#define X(id, name, ...) name,
static const char *const DTYPES[] = {WT_DTYPES(X)};
#undef X
#define X(id, name) name,
static const char *const IMPLS[] = {WT_OP_IMPLS(X)}, *const COLLECTIVES[] = {WT_COLLECTIVES(X)},
                         *const EXCHANGES[] = {WT_EXCHANGES(X)};
#undef X
static const char *const WEIGHTS[] = {
    [WT_WEIGHTS_PLAIN] = "",      [WT_WEIGHTS_FP8_BLOCK] = "fp8_block", [WT_WEIGHTS_NVFP4] = "nvfp4",
    [WT_WEIGHTS_MXFP4] = "mxfp4", [WT_WEIGHTS_INT4] = "int4",           [WT_WEIGHTS_INT8] = "int8"};
static const char *const ROUTES[] = {[WT_COPY_TO_DEVICE] = "to_device",
                                     [WT_COPY_TO_HOST] = "to_host",
                                     [WT_COPY_ON_DEVICE] = "on_device",
                                     [WT_COPY_PEER] = "peer",
                                     [WT_COPY_FILL] = "fill"};
static const char *const RECURRENCES[] = {[WT_RECURRENCE_GATED_DELTA] = "gated_delta",
                                          [WT_RECURRENCE_KDA] = "kda",
                                          [WT_RECURRENCE_MAMBA] = "mamba"};
static const char *const PARTS[] = {
    [WT_LINEAR_CONVOLUTION] = "convolution", [WT_LINEAR_SCAN] = "scan", [WT_LINEAR_UPDATE] = "update"};

#define AT(member) offsetof(struct wt_op, member), sizeof(((struct wt_op *)0)->member)
#define VARYING(of, member, least, most, grain) #member, AT(of.member), least, most, NULL, grain
#define NUMBER(of, member, least, most) VARYING(of, member, least, most, 0)
#define SWITCH(of, member) NUMBER(of, member, 0, 1)
#define NAMED(of, member, names) #member, AT(of.member), 0, WT_COUNT(names) - 1, names, 0

const struct wt_op_field wt_impl_field = {"impl", AT(impl), 0, WT_COUNT(IMPLS) - 1, IMPLS, 0};

static const struct wt_op_field GEMM[] = {
    {VARYING(gemm, m, 1, MOST_TOKENS, 1)}, {NUMBER(gemm, n, 1, MOST_WIDTH)},
    {NUMBER(gemm, k, 1, MOST_WIDTH)},      {NUMBER(gemm, batch, 1, MOST_COUNT)},
    {NAMED(gemm, dtype, DTYPES)},          {NAMED(gemm, out_dtype, DTYPES)},
    {NAMED(gemm, weights, WEIGHTS)},       {0},
};
static const struct wt_op_field ATTENTION[] = {
    {NUMBER(attention, heads, 1, MOST_COUNT)},
    {NUMBER(attention, kv_heads, 1, MOST_COUNT)},
    {NUMBER(attention, head_dim, 1, MOST_COUNT)},
    {NUMBER(attention, value_dim, 1, MOST_COUNT)},
    {NUMBER(attention, window_tokens, 0, INT32_MAX)},
    {SWITCH(attention, causal)},
    {SWITCH(attention, latent)},
    {NAMED(attention, dtype, DTYPES)},
    {NAMED(attention, kv_dtype, DTYPES)},
    {0},
};
static const struct wt_op_field ELEMENTWISE[] = {
    {VARYING(elementwise, read_bytes, 0, MOST_WORK, GRAIN_BYTES)},
    {VARYING(elementwise, write_bytes, 0, MOST_WORK, GRAIN_BYTES)},
    {VARYING(elementwise, flops, 0, MOST_WORK, 1 << 20)},
    {VARYING(elementwise, blocks, 0, INT32_MAX, GRAIN_BLOCKS)},
    {0},
};
static const struct wt_op_field COPY[] = {
    {VARYING(copy, bytes, 0, MOST_WORK, GRAIN_BYTES / 8)},
    {NAMED(copy, route, ROUTES)},
    {SWITCH(copy, pageable)},
    {0},
};
static const struct wt_op_field UNKNOWN[] = {
    {VARYING(unknown, blocks, 0, INT32_MAX, GRAIN_BLOCKS)},
    {VARYING(unknown, buffer_bytes, 0, MOST_WORK, GRAIN_BYTES)},
    {NUMBER(unknown, threads_per_block, 0, MOST_COUNT)},
    {0},
};
/* The skew is the deployment's. */
static const struct wt_op_field MOE[] = {
    {VARYING(moe, tokens, 1, MOST_TOKENS, 1)},
    {NUMBER(moe, hidden, 1, MOST_WIDTH)},
    {NUMBER(moe, intermediate, 1, MOST_WIDTH)},
    {NUMBER(moe, experts, 1, MOST_COUNT)},
    {NUMBER(moe, top_k, 1, MOST_COUNT)},
    {NUMBER(moe, tp, 1, MOST_COUNT)},
    {NUMBER(moe, ep, 1, MOST_COUNT)},
    {NAMED(moe, dtype, DTYPES)},
    {NAMED(moe, weights, WEIGHTS)},
    {SWITCH(moe, gated)},
    {0},
};
static const struct wt_op_field COLLECTIVE[] = {
    {VARYING(collective, bytes, 1, MOST_WORK, 1)},
    {"collective", AT(collective.kind), 0, WT_COUNT(COLLECTIVES) - 1, COLLECTIVES, 0},
    {NUMBER(collective, gpus, 1, MOST_COUNT)},
    {NUMBER(collective, gpus_per_node, 0, MOST_COUNT)},
    {0},
};
static const struct wt_op_field LINEAR[] = {
    {VARYING(linear, sequences, 1, MOST_TOKENS, 1)},
    {VARYING(linear, tokens, 1, MOST_TOKENS, 1)},
    {VARYING(linear, longest_tokens, 0, MOST_TOKENS, 1)},
    {NAMED(linear, recurrence, RECURRENCES)},
    {NAMED(linear, part, PARTS)},
    {NUMBER(linear, key_heads, 1, 1 << 16)},
    {NUMBER(linear, key_dim, 1, MOST_COUNT)},
    {NUMBER(linear, value_heads, 1, 1 << 16)},
    {NUMBER(linear, value_dim, 1, MOST_COUNT)},
    {NUMBER(linear, conv_width, 0, MOST_COUNT)},
    {SWITCH(linear, narrow_state)},
    {0},
};
static const struct wt_op_field ALL_TO_ALL[] = {
    {VARYING(all_to_all, tokens, 1, MOST_TOKENS, 1)},
    {NAMED(all_to_all, exchange, EXCHANGES)},
    {SWITCH(all_to_all, combine)},
    {NUMBER(all_to_all, hidden, 1, MOST_WIDTH)},
    {NUMBER(all_to_all, experts, 1, MOST_COUNT)},
    {NUMBER(all_to_all, top_k, 1, MOST_COUNT)},
    {NUMBER(all_to_all, gpus, 1, MOST_COUNT)},
    {NUMBER(all_to_all, gpus_per_node, 0, MOST_COUNT)},
    {NUMBER(all_to_all, sms, 0, MOST_COUNT)},
    {NAMED(all_to_all, dtype, DTYPES)},
    {0},
};

const struct wt_op_field *wt_op_fields(enum wt_op_kind kind)
{
    static const struct wt_op_field *const fields[WT_OP_KIND_COUNT] = {[WT_OP_GEMM] = GEMM,
                                                                       [WT_OP_ATTENTION] = ATTENTION,
                                                                       [WT_OP_ELEMENTWISE] = ELEMENTWISE,
                                                                       [WT_OP_COPY] = COPY,
                                                                       [WT_OP_UNKNOWN] = UNKNOWN,
                                                                       [WT_OP_MOE] = MOE,
                                                                       [WT_OP_COLLECTIVE] = COLLECTIVE,
                                                                       [WT_OP_LINEAR_ATTENTION] = LINEAR,
                                                                       [WT_OP_ALL_TO_ALL] = ALL_TO_ALL};
    return (unsigned)kind < WT_OP_KIND_COUNT ? fields[kind] : NULL;
}

/* No member is negative, and the machine is little-endian. */
int64_t wt_field_get(const struct wt_op *op, const struct wt_op_field *field)
{
    int64_t value = 0;
    memcpy(&value, (const char *)op + field->offset, field->bytes);
    return value;
}

void wt_field_set(struct wt_op *op, const struct wt_op_field *field, int64_t value)
{
    memcpy((char *)op + field->offset, &value, field->bytes);
}
