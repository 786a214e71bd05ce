/* The number formats of ggml, llama.cpp's tensor library. */
#ifndef WT_BASE_GGML_TYPES_H
#define WT_BASE_GGML_TYPES_H

#include <stdint.h>

/* The name, the number in files and in kernels' names, and the values and bytes of a block. */
/* clang-format off */
#define WT_GGML_TYPES(X) \
    X(F32, 0, 1, 4) X(F16, 1, 1, 2) X(Q4_0, 2, 32, 18) X(Q4_1, 3, 32, 20) \
    X(Q5_0, 6, 32, 22) X(Q5_1, 7, 32, 24) X(Q8_0, 8, 32, 34) X(Q2_K, 10, 256, 84) \
    X(Q3_K, 11, 256, 110) X(Q4_K, 12, 256, 144) X(Q5_K, 13, 256, 176) X(Q6_K, 14, 256, 210) \
    X(IQ2_XXS, 16, 256, 66) X(IQ2_XS, 17, 256, 74) X(IQ3_XXS, 18, 256, 98) X(IQ1_S, 19, 256, 50) \
    X(IQ4_NL, 20, 32, 18) X(IQ3_S, 21, 256, 110) X(IQ2_S, 22, 256, 82) X(IQ4_XS, 23, 256, 136) \
    X(IQ1_M, 29, 256, 56) X(BF16, 30, 1, 2) X(MXFP4, 39, 32, 17)
/* clang-format on */

#define X(name, number, values, bytes) WT_GGML_##name = (number),
enum wt_ggml_type { WT_GGML_TYPES(X) };
#undef X

struct wt_ggml_block {
    int32_t values, bytes;
};

/* Zeros for a number that is not listed. */
static inline struct wt_ggml_block wt_ggml_block(int64_t type)
{
#define X(name, number, values, bytes) [number] = {values, bytes},
    static const struct wt_ggml_block blocks[] = {WT_GGML_TYPES(X)};
#undef X
    return (uint64_t)type < sizeof blocks / sizeof *blocks ? blocks[type] : (struct wt_ggml_block){0};
}

#endif
