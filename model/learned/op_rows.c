#include "model/learned/op_rows.h"

#include "base/memory.h"
#include "model/gpu/links.h"
#include "model/learned/layer_rows.h"
#include "model/learned/row_ops.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Attention is corrected at 16 lengths in each doubling. The measurements have one. */
enum { LENGTH_BITS = 4 };

/* With the labels of the usual engine in a CUDA graph. With no version, it gets the newest that was measured.
 */
static struct wt_row *add_row(struct wt_op_rows *rows, enum wt_table_kind table, const struct wt_gpu *gpu,
                              const char *dtype)
{
    struct wt_row *row = &rows->items[rows->count++];
    *row = (struct wt_row){.table = table, .gpu = gpu};
    for (int label = 0; label < WT_LABEL_COUNT; label++)
        row->labels[label] = "";
    row->labels[WT_LABEL_ENGINE] = "vllm"; /* Its rows cover the most GPUs. */
    row->labels[WT_LABEL_TIMING] = "graph";
    row->labels[WT_LABEL_DTYPE] = dtype;
    return row;
}

/* No tile of a large product is finer than this, so what the trees say of the sizes between is noise. */
static int64_t whole_tiles(int64_t tokens)
{
    return tokens > 512 && tokens < INT32_MAX ? (tokens + 31) / 32 * 32 : tokens;
}

static void gemm_rows(const struct wt_gpu *gpu, const struct wt_gemm *gemm, struct wt_op_rows *rows)
{
    const char *dtype = wt_row_dtype_label(gemm->dtype, gemm->weights);
    if (!dtype || gemm->batch != 1 || gemm->m <= 0 || gemm->n <= 0 || gemm->k <= 0)
        return;
    struct wt_row *row = add_row(rows, WT_TABLE_GEMM, gpu, dtype);
    /* Blackwell's fp8 rows of one token take over twice as long as those of two, which is taken for a fault
     * of that run. */
    rows->loosely =
        gemm->m == 1 && strcmp(dtype, "fp8") == 0 && wt_architecture_of(gpu) == WT_ARCHITECTURE_BLACKWELL;
    WT_SET_SHAPE(row, rows->loosely ? 2 : whole_tiles(gemm->m), gemm->n, gemm->k);
    row->power_w = gpu->tdp_w; /* A busy server is most like the long runs, which read the power. */
}

/* Each GPU was measured with the kernel that engines choose on it. */
static bool has_measured_kernel(const struct wt_gpu *gpu, const struct wt_op *op)
{
    enum wt_architecture architecture = wt_architecture_of(gpu);
    return op->impl == WT_IMPL_UNSPECIFIED ||
           (op->impl == WT_IMPL_FLASH_ATTENTION_2 && architecture < WT_ARCHITECTURE_HOPPER) ||
           (op->impl == WT_IMPL_FLASH_ATTENTION_3 && architecture == WT_ARCHITECTURE_HOPPER);
}

int64_t wt_even_tokens(double tokens)
{
    int64_t whole = (int64_t)WT_MIN(WT_MAX(tokens, 1), 1 << 30);
    int64_t spacing = 1 << WT_MAX(63 - __builtin_clzll(whole) - LENGTH_BITS, 0);
    return (int64_t)(WT_MIN(tokens, 1 << 30) / (double)spacing + 0.5) * spacing;
}

static void add_even_batch(const struct wt_gpu *gpu, const struct wt_attention *a, bool decode, double batch,
                           double length, struct wt_op_rows *rows)
{
    int64_t tokens = wt_even_tokens(length);
    if (a->latent || a->value_dim != a->head_dim) {
        struct wt_row *row = add_row(rows, WT_TABLE_MLA, gpu, "bf16");
        WT_SET_SHAPE(row, batch, decode ? 1 : tokens, tokens, a->heads, a->head_dim, a->value_dim);
        row->labels[WT_LABEL_VARIANT] = decode ? "decode" : "prefill";
    } else {
        struct wt_row *row = add_row(rows, decode ? WT_TABLE_DECODE : WT_TABLE_PREFILL, gpu, "bf16");
        WT_SET_SHAPE(row, batch, tokens, a->heads, a->kv_heads, a->head_dim, WT_MAX(a->window_tokens, 0));
    }
    rows->items[rows->count - 1].labels[WT_LABEL_KV_DTYPE] = a->kv_dtype == WT_DTYPE_FP8 ? "fp8" : "bf16";
}

/* The measured batches have equal lengths and no cached prefix. The analytical price schedules the real ones,
 * so all that is needed here is the efficiency of an even batch with as much work: of as many decodes at the
 * mean context, and of as many fresh prefills with the same number of query-key pairs. */
static void attention_rows(const struct wt_gpu *gpu, const struct wt_op *op, struct wt_op_rows *rows)
{
    const struct wt_attention *a = &op->attention;
    if (!has_measured_kernel(gpu, op) || !a->causal ||
        (wt_dtype_bits(a->kv_dtype) != 16 && a->kv_dtype != WT_DTYPE_FP8) || a->kv_heads <= 0 ||
        a->heads < a->kv_heads || a->head_dim <= 0 || a->value_dim <= 0)
        return;
    double decodes = 0, keys = 0, prefills = 0, pairs = 0;
    for (int32_t i = 0; i < a->sequences; i++) {
        double query = a->query_tokens[i], context = WT_MAX(a->context_tokens[i], query);
        double count = a->context_tokens[i] <= 0 ? 0 : a->repeats ? WT_MAX(a->repeats[i], 0) : 1;
        if (query == 1) {
            decodes += count;
            keys += count * context;
        } else if (query > 1) {
            prefills += count;
            pairs += count * query * (context - query / 2);
            rows->loosely |= context > query;
        }
    }
    if (decodes > 0)
        add_even_batch(gpu, a, true, decodes, keys / decodes, rows);
    if (prefills > 0)
        add_even_batch(gpu, a, false, prefills, sqrt(2 * pairs / prefills), rows);
    rows->loosely |= rows->count > 1;
}

static void moe_rows(const struct wt_gpu *gpu, const struct wt_op *op, struct wt_op_rows *rows)
{
    static const char *const kernels[WT_IMPL_COUNT] = {[WT_IMPL_TRITON] = "fused_moe_triton",
                                                       [WT_IMPL_FLASHINFER] = "flashinfer_trtllm",
                                                       [WT_IMPL_MARLIN] = "marlin",
                                                       [WT_IMPL_CUTLASS] = "flashinfer_cutlass"};
    const struct wt_moe *moe = &op->moe;
    const char *dtype = wt_row_dtype_label(moe->dtype, moe->weights);
    if (!dtype || wt_moe_share(moe).rows <= 0)
        return;
    struct wt_row *row = add_row(rows, WT_TABLE_MOE, gpu, dtype);
    WT_SET_SHAPE(row, whole_tiles(moe->tokens), moe->hidden, moe->intermediate, moe->experts, moe->top_k,
                 moe->gated, WT_MAX(moe->tp, 1), WT_MAX(moe->ep, 1));
    snprintf(rows->routing, sizeof rows->routing, "power_law_%.3g", fmin(moe->skew, 10));
    row->labels[WT_LABEL_VARIANT] = moe->skew > 0 ? rows->routing : "balanced";
    rows->loosely = moe->tp > 1 && moe->ep > 1;
    if ((unsigned)op->impl < WT_IMPL_COUNT && kernels[op->impl])
        row->labels[WT_LABEL_KERNEL] = kernels[op->impl];
    /* Hopper's newest per-tensor fp8 rows are of a CUTLASS kernel that is up to three times slower than
     * 16-bit experts. The older rows of that type are Triton's, and are close to its block-scaled ones. */
    if (wt_architecture_of(gpu) == WT_ARCHITECTURE_HOPPER && strcmp(dtype, "fp8") == 0) {
        row->labels[WT_LABEL_DTYPE] = "fp8_block";
        row->labels[WT_LABEL_KERNEL] = "triton";
        rows->loosely = true;
    }
}

/* Only one network was measured, and it says nothing of the user's. No group of bridged cards was. */
static void collective_rows(const struct wt_gpu *gpu, const struct wt_op *op, struct wt_op_rows *rows)
{
    const struct wt_collective *collective = &op->collective;
    if (collective->gpus < 2 || collective->bytes <= 0 ||
        (collective->gpus_per_node > 0 && collective->gpus_per_node < collective->gpus) ||
        (collective->gpus > 2 && wt_gpu_is_bridged(gpu)))
        return;
    struct wt_row *row = add_row(rows, WT_TABLE_COLLECTIVES, gpu, ""); /* Its table has no types. */
    WT_SET_SHAPE(row, collective->bytes, collective->gpus, collective->gpus);
    row->labels[WT_LABEL_VARIANT] = wt_row_collective_label(collective->kind);
    row->labels[WT_LABEL_KERNEL] = op->impl == WT_IMPL_PEER_MEMORY ? "engine_all_reduce" : "nccl";
}

static void layer_row(const struct wt_gpu *gpu, const struct wt_op *op,
                      bool (*fill)(const struct wt_op *, struct wt_row *), struct wt_op_rows *rows)
{
    if (!fill(op, add_row(rows, WT_TABLE_COUNT, gpu, "bf16")))
        rows->count = 0;
}

/* A decode's chosen keys are likened to a whole context that is as long. */
static void sparse_rows(const struct wt_gpu *gpu, const struct wt_op *op, struct wt_op_rows *rows)
{
    if (op->sparse.part != WT_SPARSE_ATTEND || !op->sparse.split || op->sparse.query_tokens <= 0) {
        layer_row(gpu, op, wt_sparse_op_row, rows);
        return;
    }
    int32_t lengths[3];
    attention_rows(
        gpu,
        &(struct wt_op){WT_OP_ATTENTION, .attention = wt_chosen_keys_attention(gpu, &op->sparse, lengths)},
        rows);
    rows->loosely = true;
}

void wt_op_rows(const struct wt_gpu *gpu, const struct wt_op *op, struct wt_op_rows *rows)
{
    rows->count = 0;
    rows->loosely = false;
    if (op->kind == WT_OP_GEMM)
        gemm_rows(gpu, &op->gemm, rows);
    else if (op->kind == WT_OP_ATTENTION)
        attention_rows(gpu, op, rows);
    else if (op->kind == WT_OP_MOE)
        moe_rows(gpu, op, rows);
    else if (op->kind == WT_OP_COLLECTIVE)
        collective_rows(gpu, op, rows);
    else if (op->kind == WT_OP_LINEAR_ATTENTION)
        layer_row(gpu, op, wt_linear_op_row, rows);
    else if (op->kind == WT_OP_SPARSE_ATTENTION)
        sparse_rows(gpu, op, rows);
    else if (op->kind == WT_OP_ALL_TO_ALL)
        layer_row(gpu, op, wt_all_to_all_op_row, rows);
}

void wt_op_adopt(struct wt_op *op, const struct wt_row *row)
{
    struct wt_row_ops ops;
    wt_row_ops(row, &ops);
    if (op->impl == WT_IMPL_UNSPECIFIED)
        op->impl = ops.main.impl;
    if (op->kind == WT_OP_ATTENTION && op->attention.kv_dtype == WT_DTYPE_FP8)
        op->attention.dtype = ops.main.attention.dtype;
}
