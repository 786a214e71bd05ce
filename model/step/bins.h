/* Shortens a large batch for pricing. Attention kernels walk over keys in blocks, so decodes with as many
 * blocks cost what as many at their mean context do. All that fill a window are alike. */
#ifndef WT_MODEL_STEP_BINS_H
#define WT_MODEL_STEP_BINS_H

#include "base/memory.h"
#include "model/price/op.h"

enum { WT_LENGTH_BINS = 384 };

/* Start it zeroed, and release it with free(room.items). */
struct wt_length_bins {
    struct {
        int64_t sequences, tokens;
    } sums[WT_LENGTH_BINS]; /* All zero between calls. */
    WT_ARRAY(int32_t) room;
    int32_t latent_block_keys; /* The kernel's, or 0 if that is not known. */
};

/* Points `attention` at merged lengths, which last until the next call. */
void wt_merge_decodes(struct wt_length_bins *bins, struct wt_attention *attention);

#endif
