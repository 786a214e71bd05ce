#include "model/price.h"

#include <math.h>

const char *wt_provenance_name(enum wt_provenance provenance)
{
#define X(id, name) name,
    static const char *const names[] = {WT_PROVENANCES(X)};
#undef X
    return (unsigned)provenance < WT_PROVENANCE_COUNT ? names[provenance] : "?";
}

/* A plain roofline: the larger of arithmetic and memory traffic, at a fixed fraction of the peak rates. */
struct wt_price wt_price_op(const struct wt_gpu *gpu, const struct wt_op *op)
{
    double flops = 0, bytes = 0, bytes_per_ns = gpu->memory_gb_per_s;
    if (op->kind == WT_OP_GEMM) {
        double m = op->gemm.m, n = op->gemm.n, k = op->gemm.k, batch = op->gemm.batch;
        flops = 2 * m * n * k * batch;
        bytes = (m * k + k * n + m * n) * batch * wt_dtype_bits(op->gemm.dtype) / 8;
    } else if (op->kind == WT_OP_ATTENTION) {
        const struct wt_attention *a = &op->attention;
        for (int32_t i = 0; i < a->sequences; i++) {
            double query = a->query_tokens[i], context = query > 0 ? a->context_tokens[i] : 0;
            flops += 4 * query * (context - query / 2) * a->heads * a->head_dim;
            bytes += 2 * context * a->kv_heads * a->head_dim * wt_dtype_bits(a->kv_dtype) / 8;
        }
    } else if (op->kind == WT_OP_ELEMENTWISE) {
        bytes = (double)op->elementwise.read_bytes + (double)op->elementwise.write_bytes;
    } else if (op->kind == WT_OP_COPY) {
        bytes = op->copy.bytes;
        if (op->copy.route == WT_COPY_TO_DEVICE || op->copy.route == WT_COPY_TO_HOST)
            bytes_per_ns = gpu->pcie_one_way_gb_per_s;
    }
    double floor_ns = fmax(flops / (gpu->fp16_tflops * 1e3), bytes / bytes_per_ns);
    return (struct wt_price){(int64_t)(2000 + floor_ns / 0.8), (int64_t)floor_ns, 1,
                             op->kind == WT_OP_UNKNOWN ? WT_PROVENANCE_UNKNOWN : WT_PROVENANCE_ANALYTICAL};
}
