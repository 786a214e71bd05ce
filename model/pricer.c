#include "model/pricer.h"

#include "model/power.h"
#include "model/stage.h"

#include <math.h>

/* The GEMM benchmarks cycle through this many copies of the weights. */
enum { WEIGHT_COPIES = 6 };

/* Corrections of the parts of an op, each weighted by the part's time. */
struct blend {
    double analytical_ns, corrected_ns;
    enum wt_provenance provenance;
};

/* The labels of vLLM in a CUDA graph. With no version, it gets the newest that was measured. */
static struct wt_row row_for(enum wt_table_kind table, const struct wt_gpu *gpu, const char *dtype)
{
    struct wt_row row = {.table = table, .gpu = gpu};
    for (int label = 0; label < WT_LABEL_COUNT; label++)
        row.labels[label] = "";
    row.labels[WT_LABEL_ENGINE] = "vllm";
    row.labels[WT_LABEL_TIMING] = "graph";
    row.labels[WT_LABEL_DTYPE] = dtype;
    return row;
}

/* A row covers other launches too. The op gets the row's factor, and so only its own share of the difference.
 */
static void add_part(struct blend *blend, const struct wt_model *model, const struct wt_row *row, int copies)
{
    struct wt_row_analysis analysis = wt_row_analyse(row);
    struct wt_correction correction = wt_model_correction(model, row, &analysis);
    if (correction.provenance != WT_PROVENANCE_ANALYTICAL)
        correction.factor *= pow(analysis.main_ns / analysis.unthrottled_ns, model->throttle_exponent);
    /* A benchmark's data stays in L2 if it fits, and a server's does not. Such a row cannot show that an op
     * is fast. */
    double bytes = analysis.demand.pipeline_ns[WT_PIPELINE_DRAM] * row->gpu->memory_gb_per_s;
    if (copies * bytes < row->gpu->l2_mib * 0x1p20 && correction.factor < 1)
        correction = (struct wt_correction){1, WT_PROVENANCE_ANALYTICAL};
    blend->analytical_ns += analysis.main_ns;
    blend->corrected_ns += analysis.main_ns * correction.factor;
    blend->provenance = WT_MAX(blend->provenance, correction.provenance);
}

/* NULL for a type that no table has. */
static const char *dtype_label(enum wt_dtype dtype)
{
    switch (dtype) {
    case WT_DTYPE_BF16:
    case WT_DTYPE_FP16:
        return "bf16";
    case WT_DTYPE_FP32:
    case WT_DTYPE_FP8:
        return wt_dtype_name(dtype);
    default:
        return NULL;
    }
}

static void add_gemm(struct blend *blend, const struct wt_model *model, const struct wt_gpu *gpu,
                     const struct wt_gemm *gemm)
{
    const char *dtype = dtype_label(gemm->dtype);
    if (!dtype || gemm->weights != WT_WEIGHTS_PLAIN || gemm->batch != 1 || gemm->m <= 0 || gemm->n <= 0 ||
        gemm->k <= 0)
        return;
    struct wt_row row = row_for(WT_TABLE_GEMM, gpu, dtype);
    row.shape[0] = gemm->m;
    row.shape[1] = gemm->n;
    row.shape[2] = gemm->k;
    add_part(blend, model, &row, WEIGHT_COPIES);
}

/* The measured batches have equal lengths and no cached prefix. The analytical price has already scheduled
 * the real ones, so all that is needed here is the efficiency of an even batch with as much work: of as many
 * decodes at the mean context, and of as many fresh prefills with the same number of query-key pairs. */
static void add_attention(struct blend *blend, const struct wt_model *model, const struct wt_gpu *gpu,
                          const struct wt_op *op)
{
    const struct wt_attention *a = &op->attention;
    /* Each GPU was measured with the kernel that vLLM chooses on it. */
    enum wt_op_impl measured = gpu->compute_major == 9   ? WT_IMPL_FLASH_ATTENTION_3
                               : gpu->compute_major == 8 ? WT_IMPL_FLASH_ATTENTION_2
                                                         : WT_IMPL_UNSPECIFIED;
    const char *kv_dtype = dtype_label(a->kv_dtype);
    if (op->impl != measured || !a->causal || !kv_dtype || a->kv_dtype == WT_DTYPE_FP32 || a->kv_heads <= 0 ||
        a->heads < a->kv_heads || a->head_dim <= 0 || a->value_dim != a->head_dim || a->latent)
        return;
    double decodes = 0, keys = 0, prefills = 0, pairs = 0;
    bool has_prefix = false;
    for (int32_t i = 0; i < a->sequences; i++) {
        double query = a->query_tokens[i], context = WT_MAX(a->context_tokens[i], query);
        double count = a->repeats ? a->repeats[i] : 1;
        if (query == 1) {
            decodes += count;
            keys += count * context;
        } else if (query > 1) {
            prefills += count;
            pairs += count * query * (context - query / 2);
            has_prefix |= context > query;
        }
    }
    struct wt_row row = row_for(WT_TABLE_DECODE, gpu, "bf16");
    row.labels[WT_LABEL_KV_DTYPE] = kv_dtype;
    row.shape[2] = a->heads;
    row.shape[3] = a->kv_heads;
    row.shape[4] = a->head_dim;
    row.shape[5] = a->window_tokens;
    if (decodes > 0) {
        row.shape[0] = (int64_t)decodes;
        row.shape[1] = llround(keys / decodes);
        add_part(blend, model, &row, 1);
    }
    if (prefills > 0) {
        row.table = WT_TABLE_PREFILL;
        row.shape[0] = (int64_t)prefills;
        row.shape[1] = llround(sqrt(2 * pairs / prefills));
        add_part(blend, model, &row, 1);
        if (has_prefix || decodes > 0)
            blend->provenance = WT_MAX(blend->provenance, WT_PROVENANCE_EXTRAPOLATED);
    }
}

struct wt_price wt_model_price(const struct wt_model *model, const struct wt_gpu *gpu, const struct wt_op *op)
{
    struct wt_price price = wt_price_op(gpu, op);
    struct blend blend = {0};
    if (op->kind == WT_OP_GEMM)
        add_gemm(&blend, model, gpu, &op->gemm);
    else if (op->kind == WT_OP_ATTENTION)
        add_attention(&blend, model, gpu, op);
    if (blend.analytical_ns <= 0)
        return price;
    double time_ns = fmin((double)price.time_ns * blend.corrected_ns / blend.analytical_ns, 1e17);
    price.time_ns = WT_MAX(llround(time_ns), price.floor_ns);
    price.share = fmax(price.share, (double)price.floor_ns / (double)price.time_ns);
    price.provenance = blend.provenance;
    struct wt_demand demand = wt_op_demand(gpu, op, wt_constants_of(wt_architecture_of(gpu)));
    price.energy_j = wt_power_w(gpu, &demand, (double)price.time_ns) * (double)price.time_ns / 1e9;
    return price;
}

struct wt_price wt_pricer_price(struct wt_pricer *pricer, const struct wt_op *op)
{
    const struct wt_gemm *gemm = &op->gemm;
    if (op->kind != WT_OP_GEMM || gemm->batch <= 0)
        return wt_model_price(pricer->model, pricer->gpu, op);
    uint64_t hash = (uint64_t)gemm->m * 0x9e3779b97f4a7c15U + (uint64_t)gemm->n * 0xbf58476d1ce4e5b9U +
                    (uint64_t)gemm->k * 0x94d049bb133111ebU;
    struct wt_remembered_gemm *slot = &pricer->gemms[(hash >> 40) % WT_COUNT(pricer->gemms)];
    const struct wt_gemm *known = &slot->gemm;
    if (known->m != gemm->m || known->n != gemm->n || known->k != gemm->k || known->batch != gemm->batch ||
        known->dtype != gemm->dtype || known->out_dtype != gemm->out_dtype || known->weights != gemm->weights)
        *slot = (struct wt_remembered_gemm){*gemm, wt_model_price(pricer->model, pricer->gpu, op)};
    return slot->price;
}
