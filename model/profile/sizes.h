/* The numbers of a step that its ops depend on. Stored files hold these names. */
#ifndef WT_MODEL_PROFILE_SIZES_H
#define WT_MODEL_PROFILE_SIZES_H

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* A decode has one token, and a prefill more. Latent attention absorbs decodes and short prefills, and
 * expands the cached tokens of the other prefills. Any other attention counts as expanding all prefills. */
#define WT_STEP_SIZES(X)                                                                                     \
    X(ONE, "constant")                                                                                       \
    X(PADDED_TOKENS, "padded_tokens")                                                                        \
    X(TOKENS, "tokens")                                                                                      \
    X(SEQUENCES, "sequences")                                                                                \
    X(DECODES, "decodes")                                                                                    \
    X(PREFILLS, "prefills")                                                                                  \
    X(PREFILL_TOKENS, "prefill_tokens")                                                                      \
    X(LONGEST_PREFILL, "longest_prefill")                                                                    \
    X(ABSORBED_TOKENS, "absorbed_tokens")                                                                    \
    X(EXPANDED_TOKENS, "expanded_tokens")                                                                    \
    X(CACHED_TOKENS, "cached_tokens") /* Of the prefills that are expanded. */                               \
    X(CONTEXT_TOKENS, "context_tokens")                                                                      \
    X(NONE_CACHED, "none_cached") /* 1 if there are no such cached tokens, and else 0. */

#define WT_STEP_KINDS(X)                                                                                     \
    X(DECODE, "decode")                                                                                      \
    X(PREFILL, "prefill")                                                                                    \
    X(MIXED, "mixed")

/* The sequences that an attention op takes. The last two have only a part of each context. */
#define WT_SELECTIONS(X)                                                                                     \
    X(ALL, "all")                                                                                            \
    X(DECODES, "decodes")                                                                                    \
    X(PREFILLS, "prefills")                                                                                  \
    X(ABSORBED, "absorbed")                                                                                  \
    X(EXPANDED, "expanded")                                                                                  \
    X(NEW_PART, "new_part")                                                                                  \
    X(CACHED_PART, "cached_part")

#define X(id, name) WT_SIZE_##id,
enum wt_step_size { WT_STEP_SIZES(X) WT_SIZE_COUNT };
#undef X
#define X(id, name) WT_STEP_##id,
enum wt_step_kind { WT_STEP_KINDS(X) WT_STEP_KIND_COUNT };
#undef X
#define X(id, name) WT_SELECT_##id,
enum wt_selection { WT_SELECTIONS(X) WT_SELECTION_COUNT };
#undef X

struct wt_step_sizes {
    int64_t of[WT_SIZE_COUNT];
};

static inline struct wt_step_sizes wt_empty_step(int64_t padded_tokens)
{
    return (struct wt_step_sizes){
        {[WT_SIZE_ONE] = 1, [WT_SIZE_NONE_CACHED] = 1, [WT_SIZE_PADDED_TOKENS] = padded_tokens}};
}

/* Sequences of one kind, and their sums of tokens. */
struct wt_sequence_group {
    int64_t sequences, query_tokens, context_tokens;
    bool absorbed;
};

static inline bool wt_group_decodes(struct wt_sequence_group group)
{
    return group.query_tokens == group.sequences;
}

static inline void wt_step_add(struct wt_step_sizes *sizes, struct wt_sequence_group group)
{
    int64_t *of = sizes->of;
    of[WT_SIZE_TOKENS] += group.query_tokens;
    of[WT_SIZE_PADDED_TOKENS] = WT_MAX(of[WT_SIZE_PADDED_TOKENS], of[WT_SIZE_TOKENS]);
    of[WT_SIZE_SEQUENCES] += group.sequences;
    of[WT_SIZE_CONTEXT_TOKENS] += group.context_tokens;
    of[WT_SIZE_ABSORBED_TOKENS] += group.absorbed ? group.query_tokens : 0;
    if (wt_group_decodes(group)) {
        of[WT_SIZE_DECODES] += group.sequences;
        return;
    }
    of[WT_SIZE_PREFILLS] += group.sequences;
    of[WT_SIZE_PREFILL_TOKENS] += group.query_tokens;
    of[WT_SIZE_LONGEST_PREFILL] =
        WT_MAX(of[WT_SIZE_LONGEST_PREFILL], group.query_tokens / WT_MAX(group.sequences, 1));
    if (!group.absorbed) {
        of[WT_SIZE_EXPANDED_TOKENS] += group.query_tokens;
        of[WT_SIZE_CACHED_TOKENS] += WT_MAX(group.context_tokens - group.query_tokens, 0);
        of[WT_SIZE_NONE_CACHED] = !of[WT_SIZE_CACHED_TOKENS];
    }
}

static inline enum wt_step_kind wt_step_kind_of(const struct wt_step_sizes *sizes)
{
    return !sizes->of[WT_SIZE_PREFILLS] ? WT_STEP_DECODE
           : sizes->of[WT_SIZE_DECODES] ? WT_STEP_MIXED
                                        : WT_STEP_PREFILL;
}

/* The part of a group that such an op takes, which may have no sequences. */
static inline struct wt_sequence_group wt_select(enum wt_selection selection, struct wt_sequence_group group)
{
    bool decodes = wt_group_decodes(group);
    bool taken = selection == WT_SELECT_ALL        ? true
                 : selection == WT_SELECT_DECODES  ? decodes
                 : selection == WT_SELECT_PREFILLS ? !decodes
                 : selection == WT_SELECT_ABSORBED ? group.absorbed
                                                   : !decodes && !group.absorbed;
    if (selection == WT_SELECT_NEW_PART)
        group.context_tokens = group.query_tokens;
    else if (selection == WT_SELECT_CACHED_PART)
        group.context_tokens = WT_MAX(group.context_tokens - group.query_tokens, 0);
    return taken ? group : (struct wt_sequence_group){0};
}

/* Engines change kernels above powers of two. Bracket i has the sizes up to 2^i, and the last all the rest.
 */
enum { WT_BRACKETS = 21 };

static inline int wt_bracket_of(int64_t size)
{
    return size <= 1 ? 0 : WT_MIN(64 - __builtin_clzll((uint64_t)size - 1), WT_BRACKETS - 1);
}

/* Ops from the logits on go by a step's sequences, and the others by its padded tokens. */
static inline int wt_profiled_bracket(bool samples, const struct wt_step_sizes *sizes)
{
    return wt_bracket_of(sizes->of[samples ? WT_SIZE_SEQUENCES : WT_SIZE_PADDED_TOKENS]);
}

#endif
