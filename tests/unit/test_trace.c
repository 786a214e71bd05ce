#include "base/random.h"
#include "tests/unit/scratch.h"
#include "traces/trace.h"

#include <math.h>

#define VIDUR "arrived_at,num_prefill_tokens,num_decode_tokens\n"
#define AZURE "TIMESTAMP,ContextTokens,GeneratedTokens\n"
#define MOONCAKE(time, input, output, ids)                                                                   \
    "{\"timestamp\": " time ", \"input_length\": " input ", \"output_length\": " output                      \
    ", \"hash_ids\": " ids "}\n"

static struct wt_error err;

static int load(struct wt_workload *workload, const char *contents, struct wt_workload_options options)
{
    write_text("trace", contents);
    options.trace = "trace";
    return wt_workload_make(workload, &options, &err);
}

/* `expected` has the format, then "arrival_ms:prompt:output" for each request. */
static void assert_requests(const char *contents, struct wt_workload_options options, const char *expected)
{
    struct wt_workload workload;
    assert_ok(load(&workload, contents, options), &err);
    char summary[256];
    int length = snprintf(summary, sizeof summary, "%s", workload.source);
    for (size_t i = 0; i < workload.count; i++) {
        const struct wt_request *request = &workload.requests[i];
        length += snprintf(summary + length, sizeof summary - length, " %.10g:%d:%d",
                           request->arrival_ns / 1e6, request->prompt_tokens, request->output_tokens);
    }
    assert_string_equal(summary, expected);
    wt_workload_free(&workload);
}

static void each_format_is_detected(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {AZURE "2023-12-31 23:59:59.5000000,30,4\n2024-01-01 00:00:01.0000001,600,5\n",
         "azure 0:30:4 1500.0001:600:5"},
        {AZURE "2024-05-10 00:00:00+00:00,30,4\n2024-05-10 00:00:01.500000+00:00,600,5\n",
         "azure 0:30:4 1500:600:5"},
        {VIDUR "2.0,30,4\n3.5,600,5\n", "vidur 0:30:4 1500:600:5"},
        {"num_prefill_tokens,num_decode_tokens,pd_ratio\n30,4,7.5\n600,5,120\n", "vidur 0:30:4 0:600:5"},
        {"Timestamp,Model,Request tokens,Response tokens\n1,A,9,0\n3,A,30,4\n5,B,600,5\n",
         "burstgpt 0:30:4 2000:600:5"},
        {"# mine\n" MOONCAKE("10", "30", "4", "[7]") "\n" MOONCAKE("1510.0", "\"600\"", "5.0",
                                                                   "[7.0, \"8\"]"),
         "mooncake 0:30:4 1500:600:5"},
        {"{\"input_length\": 30, \"output_length\": 4}", "mooncake 0:30:4"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++)
        assert_requests(cases[i][0], (struct wt_workload_options){0}, cases[i][1]);
}

static void options_shape_a_trace(void **state)
{
    (void)state;
    const char *trace = VIDUR "18,4,1\n10,1,1\n11,2,1\n11,3,1\n";
    assert_requests(trace, (struct wt_workload_options){0}, "vidur 0:1:1 1000:2:1 1000:3:1 8000:4:1");
    assert_requests(trace, (struct wt_workload_options){.num_prompts = 2, .prefix_len = 5},
                    "vidur 0:6:1 1000:7:1");
    assert_requests(trace, (struct wt_workload_options){.request_rate = 3},
                    "vidur 0:1:1 125:2:1 125:3:1 1000:4:1");
    assert_requests(trace, (struct wt_workload_options){.request_rate = INFINITY},
                    "vidur 0:1:1 0:2:1 0:3:1 0:4:1");
    assert_requests(trace, (struct wt_workload_options){.request_rate = 3, .num_prompts = 1}, "vidur 0:1:1");
    assert_requests("ContextTokens,GeneratedTokens\n1,1\n2,1\n",
                    (struct wt_workload_options){.request_rate = 4, .burstiness = INFINITY},
                    "azure 250:1:1 500:2:1");
}

static void bad_traces_say_why(void **state)
{
    (void)state;
    static const struct {
        const char *contents, *message;
        struct wt_workload_options options;
    } cases[] = {
        {"", "trace has no requests", {0}},
        {VIDUR "0,0,5\n", "trace has no requests", {0}},
        {VIDUR "0,1,1\n1,-3,1\n", "trace:3: the prompt length -3 is negative", {0}},
        {VIDUR "0,1,4294967297\n", "trace:2: the output length 4294967297 is over the limit", {0}},
        {VIDUR "0,1,1\n1,1,0\n", "--num-prompts is 2, but trace has only 1", {.num_prompts = 2}},
        {VIDUR "0,1,1\n1,1,1\n", "--burstiness does not apply", {.burstiness = 2}},
        {VIDUR "5,1,1\n5,1,1\n", "all arrive at one time", {.request_rate = 2}},
        {VIDUR "0,1,1\n86400000,1,1\n", "check the unit", {0}},
        {AZURE "45246.76,1,1\n", "a spreadsheet's count of days", {0}},
        {"a,b\n1,2\n", "for vidur: num_prefill_tokens, num_decode_tokens", {0}},
        {"[\n" MOONCAKE("0", "1", "1", "[]") "]", "trace:1: this is a JSON list", {0}},
        {MOONCAKE("0", "1", "1", "[]") "{\"timestamp\": 1,", "trace:2: ", {0}},
        {MOONCAKE("0", "1", "null", "[]"), "trace:1: there is no \"output_length\"", {0}},
        {MOONCAKE("0", "512", "1", "[1, 2]"), "has only 1 blocks of 512", {0}},
        {MOONCAKE("0", "512", "1", "[1e18]"), "too large to be held exactly", {0}},
        {MOONCAKE("1709211601", "1", "1", "[]"), "could be seconds since 1970", {0}},
        {MOONCAKE("0", "1", "1", "[]") MOONCAKE("null", "1", "1", "[]"), "in every request or in none", {0}},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_workload workload;
        assert_bad_input(load(&workload, cases[i].contents, cases[i].options), &err, cases[i].message);
    }
}

static void the_earliest_of_a_long_shuffled_trace_are_kept(void **state)
{
    (void)state;
    enum { ROWS = 300007, WANTED = 100 }; /* A prime, so that multiplying permutes the rows. */
    FILE *file = fopen("long", "w");
    fputs(VIDUR "0,9,0\n", file);
    for (int64_t i = ROWS; i > 0; i--)
        fprintf(file, "%d,%d,1\n", (int)(i * 7919 % ROWS), (int)(i * 7919 % ROWS) + 1);
    fclose(file);
    struct wt_trace trace;
    assert_ok(wt_trace_read(&trace, "long", WANTED, &err), &err);
    assert_int_equal(trace.rows.count, WANTED);
    assert_true(trace.rows.capacity < ROWS);
    assert_int_equal(trace.left_out, 1);
    for (int i = 0; i < WANTED; i++)
        assert_int_equal(trace.rows.items[i].request.prompt_tokens, i + 1);
    wt_trace_free(&trace);
}

static void equal_hash_ids_give_equal_blocks(void **state)
{
    (void)state;
    struct wt_workload workload;
    assert_ok(load(&workload,
                   MOONCAKE("0", "1500", "1", "[0, 1, 2]") MOONCAKE("0", "1500", "1", "[0, 1, 3]")
                       MOONCAKE("0", "700", "1", "[0, 1]") MOONCAKE("0", "1500", "1", "[0]")
                           MOONCAKE("0", "1500", "1", "[4, 1]"),
                   (struct wt_workload_options){0}),
              &err);
    static const int shared_with_first[] = {1500, 1024, 700, 512, 0};
    int32_t first[1500], ids[1500];
    wt_workload_prompt(&workload, 0, 0, INT32_MAX, first);
    for (size_t i = 0; i < WT_COUNT(shared_with_first); i++) {
        wt_workload_prompt(&workload, i, 0, INT32_MAX, ids);
        int shared = 0;
        while (shared < workload.requests[i].prompt_tokens && ids[shared] == first[shared])
            shared++;
        assert_int_equal(shared, shared_with_first[i]);
    }
    workload.seed++;
    wt_workload_prompt(&workload, 0, 0, INT32_MAX, ids);
    assert_int_not_equal(ids[0], first[0]);
    wt_workload_free(&workload);
}

static void damaged_traces_are_read_sanely_or_refused(void **state)
{
    (void)state;
    static const char *const samples[] = {AZURE
                                          "2023-11-16 18:15:46.68,374,44\n2023-11-16 18:15:50,396,109\n",
                                          VIDUR "0.5,374,44\n4.25,396,109\n",
                                          MOONCAKE("0", "600", "5", "[1, 2]") MOONCAKE("9", "9", "5", "[1]")};
    static const char noise[] = "09-.,;:e\"\n {}[]#\xc2";
    struct wt_random random = {3};
    int accepted = 0, refused = 0;
    for (int round = 0; round < 600; round++) {
        char *contents = wt_format("%s", samples[round % WT_COUNT(samples)]);
        contents[wt_random_below(&random, strlen(contents))] =
            noise[wt_random_below(&random, sizeof noise - 1)];
        struct wt_workload workload;
        if (load(&workload, contents, (struct wt_workload_options){0})) {
            assert_bad_input(-1, &err, "trace");
            refused++;
        }
        for (size_t i = 0; i < workload.count; i++, accepted++) {
            assert_in_range(workload.requests[i].prompt_tokens, 1, WT_MAX_REQUEST_TOKENS);
            assert_true(workload.requests[i].arrival_ns >= (i ? workload.requests[i - 1].arrival_ns : 0));
        }
        wt_workload_free(&workload);
        free(contents);
    }
    assert_true(accepted > 50 && refused > 50);
}

/* Vidur's authors converted this trace on their own. */
static void azure_agrees_with_its_vidur_copy(void **state)
{
    (void)state;
    need_shared_data();
    struct wt_workload azure, vidur;
    struct wt_workload_options options = {.trace = SHARED_DATA "/traces/azure_2023_conv.csv"};
    assert_ok(wt_workload_make(&azure, &options, &err), &err);
    options.trace = SHARED_DATA "/traces/vidur_splitwise_conv.csv";
    assert_ok(wt_workload_make(&vidur, &options, &err), &err);
    assert_int_equal(azure.count, 19366);
    assert_int_equal(vidur.count, 19366);
    assert_memory_equal(azure.requests, vidur.requests, azure.count * sizeof *azure.requests);
    wt_workload_free(&azure);
    wt_workload_free(&vidur);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_is_detected),
        cmocka_unit_test(options_shape_a_trace),
        cmocka_unit_test(bad_traces_say_why),
        cmocka_unit_test(the_earliest_of_a_long_shuffled_trace_are_kept),
        cmocka_unit_test(equal_hash_ids_give_equal_blocks),
        cmocka_unit_test(damaged_traces_are_read_sanely_or_refused),
        cmocka_unit_test(azure_agrees_with_its_vidur_copy),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
