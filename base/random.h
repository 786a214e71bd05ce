/* Seeded randomness: SplitMix64 (Steele, Lea and Flood, 2014). The same seed gives the same values anywhere.
 */
#ifndef WT_BASE_RANDOM_H
#define WT_BASE_RANDOM_H

#include <stdint.h>

struct wt_random {
    uint64_t state;
};

static inline uint64_t wt_random_next(struct wt_random *random)
{
    uint64_t z = random->state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* Uniform on [0, bound). The bound must be positive. */
static inline uint64_t wt_random_below(struct wt_random *random, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)wt_random_next(random) * bound) >> 64);
}

/* Uniform on [0, 1). */
static inline double wt_random_unit(struct wt_random *random)
{
    return (double)(wt_random_next(random) >> 11) * 0x1p-53;
}

#endif
