#include "sim/emulator/launch/attention_work.h"

#include "sim/emulator/device/memory.h"

#include <stdlib.h>

/* The backward pass forms the scores again, and then four gradients (Dao, 2023). */
static const double FORWARD_PRODUCTS = 2, BACKWARD_PRODUCTS = 5;

struct attention {
    struct wt_work work;
    struct wt_length_sources from;
    bool backward;
    int32_t lengths[]; /* Those that the price is for: of the queries, then of the contexts. */
};

static bool readable(const int32_t *array, size_t count)
{
    return !array || wt_memory_covers((uintptr_t)array, count * sizeof *array);
}

static void read_lengths(struct wt_work *work)
{
    struct attention *attention = (struct attention *)work;
    const struct wt_length_sources *from = &attention->from;
    int32_t count = work->op.attention.sequences;
    int32_t *queries = attention->lengths, *contexts = queries + count;
    ptrdiff_t stride = from->wide_query_offsets ? 2 : 1;
    if (!readable(from->query_offsets, stride * (count + 1)) || !readable(from->key_offsets, count + 1) ||
        !readable(from->key_lengths, count)) {
        wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        int64_t query = queries[i], context = contexts[i];
        if (from->query_offsets)
            query = (int64_t)from->query_offsets[stride * (i + 1)] - from->query_offsets[stride * i];
        if (from->key_lengths)
            context = from->key_lengths[i];
        else if (from->key_offsets)
            context = (int64_t)from->key_offsets[i + 1] - from->key_offsets[i];
        context += from->keys_precede_queries ? query : 0;
        if (query < 0 || query > from->max_query || (query && (context < 0 || context > from->max_context))) {
            wt_control_fatal(
                "an attention kernel was given impossible lengths, so some integer work before it "
                "was not executed");
            return;
        }
        queries[i] = (int32_t)query;
        contexts[i] = query ? (int32_t)context : 0;
    }
    work->price = wt_device_price(&work->op);
    if (attention->backward) {
        work->price = wt_price_times(work->price, BACKWARD_PRODUCTS / FORWARD_PRODUCTS);
        work->price.provenance = WT_MAX(work->price.provenance, WT_PROVENANCE_ANALYTICAL);
    }
}

struct wt_work *wt_attention_backward(struct wt_work *forward)
{
    if (forward)
        ((struct attention *)forward)->backward = true;
    return forward;
}

struct wt_work *wt_attention_work(const struct wt_op *op, const struct wt_length_sources *from,
                                  const char *name)
{
    int32_t count = from->sequences;
    struct attention *attention = wt_work_new_op(sizeof *attention + 2 * sizeof(int32_t) * count, op, name);
    attention->from = *from;
    for (int32_t i = 0; i < count; i++) {
        attention->lengths[i] = (int32_t)from->max_query;
        attention->lengths[count + i] = (int32_t)from->max_context;
    }
    struct wt_attention *shape = &attention->work.op.attention;
    shape->sequences = count;
    shape->query_tokens = attention->lengths;
    shape->context_tokens = attention->lengths + count;
    attention->work.perform = read_lengths;
    return &attention->work;
}

const int32_t *wt_bracket_lengths(const struct wt_bracket *bracket, const char *name)
{
    const struct wt_operand *tensor = wt_bracket_tensor(bracket, name);
    return tensor ? tensor->data : NULL;
}

int64_t wt_key_capacity(const struct wt_operand *keys, const struct wt_operand *page_table)
{
    return keys->sizes[keys->rank - 3] * (page_table && page_table->rank == 2 ? page_table->sizes[1] : 1);
}

void wt_warn_of_other_attention(const char *kernel)
{
    char *sentence = wt_format("%s ran, but was priced as the attention kernel that vLLM picks by itself on "
                               "this GPU, which is the one that was measured",
                               kernel);
    wt_ledger_note(WT_ENTRY_WARNING, sentence);
    free(sentence);
}

struct wt_work *wt_stand_in_merge(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    return wt_device_sm() / 10 == 10 ? wt_work_new(sizeof(struct wt_work), WT_WORK_INSTANT)
                                     : wt_empty_launch(launch, rule);
}
