/* The built-in model: properties of its predictions on every GPU, and of the prices that the emulator takes
 * from it. */
#include "base/random.h"
#include "model/learned/pricer.h"
#include "model/learned/row_ops.h"
#include "model/learned/stage.h"
#include "tests/unit/scratch.h"

#include <math.h>

enum { ROUNDS = 6000 };

#define ANY(array) (array)[wt_random_below(random, WT_COUNT(array))]
#define ROW(id, kind, ...)                                                                                   \
    plain((struct wt_row){.table = WT_TABLE_##kind, .gpu = gpu_named(id), .shape = {__VA_ARGS__}})

static const struct wt_gpu *gpu_named(const char *id)
{
    size_t i = 0;
    while (strcmp(wt_gpu_at(i)->id, id) != 0)
        i++;
    return wt_gpu_at(i);
}

static struct wt_row plain(struct wt_row row)
{
    for (int i = 0; i < WT_LABEL_COUNT; i++)
        row.labels[i] = "";
    if (row.table < WT_TABLE_COPIES)
        row.labels[WT_LABEL_DTYPE] = "bf16";
    if (row.table >= WT_TABLE_PREFILL && row.table <= WT_TABLE_MLA)
        row.labels[WT_LABEL_KV_DTYPE] = "bf16";
    return row;
}

static struct wt_row with(struct wt_row row, enum wt_label label, const char *text)
{
    row.labels[label] = text;
    return row;
}

static struct wt_prediction predict(struct wt_row row)
{
    return wt_predict_row(wt_model_shipped(), &row);
}

static struct wt_price price(const char *gpu, struct wt_op op)
{
    return wt_model_price(wt_model_shipped(), gpu_named(gpu), &op);
}

/* From 1 to 2^31, with both ends likely. */
static int64_t any_size(struct wt_random *random)
{
    return (int64_t)exp2(fmin(fmax(35 * wt_random_unit(random) - 2, 0), 31));
}

static struct wt_row any_row(struct wt_random *random)
{
    static const char *const dtypes[] = {"bf16",      "fp16",  "fp32",    "fp8",
                                         "fp8_block", "nvfp4", "int4_wo", "int8_wo"};
    static const char *const kernels[] = {"",
                                          "add",
                                          "rms_norm",
                                          "sample_greedy",
                                          "triton",
                                          "flashinfer",
                                          "pinned_host_to_device",
                                          "causal_conv1d_fn",
                                          "deepep_normal",
                                          "deepep_low_latency"};
    static const char *const variants[] = {
        "",        "power_law_1.2", "power_law_3",  "decode",      "all_reduce", "all_to_all",
        "prefill", "attention",     "index_scores", "index_top_k", "dispatch",   "combine"};
    static const char *const engines[] = {"", "vllm", "sglang", "another"};
    enum wt_table_kind table = wt_random_below(random, WT_TABLE_COUNT);
    for (;;) {
        struct wt_row row =
            plain((struct wt_row){.table = table, .gpu = wt_gpu_at(wt_random_below(random, wt_gpu_count()))});
        for (int i = 0; wt_table_shape_name(table, i); i++)
            row.shape[i] = any_size(random);
        row.labels[WT_LABEL_DTYPE] = ANY(dtypes);
        row.labels[WT_LABEL_KERNEL] = ANY(kernels);
        row.labels[WT_LABEL_VARIANT] = ANY(variants);
        row.labels[WT_LABEL_ENGINE] = ANY(engines);
        if (table == WT_TABLE_LINEAR)
            row.labels[WT_LABEL_FORM] = wt_random_below(random, 2) ? "gdn" : "kda";
        if (wt_row_check(&row, NULL) == 0)
            return row;
    }
}

static void no_prediction_is_nan_or_below_its_floor(void **state)
{
    (void)state;
    struct wt_random random = {1};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        struct wt_row row = any_row(&random);
        struct wt_prediction prediction = predict(row);
        assert_true(isfinite(prediction.time_ns) && prediction.time_ns > 0);
        assert_true(prediction.floor_ns >= 0 && prediction.time_ns >= prediction.floor_ns);
        /* No table has a size of 2^31, but for messages. */
        for (int i = row.table >= WT_TABLE_COLLECTIVES; i < WT_ROW_SHAPE_FIELDS; i++)
            assert_false(row.shape[i] == INT64_C(1) << 31 && prediction.provenance == WT_PROVENANCE_LEARNED);
    }
}

static void no_price_is_below_its_floor_and_remembering_changes_none(void **state)
{
    (void)state;
    struct wt_random random = {2};
    struct wt_pricer *pricer = wt_alloc(1, sizeof *pricer);
    *pricer = (struct wt_pricer){wt_model_shipped(), .gpu = gpu_named("h200-sxm")};
    struct wt_row row = any_row(&random);
    for (int round = 0; round < ROUNDS; round++) {
        /* Mostly a neighbour of the last op, which a key that lacks a field would mistake for it. */
        if (round % 8 == 0)
            row = any_row(&random);
        row.shape[wt_random_below(&random, WT_ROW_SHAPE_FIELDS)] = any_size(&random);
        struct wt_row_ops ops;
        wt_row_ops(&row, &ops);
        if (ops.main.kind == WT_OP_ATTENTION && round % 2)
            ops.main.attention.repeats = NULL;
        struct wt_price pure = wt_model_price(pricer->model, pricer->gpu, &ops.main);
        assert_in_range(pure.floor_ns, 0, pure.time_ns);
        assert_true(pure.time_ns > 0 && pure.share > 0 && pure.share <= 1 && isfinite(pure.energy_j));
        for (int again = 0; again < 2; again++)
            assert_int_equal(wt_pricer_price(pricer, &ops.main).time_ns, pure.time_ns);
    }
    free(pricer);
}

static void provenance_tells_what_was_measured(void **state)
{
    (void)state;
    struct wt_row measured = ROW("h100-sxm", GEMM, 100, 4096, 4096);
    assert_int_equal(predict(measured).provenance, WT_PROVENANCE_LEARNED);
    assert_int_equal(predict(with(measured, WT_LABEL_DTYPE, "int4_wo")).provenance, WT_PROVENANCE_ANALYTICAL);
    assert_int_equal(predict(ROW("h100-sxm", GEMM, 1 << 20, 4096, 4096)).provenance,
                     WT_PROVENANCE_EXTRAPOLATED);
    assert_int_equal(predict(ROW("h100-sxm", GEMM, 100, 1 << 20, 4096)).provenance,
                     WT_PROVENANCE_EXTRAPOLATED);
    assert_int_equal(predict(ROW("h100-nvl", GEMM, 100, 4096, 4096)).provenance, WT_PROVENANCE_EXTRAPOLATED);
    assert_int_equal(predict(ROW("h100-sxm", DECODE, 8, 2048, 32, 8, 128)).provenance, WT_PROVENANCE_LEARNED);
    assert_int_equal(predict(ROW("h100-sxm", DECODE, 8, 1 << 24, 32, 8, 128)).provenance,
                     WT_PROVENANCE_EXTRAPOLATED);
}

static void far_outside_the_data_time_follows_the_work(void **state)
{
    (void)state;
    const struct {
        struct wt_row row;
        int field;
        double growth;
    } cases[] = {
        {ROW("t4", GEMM, 1 << 24, 4096, 4096), 0, 16},
        {ROW("t4", GEMM, 16, 1 << 24, 8192), 1, 16},
        {ROW("t4", GEMM, 4096, 4096, 1 << 24), 2, 16},
        {ROW("t4", PREFILL, 1, 1 << 22, 32, 8, 128), 1, 256},
        {ROW("t4", DECODE, 1 << 20, 4096, 32, 8, 128), 0, 16},
        {ROW("t4", DECODE, 64, 1 << 24, 32, 8, 128), 1, 16},
        {ROW("t4", MLA, 1 << 20, 1, 4096, 16, 576, 512), 0, 16},
        {ROW("t4", MOE, 1 << 24, 4096, 1536, 128, 8, 1, 1, 1), 0, 16},
        {with(ROW("t4", ELEMENTWISE, 1 << 24, 4096), WT_LABEL_KERNEL, "rms_norm"), 0, 16},
        {with(ROW("t4", COLLECTIVES, INT64_C(1) << 36, 8, 8), WT_LABEL_VARIANT, "all_reduce"), 0, 16},
    };
    for (size_t gpu = 0; gpu < wt_gpu_count(); gpu++) {
        for (size_t i = 0; i < WT_COUNT(cases); i++) {
            struct wt_row row = cases[i].row;
            row.gpu = wt_gpu_at(gpu);
            double before_ns = predict(row).time_ns;
            row.shape[cases[i].field] *= 16;
            double growth = predict(row).time_ns / before_ns;
            if (fabs(growth / cases[i].growth - 1) > 0.1)
                fail_msg("case %zu on %s grows %.1f times", i, row.gpu->id, growth);
        }
    }
}

static void an_unmeasured_version_is_taken_for_the_newest(void **state)
{
    (void)state;
    struct wt_row row = with(ROW("h200-sxm", GEMM, 2048, 8192, 8192), WT_LABEL_ENGINE, "vllm");
    double newest_ns = predict(with(row, WT_LABEL_VERSION, "0.24.0")).time_ns;
    assert_true(predict(with(row, WT_LABEL_VERSION, "0.35.0")).time_ns == newest_ns);
    assert_true(predict(with(row, WT_LABEL_VERSION, "0.22.0")).time_ns != newest_ns);
}

static void a_server_is_slower_than_a_burst_only_at_the_power_limit(void **state)
{
    (void)state;
    for (const char *const *id = (const char *[]){"h100-sxm", "h200-sxm", "b200", NULL}; *id; id++) {
        for (int64_t m = 1; m <= 2048; m *= 2048) {
            struct wt_op op = {WT_OP_GEMM, .gemm = {m, 8192, 8192, .batch = 1}};
            double slowdown = price(*id, op).time_ns /
                              predict(with(ROW(*id, GEMM, m, 8192, 8192), WT_LABEL_ENGINE, "vllm")).time_ns;
            assert_float_equal(slowdown, m == 1 ? 1 : 1.14, m == 1 ? 0.06 : 0.11);
        }
    }
}

/* Its launches together cost about what the row does, and none of them all of it. */
static void a_rows_work_is_charged_once(void **state)
{
    (void)state;
    struct wt_row rows[] = {
        with(ROW("h100-sxm", GEMM, 16, 6144, 4096), WT_LABEL_DTYPE, "fp8"),
        ROW("h100-sxm", DECODE, 1, 64, 32, 8, 128), ROW("h100-sxm", DECODE, 64, 2048, 32, 8, 128),
        with(ROW("h100-sxm", MOE, 64, 4096, 1536, 128, 8, 1, 1, 1), WT_LABEL_VARIANT, "balanced")};
    for (size_t i = 0; i < WT_COUNT(rows); i++) {
        struct wt_row_ops ops;
        wt_row_ops(&rows[i], &ops);
        double row_ns = predict(with(rows[i], WT_LABEL_ENGINE, "vllm")).time_ns,
               main_ns = price("h100-sxm", ops.main).time_ns,
               all_ns = main_ns + wt_row_analyse(&rows[i], wt_shipped_constants(rows[i].gpu)).others_ns;
        assert_true(main_ns < row_ns - 1000);
        assert_float_equal(all_ns / row_ns, 1, 0.1);
    }
}

static struct wt_op all_reduce(enum wt_op_impl impl, int64_t bytes, int32_t gpus)
{
    return (struct wt_op){WT_OP_COLLECTIVE, impl, .collective = {WT_COLLECTIVE_ALL_REDUCE, bytes, gpus, gpus},
                          .back_to_back = true};
}

static void a_collective_costs_what_its_own_kernel_was_measured_at(void **state)
{
    (void)state;
    for (int64_t bytes = 1 << 13; bytes <= 1 << 28; bytes *= 8) {
        struct wt_row row = with(ROW("b200", COLLECTIVES, bytes, 8, 8), WT_LABEL_VARIANT, "all_reduce");
        row.labels[WT_LABEL_DTYPE] = "";
        struct wt_row engines = with(with(row, WT_LABEL_ENGINE, "vllm"), WT_LABEL_TIMING, "graph");
        struct wt_price nccl = price("b200", all_reduce(WT_IMPL_UNSPECIFIED, bytes, 8)),
                        own = price("b200", all_reduce(WT_IMPL_PEER_MEMORY, bytes, 8));
        assert_true(nccl.provenance == WT_PROVENANCE_LEARNED && own.provenance == WT_PROVENANCE_LEARNED);
        assert_float_equal(nccl.time_ns / predict(with(row, WT_LABEL_KERNEL, "nccl")).time_ns, 1, 0.001);
        assert_float_equal(own.time_ns / predict(with(engines, WT_LABEL_KERNEL, "engine_all_reduce")).time_ns,
                           1, 0.001);
    }
}

/* An H20 has the H100's links, and was measured only with NCCL on 4 and 8 GPUs. */
static void an_unmeasured_collective_is_priced_as_on_a_like_gpu(void **state)
{
    (void)state;
    for (int64_t bytes = 1 << 13; bytes <= 1 << 28; bytes *= 8) {
        struct wt_op ops[] = {all_reduce(WT_IMPL_UNSPECIFIED, bytes, 2),
                              all_reduce(WT_IMPL_PEER_MEMORY, bytes, 2),
                              all_reduce(WT_IMPL_PEER_MEMORY, bytes, 8)};
        for (size_t i = 0; i < WT_COUNT(ops); i++) {
            struct wt_price borrowed = price("h20", ops[i]);
            assert_int_equal(borrowed.provenance, WT_PROVENANCE_EXTRAPOLATED);
            assert_float_equal((double)borrowed.time_ns / price("h100-sxm", ops[i]).time_ns, 1, 0.25);
        }
    }
}

static void a_ragged_batch_is_priced_by_its_own_lengths(void **state)
{
    (void)state;
    enum { BATCH = 256 };
    int32_t query[BATCH], even[BATCH], ragged[BATCH];
    for (int i = 0; i < BATCH; i++) {
        query[i] = 1;
        even[i] = 2048;
        ragged[i] = i ? 1024 : 2048 * BATCH - 1024 * (BATCH - 1);
    }
    struct wt_op op = {WT_OP_ATTENTION, .attention = {BATCH, query, even, 32, 8, 128, 128, .causal = true}},
                 other = op;
    other.attention.context_tokens = ragged;
    /* FlashAttention 3 splits the long one over the SMs. FlashAttention 2 splits nothing in so large a batch.
     */
    assert_float_equal((double)price("h100-sxm", other).time_ns / price("h100-sxm", op).time_ns, 1, 0.3);
    assert_true(price("a100-sxm-80gb", other).time_ns > 2 * price("a100-sxm-80gb", op).time_ns);
}

static void fp8_is_not_slower_where_weights_dominate(void **state)
{
    (void)state;
    for (size_t i = 0; i < wt_gpu_count(); i++) {
        const struct wt_gpu *gpu = wt_gpu_at(i);
        for (int64_t tokens = 1; tokens <= 64 && gpu->fp8_tflops > 0; tokens *= 4) {
            struct wt_op wide[] = {{WT_OP_GEMM, .gemm = {tokens, 28672, 4096, .batch = 1}},
                                   {WT_OP_MOE, .moe = {tokens, 4096, 14336, 8, 2, 2, 1, 1.2, .gated = true}}},
                         narrow[] = {wide[0], wide[1]};
            narrow[0].gemm.dtype = narrow[1].moe.dtype = WT_DTYPE_FP8;
            for (size_t op = 0; op < WT_COUNT(wide); op++)
                if (price(gpu->id, narrow[op]).time_ns > price(gpu->id, wide[op]).time_ns)
                    fail_msg("op %zu of %d tokens on %s", op, (int)tokens, gpu->id);
        }
    }
}

static void the_file_is_small_and_survives_a_round_trip(void **state)
{
    (void)state;
    size_t size, size_again;
    void *bytes = wt_model_encode(wt_model_shipped(), &size);
    struct wt_model *copy = wt_model_decode(bytes, size, "copy", NULL);
    void *bytes_again = wt_model_encode(copy, &size_again);
    assert_in_range(size, 1, 4500000);
    assert_int_equal(size, size_again);
    assert_memory_equal(bytes, bytes_again, size);
    free(bytes);
    free(bytes_again);
    wt_model_free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_prediction_is_nan_or_below_its_floor),
        cmocka_unit_test(no_price_is_below_its_floor_and_remembering_changes_none),
        cmocka_unit_test(provenance_tells_what_was_measured),
        cmocka_unit_test(far_outside_the_data_time_follows_the_work),
        cmocka_unit_test(an_unmeasured_version_is_taken_for_the_newest),
        cmocka_unit_test(a_server_is_slower_than_a_burst_only_at_the_power_limit),
        cmocka_unit_test(a_rows_work_is_charged_once),
        cmocka_unit_test(a_collective_costs_what_its_own_kernel_was_measured_at),
        cmocka_unit_test(an_unmeasured_collective_is_priced_as_on_a_like_gpu),
        cmocka_unit_test(a_ragged_batch_is_priced_by_its_own_lengths),
        cmocka_unit_test(fp8_is_not_slower_where_weights_dominate),
        cmocka_unit_test(the_file_is_small_and_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
