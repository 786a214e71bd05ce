/* What the families of attention kernels share. Lengths are read from device memory each time that a kernel
 * runs, replays included. */
#ifndef WT_SIM_EMULATOR_LAUNCH_ATTENTION_WORK_H
#define WT_SIM_EMULATOR_LAUNCH_ATTENTION_WORK_H

#include "sim/emulator/launch/family.h"

struct wt_length_sources {
    int32_t sequences;
    /* In device memory. Where there is none for a length, every sequence has the most. */
    const int32_t *query_offsets, *key_offsets, *key_lengths;
    int64_t max_query, max_context;
    bool wide_query_offsets;   /* They are 64 bits wide, and little-endian. */
    bool keys_precede_queries; /* The keys that are counted leave out those of the queries. */
};

/* `op` has no sequences yet. */
struct wt_work *wt_attention_work(const struct wt_op *op, const struct wt_length_sources *from,
                                  const char *name);

/* Makes such work, or NULL, that of its backward pass, which is taken to reach the same rate. */
struct wt_work *wt_attention_backward(struct wt_work *forward);

/* NULL unless the operand is a tensor. */
const int32_t *wt_bracket_lengths(const struct wt_bracket *bracket, const char *name);
/* The most keys that a sequence can have. `keys` ends in [tokens, heads, dim], and `page_table` may be NULL.
 */
int64_t wt_key_capacity(const struct wt_operand *keys, const struct wt_operand *page_table);

/* For a kernel that stands in for the GPU's usual one, and is priced as that. */
void wt_warn_of_other_attention(const char *kernel);

/* A rule for the merge of a stand-in's parts. Blackwell's usual kernels are taken to need no launch for that.
 */
struct wt_work *wt_stand_in_merge(const struct wt_kernel_launch *launch, const struct wt_rule *rule);

/* A rule for SGLang's Triton decoders. */
struct wt_work *wt_ragged_decode(const struct wt_kernel_launch *launch, const struct wt_rule *rule);

#endif
