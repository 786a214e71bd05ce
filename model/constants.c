#include "model/constants.h"

/* The output of `kernel_errors --fit`, on the measurements that docs/cost-model.md credits. */
/* clang-format off */
static const struct wt_constants table[WT_ARCHITECTURE_COUNT] = {
    /*                                ramp   tile  empty  split   math special    SM   DRAM   ramp overlap */
    [WT_ARCHITECTURE_AMPERE] = {2000, 1.962, {
        [WT_FAMILY_GEMM]      = {    0,  1318,     0,  3019, 0.950,  0.00,  29.2, 0.793,  4293,  2.89},
        [WT_FAMILY_ATTENTION] = { 1356,  1652,   350,  4871, 0.693,  0.67,  57.8, 0.874, 20000,  3.02},
        [WT_FAMILY_STREAMING] = {    0,     0,     0,     0, 0.950,  0.00,  25.0, 0.882,     0,  4.00}}},
    [WT_ARCHITECTURE_ADA] = {1722, 2.841, {
        [WT_FAMILY_GEMM]      = {  365,     0,     0,  2562, 0.950,  0.00,  30.2, 0.910,   122,  2.15},
        [WT_FAMILY_ATTENTION] = {    0,  1651,   378,   762, 0.814,  0.34, 128.0, 0.960,  2322,  1.73},
        [WT_FAMILY_STREAMING] = {    0,     0,     0,     0, 0.950,  0.00,  14.8, 0.958,     0,  3.70}}},
    [WT_ARCHITECTURE_HOPPER] = {2071, 1.248, {
        [WT_FAMILY_GEMM]      = {    0,   400,     0,  3248, 0.950,  0.00,  56.1, 0.878,   628,  2.30},
        [WT_FAMILY_ATTENTION] = {  408,  3142,   350,     0, 1.000,  0.14,  55.4, 0.960,  4388,  1.42},
        [WT_FAMILY_STREAMING] = {    0,     0,     0,     0, 0.950,  0.00,  21.6, 0.931,     0,  3.62}}},
    [WT_ARCHITECTURE_BLACKWELL] = {2338, 0.992, {
        [WT_FAMILY_GEMM]      = {    0,     0,     0,  3146, 0.950,  0.00,  99.5, 0.917,   364,  1.52},
        [WT_FAMILY_ATTENTION] = { 1405,  1320,   350,     0, 1.000,  0.45, 128.0, 0.960,  2670,  1.38},
        [WT_FAMILY_STREAMING] = {    0,     0,     0,     0, 0.950,  0.00,  24.3, 0.960,     0,  6.26}}},
};
/* clang-format on */

enum wt_architecture wt_architecture_of(const struct wt_gpu *gpu)
{
    if (gpu->compute_major == 12 || (gpu->compute_major == 8 && gpu->compute_minor > 0))
        return WT_ARCHITECTURE_ADA;
    if (gpu->compute_major <= 8)
        return WT_ARCHITECTURE_AMPERE;
    return gpu->compute_major == 9 ? WT_ARCHITECTURE_HOPPER : WT_ARCHITECTURE_BLACKWELL;
}

const struct wt_constants *wt_constants_of(enum wt_architecture architecture)
{
    return &table[architecture];
}
