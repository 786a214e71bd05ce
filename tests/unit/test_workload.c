#include "tests/unit/scratch.h"
#include "traces/workload.h"

#include <math.h>

static struct wt_error err;

static struct wt_workload make(struct wt_workload_options options)
{
    if (!options.preset && !options.trace && !options.input_len.high)
        options.input_len = options.output_len = (struct wt_length_range){16, 40};
    struct wt_workload workload;
    assert_ok(wt_workload_make(&workload, &options, &err), &err);
    return workload;
}

static void assert_near(double value, double expected, double share)
{
    if (!(fabs(value - expected) <= share * expected))
        fail_msg("%g is not within %g%% of %g", value, 100 * share, expected);
}

static void gaps_are_gamma_and_end_on_time(void **state)
{
    (void)state;
    static const double shapes[] = {0.25, 1, 6};
    for (size_t s = 0; s < WT_COUNT(shapes); s++) {
        struct wt_workload workload = make((struct wt_workload_options){
            .num_prompts = 100000, .request_rate = 8, .burstiness = shapes[s] == 1 ? 0 : shapes[s]});
        double variance = 0;
        int64_t previous_ns = 0;
        for (size_t i = 0; i < workload.count; i++) {
            assert_true(workload.requests[i].arrival_ns >= previous_ns);
            variance += pow((workload.requests[i].arrival_ns - previous_ns) * 8e-9 - 1, 2) / workload.count;
            previous_ns = workload.requests[i].arrival_ns;
        }
        assert_int_equal(previous_ns, 12500000000000);
        assert_near(variance, 1 / shapes[s], 0.05);
        wt_workload_free(&workload);
    }
}

static void extreme_burstiness_still_ends_on_time(void **state)
{
    (void)state;
    static const double shapes[] = {1e-300, 1e-3, 1e300, INFINITY};
    for (size_t s = 0; s < WT_COUNT(shapes); s++) {
        struct wt_workload workload =
            make((struct wt_workload_options){.num_prompts = 4, .request_rate = 2, .burstiness = shapes[s]});
        assert_int_equal(workload.requests[3].arrival_ns, 2000000000);
        wt_workload_free(&workload);
    }
}

static void lengths_fill_their_range_at_any_rate(void **state)
{
    (void)state;
    struct wt_workload burst = make((struct wt_workload_options){0});
    struct wt_workload paced = make((struct wt_workload_options){.request_rate = 3});
    assert_int_equal(burst.count, WT_DEFAULT_NUM_PROMPTS);
    int32_t least = INT32_MAX, most = 0;
    for (size_t i = 0; i < burst.count; i++) {
        assert_int_equal(burst.requests[i].arrival_ns, 0);
        assert_int_equal(burst.requests[i].output_tokens, paced.requests[i].output_tokens);
        least = WT_MIN(least, burst.requests[i].prompt_tokens);
        most = WT_MAX(most, burst.requests[i].prompt_tokens);
    }
    assert_int_equal(least, 16);
    assert_int_equal(most, 40);
    wt_workload_free(&burst);
    wt_workload_free(&paced);
}

static void presets_have_the_means_and_medians_of_their_origin(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        double prompt_mean, output_mean, prompt_median, output_median;
    } origins[] = {{"chat", 1154.7, 211.1, 1020, 129},
                   {"code", 2047.8, 27.9, 1500, 13},
                   {"summarize", 2588.1, 291.4, 2730, 167}};
    for (size_t p = 0; p < WT_COUNT(origins); p++) {
        struct wt_workload workload =
            make((struct wt_workload_options){.preset = origins[p].name, .num_prompts = 200000});
        double prompt = 0, output = 0, short_prompts = 0, short_outputs = 0;
        for (const struct wt_request *r = workload.requests; r < workload.requests + workload.count; r++) {
            assert_true(r->prompt_tokens >= 1 && r->output_tokens >= 1);
            prompt += r->prompt_tokens;
            output += r->output_tokens;
            short_prompts += r->prompt_tokens <= origins[p].prompt_median;
            short_outputs += r->output_tokens <= origins[p].output_median;
        }
        assert_near(prompt / workload.count, origins[p].prompt_mean, 0.025);
        assert_near(output / workload.count, origins[p].output_mean, 0.025);
        assert_near(short_prompts / workload.count, 0.5, 0.04);
        assert_near(short_outputs / workload.count, 0.5, 0.04);
        wt_workload_free(&workload);
    }
    assert_string_equal(wt_workload_preset_name(WT_COUNT(origins)), "agent");
    assert_null(wt_workload_preset_name(WT_COUNT(origins) + 1));
}

enum { PREFIX = 20, BLOCK = 16, SEEDS = 4, REQUESTS = 500 };

static int compare_blocks(const void *a, const void *b)
{
    return memcmp(a, b, BLOCK * sizeof(int32_t));
}

static void prompts_share_the_prefix_and_nothing_else(void **state)
{
    (void)state;
    static int32_t blocks[SEEDS * (REQUESTS + 1)][BLOCK];
    size_t count = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct wt_workload workload =
            make((struct wt_workload_options){.num_prompts = REQUESTS, .prefix_len = PREFIX, .seed = seed});
        int32_t first[PREFIX + 40], ids[PREFIX + 40];
        wt_workload_prompt(&workload, 0, 300, 256, first);
        memcpy(blocks[count++], first, sizeof blocks[0]);
        for (size_t i = 0; i < REQUESTS; i++) {
            wt_workload_prompt(&workload, i, 300, 256, ids);
            assert_memory_equal(ids, first, PREFIX * sizeof *ids);
            for (int t = 0; t < workload.requests[i].prompt_tokens; t++)
                assert_in_range(ids[t], 300, 555);
            memcpy(blocks[count++], ids + PREFIX, sizeof blocks[0]);
        }
        wt_workload_free(&workload);
    }
    qsort(blocks, count, sizeof blocks[0], compare_blocks);
    for (size_t i = 1; i < count; i++)
        assert_memory_not_equal(blocks[i - 1], blocks[i], sizeof blocks[0]);
}

static void bad_options_say_why(void **state)
{
    (void)state;
    static const struct {
        struct wt_workload_options options;
        const char *message;
    } cases[] = {
        {{0}, "give one workload"},
        {{.preset = "chat", .input_len = {1, 1}}, "give one workload"},
        {{.input_len = {1, 1}}, "are both needed"},
        {{.preset = "chats"}, "the presets are chat, code, summarize"},
        {{.preset = "chat", .num_prompts = -1}, "--num-prompts"},
        {{.preset = "chat", .prefix_len = -1}, "shared prefix"},
        {{.preset = "chat", .request_rate = NAN}, "--request-rate"},
        {{.preset = "chat", .request_rate = 1e-12}, "check --request-rate"},
        {{.preset = "chat", .burstiness = -1}, "--burstiness"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_workload workload;
        assert_bad_input(wt_workload_make(&workload, &cases[i].options, &err), &err, cases[i].message);
    }
}

static void length_ranges_parse(void **state)
{
    (void)state;
    struct wt_length_range range;
    assert_ok(wt_length_range_parse(&range, "--input-len", "512", &err), &err);
    assert_true(range.low == 512 && range.high == 512);
    assert_ok(wt_length_range_parse(&range, "--input-len", "8:90", &err), &err);
    assert_true(range.low == 8 && range.high == 90);
    static const char *const bad[] = {"", "0", "-5", "9:8", "5:", ":5", "1k", "1.5", "1:2:3", "4294967297"};
    for (size_t i = 0; i < WT_COUNT(bad); i++)
        assert_bad_input(wt_length_range_parse(&range, "--input-len", bad[i], &err), &err, "--input-len is");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_are_gamma_and_end_on_time),
        cmocka_unit_test(extreme_burstiness_still_ends_on_time),
        cmocka_unit_test(lengths_fill_their_range_at_any_rate),
        cmocka_unit_test(presets_have_the_means_and_medians_of_their_origin),
        cmocka_unit_test(prompts_share_the_prefix_and_nothing_else),
        cmocka_unit_test(bad_options_say_why),
        cmocka_unit_test(length_ranges_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
