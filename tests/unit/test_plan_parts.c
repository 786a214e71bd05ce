#include "sim/estimate/excerpt.h"
#include "sim/planner/plan/plan.h"
#include "sim/planner/plan/store.h"
#include "tests/unit/scratch.h"

#include <glob.h>

/* Requests 3 to 6 come close together. The last two share a block. */
static struct wt_request REQUESTS[] = {
    {0, 10, 1, 0, .block_count = 0},    {1000, 20, 2, 0, .block_count = 0},
    {2000, 30, 3, 0, .block_count = 0}, {3000, 40, 4, 0, .block_count = 0},
    {3010, 50, 5, 0, .block_count = 0}, {3020, 60, 6, 0, .block_count = 1},
    {3030, 70, 7, 1, .block_count = 2}, {9000, 80, 8, 3, .block_count = 1}};
static int64_t BLOCKS[] = {5, 7, 8, 7};
static const struct wt_workload WORKLOAD = {REQUESTS, WT_COUNT(REQUESTS), BLOCKS, .source = "test"};

static void a_replica_gets_its_share_of_the_busiest_window(void **state)
{
    (void)state;
    struct wt_workload share = wt_excerpt_busiest(&WORKLOAD, 4, 3);
    assert_int_equal(share.count, 2);
    assert_int_equal(share.requests[0].prompt_tokens, 40);
    assert_int_equal(share.requests[0].arrival_ns, 0);
    assert_int_equal(share.requests[1].arrival_ns, 30);
    assert_int_equal(share.requests[1].block_count, 2);
    assert_memory_equal(&share.block_ids[share.requests[1].first_block], &BLOCKS[1], 2 * sizeof *BLOCKS);
    wt_workload_free(&share);
}

static void copies_share_blocks_within_themselves_only(void **state)
{
    (void)state;
    struct wt_workload twice = wt_excerpt_cycled(&WORKLOAD, 16, 10000);
    assert_int_equal(twice.count, 16);
    assert_int_equal(twice.requests[15].arrival_ns, 19000);
    assert_memory_equal(twice.block_ids, BLOCKS, sizeof BLOCKS);
    int64_t shared = twice.block_ids[twice.requests[15].first_block];
    assert_int_equal(shared, twice.block_ids[twice.requests[14].first_block]);
    assert_int_not_equal(shared, 7);
    wt_workload_free(&twice);
}

static void a_typical_sample_has_each_length_in_its_proportion(void **state)
{
    (void)state;
    struct wt_workload sample = wt_excerpt_typical(&WORKLOAD, 800);
    int times[WT_COUNT(REQUESTS)] = {0};
    for (size_t i = 0; i < sample.count; i++)
        times[sample.requests[i].output_tokens - 1]++;
    for (size_t i = 0; i < WT_COUNT(times); i++)
        assert_in_range(times[i], 97, 103);
    wt_workload_free(&sample);
}

static char *only_file(const char *pattern)
{
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    char *path = wt_format("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void an_outcome_is_found_by_its_whole_key_and_a_damaged_one_is_not(void **state)
{
    (void)state;
    json_t *key = json_pack("{sf si}", "speed", 0.1, "seed", 1),
           *other = json_pack("{sf si}", "speed", 0.1, "seed", 2);
    json_t *outcome = json_pack("{sf}", "ms", 1.0 / 3);
    assert_int_equal(wt_folder_make("kept", NULL), 0);
    assert_null(wt_store_find("kept", key));
    assert_int_equal(wt_store_keep("kept", key, outcome, NULL), 0);
    json_t *found = wt_store_find("kept", key);
    assert_true(json_equal(found, outcome));
    assert_null(wt_store_find("kept", other));
    char *path = only_file("kept/*");
    static const char *const DAMAGED[] = {
        "", "{\"version\":1,\"key\":{\"speed\":0.1,\"se", "[]",
        "{\"version\":2,\"key\":{\"speed\":0.1,\"seed\":1},\"outcome\":{}}",
        "{\"version\":1,\"key\":{\"speed\":0.1,\"seed\":2},\"outcome\":{}}"};
    for (size_t i = 0; i < WT_COUNT(DAMAGED); i++) {
        write_text(path, DAMAGED[i]);
        assert_null(wt_store_find("kept", key));
    }
    free(path);
    json_decref(found);
    json_decref(outcome);
    json_decref(other);
    json_decref(key);
}

static void a_file_of_version_1_is_read(void **state)
{
    (void)state;
    json_t *key = json_pack("{si s[ss]}", "seed", 0, "engine_flags", "--max-num-seqs", "64");
    json_t *outcome = wt_store_find(WT_SOURCE_DIR "/tests/data/confirmations", key);
    assert_int_equal(json_integer_value(json_object_get(json_object_get(outcome, "bench"), "completed")), 50);
    json_decref(outcome);
    json_decref(key);
}

static void text_in_the_csv_is_no_formula(void **state)
{
    (void)state;
    json_t *result = json_pack("{s[{ss ss ss si}]}", "candidates", "label", "=1+1", "kind", " @a", "gpu",
                               "a\"-b", "gpus", 3);
    assert_int_equal(wt_plan_write_csv(result, "plan.csv", NULL), 0);
    char *text = wt_file_read("plan.csv", NULL, NULL);
    assert_non_null(strstr(text, "\n\"'=1+1\",\"' @a\",\"a\"\"-b\",3,,"));
    free(text);
    json_decref(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replica_gets_its_share_of_the_busiest_window),
        cmocka_unit_test(copies_share_blocks_within_themselves_only),
        cmocka_unit_test(a_typical_sample_has_each_length_in_its_proportion),
        cmocka_unit_test(an_outcome_is_found_by_its_whole_key_and_a_damaged_one_is_not),
        cmocka_unit_test(a_file_of_version_1_is_read),
        cmocka_unit_test(text_in_the_csv_is_no_formula)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
