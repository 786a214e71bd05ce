#include "base/random.h"
#include "model/step/bins.h"
#include "model/step/curve.h"
#include "model/step/step.h"
#include "tests/unit/scratch.h"

#include <math.h>
#include <string.h>

/* A slope, with a jump of a fifth at a size that is not round. */
static double slope_with_jump(void *evaluations, uint32_t curve, uint32_t x, void *point)
{
    ++*(int *)evaluations;
    return *(double *)point = (curve + 1.0) * (1000.0 + x) * (x >= 3333 ? 1.2 : 1);
}

static void a_curve_keeps_its_jumps_and_evaluates_few_points(void **state)
{
    (void)state;
    int evaluations = 0, unused = 0;
    struct wt_curves curves = {slope_with_jump, &evaluations, .point_bytes = sizeof(double)};
    for (uint32_t i = 0; i <= 40000; i++) {
        uint32_t x = i ? 1 + i / 2 : INT32_MAX;
        struct wt_curve_span span = wt_curve_at(&curves, i % 2, x, x / 32, 0.01);
        double low = *(const double *)span.low, high = *(const double *)span.high;
        assert_true(
            fabs((low + (high - low) * span.weight) / slope_with_jump(&unused, i % 2, x, &(double){0}) - 1) <
            2e-3);
    }
    assert_in_range(evaluations, 100, 4000);
    wt_curves_release(&curves);
}

static void merged_decodes_cost_the_same(void **state)
{
    (void)state;
    enum { SEQUENCES = 200 };
    struct wt_random random = {1};
    struct wt_length_bins bins = {0};
    int32_t queries[SEQUENCES], contexts[SEQUENCES];
    for (size_t g = 0; g < wt_gpu_count(); g++) {
        for (int i = 0; i < SEQUENCES; i++) {
            contexts[i] = 1 + (int32_t)wt_random_below(&random, 4096);
            queries[i] = i == 50 && g % 2 ? contexts[i] : 1;
        }
        struct wt_op op = {WT_OP_ATTENTION,
                           .attention = {SEQUENCES, queries, contexts, 32, 8, 128, 128, .causal = true}};
        double whole_ns = (double)wt_price_op(wt_gpu_at(g), &op, wt_shipped_constants(wt_gpu_at(g))).time_ns;
        wt_merge_decodes(&bins, &op.attention);
        assert_in_range(op.attention.sequences, 20, 33);
        assert_true(fabs((double)wt_price_op(wt_gpu_at(g), &op, wt_shipped_constants(wt_gpu_at(g))).time_ns /
                             whole_ns -
                         1) < 1e-3);
    }
    free(bins.room.items);
}

static void quick_prices_do_not_depend_on_their_order(void **state)
{
    (void)state;
    enum { STEPS = 200 };
    struct wt_error err;
    struct wt_llm llm;
    struct wt_gpu gpu;
    assert_ok(wt_llm_load(&llm, "gemma-2-9b", &err) || wt_gpu_find("h100-sxm", &gpu, &err), &err);
    double times_ns[2][STEPS];
    for (int pass = 0; pass < 2; pass++) {
        struct wt_stepper *stepper =
            wt_stepper_new(&llm, &(struct wt_layout){.pp = 2}, &gpu, wt_model_shipped(), &err);
        assert_non_null(stepper);
        for (int32_t n = 0; n < STEPS; n++) {
            int32_t i = pass ? STEPS - 1 - n : n, queries[] = {1, 600 + 7 * i},
                    contexts[] = {1 + 40 * i, 3000};
            times_ns[pass][i] =
                wt_step_quick(stepper, &(struct wt_batch){2, queries, contexts, 0, 2, 0}).time_ns;
        }
        struct wt_batch empty = {0};
        assert_true(wt_step_quick(stepper, &empty).time_ns == 0 &&
                    wt_step_cost(stepper, &empty).time_ns == 0);
        assert_true(wt_step_run(stepper, &empty, 10).growth == 0);
        wt_stepper_free(stepper);
    }
    assert_memory_equal(times_ns[0], times_ns[1], sizeof times_ns[0]);
    wt_llm_free(&llm);
}

static void check_batch(struct wt_stepper *stepper, struct wt_random *random, const struct wt_gpu *gpu)
{
    enum { MOST = 40 };
    int32_t queries[MOST], contexts[MOST], count = 1 + (int32_t)wt_random_below(random, MOST);
    for (int32_t i = 0; i < count; i++) {
        contexts[i] = (int32_t)exp2(20 * wt_random_unit(random));
        queries[i] = wt_random_below(random, 20) ? 1 : 1 + (int32_t)wt_random_below(random, contexts[i]);
    }
    struct wt_batch batch = {count, queries, contexts, .sampled = count};
    struct wt_step_cost exact = wt_step_cost(stepper, &batch), quick = wt_step_quick(stepper, &batch);
    assert_true(exact.time_ns > 0 && exact.time_ns <= exact.total_ns && isfinite(exact.total_ns));
    assert_true(exact.energy_j > 0 && exact.energy_j / exact.time_ns * 1e9 <= 1.001 * gpu->tdp_w);
    assert_true(fabs(quick.total_ns / exact.total_ns - 1) < 0.05);
}

static void any_deployment_is_priced_or_refused(void **state)
{
    (void)state;
    static const char *const quantizations[] = {NULL, NULL, "fp8", "fp8_per_block", "awq", "modelopt_fp4"};
    struct wt_random random = {2};
    int priced = 0;
    for (int trial = 0; trial < 600; trial++) {
        struct wt_error err;
        struct wt_llm llm;
        assert_ok(wt_llm_load(&llm, wt_llm_preset_summary(trial % wt_llm_preset_count()).name, &err), &err);
        const struct wt_gpu *gpu = wt_gpu_at(wt_random_below(&random, wt_gpu_count()));
        struct wt_layout layout = {.tp = 1 << wt_random_below(&random, 5), .routing_skew = -1};
        layout.pp = 1 + (int32_t)wt_random_below(&random, 3);
        layout.dp = 1 << wt_random_below(&random, 3);
        layout.ep = wt_random_below(&random, 4) ? 1 : layout.tp * layout.dp;
        layout.quantization = quantizations[wt_random_below(&random, WT_COUNT(quantizations))];
        layout.kv_cache_dtype = wt_random_below(&random, 3) ? NULL : "fp8";
        struct wt_stepper *stepper = wt_stepper_new(&llm, &layout, gpu, wt_model_shipped(), &err);
        if (stepper)
            check_batch(stepper, &random, gpu);
        else
            assert_true(err.status >= WT_BAD_INPUT && strstr(err.message, llm.name));
        priced += stepper != NULL;
        wt_stepper_free(stepper);
        wt_llm_free(&llm);
    }
    assert_in_range(priced, 200, 550);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_curve_keeps_its_jumps_and_evaluates_few_points),
        cmocka_unit_test(merged_decodes_cost_the_same),
        cmocka_unit_test(any_deployment_is_priced_or_refused),
        cmocka_unit_test(quick_prices_do_not_depend_on_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
