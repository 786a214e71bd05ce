#include "model/price/op.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

const char *wt_dtype_name(enum wt_dtype dtype)
{
#define X(id, name, bits) name,
    static const char *const names[] = {WT_DTYPES(X)};
#undef X
    return (unsigned)dtype < WT_DTYPE_COUNT ? names[dtype] : "?";
}

int wt_dtype_bits(enum wt_dtype dtype)
{
#define X(id, name, bits) bits,
    static const int widths[] = {WT_DTYPES(X)};
#undef X
    return (unsigned)dtype < WT_DTYPE_COUNT ? widths[dtype] : 0;
}

double wt_weight_bytes(enum wt_weights weights, enum wt_dtype dtype)
{
    switch (weights) {
    case WT_WEIGHTS_FP8_BLOCK:
        return 1 + 4.0 / (128 * 128);
    case WT_WEIGHTS_NVFP4:
        return 0.5 + 1.0 / 16;
    case WT_WEIGHTS_MXFP4:
        return 0.5 + 1.0 / 32;
    case WT_WEIGHTS_INT4:
        return 0.5 + 2.0 / 128;
    case WT_WEIGHTS_INT8:
        return 1 + 2.0 / 128;
    default:
        return wt_dtype_bits(dtype) / 8.0;
    }
}

const char *wt_op_kind_name(enum wt_op_kind kind)
{
#define X(id, name) name,
    static const char *const names[] = {WT_OP_KINDS(X)};
#undef X
    return (unsigned)kind < WT_OP_KIND_COUNT ? names[kind] : "?";
}

void wt_sparse_add_sequences(struct wt_sparse_attention *sparse, int64_t count, int64_t query,
                             int64_t context)
{
    if (count <= 0 || query <= 0)
        return;
    double queries = (double)query, keys = fmax((double)context, queries), most = 0x1p62;
    sparse->sequences += count;
    sparse->query_tokens = (int64_t)fmin((double)sparse->query_tokens + (double)count * queries, most);
    sparse->keys = (int64_t)fmin((double)sparse->keys + (double)count * keys, most);
    sparse->pairs =
        (int64_t)fmin((double)sparse->pairs + (double)count * queries * (keys - (queries - 1) / 2), most);
}

static void set_shape(int64_t shape[WT_OP_SHAPE_FIELDS], int64_t a, int64_t b, int64_t c, int64_t d)
{
    memcpy(shape, (int64_t[WT_OP_SHAPE_FIELDS]){a, b, c, d}, WT_OP_SHAPE_FIELDS * sizeof *shape);
}

static void attention_shape(const struct wt_attention *attention, int64_t shape[WT_OP_SHAPE_FIELDS])
{
    int64_t sequences = 0, query_tokens = 0, context_tokens = 0;
    for (int32_t i = 0; i < attention->sequences; i++) {
        if (attention->query_tokens[i] <= 0)
            continue;
        int64_t repeats = attention->repeats ? attention->repeats[i] : 1;
        sequences += repeats;
        query_tokens += repeats * attention->query_tokens[i];
        context_tokens += repeats * attention->context_tokens[i];
    }
    set_shape(shape, sequences, query_tokens, context_tokens, attention->heads);
}

void wt_op_shape(const struct wt_op *op, int64_t shape[WT_OP_SHAPE_FIELDS])
{
    switch (op->kind) {
    case WT_OP_GEMM:
        set_shape(shape, op->gemm.m, op->gemm.n, op->gemm.k, op->gemm.batch);
        break;
    case WT_OP_ATTENTION:
        attention_shape(&op->attention, shape);
        break;
    case WT_OP_ELEMENTWISE:
        set_shape(shape, op->elementwise.read_bytes, op->elementwise.write_bytes, op->elementwise.flops,
                  op->elementwise.blocks);
        break;
    case WT_OP_COPY:
        set_shape(shape, op->copy.bytes, op->copy.route, op->copy.pageable, 0);
        break;
    case WT_OP_MOE:
        set_shape(shape, op->moe.tokens, op->moe.hidden, op->moe.intermediate, op->moe.experts);
        break;
    case WT_OP_COLLECTIVE:
        set_shape(shape, op->collective.bytes, op->collective.kind, op->collective.gpus,
                  op->collective.gpus_per_node);
        break;
    case WT_OP_LINEAR_ATTENTION:
        set_shape(shape, op->linear.part, op->linear.sequences, op->linear.tokens, op->linear.value_heads);
        break;
    case WT_OP_SPARSE_ATTENTION:
        set_shape(shape, op->sparse.part, op->sparse.query_tokens, op->sparse.keys, op->sparse.heads);
        break;
    case WT_OP_ALL_TO_ALL:
        set_shape(shape, op->all_to_all.combine, op->all_to_all.tokens, op->all_to_all.hidden,
                  op->all_to_all.gpus);
        break;
    default:
        set_shape(shape, op->unknown.blocks, op->unknown.threads_per_block, 0, 0);
    }
}

const char *wt_op_shape_name(enum wt_op_kind kind, int field)
{
    static const char *const names[WT_OP_KIND_COUNT][WT_OP_SHAPE_FIELDS] = {
        [WT_OP_GEMM] = {"m", "n", "k", "batch"},
        [WT_OP_ATTENTION] = {"sequences", "query_tokens", "context_tokens", "heads"},
        [WT_OP_ELEMENTWISE] = {"read_bytes", "write_bytes", "flops", "blocks"},
        [WT_OP_COPY] = {"bytes", "route", "pageable"},
        [WT_OP_UNKNOWN] = {"blocks", "threads_per_block"},
        [WT_OP_MOE] = {"tokens", "hidden", "intermediate", "experts"},
        [WT_OP_COLLECTIVE] = {"bytes", "collective", "gpus", "gpus_per_node"},
        [WT_OP_LINEAR_ATTENTION] = {"part", "sequences", "tokens", "heads"},
        [WT_OP_SPARSE_ATTENTION] = {"part", "query_tokens", "context_tokens", "heads"},
        [WT_OP_ALL_TO_ALL] = {"combine", "tokens", "hidden", "gpus"},
    };
    return (unsigned)kind < WT_OP_KIND_COUNT && (unsigned)field < WT_OP_SHAPE_FIELDS ? names[kind][field]
                                                                                     : NULL;
}
