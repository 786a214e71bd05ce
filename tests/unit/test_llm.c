#include "model/step/step.h"
#include "tests/unit/scratch.h"

#define CONFIG(members)                                                                                      \
    "{\"model_type\": \"llama\", \"num_hidden_layers\": 2, \"hidden_size\": 64, \"num_attention_heads\": "   \
    "2, " members "}"

static struct wt_error err;

static struct wt_llm load(const char *model)
{
    struct wt_llm llm;
    assert_ok(wt_llm_load(&llm, model, &err), &err);
    return llm;
}

static int enter_scratch_with_own_hub(void **state)
{
    return enter_scratch(state) || setenv("HF_HUB_CACHE", "hub", 1);
}

static void names_find_their_preset(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Llama-3.1-8B", "llama-3.1-8b"},
        {"meta-llama/Llama-3.1-8B-Instruct", "llama-3.1-8b"},
        {"meta-llama/Meta-Llama-3.1-70B", "llama-3.1-70b"},
        {"Qwen/Qwen2.5-14B", "qwen2.5-14b"},
        {"mistralai/Mixtral-8x7B-Instruct-v0.1", "mixtral-8x7b"},
        {"google/gemma-2-9b-it", "gemma-2-9b"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_llm llm = load(cases[i][0]);
        assert_string_equal(llm.name, cases[i][1]);
        wt_llm_free(&llm);
    }
    struct wt_llm llm;
    assert_bad_input(wt_llm_load(&llm, "lama-3.1-8b", &err), &err, "did you mean llama-3.1-8b");
    /* Nor is a model of another size offered. */
    assert_bad_input(wt_llm_load(&llm, "DeepSeek-R1-Distill-Qwen-14B", &err), &err, "14B'. `warptime");
    assert_bad_input(wt_llm_load(&llm, "llama-3.1-7b", &err), &err, "7b'. `warptime");
    /* A quantised checkpoint must not pass for the 16-bit one. */
    assert_bad_input(wt_llm_load(&llm, "Qwen/Qwen3-8B-FP8", &err), &err, "unknown model");
    assert_bad_input(wt_llm_load(&llm, "./config.json", &err), &err, "no such file");
}

static void every_preset_has_the_size_in_its_name(void **state)
{
    (void)state;
    for (size_t i = 0; i < wt_llm_preset_count(); i++) {
        struct wt_llm_summary summary = wt_llm_preset_summary(i);
        struct wt_llm llm = load(summary.hugging_face_name);
        assert_string_equal(llm.name, summary.name);
        assert_int_equal(llm.context_tokens, summary.context_tokens);
        assert_true(llm.stop_ids.count > 0 && llm.ordinary_id_count > 0.95 * llm.vocab_size);
        struct wt_llm_shape shape;
        assert_ok(wt_llm_shape_read(&shape, &llm, &err), &err);
        int64_t parameters = wt_llm_parameters(&shape), active = wt_llm_active_parameters(&shape);
        assert_int_equal(active == parameters, summary.experts == 0);
        for (const char *dash = summary.name; (dash = strchr(dash + 1, '-'));) {
            char *unit;
            double billions = strtod(dash + 1 + (dash[1] == 'a'), &unit);
            if (*unit == 'b')
                assert_in_range(dash[1] == 'a' ? active : parameters, 0.95e9 * billions,
                                (dash[1] == 'a' ? 1.3e9 : 1.25e9) * billions);
        }
        if (strcmp(summary.name, "deepseek-v3") == 0)
            assert_int_equal(parameters / 1000000000, 671);
        wt_llm_free(&llm);
    }
}

static void a_folder_gives_sizes_and_ids(void **state)
{
    (void)state;
    assert_ok(wt_folder_make("mine", &err), &err);
    write_text("mine/config.json",
               CONFIG("\"vocab_size\": 9000, \"max_position_embeddings\": 100, \"pad_token_id\": -1, "
                      "\"rope_scaling\": {\"type\": \"linear\", \"factor\": 4}, \"bos_token_id\": 10, "
                      "\"eos_token_id\": 8000"));
    write_text("mine/generation_config.json", "{\"eos_token_id\": [8000, 7000]}");
    write_text("mine/hf_quant_config.json", "{}");
    static const char *const ways[] = {"mine", "mine/config.json"};
    for (size_t i = 0; i < WT_COUNT(ways); i++) {
        struct wt_llm llm = load(ways[i]);
        assert_int_equal(llm.context_tokens, 400);
        assert_int_equal(llm.stop_ids.count, 2);
        assert_int_equal(llm.special_ids.count, 3);
        assert_int_equal(llm.first_ordinary_id, 11 + 1024);
        assert_int_equal(llm.first_ordinary_id + llm.ordinary_id_count, 7000);
        assert_non_null(llm.quant_config);
        wt_llm_free(&llm);
    }
}

static void the_hub_cache_comes_before_a_preset(void **state)
{
    (void)state;
    assert_ok(wt_folder_make("hub/models--Qwen--Qwen3-4B/snapshots/abc", &err), &err);
    assert_ok(wt_folder_make("hub/models--Qwen--Qwen3-4B/refs", &err), &err);
    write_text("hub/models--Qwen--Qwen3-4B/refs/main", "abc");
    write_text("hub/models--Qwen--Qwen3-4B/snapshots/abc/config.json", CONFIG("\"vocab_size\": 777"));
    struct wt_llm llm = load("Qwen/Qwen3-4B");
    assert_int_equal(llm.vocab_size, 777);
    assert_int_equal(llm.context_tokens, 0);
    wt_llm_free(&llm);
    assert_ok(wt_folder_remove("hub", &err), &err);
}

static void bad_configs_say_why(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\n\"a\": }", "bad.json:2: not valid JSON"},
        {"[]", "must be a JSON object"},
        {"{\"vocab_size\": 1000}", "bad.json: it has no \"model_type\""},
        {CONFIG("\"a\": 1"), "no \"vocab_size\""},
        {CONFIG("\"vocab_size\": \"1000\""), "\"vocab_size\" must be a whole number"},
        {CONFIG("\"vocab_size\": 1000, \"head_dim\": -1"), "\"head_dim\" must be a whole number"},
        {CONFIG("\"vocab_size\": 100"), "too small"},
        {CONFIG("\"vocab_size\": 1000, \"eos_token_id\": \"</s>\""), "must be a token id"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_llm llm;
        write_text("bad.json", cases[i][0]);
        assert_bad_input(wt_llm_load(&llm, "bad.json", &err), &err, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_find_their_preset),
        cmocka_unit_test(every_preset_has_the_size_in_its_name),
        cmocka_unit_test(a_folder_gives_sizes_and_ids),
        cmocka_unit_test(the_hub_cache_comes_before_a_preset),
        cmocka_unit_test(bad_configs_say_why),
    };
    return cmocka_run_group_tests(tests, enter_scratch_with_own_hub, leave_scratch);
}
