#include "model/step/bins.h"

/* Below this, merging takes longer than it saves. */
enum { FEWEST_SEQUENCES = 10 };
/* Latent attention has so few tiles that, below this, its price turns on single lengths. Only decodes with
 * just as many blocks are then merged. */
enum { FEWEST_LATENT_SEQUENCES = 300 };
/* A bin for each count of blocks up to twice this, and from there this many for each doubling. */
enum { OCTAVE_BITS = 4 };

static uint32_t bin_of(uint32_t last_block)
{
    int dropped = 31 - OCTAVE_BITS - __builtin_clz(last_block | 1U << OCTAVE_BITS);
    return ((uint32_t)dropped << OCTAVE_BITS) + (last_block >> dropped);
}

void wt_merge_decodes(struct wt_length_bins *bins, struct wt_attention *attention)
{
    size_t most = attention->sequences;
    bool exactly = attention->latent && most < FEWEST_LATENT_SEQUENCES;
    if (most < FEWEST_SEQUENCES || (exactly && !bins->latent_block_keys))
        return;
    int32_t *queries = bins->room.items =
        wt_reserve(bins->room.items, &bins->room.capacity, 3 * most, sizeof *queries);
    int32_t *contexts = queries + most, *repeats = contexts + most, count = 0, whole_windows = 0;
    int block_bits = attention->head_dim <= 128 ? 7 : 6;
    uint64_t used[WT_LENGTH_BINS / 64] = {0};
    uint32_t block_keys = (uint32_t)bins->latent_block_keys;
    for (size_t i = 0; i < most; i++) {
        int32_t context = attention->context_tokens[i],
                alike = attention->repeats ? attention->repeats[i] : 1;
        uint32_t last_key = (uint32_t)WT_MAX(context, 1) - 1,
                 bin = exactly ? last_key / block_keys : bin_of(last_key >> block_bits);
        if (attention->query_tokens[i] != 1 || context <= 0 || alike <= 0 || bin >= WT_LENGTH_BINS) {
            queries[count] = attention->query_tokens[i];
            contexts[count] = context;
            repeats[count++] = alike;
            continue;
        }
        if (attention->window_tokens > 0 && context >= attention->window_tokens) {
            whole_windows += alike;
            continue;
        }
        bins->sums[bin].sequences += alike;
        bins->sums[bin].tokens += (int64_t)alike * context;
        used[bin / 64] |= 1ULL << bin % 64;
    }
    for (size_t word = 0; word < WT_COUNT(used); word++)
        for (uint64_t left = used[word]; left; left &= left - 1) {
            size_t bin = 64 * word + __builtin_ctzll(left);
            int64_t sequences = bins->sums[bin].sequences;
            queries[count] = 1;
            contexts[count] = (int32_t)((double)bins->sums[bin].tokens / (double)sequences + 0.5);
            repeats[count++] = (int32_t)sequences;
            bins->sums[bin].sequences = bins->sums[bin].tokens = 0;
        }
    if (whole_windows) {
        queries[count] = 1;
        contexts[count] = attention->window_tokens;
        repeats[count++] = whole_windows;
    }
    attention->sequences = count;
    attention->query_tokens = queries;
    attention->context_tokens = contexts;
    attention->repeats = repeats;
}
