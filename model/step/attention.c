/* A step's attention ops, and the launches that only some kernels or some batches need around them. */
#include "model/price/constants.h"
#include "model/step/parts.h"

/* The sequences of an op, in the stepper's room. */
struct lengths {
    int32_t *queries, *contexts, *repeats, count;
};

/* Where it is not FlashAttention, the pricer takes the kernel that engines were measured with. */
static enum wt_op_impl kernel_of(const struct wt_stepper *stepper)
{
    int major = stepper->gpu->compute_major;
    bool plain_cache = stepper->formats.cache != WT_DTYPE_FP8 && !stepper->shape.kv_rank;
    if (major == 9)
        return WT_IMPL_FLASH_ATTENTION_3;
    return (major == 8 || major == 12) && plain_cache ? WT_IMPL_FLASH_ATTENTION_2 : WT_IMPL_UNSPECIFIED;
}

static struct lengths make_room(struct wt_stepper *stepper, size_t sequences)
{
    int32_t *room = stepper->lengths.items =
        wt_reserve(stepper->lengths.items, &stepper->lengths.capacity, 3 * sequences, sizeof *room);
    return (struct lengths){room, room + sequences, room + 2 * sequences, 0};
}

static void add_sequence(struct lengths *lengths, int32_t query, int32_t context, int32_t repeats)
{
    if (query <= 0 || repeats <= 0)
        return;
    lengths->queries[lengths->count] = query;
    lengths->contexts[lengths->count] = context;
    lengths->repeats[lengths->count++] = repeats;
}

/* Each chunk that a query touches is a sequence of its own, as in vLLM's
 * `make_local_attention_virtual_batches`. */
static struct lengths cut_into_chunks(struct wt_stepper *stepper, const struct wt_batch *batch)
{
    int32_t chunk = stepper->shape.window_tokens;
    struct lengths lengths = make_room(stepper, 3 * (size_t)batch->sequences);
    for (int32_t i = 0; i < batch->sequences; i++) {
        int32_t query = batch->query_tokens[i], cached = WT_MAX(batch->context_tokens[i] - query, 0) % chunk;
        int32_t first = WT_MIN(query, chunk - cached), rest = query - first;
        add_sequence(&lengths, first, cached + first, 1);
        add_sequence(&lengths, chunk, chunk, rest / chunk);
        add_sequence(&lengths, rest % chunk, rest % chunk, 1);
    }
    return lengths;
}

static bool some_prefill_exceeds(const struct wt_batch *batch, int32_t tokens)
{
    for (int32_t i = 0; i < batch->sequences; i++)
        if (!wt_decodes(batch, i) && batch->context_tokens[i] > tokens)
            return true;
    return false;
}

/* Only FlashAttention 3 takes queries of unequal lengths in that form, and it takes no fp8 cache. The length
 * is `reorder_batch_threshold` of vLLM's FlashAttnMLAMetadataBuilder. Sparse attention expands prompts only
 * while it would choose every key. */
bool wt_is_absorbed(const struct wt_stepper *stepper, const struct wt_batch *batch, int32_t sequence)
{
    if (wt_decodes(batch, sequence) || stepper->shape.out_groups)
        return true;
    if (stepper->shape.index_top_k)
        return some_prefill_exceeds(batch, stepper->shape.index_top_k);
    return stepper->gpu->compute_major == 9 && stepper->formats.cache != WT_DTYPE_FP8 &&
           batch->query_tokens[sequence] <= 512;
}

static struct lengths select_form(struct wt_stepper *stepper, const struct wt_batch *batch, bool absorbed)
{
    struct lengths lengths = make_room(stepper, batch->sequences);
    for (int32_t i = 0; i < batch->sequences && !(absorbed && stepper->shape.index_top_k); i++)
        if ((wt_decodes(batch, i) || wt_is_absorbed(stepper, batch, i)) == absorbed)
            add_sequence(&lengths, batch->query_tokens[i], batch->context_tokens[i], 1);
    return lengths;
}

static void use_lengths(struct wt_attention *attention, struct lengths lengths)
{
    attention->sequences = lengths.count;
    attention->query_tokens = lengths.queries;
    attention->context_tokens = lengths.contexts;
    attention->repeats = lengths.repeats;
}

/* Short queries attend to the cached latent vectors themselves. Others expand them into keys and values
 * first. */
static void make_latent(struct wt_stepper *stepper, const struct wt_batch *batch, bool absorbed,
                        struct wt_attention_launch *launch)
{
    struct wt_attention *attention = &launch->op.attention;
    launch->name = absorbed ? "latent attention" : "attention";
    launch->scope = WT_IN_ATTENTION_LAYER;
    use_lengths(attention, select_form(stepper, batch, absorbed));
    if (absorbed) {
        attention->latent = true;
        attention->value_dim = stepper->shape.kv_rank;
        attention->head_dim = stepper->shape.kv_rank + stepper->shape.rotary_dim;
    } else {
        attention->kv_heads = attention->heads;
        attention->kv_dtype = attention->dtype;
    }
}

bool wt_attention_launch(struct wt_stepper *stepper, const struct wt_batch *batch, int kind,
                         struct wt_attention_launch *launch)
{
    const struct wt_llm_shape *shape = &stepper->shape;
    launch->name = !kind ? "attention" : shape->chunked ? "chunked attention" : "windowed attention";
    launch->scope = kind ? WT_IN_WINDOWED_LAYER : WT_IN_FULL_LAYER;
    if (batch->sequences <= 0 || (!shape->kv_rank && stepper->whole.counts[launch->scope] == 0))
        return false;
    launch->op = (struct wt_op){WT_OP_ATTENTION, kernel_of(stepper),
                                .attention = {.sequences = batch->sequences,
                                              .query_tokens = batch->query_tokens,
                                              .context_tokens = batch->context_tokens,
                                              .heads = stepper->shard.heads,
                                              .kv_heads = stepper->shard.kv_heads,
                                              .head_dim = shape->head_dim,
                                              .value_dim = shape->value_dim,
                                              .causal = true,
                                              .dtype = stepper->formats.activations,
                                              .kv_dtype = stepper->formats.cache}};
    struct wt_attention *attention = &launch->op.attention;
    if (shape->kv_rank)
        make_latent(stepper, batch, kind, launch);
    else if (kind && shape->chunked)
        use_lengths(attention, cut_into_chunks(stepper, batch));
    else if (kind)
        attention->window_tokens = shape->window_tokens;
    if (!kind && !shape->kv_rank) {
        attention->kv_heads = stepper->shard.full_kv_heads;
        attention->head_dim = attention->value_dim = shape->full_head_dim;
    }
    enum wt_architecture with_fp8 = attention->latent ? WT_ARCHITECTURE_BLACKWELL : WT_ARCHITECTURE_HOPPER;
    if (attention->kv_dtype == WT_DTYPE_FP8 && wt_architecture_of(stepper->gpu) >= with_fp8)
        attention->dtype = WT_DTYPE_FP8;
    return attention->sequences > 0;
}

/* FlashAttention 3 plans its tiles once a step if all layers are alike (vLLM's `aot_schedule`), and otherwise
 * in each layer. After each launch it either adds up split results or clears its counter, which a plan of its
 * own has done already. */
static void add_planning(struct wt_op_sink *sink, bool decoding)
{
    const double *counts = sink->stepper->whole.counts;
    if (kernel_of(sink->stepper) != WT_IMPL_FLASH_ATTENTION_3 || sink->stepper->shape.index_top_k)
        return;
    bool alike = counts[WT_IN_FULL_LAYER] == 0 || counts[WT_IN_WINDOWED_LAYER] == 0;
    wt_sink_launches(sink, "plan attention", alike ? WT_IN_STAGE : WT_IN_ATTENTION_LAYER, alike ? 3 : 1);
    wt_sink_launches(sink, "finish attention", WT_IN_ATTENTION_LAYER, alike || decoding);
}

/* FlashAttention 2 packs the heads of decodes by transposing the queries, the results and their sums. It
 * splits the contexts unless there are tiles for most SMs twice over. */
static void add_packing(struct wt_op_sink *sink, int64_t tokens)
{
    const struct wt_stepper *stepper = sink->stepper;
    const struct wt_shard *shard = &stepper->shard;
    enum wt_scope scope = stepper->shape.chunked ? WT_IN_ATTENTION_LAYER : WT_IN_FULL_LAYER;
    if (shard->heads == shard->kv_heads)
        return;
    int64_t bytes = 2 * tokens * shard->heads * stepper->shape.head_dim;
    for (int copy = tokens > 1 ? 2 : 1; copy > 0; copy--)
        wt_sink_pass(sink, "transpose heads", scope,
                     (struct wt_elementwise){.read_bytes = bytes, .write_bytes = bytes});
    bool splits = (double)(tokens * shard->kv_heads) < 1.6 * stepper->gpu->sms;
    wt_sink_launches(sink, "finish attention", scope, (tokens > 1) + splits);
}

/* The copies, casts and separate norms that a compiler would fuse. An indexer has as many again, and so does
 * a recurrence that has to take its inputs apart. */
static void add_unfused(struct wt_op_sink *sink)
{
    const struct wt_stepper *stepper = sink->stepper;
    if (!stepper->layout.kernels.unfused_layers)
        return;
    int launches = (int)(wt_model_conditions(stepper->pricer.model, stepper->gpu)->unfused_launches + 0.5);
    wt_sink_launches(sink, "unfused kernels", WT_IN_LAYER, launches);
    wt_sink_launches(sink, "unfused kernels", WT_IN_INDEXED_LAYER, launches);
    if (!stepper->layout.kernels.parted_inputs)
        wt_sink_launches(sink, "unfused kernels", WT_IN_RECURRENT_LAYER, launches);
}

void wt_decoding_ops(struct wt_op_sink *sink, int64_t count)
{
    const struct wt_stepper *stepper = sink->stepper;
    add_planning(sink, true);
    add_unfused(sink);
    if (kernel_of(stepper) == WT_IMPL_FLASH_ATTENTION_2)
        add_packing(sink, count);
    else if (wt_architecture_of(stepper->gpu) < WT_ARCHITECTURE_HOPPER)
        wt_sink_launches(sink, "finish attention", WT_IN_ATTENTION_LAYER, 1);
    struct wt_copy copy = {2 * count * stepper->shape.hidden, WT_COPY_ON_DEVICE, false};
    wt_sink_op(sink, "copy out of the graph", WT_IN_STAGE, &(struct wt_op){WT_OP_COPY, .copy = copy});
}

void wt_prefilling_ops(struct wt_op_sink *sink, int64_t count)
{
    (void)count;
    add_planning(sink, false);
    add_unfused(sink);
    /* Four writes of the new requests' state, and fetching their tokens. */
    wt_sink_launches(sink, "prepare inputs", WT_IN_STAGE, 5);
}

void wt_absorbing_ops(struct wt_op_sink *sink, int64_t count)
{
    const struct wt_llm_shape *shape = &sink->stepper->shape;
    enum wt_dtype dtype = sink->stepper->formats.activations;
    struct wt_op op = {WT_OP_GEMM, WT_IMPL_CUBLAS,
                       .gemm = {count, shape->kv_rank, shape->head_dim - shape->rotary_dim,
                                sink->stepper->shard.heads, dtype, dtype, .weights = WT_WEIGHTS_PLAIN}};
    wt_sink_op(sink, "absorb key weights", WT_IN_ATTENTION_LAYER, &op);
    op.gemm.n = shape->value_dim;
    op.gemm.k = shape->kv_rank;
    wt_sink_op(sink, "apply value weights", WT_IN_ATTENTION_LAYER, &op);
}

void wt_expanding_ops(struct wt_op_sink *sink, int64_t count)
{
    int64_t bytes = 2 * count * sink->stepper->shard.heads * sink->stepper->shape.head_dim;
    wt_sink_matrix(sink, WT_MATRIX_KV_UP, count);
    wt_sink_pass(sink, "assemble keys", WT_IN_ATTENTION_LAYER,
                 (struct wt_elementwise){.read_bytes = bytes, .write_bytes = bytes});
}
