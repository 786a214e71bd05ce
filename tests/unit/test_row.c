/* The analysis of measured rows: cases worked by hand, and properties that hold on every GPU. */
#include "base/random.h"
#include "model/learned/learned.h"
#include "model/learned/row_ops.h"
#include "tests/unit/scratch.h"

#include <math.h>

enum { ROUNDS = 4000 };

#define assert_near(value, expected) assert_float_equal((value) / (expected), 1, 1e-4)
#define ANY(array) (array)[wt_random_below(random, WT_COUNT(array))]
#define ROW(kind, ...) on_h100((struct wt_row){.table = WT_TABLE_##kind, .shape = {__VA_ARGS__}})

static struct wt_row on_h100(struct wt_row row)
{
    static struct wt_gpu h100;
    assert_int_equal(wt_gpu_find("h100-sxm", &h100, NULL), 0);
    row.gpu = &h100;
    for (int i = 0; i < WT_LABEL_COUNT; i++)
        row.labels[i] = "";
    return row;
}

static struct wt_row with(struct wt_row row, enum wt_label label, const char *text)
{
    row.labels[label] = text;
    return row;
}

static struct wt_row_analysis analyse(struct wt_row row)
{
    return wt_row_analyse(&row, wt_shipped_constants(row.gpu));
}

/* An H100 reads 3352 bytes and does 989,000 operations a nanosecond. A Mixtral expert has 3 x 4096 x 14336
 * weights, and a token's input and output are 2 x 8192 bytes. */
static void experts_cost_their_weights_or_their_arithmetic(void **state)
{
    (void)state;
    const double weights = 3 * 4096 * 14336.0;
    struct wt_row one_token = ROW(MOE, 1, 4096, 14336, 8, 2, 1, 1, 1);
    assert_near(analyse(one_token).roofline_ns, (2 * weights * 2 + 16384) / 3352);
    assert_near(analyse(with(one_token, WT_LABEL_DTYPE, "int4_wo")).roofline_ns,
                (2 * weights * 0.515625 + 16384) / 3352);
    assert_near(analyse(ROW(MOE, 1, 4096, 14336, 8, 2, 1, 4, 1)).roofline_ns,
                (2 * weights * 2 / 4 + 16384) / 3352);
    assert_near(analyse(ROW(MOE, 1, 4096, 14336, 8, 2, 1, 1, 8)).roofline_ns, (weights * 2 + 16384) / 3352);
    assert_near(analyse(ROW(MOE, 16, 4096, 14336, 8, 2, 1, 1, 1)).roofline_ns,
                (8 * weights * 2 + 16 * 16384) / 3352);
    assert_near(analyse(ROW(MOE, 4096, 4096, 14336, 8, 2, 1, 1, 1)).roofline_ns, 2 * 8192 * weights / 989e3);
    assert_near(analyse(ROW(MOE, 4096, 4096, 14336, 8, 2, 0, 1, 1)).roofline_ns,
                2 * 8192 * weights * 2 / 3 / 989e3);
    /* All 16 tokens could choose the same two experts, and 50 MiB of those could be in L2. */
    assert_near(analyse(ROW(MOE, 16, 4096, 14336, 8, 2, 1, 1, 1)).floor_ns,
                (2 * weights * 2 + 16 * 16384 - 50 * 0x1p20) / 3352);
}

static void skew_touches_fewer_experts_but_overloads_one_gpu(void **state)
{
    (void)state;
    struct wt_moe moe = {.tokens = 16, .hidden = 2048, .intermediate = 768, .experts = 128, .top_k = 8};
    assert_near(wt_moe_share(&moe).touched_experts, 128);
    moe.skew = 1.2;
    assert_near(wt_moe_share(&moe).rows, 128);
    assert_in_range(wt_moe_share(&moe).touched_experts, 40, 90);
    moe.tokens = 4096;
    moe.ep = 8;
    assert_in_range(wt_moe_share(&moe).rows, 5000, 10000);
    moe.skew = 0;
    assert_near(wt_moe_share(&moe).rows, 4096);
}

/* NVLink carries 450 bytes a nanosecond, and PCIe 64. */
static void collectives_cost_steps_and_bus_bandwidth(void **state)
{
    (void)state;
    const double size = 0x1p30, sent = size * 7 / 8;
    struct wt_row row = with(ROW(COLLECTIVES, 1 << 30, 8, 8), WT_LABEL_VARIANT, "all_reduce");
    assert_near(analyse(row).floor_ns, sent / 450);
    assert_near(analyse(row).main_ns, 5000 + 14 * 800 + 2 * sent / (450 * 0.72));
    assert_near(analyse(with(row, WT_LABEL_VARIANT, "all_gather")).main_ns,
                5000 + 7 * 800 + sent / (450 * 0.72));
    assert_near(analyse(with(row, WT_LABEL_VARIANT, "send_recv")).main_ns, 5800 + size / (450 * 0.72));
    assert_near(analyse(ROW(COLLECTIVES, 1 << 30, 8, 4)).main_ns, 20000 + 14 * 1500 + 2 * sent / 32);
    struct wt_gpu without_nvlink = *row.gpu;
    without_nvlink.nvlink_one_way_gb_per_s = 0;
    row.gpu = &without_nvlink;
    assert_near(analyse(row).main_ns, 4000 + 14 * 1300 + 2 * sent / (64 * 0.6 / 7));
}

static void absorbed_attention_reads_one_latent_cache(void **state)
{
    (void)state;
    assert_near(analyse(ROW(MLA, 64, 1, 8192, 16, 576, 512)).demand.bytes,
                64 * 2 * (8192 * 576.0 + 16 * 1088));
    assert_near(analyse(ROW(MLA, 64, 1, 8192, 16, 192, 128)).demand.bytes,
                64 * 2 * 16 * (8192 * 320.0 + 320));
    assert_near(analyse(ROW(MLA, 64, 1, 8192, 128, 576, 512)).demand.pipeline_ns[WT_PIPELINE_TENSOR],
                64 * 8192 * 128.0 * 2 * 1088 / 989e3);
}

static void weight_only_types_save_bytes_but_no_arithmetic(void **state)
{
    (void)state;
    struct wt_row small = ROW(GEMM, 1, 8192, 8192), large = ROW(GEMM, 8192, 8192, 8192);
    assert_near(analyse(with(small, WT_LABEL_DTYPE, "int8_wo")).demand.bytes, 8192 * (8192 * 1.015625 + 4));
    assert_near(analyse(with(large, WT_LABEL_DTYPE, "int4_wo")).floor_ns, 2 * 0x1p39 / 989e3);
    assert_near(analyse(with(large, WT_LABEL_DTYPE, "fp8_block")).floor_ns, 2 * 0x1p39 / 1978e3);
    assert_true(analyse(with(large, WT_LABEL_DTYPE, "int4_wo")).others_ns == 0);
    assert_true(analyse(with(large, WT_LABEL_DTYPE, "fp8_block")).others_ns > 3 * 0x1p26 / 3352);
}

static void repeats_price_as_the_sequences_written_out(void **state)
{
    (void)state;
    struct wt_random random = {1};
    for (int round = 0; round < ROUNDS / 10; round++) {
        int32_t query[64], context[64], count = 1 + (int32_t)wt_random_below(&random, 64);
        query[0] = round % 2 ? 1 : 1 + (int32_t)wt_random_below(&random, 2000);
        context[0] = query[0] + (int32_t)wt_random_below(&random, 20000);
        for (int i = 1; i < count; i++) {
            query[i] = query[0];
            context[i] = context[0];
        }
        const struct wt_gpu *gpu = wt_gpu_at(wt_random_below(&random, wt_gpu_count()));
        struct wt_op op = {WT_OP_ATTENTION,
                           .attention = {count, query, context, 32, 8, 128, 128, .causal = true}};
        double written_out_ns = wt_price_op(gpu, &op, wt_shipped_constants(gpu)).time_ns;
        op.attention.sequences = 1;
        op.attention.repeats = &count;
        assert_near(wt_price_op(gpu, &op, wt_shipped_constants(gpu)).time_ns, written_out_ns);
    }
}

static struct wt_row random_row(struct wt_random *random)
{
    static const int64_t sizes[] = {1, 2, 3, 8, 64, 100, 576, 4096, 1 << 20, INT32_MAX, INT64_C(1) << 31};
    static const char *const dtypes[] = {"bf16", "fp32", "fp8", "fp8_block", "nvfp4", "int4_wo"};
    static const char *const kernels[] = {"add", "rope", "softmax", "embedding", "sample_greedy"};
    static const char *const variants[] = {"",           "power_law_1", "power_law_0.1", "power_law_10",
                                           "all_to_all", "send_recv"};
    struct wt_row row = ROW(GEMM, 0);
    row.table = wt_random_below(random, WT_TABLE_COUNT);
    row.gpu = wt_gpu_at(wt_random_below(random, wt_gpu_count()));
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++)
        row.shape[i] = ANY(sizes);
    row.labels[WT_LABEL_DTYPE] = ANY(dtypes);
    row.labels[WT_LABEL_KV_DTYPE] = wt_random_below(random, 2) ? "fp8" : "bf16";
    row.labels[WT_LABEL_KERNEL] = ANY(kernels);
    row.labels[WT_LABEL_VARIANT] = ANY(variants);
    return row;
}

static void any_shape_has_a_finite_price_above_its_floor(void **state)
{
    (void)state;
    struct wt_random random = {2};
    for (int round = 0; round < 25 * ROUNDS; round++) {
        struct wt_row_analysis a = analyse(random_row(&random));
        assert_true(isfinite(a.main_ns + a.others_ns + a.roofline_ns + a.demand.balance + a.demand.sm.bytes));
        assert_true(a.floor_ns >= 0 && a.others_ns >= 0 && a.unthrottled_ns > 0);
        assert_true(a.floor_ns <= a.unthrottled_ns * (1 + 1e-9) && a.unthrottled_ns <= a.main_ns);
    }
}

static void routing_gives_a_gpu_no_more_and_no_less_than_is_possible(void **state)
{
    (void)state;
    struct wt_random random = {3};
    for (int round = 0; round < ROUNDS; round++) {
        struct wt_moe moe = {.tokens = 1 + (int64_t)wt_random_below(&random, 1U << round % 16),
                             .hidden = 4096,
                             .intermediate = 1024,
                             .experts = 8 << wt_random_below(&random, 7),
                             .top_k = 1 + (int64_t)wt_random_below(&random, 8),
                             .ep = 1 << wt_random_below(&random, 4),
                             .skew = round % 3 ? 2 * wt_random_unit(&random) : 0};
        struct wt_moe_share share = wt_moe_share(&moe);
        assert_true(share.rows * moe.ep >= moe.tokens * moe.top_k && share.rows <= moe.tokens * moe.top_k);
        assert_true(share.touched_experts <= fmin(share.experts, share.rows) * (1 + 1e-9));
        assert_true(share.touched_experts * moe.tokens * (1 + 1e-9) >= share.rows);
    }
}

static void a_group_is_a_geometry_at_any_batch_size(void **state)
{
    (void)state;
    struct wt_row rows[] = {ROW(GEMM, 1, 64, 128), ROW(GEMM, 9, 64, 128), ROW(GEMM, 1, 128, 64),
                            ROW(ELEMENTWISE, 1, 64), with(ROW(ELEMENTWISE, 1, 64), WT_LABEL_KERNEL, "rope")};
    assert_int_equal(wt_row_group(&rows[0]), wt_row_group(&rows[1]));
    assert_int_not_equal(wt_row_group(&rows[0]), wt_row_group(&rows[2]));
    assert_int_not_equal(wt_row_group(&rows[3]), wt_row_group(&rows[4]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(experts_cost_their_weights_or_their_arithmetic),
        cmocka_unit_test(skew_touches_fewer_experts_but_overloads_one_gpu),
        cmocka_unit_test(collectives_cost_steps_and_bus_bandwidth),
        cmocka_unit_test(absorbed_attention_reads_one_latent_cache),
        cmocka_unit_test(weight_only_types_save_bytes_but_no_arithmetic),
        cmocka_unit_test(repeats_price_as_the_sequences_written_out),
        cmocka_unit_test(any_shape_has_a_finite_price_above_its_floor),
        cmocka_unit_test(routing_gives_a_gpu_no_more_and_no_less_than_is_possible),
        cmocka_unit_test(a_group_is_a_geometry_at_any_batch_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
