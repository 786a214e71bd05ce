/* DeepSeek's sparse attention: the indexer's scores, the choice of each query's keys, and attention over
 * those. The scores are garbage, so a query is given its latest keys, last first. Its first index then tells
 * the attention kernel how many keys it could see. */
#include "sim/emulator/launch/family_sparse.h"

struct sparse {
    struct wt_work work;
    /* A query sees the keys from its start, or 0, to its end plus `beyond_end`. */
    struct wt_integers starts, ends;
    int64_t beyond_end;
    struct wt_integers more;   /* Keys that it sees in a second cache. */
    bool stops_early;          /* The kernel takes only as long as its longest row needs. */
    int64_t row_queries;       /* That share an end. */
    struct wt_integers chosen; /* The first of each query's indices, if this launch stores them. */
};

static int64_t visible_keys(const struct sparse *from, int64_t row)
{
    int64_t start = from->starts.count ? wt_integer_at(&from->starts, row) : 0;
    int64_t more = row < from->more.count ? wt_integer_at(&from->more, row) : 0;
    return WT_MAX(wt_integer_at(&from->ends, row) + from->beyond_end - start + more, 0);
}

static void choose_keys(const struct sparse *from)
{
    int32_t top_k = from->work.op.sparse.top_k;
    for (int64_t row = 0; row < WT_MIN(from->chosen.count, from->ends.count); row++) {
        int32_t *indices = wt_integer_place(&from->chosen, row), last = (int32_t)visible_keys(from, row) - 1;
        for (int32_t i = 0; i < top_k; i++)
            indices[i] = WT_MAX(last - i, -1);
    }
}

/* The queries of one sequence follow each other, and each sees at most one key more than the one before. */
static void read_batch(struct wt_work *work)
{
    const struct sparse *from = (struct sparse *)work;
    struct wt_sparse_attention *sparse = &work->op.sparse;
    if (!wt_integers_are_there(&from->starts) || !wt_integers_are_there(&from->ends) ||
        !wt_integers_are_there(&from->more) || !wt_integers_are_there(&from->chosen))
        return;
    int64_t longest = 0;
    sparse->sequences = sparse->query_tokens = sparse->keys = sparse->pairs = 0;
    for (int64_t row = 0, before = 0; row < from->ends.count; row++) {
        int64_t keys = visible_keys(from, row);
        bool continues = !sparse->split && before && (keys == before || keys == before + 1);
        sparse->sequences += keys && !continues;
        sparse->query_tokens += keys ? from->row_queries : 0;
        sparse->keys += continues ? keys - before : keys;
        sparse->pairs += keys * from->row_queries;
        longest = WT_MAX(longest, keys);
        before = keys;
    }
    if (from->stops_early)
        sparse->top_k = (int32_t)longest;
    choose_keys(from);
    work->price = wt_device_price(&work->op);
}

static struct wt_work *sparse_work(struct wt_sparse_attention shape, struct sparse from)
{
    if (!from.ends.count || (from.starts.count && from.starts.count < from.ends.count))
        return NULL;
    struct wt_op op = {WT_OP_SPARSE_ATTENTION, .sparse = shape};
    struct sparse *sparse = wt_work_new_op(sizeof *sparse, &op, wt_bracket_current()->op);
    from.work = sparse->work;
    from.work.perform = read_batch;
    from.row_queries = WT_MAX(from.row_queries, 1);
    *sparse = from;
    return &sparse->work;
}

enum { PREFILL, DECODE, FUSED, DEEP_SELECT };

/* Queries are [tokens, heads, dim] in a prefill and [sequences, tokens, heads, dim] in a decode. */
static struct wt_work *scores(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    static const char *const BOUNDS[][2] = {[PREFILL] = {"cu_seq_len_k_start", "cu_seq_len_k_end"},
                                            [DECODE] = {"", "context_lens"},
                                            [FUSED] = {"starts", "ends"}};
    (void)launch;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *q = wt_bracket_tensor(bracket, "q");
    if (!q || q->rank < 3)
        return NULL;
    bool packed = q->element == WT_ELEMENT_INTEGER;
    struct wt_sparse_attention shape = {WT_SPARSE_SCORES, .heads = (int32_t)q->sizes[q->rank - 2],
                                        .head_dim = (int32_t)q->sizes[q->rank - 1] * (packed ? 2 : 1),
                                        .kv_dtype = packed ? WT_DTYPE_FP4 : WT_DTYPE_FP8,
                                        .split = rule->variant == DECODE};
    struct sparse from = {.starts = wt_bracket_integers(bracket, BOUNDS[rule->variant][0]),
                          .ends = wt_bracket_integers(bracket, BOUNDS[rule->variant][1]),
                          .row_queries = q->rank == 4 ? q->sizes[1] : 1};
    const struct wt_operand *chosen = rule->variant == FUSED ? wt_bracket_tensor(bracket, "out") : NULL;
    if (chosen && chosen->rank == 2) {
        shape.top_k = (int32_t)chosen->sizes[1];
        from.chosen = wt_bracket_integers(bracket, "out");
    }
    return sparse_work(shape, from);
}

static struct wt_work *top_k(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    static const struct {
        const char *starts, *ends, *chosen;
    } NAMES[] = {[PREFILL] = {"rowStarts", "rowEnds", "indices"},
                 [DECODE] = {"", "lengths", "output"},
                 [DEEP_SELECT] = {"begin", "end", "output_index"}};
    (void)launch;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *chosen = wt_bracket_tensor(bracket, NAMES[rule->variant].chosen);
    if (!chosen || chosen->rank != 2 || chosen->element_bytes != sizeof(int32_t))
        return NULL;
    wt_control_note_synthesised(bracket->op);
    return sparse_work((struct wt_sparse_attention){WT_SPARSE_TOP_K, .top_k = (int32_t)chosen->sizes[1],
                                                    .split = rule->variant == DECODE},
                       (struct sparse){.starts = wt_bracket_integers(bracket, NAMES[rule->variant].starts),
                                       .ends = wt_bracket_integers(bracket, NAMES[rule->variant].ends),
                                       .chosen = wt_bracket_integers(bracket, NAMES[rule->variant].chosen)});
}

struct remapping {
    struct wt_work work;
    struct wt_integers chosen, mapped, counts;
    int64_t top_k;
};

static void pass_first_indices(struct wt_work *work)
{
    const struct remapping *remapping = (struct remapping *)work;
    if (!wt_integers_are_there(&remapping->chosen) || !wt_integers_are_there(&remapping->mapped) ||
        !wt_integers_are_there(&remapping->counts))
        return;
    for (int64_t row = 0; row < WT_MIN(remapping->chosen.count, remapping->mapped.count); row++) {
        int64_t last = WT_MAX(wt_integer_at(&remapping->chosen, row), -1);
        wt_integer_set(&remapping->mapped, row, last);
        if (row < remapping->counts.count)
            wt_integer_set(&remapping->counts, row, WT_MIN(last + 1, remapping->top_k));
    }
}

/* From positions to places in the cache. Only attention reads those, so the first of each row will do. */
static struct wt_work *remap(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *chosen = wt_bracket_tensor(bracket, "token_indices_ptr");
    if (!chosen || chosen->rank != 2)
        return NULL;
    int64_t bytes = wt_operand_bytes(chosen);
    struct wt_op op = {WT_OP_ELEMENTWISE, .elementwise = {bytes, bytes, .blocks = wt_launch_blocks(launch)}};
    struct remapping *remapping = wt_work_new_op(sizeof *remapping, &op, bracket->op);
    *remapping = (struct remapping){remapping->work, wt_bracket_integers(bracket, "token_indices_ptr"),
                                    wt_bracket_integers(bracket, "out_ptr"),
                                    wt_bracket_integers(bracket, "valid_count_ptr"), chosen->sizes[1]};
    remapping->work.perform = pass_first_indices;
    return &remapping->work;
}

/* `indices` has a row for each query, and the queries end in [heads, dim]. */
static struct wt_work *attend(const struct wt_operand *q, const struct wt_operand *cache,
                              const struct wt_operand *indices, struct wt_sparse_attention shape)
{
    if (!q || !cache || !indices || q->rank < 3 || indices->rank < 2 || !wt_operand_elements(indices))
        return NULL;
    shape.part = WT_SPARSE_ATTEND;
    shape.heads = (int32_t)q->sizes[q->rank - 2];
    shape.head_dim += (int32_t)q->sizes[q->rank - 1];
    shape.top_k = (int32_t)indices->sizes[indices->rank - 1];
    shape.kv_dtype = wt_operand_dtype(cache);
    /* DeepSeek-V4 lists a window's keys and the chosen ones in rows that it does not fill. */
    const struct wt_bracket *bracket = wt_bracket_current();
    if (wt_bracket_tensor(bracket, "attn_sink") && wt_bracket_tensor(bracket, "topk_length"))
        return sparse_work(shape, (struct sparse){.ends = wt_bracket_integers(bracket, "topk_length"),
                                                  .more = wt_bracket_integers(bracket, "extra_topk_length"),
                                                  .stops_early = true});
    int axis = indices->rank - 2;
    while (axis && indices->sizes[axis] == 1)
        axis--;
    struct wt_integers firsts = {indices->data, wt_operand_elements(indices) / shape.top_k,
                                 indices->strides[axis], indices->element_bytes};
    return sparse_work(shape, (struct sparse){.ends = firsts, .beyond_end = 1});
}

static struct wt_work *flash_mla(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    const struct wt_bracket *bracket = wt_bracket_current();
    return attend(wt_bracket_tensor(bracket, "q"), wt_bracket_tensor(bracket, "kv"),
                  wt_bracket_tensor(bracket, "indices"),
                  (struct wt_sparse_attention){.value_dim = (int32_t)wt_bracket_integer(bracket, "d_v", 0),
                                               .split = rule->variant == DECODE});
}

/* It splits the keys of a query while the queries alone would leave SMs idle. */
struct wt_work *wt_flash_over_chosen_keys(const struct wt_bracket *bracket)
{
    const struct wt_operand *latent = wt_bracket_tensor(bracket, "q_v"), *k = wt_bracket_tensor(bracket, "k");
    if (!latent || !k || latent->rank != 3 || k->rank != 4 || k->sizes[1] != 1)
        return NULL;
    int32_t rank = (int32_t)latent->sizes[2];
    return attend(wt_bracket_tensor(bracket, "q"), k, wt_bracket_tensor(bracket, "page_table"),
                  (struct wt_sparse_attention){.head_dim = rank,
                                               .value_dim = rank,
                                               .split = latent->sizes[0] <= wt_device_spec()->sms});
}

/* The keys that a prefill's scores need, which it reads from their pages. */
static struct wt_work *gather_keys(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    int64_t bytes = wt_operand_bytes(wt_bracket_tensor(wt_bracket_current(), "dst_k"));
    return bytes ? wt_streaming_work(launch, bytes, bytes) : NULL;
}

const struct wt_rule wt_sparse_rules[] = {
    {WT_OP "deep_gemm::get_paged_mqa_logits_metadata", wt_empty_launch},
    {WT_OP "deep_gemm::fp8_fp4_mqa_logits", scores, PREFILL},
    {WT_OP "deep_gemm::fp8_fp4_paged_mqa_logits", scores, DECODE},
    {WT_OP "_C::fused_mqa_topk_prefill", scores, FUSED},
    {WT_OP "_C::top_k_per_row_prefill", top_k, PREFILL},
    {WT_OP "deep_select::topk", top_k, DEEP_SELECT},
    {WT_OP "_C::persistent_topk", top_k, DECODE},
    {WT_OP "_C::cooperative_topk", top_k, DECODE},
    {WT_TRITON "sparse_mla_index_remap_kernel", remap},
    {WT_OP "_flashmla_C::sparse_prefill_fwd", flash_mla, PREFILL},
    {WT_OP "_flashmla_C::sparse_decode_fwd", flash_mla, DECODE},
    {WT_OP "_C_cache_ops::cp_gather_indexer_k_quant_cache", gather_keys},
    {0},
};
