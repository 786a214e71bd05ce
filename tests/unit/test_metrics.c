#include "base/memory.h"
#include "sim/serving/metrics.h"
#include "tests/unit/scratch.h"

#include <math.h>

#define MS(ms) ((int64_t)(ms)*1000000)

/* Worked by hand, in ms:
 *   request  sent  chunks at            tokens  TTFT  E2EL  TPOT  gaps
 *   0        0     100, 110, 130        3       100   130   15    10, 20
 *   1        50    250, 290             5       200   240   10    40     (several tokens in a chunk)
 *   2        1200  1500                 1       300   300   -
 *   3        60    70, 1000, then fails 4 */
static const struct wt_outcome OUTCOMES[] = {
    {10, 3, MS(0), "", 0}, {20, 5, MS(50), "", 0}, {30, 1, MS(1200), "", 0}, {40, 4, MS(60), "cut off", 0}};
static const struct wt_chunk CHUNKS[] = {{MS(70), 3},  {MS(100), 0}, {MS(110), 0},  {MS(130), 0},
                                         {MS(250), 1}, {MS(290), 1}, {MS(1000), 3}, {MS(1500), 2}};
static const struct wt_observations SEEN = {OUTCOMES, 4, CHUNKS, WT_COUNT(CHUNKS), MS(2000)};

static json_t *report(const struct wt_observations *seen, const char *first_slo, const char *second_slo)
{
    struct wt_slo slos[2];
    size_t count = 0;
    if (first_slo)
        assert_int_equal(wt_slo_parse(&slos[count++], first_slo, NULL), 0);
    if (second_slo)
        assert_int_equal(wt_slo_parse(&slos[count++], second_slo, NULL), 0);
    json_t *result = json_object();
    wt_metrics_report(seen, slos, count, result);
    return result;
}

static void assert_figure(const json_t *object, const char *key, double expected)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_number(value) || fabs(json_number_value(value) - expected) > 1e-6)
        fail_msg("%s is %g, not %g", key, json_number_value(value), expected);
}

static void figures_match_the_worked_case(void **state)
{
    (void)state;
    static const struct {
        const char *key;
        double value;
    } EXPECTED[] = {{"completed", 3},
                    {"failed", 1},
                    {"duration", 2},
                    {"total_input_tokens", 60},
                    {"total_output_tokens", 9},
                    {"request_throughput", 1.5},
                    {"output_throughput", 4.5},
                    {"total_token_throughput", 34.5},
                    {"mean_ttft_ms", 200},
                    {"median_ttft_ms", 200},
                    {"p90_ttft_ms", 280},
                    {"p99_ttft_ms", 298},
                    {"std_ttft_ms", 81.649658},
                    {"mean_tpot_ms", 12.5},
                    {"p90_tpot_ms", 14.5},
                    {"std_tpot_ms", 2.5},
                    {"mean_itl_ms", 70.0 / 3},
                    {"median_itl_ms", 20},
                    {"p99_itl_ms", 39.6},
                    {"median_e2el_ms", 240},
                    {"p90_e2el_ms", 288},
                    {"max_output_tokens_per_s", 5},
                    {"max_concurrent_requests", 2}};
    json_t *result = report(&SEEN, NULL, NULL);
    for (size_t i = 0; i < WT_COUNT(EXPECTED); i++)
        assert_figure(result, EXPECTED[i].key, EXPECTED[i].value);
    assert_true(json_is_null(json_object_get(result, "request_goodput")));
    assert_true(json_is_null(json_object_get(result, "meets_slo")));
    json_decref(result);
}

static void goodput_counts_requests_within_every_bound(void **state)
{
    (void)state;
    static const struct {
        const char *first, *second;
        double per_s;
    } CASES[] = {{"ttft:p99:200", NULL, 1}, /* The bound is inclusive. */
                 {"tpot:p99:1", NULL, 0.5}, /* Only the one-token request. */
                 {"ttft:p99:200", "tpot:p50:10", 0.5},
                 {"e2el:mean:1e6", "itl:p99:1", 1.5}}; /* Never the failed one, and gaps do not count. */
    for (size_t i = 0; i < WT_COUNT(CASES); i++) {
        json_t *result = report(&SEEN, CASES[i].first, CASES[i].second);
        assert_figure(result, "request_goodput", CASES[i].per_s);
        json_decref(result);
    }
}

static void a_failed_request_is_infinitely_late(void **state)
{
    (void)state;
    json_t *result = report(&SEEN, "ttft:median:250", "ttft:p90:1e9");
    const json_t *median = json_array_get(json_object_get(result, "slos"), 0);
    const json_t *tail = json_array_get(json_object_get(result, "slos"), 1);
    assert_figure(median, "value_ms", 250); /* Of 100, 200, 300 and infinity. */
    assert_true(json_is_true(json_object_get(median, "met")));
    assert_string_equal(json_string_value(json_object_get(tail, "value_ms")), "inf");
    assert_true(json_is_false(json_object_get(result, "meets_slo")));
    json_decref(result);
}

static void with_no_success_there_is_no_latency(void **state)
{
    (void)state;
    json_t *result =
        report(&(struct wt_observations){&OUTCOMES[3], 1, NULL, 0, MS(5)}, "tpot:mean:1e9", NULL);
    assert_figure(result, "output_throughput", 0);
    assert_true(json_is_null(json_object_get(result, "median_ttft_ms")));
    assert_true(json_is_false(json_object_get(result, "meets_slo")));
    json_decref(result);
}

static void requests_are_listed_in_order(void **state)
{
    (void)state;
    json_t *result = json_object();
    json_t *expected =
        json_loads("{\"input_lens\": [10, 20, 30, 40], \"output_lens\": [3, 5, 1, 0],"
                   "\"start_times\": [0.0, 0.05, 1.2, 0.06], \"ttfts\": [0.1, 0.2, 0.3, null],"
                   "\"e2els\": [0.13, 0.24, 0.3, null], \"errors\": [\"\", \"\", \"\", \"cut off\"]}",
                   0, NULL);
    wt_metrics_report_requests(&SEEN, result);
    assert_true(json_equal(result, expected));
    json_decref(expected);
    json_decref(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(figures_match_the_worked_case),
                                       cmocka_unit_test(goodput_counts_requests_within_every_bound),
                                       cmocka_unit_test(a_failed_request_is_infinitely_late),
                                       cmocka_unit_test(with_no_success_there_is_no_latency),
                                       cmocka_unit_test(requests_are_listed_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
