#include "cli/options.h"
#include "tests/unit/scratch.h"

#include <math.h>

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
enum { BENCH = WT_FORM_BENCH | WT_FORM_BENCH_URL };

static struct wt_error err;

static void values_reach_their_fields(void **state)
{
    (void)state;
    struct wt_options options;
    char **words =
        WORDS("--model=a=b", "--gpu", "l4", "--gpu", "t4", "--input-len", "5:9", "--prefix-len", "7",
              "--request-rate", "inf", "--seed", "9223372036854775807", "--slo", "ttft:p99.9:1000",
              "--slo=tpot:mean:2.5", "--tp", "1", "--json", "-", "--", "--gpu", "--help");
    assert_ok(wt_options_parse(&options, "bench", BENCH, words, &err), &err);
    assert_string_equal(options.model, "a=b");
    assert_string_equal(options.gpu, "t4");
    assert_string_equal(options.json, "-");
    assert_int_equal(options.workload.input_len.high, 9);
    assert_int_equal(options.workload.prefix_len, 7);
    assert_int_equal(options.workload.seed, INT64_MAX);
    assert_true(options.rates.count == 1 && isinf(options.rates.items[0]) && options.host_speed == 1);
    assert_int_equal(options.slos.count, 2);
    assert_true(options.slos.items[0].percentile == 99.9 && options.slos.items[0].limit_ms == 1000);
    assert_true(options.slos.items[1].metric == WT_LATENCY_TPOT && options.slos.items[1].mean);
    assert_false(options.help);
    assert_string_equal(options.rest[0], "--gpu");
    assert_null(options.rest[2]);
    wt_options_release(&options);
}

static void a_command_starts_at_the_first_plain_word(void **state)
{
    (void)state;
    struct wt_options options;
    char **words = WORDS("--realtime", "ls", "--gpus", "2");
    assert_ok(wt_options_parse(&options, "run", WT_FORM_RUN, words, &err), &err);
    assert_true(options.realtime && options.gpus == 1);
    assert_ptr_equal(options.rest, words + 1);
    wt_options_release(&options);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    const struct {
        unsigned forms;
        char **words;
        const char *message;
    } cases[] = {
        {WT_FORM_RUN, WORDS("--gpus", "0"), "from 1 to 64"},
        {WT_FORM_RUN, WORDS("--gpus", "2x"), "whole number"},
        {WT_FORM_RUN, WORDS("--seed", "-1"), "whole number"},
        {WT_FORM_RUN, WORDS("--seed", "99999999999999999999"), "whole number"},
        {WT_FORM_RUN, WORDS("--host-speed", "nan"), "above 0"},
        {WT_FORM_RUN, WORDS("--host-speed", "0"), "above 0"},
        {WT_FORM_RUN, WORDS("--gpu"), "needs a value"},
        {WT_FORM_RUN, WORDS("--gpu", "--", "ls"), "needs a value"},
        {WT_FORM_RUN, WORDS("--gpu="), "needs a value"},
        {WT_FORM_RUN, WORDS("--realtime=no"), "takes no value"},
        {WT_FORM_RUN, WORDS("--time"), "no option --time"},
        {WT_FORM_RUN, WORDS("--timelime", "x"), "Did you mean --timeline"},
        {BENCH, WORDS("--url", "u", "--prefill-replicas", "1"), "cannot go with --url"},
        {WT_FORM_LIST, WORDS("extra"), "unexpected argument 'extra'"},
        {BENCH, WORDS("llama"), "unexpected argument 'llama'"},
        {BENCH, WORDS("--max-num-seqs", "8"), "go after `--`"},
        {BENCH, WORDS("--url", "u", "--tp", "2"), "--tp cannot go with --url"},
        {BENCH, WORDS("--url", "u", "--host-speed", "2"), "--host-speed cannot go with --url"},
        {BENCH, WORDS("--url", "u", "--", "-x"), "engine flags cannot go with --url"},
        {BENCH, WORDS("--slo", "ttft:1000"), "METRIC:STATISTIC:MS"},
        {BENCH, WORDS("--slo", "speed:p99:1"), "the metric"},
        {BENCH, WORDS("--slo", "ttft:p101:1"), "the statistic"},
        {BENCH, WORDS("--slo", "ttft:p99:1s"), "the limit"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_options options;
        assert_bad_input(wt_options_parse(&options, "x", cases[i].forms, cases[i].words, &err), &err,
                         cases[i].message);
        wt_options_release(&options);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(values_reach_their_fields),
                                       cmocka_unit_test(a_command_starts_at_the_first_plain_word),
                                       cmocka_unit_test(mistakes_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
