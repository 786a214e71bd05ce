/* The catalogue and spec files. */
#include "model/gpu_spec.h"
#include "tests/unit/scratch.h"

#include <stdio.h>

static int resolve_text(const char *text, struct wt_gpu *gpu, struct wt_error *err)
{
    write_text("card.json", text);
    return wt_gpu_resolve("card.json", gpu, err);
}

static void an_unknown_id_gets_suggestions(void **state)
{
    (void)state;
    struct wt_gpu gpu;
    struct wt_error err;
    assert_bad_input(wt_gpu_resolve("h100", &gpu, &err), &err, "h100-pcie, h100-nvl, h100-sxm");
    assert_bad_input(wt_gpu_resolve("abacus", &gpu, &err), &err, "warptime gpus");
    assert_bad_input(wt_gpu_resolve("absent.json", &gpu, &err), &err, "absent.json: No such file");
    assert_bad_input(wt_gpu_resolve("./", &gpu, &err), &err, "Is a directory");
    assert_ok(wt_gpu_resolve("H100-SXM", &gpu, &err), &err);
    assert_string_equal(gpu.id, "h100-sxm");
}

static void every_catalogue_gpu_is_a_valid_spec(void **state)
{
    (void)state;
    for (size_t i = 0; i < wt_gpu_count(); i++) {
        struct wt_gpu gpu;
        struct wt_error err;
        json_t *written = wt_gpu_to_json(wt_gpu_at(i));
        assert_int_equal(json_dump_file(written, "card.json", 0), 0);
        assert_ok(wt_gpu_resolve("card.json", &gpu, &err), &err);
        json_t *read = wt_gpu_to_json(&gpu);
        assert_true(json_equal(written, read));
        assert_string_equal(gpu.assumed, wt_gpu_at(i)->assumed);
        json_decref(written);
        json_decref(read);
    }
}

static void a_spec_changes_its_base(void **state)
{
    (void)state;
    struct wt_gpu gpu;
    struct wt_error err;
    assert_ok(resolve_text(
                  "{\"base\": \"h100-nvl\", \"l2_mib\": 50, \"fp8_tflops\": 0, \"compute_capability\": 10.3}",
                  &gpu, &err),
              &err);
    assert_string_equal(gpu.id, "card");
    assert_string_equal(gpu.name, "NVIDIA H100 NVL");
    assert_string_equal(gpu.assumed, "cuda_memory_bytes");
    assert_true(gpu.l2_mib == 50 && gpu.fp8_tflops == 0 && gpu.sms == 132);
    assert_true(gpu.compute_major == 10 && gpu.compute_minor == 3);
}

static void bad_specs_name_their_fault(void **state)
{
    (void)state;
#define L4(rest) "{\"base\": \"l4\", " rest "}"
    static const char *const cases[][2] = {
        {"", "card.json:1:"},
        {"{\n\"sms\": 1,\n}", "card.json:3:"},
        {"[]", "must be a JSON object"},
        {"{}", "'name' is missing"},
        {"{\"name\": \"X\", \"compute_capability\": \"9.0\"}", "'sms' is missing"},
        {"{\"base\": \"h100\"}", "did you mean h100-pcie"},
        {L4("\"tdp\": 50"), "did you mean tdp_w?"},
        {L4("\"sms\": 1, \"sms\": 2"), "duplicate"},
        {L4("\"sms\": 0"), "'sms' is 0"},
        {L4("\"sms\": 1.5"), "whole number"},
        {L4("\"tdp_w\": \"50\""), "must be a number"},
        {L4("\"memory_gb_per_s\": 3.35"), "check its unit"},
        {L4("\"bf16_tflops\": 989e12"), "check its unit"},
        {L4("\"fp8_tflops\": -1"), "0 or from"},
        {L4("\"name\": 7"), "must be a string"},
        {L4("\"gpu\": \"../x\""), "letters, digits"},
        {L4("\"compute_capability\": 90"), "like \"9.0\""},
        {L4("\"compute_capability\": \"sm90\""), "like \"9.0\""},
        {L4("\"nvidia_smi_memory_mib\": 40000"), "give both"},
        {L4("\"nvidia_smi_memory_mib\": 1000, \"cuda_memory_bytes\": 2e9"), "at most"},
        {L4("\"assumed\": [\"colour\"]"), "item 1 of 'assumed'"},
    };
#undef L4
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_gpu gpu;
        struct wt_error err;
        assert_bad_input(resolve_text(cases[i][0], &gpu, &err), &err, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_id_gets_suggestions),
        cmocka_unit_test(every_catalogue_gpu_is_a_valid_spec),
        cmocka_unit_test(a_spec_changes_its_base),
        cmocka_unit_test(bad_specs_name_their_fault),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
