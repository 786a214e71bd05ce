#include "base/random.h"
#include "tests/unit/scratch.h"
#include "traces/trace.h"

#include <math.h>

#define VIDUR "arrived_at,num_prefill_tokens,num_decode_tokens\n"
#define AZURE "TIMESTAMP,ContextTokens,GeneratedTokens\n"
#define MOONCAKE(time, input, output, ids)                                                                   \
    "{\"timestamp\": " time ", \"input_length\": " input ", \"output_length\": " output                      \
    ", \"hash_ids\": " ids "}\n"
#define LOG "prompt_tokens,completion_tokens\n"
#define TURN(more) "{\"session_id\": \"a\", \"input_length\": 30, \"output_length\": 4" more "}\n"
#define RESULT(more)                                                                                         \
    "{\"input_lens\": [30, 9, 600], \"output_lens\": [4, 0, 5], \"errors\": [\"\", \"Timeout\", \"\"]" more  \
    "}\n"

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

/* Each file has the same two requests, 1.5 s apart. */
static void other_tools_files_are_read_as_meant(void **state)
{
    (void)state;
    static const struct {
        const char *format, *contents;
        struct wt_workload_options options;
    } cases[] = {
        {"vidur", "timestamp,num_prefill_tokens,num_decode_tokens\n2.0,30,4\n3.5,600,5\n", {0}},
        {"vidur", "timestamp," VIDUR "7,2.0,30,4\n7,3.5,600,5\n", {0}},
        {"vidur", VIDUR "1709211601000000000,30,4\n1709211602500000000,600,5\n", {0}},
        {"vidur", VIDUR "2000,30,4\n3500,600,5\n", {.time_unit = "ms"}},
        {"azure", AZURE "16 Nov 2023 18:15:46,30,4\n16 Nov 2023 18:15:47.5,600,5\n", {0}},
        {"vidur", "session_id,delay," VIDUR "a,1,2.0,30,4\na,1,3.5,600,5\n", {0}},
        {"log", "输出,输入,时间\n4,30,0\n5,600,1.5\n", {.trace_columns = "时间,输入,输出"}},
        {"log", "timestamp," LOG "1709211601000,30,4\n1709211602500,600,5\n", {0}},
        {"log", "arrivalTimeMs," LOG "1500,600,5\n0,30,4\n", {0}},
        {"log", "Time (\u00b5s)," LOG "0,30,4\n1500000,600,5\n", {0}},
        {"log", "time (minutes)," LOG "0,30,4\n0.025,600,5\n", {0}},
        {"log", "a,b,c\n30,4,0\n600,5,1500000000\n", {.trace_columns = "c, a, b", .time_unit = "ns"}},
        {"log",
         "request_id,created_at,startTime,endTime,status," LOG
         "a,2024-05-31 10:00:09,2024-05-31 10:00:00,2024-05-31 10:00:09,success,30,4\n"
         "b,2024-05-31 10:00:01,2024-05-31 10:00:01,2024-05-31 10:00:01,failure,,\n"
         "c,2024-05-31 10:00:02,2024-05-31 10:00:01.5,2024-05-31 10:00:02,success,600,5\n",
         {0}},
        {"log",
         "{\"error\": {\"message\": \"Rate limit reached\"}}\n"
         "{\"created\": 1709211601, \"usage\": {\"prompt_tokens\": 30, \"completion_tokens\": 4}}\n"
         "{\"usage\": {\"completion_tokens\": 5, \"prompt_tokens\": 600, \"cache_read_input_tokens\": 512}, "
         "\"created\": 1709211602.5}\n",
         {0}},
        {"log",
         "{\"data\": [\n{\"ts\": 0.5, \"usage\": {\"input_tokens\": 30, \"output_tokens\": 4}},\n"
         "{\"ts\": 2, \"usage\": {\"input_tokens\": 8, \"cache_read_input_tokens\": 512, "
         "\"cache_creation_input_tokens\": 80, \"output_tokens\": 5}}]}",
         {0}},
        {"log",
         "[{\"m\": {\"start_ns\": 7}, \"in\": {\"value\": 30}, \"out\": {\"value\": 4}, \"text\": \"}\\\" "
         "NaN\"},"
         "{\"m\": {\"start_ns\": 1500000007}, \"in\": {\"value\": 600}, \"out\": {\"value\": 5}}]",
         {.trace_columns = "m.start_ns,in.value,out.value"}},
        {"mooncake",
         "[\n" MOONCAKE("0", "30", "4", "[18446744073709551615]") "," MOONCAKE("1500", "\n600", "5",
                                                                               "[-1]") "]",
         {0}},
        {"mooncake",
         MOONCAKE("1709211601.0", "30", "4", "[]") MOONCAKE("1709211602.5", "600", "5", "[]"),
         {0}},
        {"mooncake",
         TURN(", \"timestamp\": 0") "{\"session_id\": \"a\", \"timestamp\": 1500, \"input_length\": 600, "
                                    "\"output_length\": 5}",
         {0}},
        {"bailian",
         "{\"parent_chat_id\": -1, \"timestamp\": 60, \"input_length\": 30, \"output_length\": 4}\n"
         "{\"parent_chat_id\": 7, \"timestamp\": 61.5, \"input_length\": 600, \"output_length\": 5}\n",
         {0}},
        {"benchmark",
         RESULT(
             ", \"start_times\": [5000.25, 0.0, 5001.75], \"burstiness\": Infinity, \"ttfts\": [1, NaN, 1]"),
         {0}},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        char *expected = wt_format("%s 0:30:4 1500:600:5", cases[i].format);
        assert_requests(cases[i].contents, cases[i].options, expected);
        free(expected);
    }
}

static void a_file_without_times_keeps_its_lengths(void **state)
{
    (void)state;
    const struct wt_workload_options none = {0};
    assert_requests("date,response_time,delay," LOG "2024-05-31,1.2,3,30,4\n", none, "log 0:30:4");
    assert_requests("timestamp," LOG "0,30,4\n9,600,5\n",
                    (struct wt_workload_options){.trace_columns = ",prompt_tokens,completion_tokens"},
                    "log 0:30:4 0:600:5");
    assert_requests(RESULT(", \"request_rate\": Infinity, \"max_concurrency\": null"), none,
                    "benchmark 0:30:4 0:600:5");
    const char *paced = RESULT(", \"request_rate\": 4.0, \"burstiness\": Infinity");
    assert_requests(paced, none, "benchmark 250:30:4 500:600:5");
    assert_requests(paced, (struct wt_workload_options){.request_rate = 2}, "benchmark 500:30:4 1000:600:5");
}

/* `unit` is NULL where the file must be refused, and then it must read with a unit or a rate. */
static void units_are_inferred_only_where_certain(void **state)
{
    (void)state;
    enum { TABLE, KEYS, BLOCKS };
    static const struct {
        int kind, count, decimals;
        double gap;
        const char *unit;
    } cases[] = {
        {KEYS, 120, 1, 0.5, "s"},    {KEYS, 120, 3, 2, "s"},        {KEYS, 3, 1, 0.5, NULL},
        {KEYS, 120, 1, 15, NULL},    {KEYS, 9000, 3, 2, NULL},      {KEYS, 120, 0, 1, NULL},
        {KEYS, 120, 0, 1e6, NULL},   {KEYS, 3, 0, 1, "ms"},         {KEYS, 20, 0, 10, "ms"},
        {KEYS, 9000, 0, 2, "ms"},    {KEYS, 120, 3, 50.5, NULL},    {KEYS, 120, 0, 3e5, "ms"},
        {KEYS, 2000, 3, 7.5, "ms"},  {KEYS, 20, 1, 100.5, "ms"},    {KEYS, 3, 1, 25.5, "ms"},
        {BLOCKS, 120, 3, 7.5, "ms"}, {BLOCKS, 9000, 3, 1.5, "ms"},  {BLOCKS, 120, 0, 1, "ms"},
        {BLOCKS, 120, 1, 0.5, "s"},  {BLOCKS, 30000, 1, 0.5, NULL}, {TABLE, 120, 1, 0.5, "s"},
        {TABLE, 120, 0, 1, "s"},     {TABLE, 9000, 3, 0.2, "s"},    {TABLE, 9000, 3, 2, NULL},
        {TABLE, 120, 0, 10, NULL},   {TABLE, 120, 1, 500, NULL},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        FILE *file = fopen("trace", "w");
        fputs(cases[i].kind == TABLE ? "timestamp," LOG : "", file);
        for (int k = 0; k < cases[i].count; k++)
            fprintf(file,
                    cases[i].kind == TABLE  ? "%.*f,9,9\n"
                    : cases[i].kind == KEYS ? MOONCAKE("%.*f", "9", "9", "null")
                                            : MOONCAKE("%.*f", "9", "9", "[1]"),
                    cases[i].decimals, k * cases[i].gap);
        fclose(file);
        struct wt_workload workload;
        struct wt_workload_options options = {.trace = "trace"};
        if (!cases[i].unit) {
            assert_bad_input(wt_workload_make(&workload, &options, &err), &err, "--time-unit");
            assert_ok(wt_workload_make(&workload,
                                       &(struct wt_workload_options){.trace = "trace", .request_rate = 4},
                                       &err),
                      &err);
            assert_int_equal(workload.requests[1].arrival_ns, 250000000);
            assert_null(workload.reading.time_unit);
            wt_workload_free(&workload);
            options.time_unit = "us";
        }
        assert_ok(wt_workload_make(&workload, &options, &err), &err);
        const char *unit = cases[i].unit ? cases[i].unit : "us";
        assert_string_equal(workload.reading.time_unit, unit);
        assert_int_equal(workload.requests[1].arrival_ns, llround(cases[i].gap * (*unit == 's'   ? 1e9
                                                                                  : *unit == 'm' ? 1e6
                                                                                                 : 1e3)));
        wt_workload_free(&workload);
    }
}

enum coverage { WITH_PARTIAL_BLOCK, WHOLE_BLOCKS, LEADING_BLOCKS };

/* Every prompt's first two blocks are the same. */
static void write_blocks(struct wt_random *random, int block_tokens, enum coverage coverage)
{
    FILE *file = fopen("trace", "w");
    for (int i = 0; i < 40; i++) {
        int tokens = 3 * block_tokens + (int)wt_random_below(random, 20 * block_tokens);
        int count = (tokens + (coverage == WITH_PARTIAL_BLOCK ? block_tokens - 1 : 0)) / block_tokens;
        count = coverage == LEADING_BLOCKS ? 2 + (int)wt_random_below(random, count / 2) : count;
        fprintf(file, "{\"input_length\": %d, \"output_length\": 1, \"hash_ids\": [0, 1", tokens);
        for (int k = 2; k < count; k++)
            fprintf(file, ", %d", 100 * i + k);
        fputs("]}\n", file);
    }
    fclose(file);
}

static int tokens_shared_by_the_first_two(int32_t given)
{
    struct wt_workload workload;
    struct wt_workload_options options = {.trace = "trace", .request_rate = 1, .block_tokens = given};
    assert_ok(wt_workload_make(&workload, &options, &err), &err);
    static int32_t ids[2][23 * 1024];
    wt_workload_prompt(&workload, 0, 0, INT32_MAX, ids[0]);
    wt_workload_prompt(&workload, 1, 0, INT32_MAX, ids[1]);
    int shared = 0;
    while (shared < workload.requests[0].prompt_tokens && ids[0][shared] == ids[1][shared])
        shared++;
    wt_workload_free(&workload);
    return shared;
}

static void the_size_of_blocks_is_inferred_from_the_lengths(void **state)
{
    (void)state;
    struct wt_random random = {5};
    for (int size = 1; size <= 1024; size *= 2) {
        write_blocks(&random, size, WITH_PARTIAL_BLOCK);
        assert_int_equal(tokens_shared_by_the_first_two(0), 2 * size);
        write_blocks(&random, WT_MIN(size, 512), WHOLE_BLOCKS);
        assert_int_equal(tokens_shared_by_the_first_two(0), 2 * WT_MIN(size, 512));
        write_blocks(&random, 512, LEADING_BLOCKS);
        assert_int_equal(tokens_shared_by_the_first_two(0), 1024);
    }
    write_blocks(&random, 16, LEADING_BLOCKS);
    struct wt_workload workload;
    assert_bad_input(wt_workload_make(&workload, &(struct wt_workload_options){.trace = "trace"}, &err), &err,
                     "--block-tokens");
    assert_int_equal(tokens_shared_by_the_first_two(16), 32);
    write_text("trace", "block_size,hash_ids," LOG "48,\"[1, 2]\",900,1\n48,\"[1, 3]\",900,1\n");
    assert_int_equal(tokens_shared_by_the_first_two(0), 48);
}

static void the_reading_is_described(void **state)
{
    (void)state;
    struct wt_workload workload;
    const char *contents = MOONCAKE("900", "64", "1", "[5, 6, 7, 8]") MOONCAKE("0", "64", "0", "[9]")
        MOONCAKE("0", "64", "1", "[1, 2, 3, 4]");
    assert_ok(load(&workload, contents, (struct wt_workload_options){.num_prompts = 1}), &err);
    assert_int_equal(workload.block_ids[workload.requests[0].first_block + 3], 4);
    json_t *reading = wt_workload_reading(&workload);
    char *text = json_dumps(reading, JSON_COMPACT);
    assert_string_equal(text, "{\"format\":\"mooncake\",\"columns\":\"timestamp,input_length,output_length\","
                              "\"time_unit\":\"ms\",\"delay_unit\":null,\"chars_per_token\":null,"
                              "\"block_tokens\":16,\"left_out\":1,\"step_s\":null,\"request_rates\":null}");
    free(text);
    json_decref(reading);
    wt_workload_free(&workload);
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
        {AZURE "45246.76,1,1\n45246.77,1,1\n", "a spreadsheet's count of days", {0}},
        {"a,b\n1,2\n", "trace:1: in the header, there is no prompt length", {0}},
        {"[\n" MOONCAKE("0", "1", "1", "[]"), "trace:2: the file ends inside its list", {0}},
        {MOONCAKE("0", "1", "1", "[]") "{\"timestamp\": 1,", "trace:2: ", {0}},
        {MOONCAKE("0", "1", "null", "[]"), "trace:1: there is no output length", {0}},
        {MOONCAKE("0", "512", "1", "[1, 2]"), "has only 1 blocks of 512", {0}},
        {MOONCAKE("0", "512", "1", "[1e18]"), "too large to be held exactly", {0}},
        {MOONCAKE("1709211601", "1", "1", "[]") MOONCAKE("1709211901", "1", "1", "[]"), "--time-unit", {0}},
        {VIDUR "1709211601,1,1\n0,1,1\n",
         "trace:3: this time is decades before that of line 2",
         {.request_rate = 1}},
        {VIDUR "0,1,1\n1e30,1,1\n", "trace:3: arrived_at 1e+30 is out of range", {0}},
        {AZURE "2023-11-16 18:15:46,1,1\n5,1,1\n", "trace:3: TIMESTAMP '5' is not a date", {0}},
        {"// mine\n" MOONCAKE("0", "1", "1", "[]"), "trace:2: this is JSON, but what comes before", {0}},
        {VIDUR "0,1,\n", "trace:2: num_decode_tokens is empty", {0}},
        {VIDUR "0,1,1\n", "--time-unit is 'days'", {.time_unit = "days"}},
        {VIDUR "0,1,1\n", "must be TIME,INPUT,OUTPUT", {.trace_columns = "a,b"}},
        {"a,b,c\n0,1,1\n", "trace:1: in the header, there is no 'x'", {.trace_columns = "a,b,x"}},
        {"a,b,c\n0,1,1\n", "trace:1: there is no 'x'", {.trace_columns = "x,b,c"}},
        {"end_time," LOG "5,1,1\n", "trace:1: 'end_time' may be when the requests came", {.request_rate = 1}},
        {"Zeitpunkt," LOG "16.11.2023 18:15:46,1,1\n",
         "--trace-columns 'Zeitpunkt,prompt_tokens,completion_tokens'",
         {0}},
        {"{\"sent\": 5, \"input_length\": 1, \"output_length\": 1}", "'sent' may be when", {0}},
        {"time," LOG "1.2,1,1\n0.8,1,1\n", "trace:3: 'time' falls here", {0}},
        {"arrival,start_time," LOG "1,2,1,1\n", "both 'arrival' and 'start_time' could be the time", {0}},
        {"input_tokens," LOG "1,1,1\n", "could be the prompt's length", {0}},
        {"arrived_at," VIDUR "1,2,1,1\n", "two columns are named 'arrived_at'", {0}},
        {"start_time,num_model_requests," LOG "1709211601,40,9000,900\n",
         "trace:2: num_model_requests is 40",
         {0}},
        {"{\"completed\": 2, \"total_input_tokens\": 630}", "--save-detailed", {0}},
        {RESULT("") RESULT(""), "trace:2: the file has more than one benchmark's result", {0}},
        {RESULT(", \"start_times\": [1, 2]"), "\"start_times\" has 2 entries", {0}},
        {RESULT(", \"submit_times\": [1, 2, 3]"), "'submit_times' may be when", {0}},
        {RESULT(", \"max_concurrency\": 1"), "--max-concurrency 1 with --request-rate inf", {0}},
        {MOONCAKE("0", "1", "1", "[]") "{\"timestamp\": 1,\n" MOONCAKE("0", "1", "1", "[]"),
         "trace:2: this is not valid JSON",
         {0}},
        {MOONCAKE("0", "64", "1", "[1, 2, 3, 4]") MOONCAKE("0", "900", "1", "[1]"),
         "trace:1: there are 4 hash_ids",
         {0}},
        {MOONCAKE("0", "64", "1", "[1, 2, 3, 4]"),
         "only 2 blocks of 32. --block-tokens",
         {.block_tokens = 32}},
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
    struct wt_workload_options options = {.trace = "long", .num_prompts = WANTED};
    assert_ok(wt_trace_read(&trace, &options, &err), &err);
    assert_int_equal(trace.rows.count, WANTED);
    assert_true(trace.rows.capacity < ROWS);
    assert_int_equal(trace.reading.left_out, 1);
    for (int i = 0; i < WANTED; i++)
        assert_int_equal(trace.rows.items[i].prompt_tokens, i + 1);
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
                                          MOONCAKE("0", "600", "5", "[1, 2]") MOONCAKE("9", "9", "5", "[1]"),
                                          RESULT(", \"start_times\": [5.5, 0, 7]")};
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
        cmocka_unit_test(other_tools_files_are_read_as_meant),
        cmocka_unit_test(a_file_without_times_keeps_its_lengths),
        cmocka_unit_test(units_are_inferred_only_where_certain),
        cmocka_unit_test(the_size_of_blocks_is_inferred_from_the_lengths),
        cmocka_unit_test(the_reading_is_described),
        cmocka_unit_test(options_shape_a_trace),
        cmocka_unit_test(bad_traces_say_why),
        cmocka_unit_test(the_earliest_of_a_long_shuffled_trace_are_kept),
        cmocka_unit_test(equal_hash_ids_give_equal_blocks),
        cmocka_unit_test(damaged_traces_are_read_sanely_or_refused),
        cmocka_unit_test(azure_agrees_with_its_vidur_copy),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
