/* The cost model: cases worked by hand, and properties that hold on every GPU. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/random.h"
#include "model/learned/learned.h"
#include "model/price/demand.h"
#include "model/price/price.h"
#include "model/price/schedule.h"

#include <math.h>

enum { ROUNDS = 3000, MAX_SEQUENCES = 160 };

#define assert_near(value, expected, fraction)                                                               \
    assert_float_equal((value), (expected), (fraction) * (expected))

struct batch {
    int32_t count, query[MAX_SEQUENCES], context[MAX_SEQUENCES];
    int32_t heads, kv_heads, window;
};

static struct wt_gpu gpu_named(const char *id)
{
    struct wt_gpu gpu;
    assert_int_equal(wt_gpu_find(id, &gpu, NULL), 0);
    return gpu;
}

static struct wt_op gemm(int64_t m, int64_t n, int64_t k, enum wt_dtype dtype)
{
    return (struct wt_op){WT_OP_GEMM, .gemm = {m, n, k, 1, dtype, .out_dtype = dtype}};
}

static struct wt_op stream(int64_t bytes_each_way, int64_t blocks)
{
    return (struct wt_op){WT_OP_ELEMENTWISE, .elementwise = {bytes_each_way, bytes_each_way, 0, blocks}};
}

static struct wt_op copy(int64_t bytes, enum wt_copy_route route, bool pageable)
{
    return (struct wt_op){WT_OP_COPY, .copy = {bytes, route, pageable}};
}

static struct wt_op attention(const struct batch *b)
{
    return (struct wt_op){WT_OP_ATTENTION, .attention = {b->count, b->query, b->context, b->heads,
                                                         b->kv_heads, 128, 128, b->window, .causal = true}};
}

static void add(struct batch *batch, int count, int32_t query, int32_t context)
{
    for (int i = 0; i < count; i++) {
        batch->query[batch->count] = query;
        batch->context[batch->count++] = context;
    }
}

/* With the heads of Llama-3.1-8B. */
static struct batch equal_batch(int count, int32_t query, int32_t context)
{
    struct batch batch = {.heads = 32, .kv_heads = 8};
    add(&batch, count, query, context);
    return batch;
}

/* Checks what must hold of every price. */
static struct wt_price price(const struct wt_gpu *gpu, struct wt_op op)
{
    struct wt_price result = wt_price_op(gpu, &op, wt_shipped_constants(gpu));
    assert_in_range(result.time_ns, 1000, INT64_MAX / 64);
    assert_in_range(result.floor_ns, 0, result.time_ns);
    assert_true(result.share > 0 && result.share <= 1);
    assert_true(result.share * result.time_ns + 1 >= result.floor_ns * (1 - 1e-9) || result.time_ns >= 1e17);
    assert_int_equal(result.provenance,
                     op.kind == WT_OP_UNKNOWN ? WT_PROVENANCE_UNKNOWN : WT_PROVENANCE_ANALYTICAL);
    return result;
}

static int64_t attention_ns(const struct wt_gpu *gpu, const struct batch *batch)
{
    return price(gpu, attention(batch)).time_ns;
}

static struct wt_demand demand(const struct wt_gpu *gpu, struct wt_op op)
{
    return wt_op_demand(gpu, &op, wt_shipped_constants(gpu));
}

/* Evenly spread over the powers of two up to `bits`. */
static int64_t any_size(struct wt_random *random, double bits)
{
    return (int64_t)exp2(bits * wt_random_unit(random));
}

static const struct wt_gpu *any_gpu(struct wt_random *random)
{
    return wt_gpu_at(wt_random_below(random, wt_gpu_count()));
}

static struct batch any_batch(struct wt_random *random)
{
    struct batch batch = {.kv_heads = 1 << wt_random_below(random, 4)};
    batch.heads = batch.kv_heads * (int32_t)any_size(random, 4);
    batch.window = wt_random_below(random, 4) ? 0 : (int32_t)any_size(random, 12);
    bool mixed = wt_random_below(random, 2);
    for (int64_t left = any_size(random, 7); left > 0; left--) {
        int32_t query = mixed && !wt_random_below(random, 8) ? (int32_t)any_size(random, 12) : 1;
        add(&batch, 1, query, query + (int32_t)any_size(random, 15));
    }
    return batch;
}

static void gemm_floor_is_the_busiest_pipeline(void **state)
{
    (void)state;
    struct wt_gpu h100 = gpu_named("h100-sxm");
    /* 2 x (4096 x 4096 + 2 x 4096) = 33,570,816 bytes at 3352 a nanosecond. */
    assert_int_equal(price(&h100, gemm(1, 4096, 4096, WT_DTYPE_BF16)).floor_ns, 10015);
    /* 2 x 8192^3 = 1.0995e12 operations at 989,000 a nanosecond; at twice that in fp8; at 67,000 in fp32. */
    assert_int_equal(price(&h100, gemm(8192, 8192, 8192, WT_DTYPE_BF16)).floor_ns, 1111741);
    assert_int_equal(price(&h100, gemm(8192, 8192, 8192, WT_DTYPE_FP8)).floor_ns, 555870);
    assert_int_equal(price(&h100, gemm(8192, 8192, 8192, WT_DTYPE_FP32)).floor_ns, 16410621);
}

static void a_missing_type_runs_as_a_wider_one(void **state)
{
    (void)state;
    struct wt_gpu a100 = gpu_named("a100-sxm-80gb"), t4 = gpu_named("t4");
    assert_int_equal(price(&a100, gemm(8192, 8192, 8192, WT_DTYPE_FP4)).floor_ns,
                     price(&a100, gemm(8192, 8192, 8192, WT_DTYPE_FP16)).floor_ns);
    assert_int_equal(price(&t4, gemm(8192, 8192, 8192, WT_DTYPE_BF16)).floor_ns,
                     price(&t4, gemm(8192, 8192, 8192, WT_DTYPE_FP32)).floor_ns);
}

static void a_narrow_gemm_splits_its_sum(void **state)
{
    (void)state;
    struct wt_gpu h100 = gpu_named("h100-sxm");
    assert_true(demand(&h100, gemm(8, 128, 65536, WT_DTYPE_BF16)).sm.split);
    assert_false(demand(&h100, gemm(8, 65536, 4096, WT_DTYPE_BF16)).sm.split);
}

static void a_low_power_limit_slows_arithmetic_only(void **state)
{
    (void)state;
    struct wt_gpu full = gpu_named("h100-sxm"), capped = full;
    capped.tdp_w = 400;
    struct wt_op prefill = gemm(8192, 8192, 8192, WT_DTYPE_BF16), decode = gemm(1, 8192, 8192, WT_DTYPE_BF16);
    assert_near(price(&capped, prefill).time_ns, sqrt(700.0 / 400) * price(&full, prefill).time_ns, 0.02);
    assert_near(price(&capped, decode).time_ns, price(&full, decode).time_ns, 0.01);
}

static void correcting_errors_in_gddr_costs_bandwidth(void **state)
{
    (void)state;
    struct wt_gpu corrected = gpu_named("l40s"), plain = corrected;
    plain.nvidia_smi_memory_mib = 49140;
    struct wt_op op = stream(1 << 30, 0);
    assert_near(price(&plain, op).time_ns, 0.85 * price(&corrected, op).time_ns, 0.01);
}

static void attention_floor_counts_visible_keys(void **state)
{
    (void)state;
    struct wt_gpu h100 = gpu_named("h100-sxm");
    /* 16 x (8192 keys x 8 heads + 32 heads of query) x 512 bytes = 537,133,056, at 3352 a nanosecond. */
    struct batch batch = equal_batch(16, 1, 8192);
    assert_int_equal(price(&h100, attention(&batch)).floor_ns, 160243);
    batch.window = 1024; /* 67,371,008 bytes. */
    assert_int_equal(price(&h100, attention(&batch)).floor_ns, 20099);
    /* (1024 x 3072 + 1024 x 1025 / 2) pairs x 32 heads x 512 operations = 6.0138e10, at 989,000. */
    batch = equal_batch(1, 1024, 4096);
    assert_int_equal(price(&h100, attention(&batch)).floor_ns, 60807);
    struct wt_op bidirectional = attention(&batch); /* 1024 x 4096 pairs. */
    bidirectional.attention.causal = false;
    assert_int_equal(price(&h100, bidirectional).floor_ns, 69484);
}

static void a_lone_long_decode_is_split_over_the_sms(void **state)
{
    (void)state;
    struct batch batch = equal_batch(1, 1, 65536);
    for (const char *const *id = (const char *[]){"h100-sxm", "a100-sxm-80gb", NULL}; *id; id++) {
        struct wt_gpu gpu = gpu_named(*id);
        assert_true(demand(&gpu, attention(&batch)).sm.split);
        assert_true(attention_ns(&gpu, &batch) < 2 * price(&gpu, attention(&batch)).floor_ns);
    }
}

static void one_prefill_stops_flash_attention_2_packing(void **state)
{
    (void)state;
    struct wt_gpu a100 = gpu_named("a100-sxm-80gb"), h100 = gpu_named("h100-sxm");
    struct batch decodes = equal_batch(64, 1, 2048), mixed = decodes;
    add(&mixed, 1, 16, 16);
    assert_true(attention_ns(&a100, &mixed) > 1.8 * attention_ns(&a100, &decodes));
    assert_true(attention_ns(&h100, &mixed) < 1.1 * attention_ns(&h100, &decodes));
}

static void a_cached_prefix_saves_time(void **state)
{
    (void)state;
    struct batch whole = equal_batch(1, 4096, 4096), rest = equal_batch(1, 512, 4096),
                 alone = equal_batch(1, 512, 512);
    for (size_t i = 0; i < wt_gpu_count(); i++) {
        assert_true(attention_ns(wt_gpu_at(i), &rest) < 0.5 * attention_ns(wt_gpu_at(i), &whole));
        assert_true(attention_ns(wt_gpu_at(i), &rest) > 2 * attention_ns(wt_gpu_at(i), &alone));
    }
}

static void the_busiest_sm_has_whole_tiles(void **state)
{
    (void)state;
    struct wt_schedule equal = {0}, ragged = {0};
    wt_schedule_add(&equal, 101, 10);
    assert_near(wt_schedule_busiest(&equal, 100).blocks, 20, 1e-6);
    assert_near(wt_schedule_busiest(&equal, 100).balance, 0.505, 1e-6);
    wt_schedule_add(&ragged, 1000, 2);
    assert_near(wt_schedule_busiest(&ragged, 100).blocks, 20, 1e-6);
    wt_schedule_add(&ragged, 1, 500);
    assert_near(wt_schedule_busiest(&ragged, 100).blocks, 500, 1e-6);
}

static void streaming_is_bound_by_launch_blocks_or_dram(void **state)
{
    (void)state;
    struct wt_gpu h100 = gpu_named("h100-sxm");
    assert_in_range(price(&h100, stream(0, 0)).time_ns, 1400, 2500);
    assert_true(price(&h100, stream(8192, 1)).share < 0.05);
    assert_true(price(&h100, stream(1 << 20, 1)).time_ns > 10 * price(&h100, stream(1 << 20, 256)).time_ns);
    assert_int_equal(price(&h100, stream(1 << 30, 0)).floor_ns, 640657); /* 2^31 / 3352. */
    assert_true(price(&h100, stream(1 << 30, 0)).share > 0.95);
    struct wt_op small = {WT_OP_UNKNOWN, .unknown = {1, 32, 0}},
                 large = {WT_OP_UNKNOWN, .unknown = {1 << 16, 1024, 0}};
    assert_in_range(price(&h100, small).time_ns, 1400, 2600);
    assert_int_equal(price(&h100, large).floor_ns, 640657);
}

static void copies_run_at_their_links_rate(void **state)
{
    (void)state;
    struct wt_gpu h100 = gpu_named("h100-sxm"), l4 = gpu_named("l4");
    const int64_t bytes = 28800000000;
    assert_int_equal(price(&h100, copy(bytes, WT_COPY_TO_DEVICE, false)).floor_ns, bytes / 64);
    assert_int_equal(price(&h100, copy(bytes, WT_COPY_PEER, false)).floor_ns, bytes / 450);
    struct wt_gpu in_fours = gpu_named("h200-nvl");
    assert_in_range(price(&in_fours, copy(bytes, WT_COPY_PEER, false)).floor_ns, bytes / 150 - 1,
                    bytes / 150);
    assert_int_equal(price(&l4, copy(bytes, WT_COPY_PEER, false)).floor_ns, bytes / 32);
    assert_int_equal(price(&l4, copy(bytes, WT_COPY_FILL, false)).floor_ns, bytes / 300);
    assert_int_equal(price(&l4, copy(bytes, WT_COPY_ON_DEVICE, false)).floor_ns, 2 * bytes / 300);
    assert_true(price(&h100, copy(bytes, WT_COPY_TO_HOST, true)).time_ns >
                2 * price(&h100, copy(bytes, WT_COPY_TO_HOST, false)).time_ns);
}

static void degenerate_sizes_have_sane_prices(void **state)
{
    (void)state;
    static const int64_t sizes[] = {INT64_MIN, -1, 0, 1, INT32_MAX, INT64_MAX};
    static const int32_t lengths[] = {-1, 0, 1, 7, INT32_MAX};
    struct wt_random random = {1};
#define ANY(values) values[wt_random_below(&random, WT_COUNT(values))]
    for (int round = 0; round < 10 * ROUNDS; round++) {
        const struct wt_gpu *gpu = any_gpu(&random);
        struct wt_op op = gemm(ANY(sizes), ANY(sizes), ANY(sizes), wt_random_below(&random, WT_DTYPE_COUNT));
        op.gemm.batch = ANY(sizes);
        price(gpu, op);
        price(gpu, (struct wt_op){WT_OP_ELEMENTWISE,
                                  .elementwise = {ANY(sizes), ANY(sizes), ANY(sizes), ANY(sizes)}});
        price(gpu, (struct wt_op){WT_OP_UNKNOWN, .unknown = {ANY(sizes), ANY(sizes), ANY(sizes)}});
        price(gpu, copy(ANY(sizes), wt_random_below(&random, WT_COPY_FILL + 1), round % 2));
        int32_t query[] = {ANY(lengths), ANY(lengths)}, context[] = {ANY(lengths), ANY(lengths)};
        price(gpu,
              (struct wt_op){WT_OP_ATTENTION, wt_random_below(&random, WT_IMPL_COUNT),
                             .attention = {round % 3, query, context, ANY(lengths), ANY(lengths),
                                           ANY(lengths), ANY(lengths), ANY(lengths), .causal = round % 2}});
    }
#undef ANY
}

/* A step up in size can land on a better tiling, as on real GPUs, but never by much. */
static void gemms_and_streams_grow_with_size(void **state)
{
    (void)state;
    struct wt_random random = {2};
    for (int round = 0; round < ROUNDS; round++) {
        const struct wt_gpu *gpu = any_gpu(&random);
        int64_t size[3] = {any_size(&random, 14), any_size(&random, 17), any_size(&random, 16)};
        struct wt_price before = price(gpu, gemm(size[0], size[1], size[2], WT_DTYPE_FP16));
        assert_true(before.time_ns >= 2.0 * size[1] * size[2] / gpu->memory_gb_per_s);
        size[round % 3] += any_size(&random, log2(size[round % 3]));
        assert_true(price(gpu, gemm(size[0], size[1], size[2], WT_DTYPE_FP16)).time_ns >=
                    0.99 * before.time_ns);
        int64_t bytes = any_size(&random, 32), blocks = any_size(&random, 16);
        assert_true(price(gpu, stream(bytes + bytes / 8, blocks)).time_ns >=
                    price(gpu, stream(bytes, blocks)).time_ns);
    }
}

static void attention_grows_with_context(void **state)
{
    (void)state;
    struct wt_random random = {3};
    for (int round = 0; round < ROUNDS; round++) {
        const struct wt_gpu *gpu = any_gpu(&random);
        struct batch batch = any_batch(&random);
        int64_t before_ns = attention_ns(gpu, &batch);
        for (int i = 0; i < batch.count; i++)
            batch.context[i] = 2 * batch.context[i] + 256;
        /* A short sequence can gain a little by becoming long enough to split. */
        assert_true(attention_ns(gpu, &batch) >= 0.9 * before_ns);
        for (int i = 0; i < batch.count; i++)
            batch.context[i] *= 8;
        /* Unless idle SMs take all that was added. */
        struct wt_price after = price(gpu, attention(&batch));
        assert_true(batch.window || after.share < 0.5 || after.time_ns > before_ns);
    }
}

static void padding_and_order_do_not_matter(void **state)
{
    (void)state;
    struct wt_random random = {4};
    for (int round = 0; round < ROUNDS; round++) {
        const struct wt_gpu *gpu = any_gpu(&random);
        struct batch batch = any_batch(&random), reversed = batch;
        reversed.count = 0;
        add(&reversed, 8, 0, 0);
        for (int i = batch.count - 1; i >= 0; i--)
            add(&reversed, 1, batch.query[i], batch.context[i]);
        add(&reversed, 8, 0, 5000); /* A stale context length. */
        assert_near(attention_ns(gpu, &reversed), attention_ns(gpu, &batch), 1e-3);
    }
}

static struct wt_price on_h200(struct wt_op op)
{
    struct wt_gpu gpu = gpu_named("h200-sxm");
    return wt_price_op(&gpu, &op, wt_shipped_constants(&gpu));
}

static void a_linear_decode_reads_and_writes_its_state(void **state)
{
    (void)state;
    struct wt_op op = {WT_OP_LINEAR_ATTENTION, .linear = {WT_RECURRENCE_GATED_DELTA, WT_LINEAR_UPDATE, 256,
                                                          256, 0, 16, 128, 32, 128, 4, false}};
    double state_ns = 256.0 * 32 * 128 * 128 * 4 / 4800;
    assert_near(on_h200(op).floor_ns, 2 * state_ns, 0.02);
    op.linear.narrow_state = true;
    assert_near(on_h200(op).floor_ns, state_ns, 0.02);
    op.linear.tokens = 3 * op.linear.sequences;
    assert_near(on_h200(op).floor_ns, 2 * state_ns, 0.03);
}

static void a_fused_scan_takes_as_long_as_its_longest_sequence(void **state)
{
    (void)state;
    struct wt_op op = {WT_OP_LINEAR_ATTENTION, .linear = {WT_RECURRENCE_GATED_DELTA, WT_LINEAR_SCAN, 1, 8192,
                                                          0, 4, 128, 8, 128, 4, false}};
    double one_ns = (double)on_h200(op).time_ns;
    op.linear.sequences = 4;
    assert_true(on_h200(op).time_ns < 0.3 * one_ns);
    op.linear.longest_tokens = 8189;
    assert_near(on_h200(op).time_ns, one_ns, 0.01);
}

static void only_the_indexer_grows_with_a_long_context(void **state)
{
    (void)state;
    for (int split = 0; split < 2; split++) {
        double ns[2][2];
        for (int i = 0; i < 2; i++) {
            struct wt_op op = {WT_OP_SPARSE_ATTENTION, .sparse = {WT_SPARSE_ATTEND, .heads = 64, 576, 512,
                                                                  2048, WT_DTYPE_FP8, split}};
            wt_sparse_add_sequences(&op.sparse, 64, split ? 1 : 64, i ? 131072 : 32768);
            ns[0][i] = (double)on_h200(op).time_ns;
            op.sparse.part = WT_SPARSE_SCORES;
            op.sparse.head_dim = 128;
            ns[1][i] = (double)on_h200(op).time_ns;
        }
        assert_near(ns[0][1], ns[0][0], 0.001);
        assert_true(ns[1][1] > 3.3 * ns[1][0] && ns[1][1] <= 4 * ns[1][0]); /* A launch's own time stays. */
    }
}

static void an_all_to_all_sends_a_copy_for_each_expert(void **state)
{
    (void)state;
    struct wt_op op = {WT_OP_ALL_TO_ALL, .all_to_all = {WT_EXCHANGE_LOW_LATENCY, false, 4096, 7168, 256, 8, 8,
                                                        8, 0, WT_DTYPE_FP8}};
    double near_ns = (double)on_h200(op).time_ns;
    assert_near(near_ns, 4096.0 * 7168 * 8 * 7 / 8 / (0.72 * 450), 0.03);
    op.all_to_all.gpus = 32;
    assert_true(on_h200(op).time_ns > 5 * near_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gemm_floor_is_the_busiest_pipeline),
        cmocka_unit_test(a_missing_type_runs_as_a_wider_one),
        cmocka_unit_test(a_narrow_gemm_splits_its_sum),
        cmocka_unit_test(a_low_power_limit_slows_arithmetic_only),
        cmocka_unit_test(correcting_errors_in_gddr_costs_bandwidth),
        cmocka_unit_test(attention_floor_counts_visible_keys),
        cmocka_unit_test(a_lone_long_decode_is_split_over_the_sms),
        cmocka_unit_test(one_prefill_stops_flash_attention_2_packing),
        cmocka_unit_test(a_cached_prefix_saves_time),
        cmocka_unit_test(the_busiest_sm_has_whole_tiles),
        cmocka_unit_test(streaming_is_bound_by_launch_blocks_or_dram),
        cmocka_unit_test(copies_run_at_their_links_rate),
        cmocka_unit_test(degenerate_sizes_have_sane_prices),
        cmocka_unit_test(gemms_and_streams_grow_with_size),
        cmocka_unit_test(attention_grows_with_context),
        cmocka_unit_test(a_linear_decode_reads_and_writes_its_state),
        cmocka_unit_test(a_fused_scan_takes_as_long_as_its_longest_sequence),
        cmocka_unit_test(only_the_indexer_grows_with_a_long_context),
        cmocka_unit_test(an_all_to_all_sends_a_copy_for_each_expert),
        cmocka_unit_test(padding_and_order_do_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
