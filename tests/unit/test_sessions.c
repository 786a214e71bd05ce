#include "base/file.h"
#include "base/random.h"
#include "tests/unit/scratch.h"
#include "traces/turns.h"

#include <math.h>

#define TURN(session, input, more)                                                                           \
    "{\"session_id\": " #session ", \"input_length\": " #input ", \"output_length\": 4" more "}\n"
#define CHAT(id, parent, time, input)                                                                        \
    "{\"chat_id\": " #id ", \"parent_chat_id\": " #parent ", \"timestamp\": " #time                          \
    ", \"input_length\": " #input ", \"output_length\": 4}\n"
#define AGENT(more, requests) "{\"block_size\": 4" more ", \"requests\": [" requests "]}\n"
#define ASKS(time, input, more) "{\"t\": " #time ", \"in\": " #input ", \"out\": 4" more "}"

static struct wt_error err;

static int load(struct wt_workload *workload, const char *contents, struct wt_workload_options options)
{
    write_text("trace", contents);
    options.trace = "trace";
    return wt_workload_make(workload, &options, &err);
}

/* "PROMPT@SECONDS" for each request as it is sent to a server that takes a second over each. */
static char *play(const struct wt_workload *workload)
{
    struct wt_turns *turns = wt_turns_new(workload, (struct wt_turns_setup){workload->users, .pace = 1});
    struct wt_turn sent[8] = {0};
    size_t count = 0;
    assert_true(workload->count <= WT_COUNT(sent));
    char *story = wt_format("%s", workload->source);
    for (size_t ended = 0; ended < workload->count;) {
        int64_t end_ns = ended < count ? sent[ended].due_ns + 1000000000 : INT64_MAX;
        if (end_ns <= wt_turns_next_ns(turns)) {
            assert_true(ended < count);
            wt_turns_end(turns, sent[ended], sent[ended].due_ns, end_ns);
            ended++;
            continue;
        }
        struct wt_turn turn = wt_turns_take(turns);
        char *longer = wt_format("%s %d@%g", story, workload->requests[turn.request].prompt_tokens,
                                 (double)turn.due_ns / 1e9);
        free(story);
        story = longer;
        sent[count++] = turn;
    }
    assert_true(wt_turns_next_ns(turns) == INT64_MAX);
    wt_turns_free(turns);
    return story;
}

static void turns_wait_for_their_answers_and_pauses(void **state)
{
    (void)state;
    static const struct {
        const char *contents, *story;
        struct wt_workload_options options;
    } cases[] = {
        {TURN(1, 10, "") TURN(2, 11, "") TURN(1, 20, ", \"delay\": 2500") TURN(2, 21, ""),
         "mooncake 10@0 11@0 21@1 20@3.5",
         {0}},
        {TURN(1, 10, "") TURN(2, 11, "") TURN(1, 20, ", \"delay\": 2500") TURN(2, 21, ""),
         "mooncake 10@0 20@3.5 11@4.5 21@5.5",
         {.users = 1}},
        {TURN(1, 10, "") TURN(1, 20, ", \"delay\": 2"), "mooncake 10@0 20@3", {.time_unit = "s"}},
        {TURN(1, 10, "") TURN(1, 20, ", \"delay\": 2"), "mooncake 10@0 20@8", {.think_s = {true, 7}}},
        {TURN(1, 10, "") TURN(1, 20, ""), "mooncake 10@0 10@0 10@0 20@1 20@1 20@1", {.users = 3}},
        {TURN(1, 10, "") TURN(1, 20, ""), "mooncake 10@0 20@1 10@2", {.users = 1, .num_prompts = 3}},
        {TURN(1, 10, ", \"timestamp\": 5000") TURN(2, 11, ", \"timestamp\": 1000")
             TURN(1, 20, ", \"delay_ms\": 500") TURN(2, 21, ""),
         "mooncake 11@0 21@1 10@4 20@5.5",
         {0}},
        /* A log's requests keep their times, unless users send them. */
        {TURN(1, 10, ", \"timestamp\": 0") TURN(1, 20, ", \"timestamp\": 500")
             TURN(1, 30, ", \"timestamp\": 4500"),
         "mooncake 10@0 20@0.5 30@4.5",
         {0}},
        {TURN(1, 10, ", \"timestamp\": 0") TURN(1, 20, ", \"timestamp\": 500")
             TURN(1, 30, ", \"timestamp\": 4500"),
         "mooncake 10@0 20@1 30@5",
         {.users = 1}},
        {"Session ID;Think time (s);Input tokens;Output tokens\na;;10;4\n\na;1,5;20;4\n",
         "log 10@0 20@2.5",
         {0}},
        {"session_id,arrived_at,delay,isl,osl\na,2.5,,10,4\na,,250,20,4\n", "log 10@0 20@1.25", {0}},
        {"isl,osl\n10,4\n20,4\n30,4\n", "log 10@0 20@0 30@3", {.users = 2, .think_s = {true, 2}}},
        {CHAT(5, -1, 60, 10) CHAT(6, 5, 60.5, 20) CHAT(7, 6, 69, 30) CHAT(8, 5, 60.25, 40),
         "bailian 10@0 40@1 20@1 30@9",
         {0}},
        {CHAT(6, 5, 60, 20) CHAT(5, -1, 60, 10), "bailian 10@0 20@1", {0}},
        /* The second failed. */
        {CHAT(5, -1, 60, 10) CHAT(6, 5, 60.1, 0) CHAT(7, 6, 60.2, 30), "bailian 10@0 30@1", {0}},
        {AGENT("", ASKS(0, 10, ", \"api_time\": 2") ", {\"t\": 5, \"requests\": [" ASKS(0, 7, "") ", " ASKS(
                       9, 8, ", \"think_time\": 1") "]}, " ASKS(50, 20,
                                                                ", \"think_time\": 4") ", " ASKS(60, 30, "")),
         "agent 10@0 7@4 20@5 8@6 30@16",
         {0}},
        {"[\n{\"conversations\": [{\"from\": \"gpt\", \"value\": \"abcd\"}, {\"from\": \"human\", \"value\": "
         "\"\u00e9\u00e9\u00e9\u00e9\u00e9\"}, {\"from\": \"gpt\", \"value\": \"abcdefgh\"},\n {\"from\": "
         "\"human\", "
         "\"value\": \"a\"}, {\"from\": \"gpt\", \"value\": \"a\"}]}, {\"conversations\": []}]",
         "sharegpt 3@0 6@1",
         {0}},
        {"{\"messages\": [{\"role\": \"user\", \"content\": [{\"text\": \"abcdef\"}]}, {\"role\": "
         "\"assistant\", "
         "\"content\": \"a\"}]}",
         "sharegpt 3@0",
         {.chars_per_token = 2}},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_workload workload;
        assert_ok(load(&workload, cases[i].contents, cases[i].options), &err);
        char *story = play(&workload);
        assert_string_equal(story, cases[i].story);
        free(story);
        wt_workload_free(&workload);
    }
}

static void bad_sessions_say_where_and_why(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {CHAT(5, -1, 0, 9) CHAT(6, 77, 1, 9), "trace:2: this turn's parent, 77, is missing"},
        {CHAT(4, 6, 0, 9) CHAT(5, 7, 0, 9) CHAT(6, 5, 1, 9) CHAT(7, 6, 1, 9),
         "trace:2: this turn's parent, 7, leads back to it, in a cycle of 3 turns"},
        {CHAT(5, 5, 0, 9), "trace:1: this turn's parent, 5, leads back to it, in a cycle of 1 turn"},
        {CHAT(5, -1, 0, 9) CHAT(5, -1, 1, 9), "trace:2: an earlier request has the chat_id 5"},
        {TURN(1, 9, "") TURN(1, 9, ", \"delay\": -1"), "trace:2: delay -1 is negative"},
        {TURN(1, 9, "") TURN(1, 9, ", \"delay\": \"soon\""), "trace:2: delay 'soon'"},
        {TURN(1, 9, "") TURN(1, 9, ", \"think_time\": 1e9"), "trace:2: think_time 1e+09 s is over the limit"},
        {TURN(1, 9, ", \"timestamp\": 0") TURN(2, 9, ""), "trace:2: \"timestamp\" must be in every request"},
        {TURN(1, 9, ", \"wait_for\": [\"a\"]"), "trace:1: wait_for is not read"},
        {"{\"delay\": 5, \"input_length\": 9, \"output_length\": 4}", "trace:1: 'delay' is a pause"},
        {"\n" AGENT("", ASKS(0, 9, "") ", " ASKS(1, 9.5, "")),
         "trace:2: request 2: \"in\" must be a whole number"},
        {AGENT("", ASKS(0, 8, ", \"hash_ids\": [1, 2, 3]")), "trace:1: request 1: there are 3 hash_ids"},
        {AGENT("", ASKS(0, 8, ", \"think_time\": -2")), "request 1: \"think_time\" must be a number from 0"},
        {TURN(1, 9, "") AGENT("", ASKS(0, 9, "")), "trace:2: this has the format 'agent'"},
        {"{\"conversations\": [{\"from\": \"human\"}]}", "trace:1: message 1 needs"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_workload workload;
        assert_bad_input(load(&workload, cases[i][0], (struct wt_workload_options){0}), &err, cases[i][1]);
    }
}

static int32_t shared_tokens(const struct wt_workload *workload, size_t a, size_t b)
{
    int32_t *ids[2], shared = 0;
    for (int i = 0; i < 2; i++) {
        ids[i] = wt_alloc((size_t)workload->requests[i ? b : a].prompt_tokens, sizeof *ids[i]);
        wt_workload_prompt(workload, i ? b : a, 0, INT32_MAX, ids[i]);
    }
    while (shared < WT_MIN(workload->requests[a].prompt_tokens, workload->requests[b].prompt_tokens) &&
           ids[0][shared] == ids[1][shared])
        shared++;
    free(ids[0]);
    free(ids[1]);
    return shared;
}

static void passages_share_exactly_the_leading_blocks_that_are_equal(void **state)
{
    (void)state;
    enum { TURNS = 60, MOST_BLOCKS = 7 };
    int ids[TURNS][MOST_BLOCKS], counts[TURNS];
    struct wt_random random = {1};
    FILE *file = fopen("blocks", "w");
    for (int i = 0; i < TURNS; i++) {
        counts[i] = 1 + (int)wt_random_below(&random, MOST_BLOCKS);
        fprintf(file, "{\"session_id\": %d, \"input_length\": 40, \"output_length\": 1, \"hash_ids\": [",
                i % 5);
        for (int k = 0; k < counts[i]; k++)
            fprintf(file, "%s%d", k ? ", " : "", ids[i][k] = (int)wt_random_below(&random, 2));
        fputs("]}\n", file);
    }
    fclose(file);
    struct wt_workload workload;
    assert_ok(wt_workload_make(
                  &workload,
                  &(struct wt_workload_options){.trace = "blocks", .block_tokens = 4, .prefix_len = 3}, &err),
              &err);
    for (size_t a = 0; a < TURNS; a++)
        for (size_t b = 0; b < a; b++) {
            int equal = 0;
            while (equal < WT_MIN(counts[a], counts[b]) && ids[a][equal] == ids[b][equal])
                equal++;
            assert_int_equal(shared_tokens(&workload, a, b), 3 + 4 * equal);
        }
    wt_workload_free(&workload);
}

static void a_growing_prompt_starts_with_the_one_before(void **state)
{
    (void)state;
    struct wt_workload workload;
    assert_ok(load(&workload, TURN(1, 10, "") TURN(2, 10, "") TURN(1, 25, "") TURN(1, 40, ""),
                   (struct wt_workload_options){0}),
              &err);
    assert_int_equal(shared_tokens(&workload, 0, 1), 0);
    assert_int_equal(shared_tokens(&workload, 0, 3), 10);
    assert_int_equal(shared_tokens(&workload, 2, 3), 25);
    wt_workload_free(&workload);
    assert_ok(
        load(&workload, TURN(1, 10, "") TURN(1, 25, "") TURN(1, 12, ""), (struct wt_workload_options){0}),
        &err);
    assert_int_equal(shared_tokens(&workload, 0, 1), 0);
    wt_workload_free(&workload);
}

static void agents_share_only_tools_and_system_prompts(void **state)
{
    (void)state;
#define SESSION(system)                                                                                      \
    AGENT(", \"tool_tokens\": 5, \"system_tokens\": " #system, ASKS(0, 20, ", \"hash_ids\": [1, 2, 3, 4, 5]"))
    assert_ok(wt_folder_make("agents", &err), &err);
    write_text("agents/1.json", SESSION(8));
    write_text("agents/2.JSON", SESSION(8));
    write_text("agents/10.json", SESSION(9));
    write_text("agents/README.md", "Three sessions.\n");
    struct wt_workload workload;
    assert_ok(wt_workload_make(&workload, &(struct wt_workload_options){.trace = "agents", .users = 4}, &err),
              &err);
    assert_int_equal(workload.sessions, 4);
    assert_int_equal(shared_tokens(&workload, 0, 1), 12);
    assert_int_equal(shared_tokens(&workload, 0, 2), 4);
    assert_int_equal(shared_tokens(&workload, 0, 3), 12); /* A copy. */
    wt_workload_free(&workload);
    write_text("agents/3.json", "\n{\"block_size\": 4, \"requests\": [{\"in\": 5}]}");
    assert_bad_input(wt_workload_make(&workload, &(struct wt_workload_options){.trace = "agents/"}, &err),
                     &err, "agents/3.json:2: request 1: \"out\"");
}

static void the_agent_preset_is_like_its_source(void **state)
{
    (void)state;
    need_shared_data();
    double prompts[2] = {0}, outputs[2] = {0};
    const struct wt_workload_options options[] = {
        {.trace = SHARED_DATA "/frontier/agent_sessions", .users = 1},
        {.preset = "agent", .users = 1, .num_prompts = 50000}};
    for (int i = 0; i < 2; i++) {
        struct wt_workload workload;
        assert_ok(wt_workload_make(&workload, &options[i], &err), &err);
        assert_int_equal(workload.count, i ? 50000 : 852);
        for (const struct wt_request *one = workload.requests; one < workload.requests + workload.count;
             one++) {
            prompts[i] += (double)one->prompt_tokens / (double)workload.count;
            outputs[i] += (double)one->output_tokens / (double)workload.count;
            assert_true(!i || one->prompt_tokens + one->output_tokens <= 131072);
        }
        wt_workload_free(&workload);
    }
    assert_true(fabs(prompts[1] / prompts[0] - 1) < 0.25 && fabs(outputs[1] / outputs[0] - 1) < 0.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turns_wait_for_their_answers_and_pauses),
        cmocka_unit_test(bad_sessions_say_where_and_why),
        cmocka_unit_test(passages_share_exactly_the_leading_blocks_that_are_equal),
        cmocka_unit_test(a_growing_prompt_starts_with_the_one_before),
        cmocka_unit_test(agents_share_only_tools_and_system_prompts),
        cmocka_unit_test(the_agent_preset_is_like_its_source),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
