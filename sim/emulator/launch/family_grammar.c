/* Structured output. An engine masks the logits of the tokens that a grammar forbids, and then samples. The
 * logits are garbage, so the masks are kept here, and the sampler is given a token that its row's allows. */
#include "sim/emulator/launch/family_grammar.h"

#include "sim/emulator/launch/family.h"

#include <string.h>

/* The lowest ids are punctuation, which ends strings and lists. A pick among all would hardly ever end one.
 */
enum { WORD_BITS = 32, FIRST_FEW = 4 };

struct masking {
    struct wt_work work;
    struct wt_integers masks; /* The first word of each. A set bit allows its token. */
    struct wt_integers rows;  /* Of the logits, for each mask. Without them, masks and rows go together. */
    /* With these, a row is `request_stride` times a request's number plus a place among its logits. */
    struct wt_integers request_starts;
    int64_t request_stride, vocabulary;
};

/* Of the logits that were masked last. */
static struct {
    WT_ARRAY(bool) masked; /* For each row, until a sampler takes its token. */
    uint32_t *words;       /* Room for a mask for each row. */
    size_t word_capacity;
    int64_t vocabulary, dropped_rows;
} kept;

static int64_t mask_words(void)
{
    return (kept.vocabulary + WORD_BITS - 1) / WORD_BITS;
}

static const uint32_t *kept_mask(int64_t row)
{
    row += kept.dropped_rows;
    return row < (int64_t)kept.masked.count && kept.masked.items[row] ? kept.words + row * mask_words()
                                                                      : NULL;
}

static bool has_bit(const uint32_t *mask, int64_t token)
{
    return mask[token / WORD_BITS] >> token % WORD_BITS & 1;
}

/* -1 if there is none. */
static int64_t allowed_token(const uint32_t *mask)
{
    int64_t vocabulary = kept.vocabulary, words = mask_words(), allowed = 0;
    for (int64_t word = 0; word < words; word++)
        allowed += __builtin_popcount(mask[word]);
    int64_t ordinary = wt_control_pick(vocabulary);
    bool early = allowed < vocabulary && wt_draw_below(2);
    if (!early && has_bit(mask, ordinary))
        return ordinary;
    int64_t rank = wt_draw_below(early ? WT_MIN(allowed, FIRST_FEW) : allowed);
    for (int64_t word = 0; word < words; word++)
        for (uint32_t bits = mask[word]; bits; bits &= bits - 1)
            if (!rank--)
                return WT_MIN(word * WORD_BITS + __builtin_ctz(bits), vocabulary - 1);
    return -1;
}

/* -1 for a mask that is not in use. */
static int64_t row_of(const struct masking *masking, int64_t index)
{
    int64_t row = masking->rows.count ? wt_integer_at(&masking->rows, index) : index;
    if (!masking->request_starts.count)
        return row;
    int64_t request = row / masking->request_stride;
    if (row < 0 || request + 1 >= masking->request_starts.count)
        return -1;
    row = wt_integer_at(&masking->request_starts, request) + row % masking->request_stride;
    return row < wt_integer_at(&masking->request_starts, request + 1) ? row : -1;
}

static void keep_masks(struct wt_work *work)
{
    const struct masking *masking = (struct masking *)work;
    if (!wt_integers_are_there(&masking->masks) || !wt_integers_are_there(&masking->rows) ||
        !wt_integers_are_there(&masking->request_starts))
        return;
    kept.masked.count = 0;
    kept.dropped_rows = 0;
    kept.vocabulary = masking->vocabulary;
    for (int64_t index = 0; index < masking->masks.count; index++) {
        int64_t row = masking->rows.count && index >= masking->rows.count ? -1 : row_of(masking, index);
        if (row < 0)
            continue;
        while (row >= (int64_t)kept.masked.count)
            WT_PUSH(kept.masked, false);
        kept.masked.items[row] = true;
        kept.words =
            wt_reserve(kept.words, &kept.word_capacity, (row + 1) * mask_words(), sizeof *kept.words);
        memcpy(kept.words + row * mask_words(), wt_integer_place(&masking->masks, index),
               mask_words() * sizeof *kept.words);
    }
}

int64_t wt_control_allowed_token(int64_t row, int64_t range)
{
    WT_LOCKED(0);
    const uint32_t *mask = range > WT_SMALL_RANGE ? kept_mask(row) : NULL;
    if (!mask)
        return -1;
    kept.masked.items[kept.dropped_rows + row] = false;
    return allowed_token(mask);
}

bool wt_grammar_allows(int64_t row, int64_t token)
{
    const uint32_t *mask = kept_mask(row);
    return !mask || (token < kept.vocabulary && has_bit(mask, token));
}

void wt_grammar_drop_rows(int64_t rows)
{
    kept.dropped_rows += rows;
}

enum { VLLM, XGRAMMAR };

/* At most, it writes every logit of the masked rows. */
static struct wt_work *mask(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *logits = wt_bracket_tensor(bracket, "logits_ptr"),
                            *bits = wt_bracket_tensor(bracket, "bitmask_ptr");
    if (!logits || !bits || bits->rank != 2 || bits->element_bytes != sizeof(uint32_t))
        return NULL;
    int64_t vocabulary = WT_MIN(wt_bracket_integer(bracket, "vocab_size", 0), bits->sizes[1] * WORD_BITS);
    struct wt_op op = {WT_OP_ELEMENTWISE, .elementwise = {wt_operand_bytes(bits),
                                                          bits->sizes[0] * vocabulary * logits->element_bytes,
                                                          .blocks = wt_launch_blocks(launch)}};
    struct masking *masking = wt_work_new_op(sizeof *masking, &op, bracket->op);
    *masking = (struct masking){
        masking->work,
        wt_bracket_integers(bracket, "bitmask_ptr"),
        wt_bracket_integers(bracket, rule->variant == VLLM ? "logits_indices_ptr" : "indices_ptr"),
        wt_bracket_integers(bracket, "cu_num_logits_ptr"),
        WT_MAX(wt_bracket_integer(bracket, "MASK_STRIDE", 1), 1),
        vocabulary};
    masking->work.perform = vocabulary > 0 ? keep_masks : NULL;
    return &masking->work;
}

const struct wt_rule wt_grammar_rules[] = {
    {WT_TRITON "_apply_grammar_bitmask_kernel", mask, VLLM},
    {WT_TRITON "apply_token_bitmask_inplace_kernel", mask, XGRAMMAR},
    {0},
};
