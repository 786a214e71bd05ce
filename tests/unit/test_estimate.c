/* Properties of the estimator, over seeded deployments whose small caches and budgets force every path. */
#include "base/memory.h"
#include "base/random.h"
#include "sim/engines/list.h"
#include "sim/estimate/estimate.h"
#include "tests/unit/scratch.h"

#include <math.h>

enum { CASES = 150, REQUESTS = 120, MOST_BLOCKS = 6, TWICE = 2 * REQUESTS };
static const int64_t MINUTES_APART_NS = 600000000000;

struct scene {
    struct wt_llm llm;
    struct wt_gpu gpu;
    WT_ARRAY(char *) flags;
    struct wt_request requests[TWICE];
    int64_t block_ids[REQUESTS * MOST_BLOCKS];
    struct wt_workload workload;
    struct wt_deployment deployment;
    struct wt_trial trial;
    struct wt_estimator *estimator;
};

static int32_t draw(struct wt_random *random, int32_t low, int32_t high)
{
    return low + (int32_t)wt_random_below(random, (uint64_t)high - (uint64_t)low + 1);
}

static void draw_flags(struct scene *scene, struct wt_random *random, bool vllm)
{
    static const char *const SWITCHES[][2] = {{"--disable-radix-cache", "--no-enable-prefix-caching"},
                                              {"--disable-overlap-schedule", "--no-async-scheduling"},
                                              {"--enable-mixed-chunk", "--long-prefill-token-threshold=100"}};
    int32_t block = 1 << draw(random, 0, 7), tokens = draw(random, 2000, 12000);
    WT_PUSH(scene->flags, wt_format(vllm ? "--block-size=%d" : "--page-size=%d", block));
    WT_PUSH(scene->flags, vllm ? wt_format("--num-gpu-blocks-override=%d", tokens / block)
                               : wt_format("--max-total-tokens=%d", tokens));
    WT_PUSH(scene->flags,
            wt_format(vllm ? "--max-num-seqs=%d" : "--max-running-requests=%d", draw(random, 1, 40)));
    WT_PUSH(scene->flags, wt_format(vllm ? "--max-num-batched-tokens=%d" : "--chunked-prefill-size=%d",
                                    draw(random, 40, 3000)));
    if (!vllm)
        WT_PUSH(scene->flags, wt_format("--schedule-conservativeness=0.%d", draw(random, 1, 9)));
    for (size_t i = 0; i < WT_COUNT(SWITCHES); i++)
        if (draw(random, 0, 2) == 0)
            WT_PUSH(scene->flags, wt_format("%s", SWITCHES[i][vllm]));
    WT_PUSH(scene->flags, NULL);
}

/* The second half is the first again, after a long pause. */
static void draw_workload(struct scene *scene, struct wt_random *random)
{
    int32_t prefix = draw(random, 0, 1) * draw(random, 1, 700), most_gap_us = draw(random, 0, 1) * 40000;
    int64_t at_ns = 0;
    for (size_t i = 0; i < REQUESTS; i++) {
        at_ns += 1000 * (int64_t)draw(random, 0, most_gap_us);
        scene->requests[i] = (struct wt_request){at_ns, prefix + draw(random, 1, 1 << draw(random, 0, 12)),
                                                 draw(random, 1, 1 << draw(random, 0, 10)), i * MOST_BLOCKS,
                                                 .block_count = (uint32_t)draw(random, 0, MOST_BLOCKS)};
        scene->requests[REQUESTS + i] = scene->requests[i];
        scene->requests[REQUESTS + i].arrival_ns += MINUTES_APART_NS;
        for (size_t block = 0; block < MOST_BLOCKS; block++)
            scene->block_ids[i * MOST_BLOCKS + block] = draw(random, 0, 2);
    }
    scene->workload = (struct wt_workload){scene->requests, TWICE, scene->block_ids, .prefix_tokens = prefix};
}

static void set_up(struct scene *scene, uint64_t seed, bool alone)
{
    static const char *const MODELS[] = {"llama-3.2-1b", "gemma-3-1b", "qwen3-30b-a3b"};
    static const char *const ROUTERS[] = {"round-robin", "least-loaded", "prefix-aware"};
    struct wt_random random = {seed};
    struct wt_error err = {0};
    bool vllm = draw(&random, 0, 1);
    *scene = (struct scene){0};
    assert_int_equal(wt_llm_load(&scene->llm, MODELS[seed % WT_COUNT(MODELS)], &err), 0);
    assert_int_equal(wt_gpu_find("h200-sxm", &scene->gpu, &err), 0);
    draw_flags(scene, &random, vllm);
    draw_workload(scene, &random);
    int32_t most = alone ? 1 : 3;
    scene->deployment = (struct wt_deployment){&scene->llm,
                                               &scene->gpu,
                                               wt_model_shipped(),
                                               wt_engine_find(vllm ? "vllm" : "sglang", NULL),
                                               ROUTERS[draw(&random, 0, 2)],
                                               .layout = {.tp = 1, .routing_skew = -1},
                                               .host_speed = alone || draw(&random, 0, 1) ? INFINITY : 1,
                                               .engine_flags = scene->flags.items};
    scene->deployment.layout.pp = draw(&random, 1, most);
    scene->deployment.layout.dp = draw(&random, 1, WT_MIN(most, 2));
    scene->trial = (struct wt_trial){&scene->workload, .rate_scale = 1, .list_requests = true};
    scene->trial.replicas = draw(&random, 1, most);
    scene->trial.prefill_replicas = draw(&random, 0, most - 1);
    scene->trial.max_concurrency = draw(&random, 0, 1) * (int64_t)draw(&random, 0, 50);
    scene->estimator = wt_estimator_new(&scene->deployment, &err);
    if (!scene->estimator)
        fail_msg("seed %d: %s", (int)seed, err.message);
}

static void tear_down(struct scene *scene)
{
    wt_estimator_free(scene->estimator);
    WT_EACH(flag, scene->flags)
        free(*flag);
    free(scene->flags.items);
    wt_llm_free(&scene->llm);
}

static json_t *run(struct scene *scene)
{
    json_t *result = json_object();
    struct wt_error err = {0};
    if (wt_estimator_run(scene->estimator, &scene->trial, result, &err))
        fail_msg("%s", err.message);
    return result;
}

static double at(const json_t *result, const char *key)
{
    return json_number_value(json_object_get(result, key));
}

static double of(const json_t *result, const char *key, size_t request)
{
    return json_number_value(json_array_get(json_object_get(result, key), request));
}

static void check_accounts(const struct scene *scene, const json_t *result)
{
    double completed = 0, tokens = 0, streaming_ms = 0;
    for (size_t i = 0; i < TWICE; i++) {
        const struct wt_request *request = &scene->requests[i];
        bool fits = request->prompt_tokens + request->output_tokens <= at(result, "context_tokens");
        assert_int_equal(of(result, "output_lens", i), fits ? request->output_tokens : 0);
        assert_true(!fits ||
                    (of(result, "ttfts", i) > 0 && of(result, "ttfts", i) <= of(result, "e2els", i)));
        completed += fits;
        tokens += of(result, "output_lens", i);
        streaming_ms += 1000 * (of(result, "e2els", i) - of(result, "ttfts", i));
    }
    assert_true(at(result, "completed") == completed && at(result, "failed") == TWICE - completed);
    assert_true(at(result, "gpu_utilization") <= 1 && at(result, "prefix_cache_hit_rate") < 1);
    /* Without host time no chunks merge, so every token has its gap, and they add up. */
    if (isinf(scene->deployment.host_speed))
        assert_true(fabs(at(result, "mean_itl_ms") * (tokens - completed) / streaming_ms - 1) < 1e-9);
}

static void every_token_is_accounted_for_and_runs_repeat(void **state)
{
    (void)state;
    double preemptions = 0, hits = 0, failed = 0;
    for (uint64_t seed = 0; seed < CASES; seed++) {
        struct scene scene;
        set_up(&scene, seed, false);
        json_t *result = run(&scene), *again = run(&scene);
        check_accounts(&scene, result);
        assert_true(json_equal(result, again));
        preemptions += at(result, "preemptions");
        hits += at(result, "prefix_cache_hit_tokens");
        failed += at(result, "failed");
        json_decref(result);
        json_decref(again);
        tear_down(&scene);
    }
    assert_true(preemptions > CASES && hits > 0 && failed > 0);
}

/* With nothing to share, a server that has drained is as good as new. */
static void no_memory_leaks_from_the_cache(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < CASES / 3; seed++) {
        struct scene scene;
        set_up(&scene, seed, true);
        for (size_t i = 0; i < REQUESTS; i++)
            scene.requests[REQUESTS + i].block_count = 0;
        scene.workload.prefix_tokens = 0;
        json_t *used = run(&scene);
        scene.workload.requests += REQUESTS;
        scene.workload.count = REQUESTS;
        json_t *fresh = run(&scene);
        for (size_t i = 0; i < REQUESTS; i++)
            assert_true(of(used, "e2els", REQUESTS + i) == of(fresh, "e2els", i));
        json_decref(used);
        json_decref(fresh);
        tear_down(&scene);
    }
}

static void giving_up_never_changes_a_verdict(void **state)
{
    (void)state;
    int early = 0;
    for (uint64_t seed = 0; seed < CASES / 5; seed++) {
        struct scene scene;
        set_up(&scene, seed, false);
        json_t *whole = run(&scene);
        struct wt_slo slo = {WT_LATENCY_TTFT, "p90", false, 90,
                             at(whole, "p90_ttft_ms") * (seed % 2 ? 1 : 0.5)};
        scene.trial.slos = &slo;
        scene.trial.slo_count = 1;
        json_t *patient = run(&scene);
        scene.trial.give_up = true;
        json_t *hasty = run(&scene);
        assert_true(json_equal(json_object_get(patient, "meets_slo"), json_object_get(hasty, "meets_slo")));
        early += json_is_true(json_object_get(hasty, "gave_up"));
        json_decref(whole);
        json_decref(patient);
        json_decref(hasty);
        tear_down(&scene);
    }
    assert_true(early > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_token_is_accounted_for_and_runs_repeat),
                                       cmocka_unit_test(no_memory_leaks_from_the_cache),
                                       cmocka_unit_test(giving_up_never_changes_a_verdict)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
