/* Whole kernels: threads that cooperate, what is stored and what is not, counts worked by hand, and errors.
 */
#include "tests/unit/ptx_rig.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define EXPECT_EACH(count, expected)                                                                         \
    for (uint64_t t = 0; t < (count); t++)                                                                   \
    assert_int_equal(rig.out[t], (expected))

TEST(loops_of_different_lengths_meet_at_a_barrier)
{
    /* The barrier is placed before the loop, and a thread that leaves early never reaches it. */
    rig_run(".shared .align 4 .b8 sums[256]; mov.u32 %r1, 0; mov.u32 %r2, %t; mov.u32 %r3, sums; bra loop;"
            "meet: bar.sync 0; sub.s32 %r5, 63, %t; mad.lo.s32 %r6, %r5, 4, %r3; ld.shared.u32 %r7, [%r6];"
            "st.global.u32 [%to], %r7; ret;"
            "loop: setp.ge.u32 %p2, %t, 64; @%p2 exit; add.s32 %r1, %r1, %r2; add.s32 %r2, %r2, -1;"
            "setp.gt.s32 %p1, %r2, 0; @%p1 bra loop; mad.lo.s32 %r4, %t, 4, %r3; st.shared.u32 [%r4], %r1; "
            "bra meet;",
            1, 96);
    EXPECT_EACH(96, t < 64 ? (63 - t) * (64 - t) / 2 : 0);
}

static void run_to_r0(const char *instructions)
{
    char *body = wt_format("%s st.global.u32 [%%to], %%r0;", instructions);
    rig_run(body, 1, 64);
    free(body);
}

TEST(warps_exchange_values)
{
    run_to_r0("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;");
    EXPECT_EACH(64, t ^ 5);
    run_to_r0("shfl.sync.up.b32 %r1|%p1, %t, 3, 0, -1; selp.u32 %r0, %r1, 99, %p1;");
    EXPECT_EACH(64, t % 32 < 3 ? 99 : t - 3);
    run_to_r0("shfl.sync.down.b32 %r0, %t, 2, 0x181f, -1;");
    EXPECT_EACH(64, t % 8 < 6 ? t + 2 : t);
    run_to_r0("not.b32 %r1, %t; shfl.sync.idx.b32 %r0, %t, %r1, 31, -1;");
    EXPECT_EACH(64, t ^ 31);
    run_to_r0("redux.sync.add.s32 %r0, %t, -1;");
    EXPECT_EACH(64, t < 32 ? 496 : 1520);
    run_to_r0("setp.lt.u32 %p1, %t, 35; vote.sync.ballot.b32 %r0, %p1, -1;");
    EXPECT_EACH(64, t < 32 ? UINT32_MAX : 7);
    run_to_r0("setp.lt.u32 %p1, %t, 35; vote.sync.all.pred %p2, %p1, -1; selp.u32 %r0, 1, 0, %p2;");
    EXPECT_EACH(64, t < 32);
    run_to_r0("shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1;");
    EXPECT_EACH(64, 15U << (t & 28));
    run_to_r0("setp.lt.u32 %p1, %t, 35; bar.red.popc.u32 %r0, 0, %p1;");
    EXPECT_EACH(64, 35);
    run_to_r0("mov.u32 %r0, 0; setp.lt.u32 %p1, %t, 60; @%p1 bra L; activemask.b32 %r0; L:");
    EXPECT_EACH(64, t < 60 ? 0 : 0xf0000000);
}

TEST(a_matrix_is_transposed_through_shared_memory)
{
    rig_run("mad.lo.u32 %r1, %t, 0x20002, 0x10000; mov.u32 %r2, dynamic; mad.lo.u32 %r3, %t, 16, %r2;"
            "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r3], {%r1}; bar.sync 0;"
            "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r4}, [%r3]; st.global.u32 [%to], %r4;",
            1, 32);
    EXPECT_EACH(32, (t % 4 * 16 + t / 4) * 0x10001 + (8 << 16));
}

TEST(atomics_vectors_and_local_memory)
{
    rig_run("atom.global.add.u32 %r1, [%out], 2; red.global.max.s32 [%out+8], %r1;"
            "atom.global.cas.b32 %r2, [%out+16], 0, 5; atom.global.inc.u32 %r3, [%out+24], 6;",
            3, 10);
    assert_memory_equal(rig.out, ((uint64_t[]){60, 58, 5, 30 % 7}), 32);

    rig.in[0] = 0x80ff0201;
    rig_run(".local .align 4 .b8 depot[16]; mov.u64 %d1, depot; cvta.local.u64 %d2, %d1;"
            "ld.global.v4.s8 {%r1, %r2, %r3, %r4}, [%in]; add.s32 %r5, %r4, %t; st.v4.u32 [%d2], {%r1, %r2, "
            "%r3, %r5};"
            "mad.wide.u32 %d3, %t, 4, %d2; ld.s32 %d4, [%d3]; st.u64 [%to], %d4;",
            1, 4);
    assert_memory_equal(rig.out, ((int64_t[]){1, 2, -1, -125}), 32);
}

TEST(scalar_kernels_run_every_block_once)
{
    const char *body = "setp.eq.u32 %p1, %t, 3; mad.wide.u32 %d1, %block, 8, %out; ld.global.u32 %r1, [%d1];"
                       "mad.lo.s32 %r2, %block, 3, %r1; @%p1 st.global.u32 [%d1], %r2;";
    rig_run(body, 100, 32);
    EXPECT_EACH(200, t < 100 ? 3 * t : 0);
    rig_run(body, 100, 2);
    EXPECT_EACH(200, 0);
    assert_int_equal(rig_try(body, RIG_WORDS + 9, 50, false), -1);
    assert_non_null(strstr(rig.err.message, "block (65536, 0, 0)"));
}

TEST(stores_are_told_apart_by_data_flow)
{
    static const struct {
        const char *instructions;
        enum wt_ptx_role role;
        uint64_t stored;
    } cases[] = {
        {"mov.b32 %r0, %r1;", WT_PTX_CONTROL, 40},
        {"add.s32 %r0, %r1, 2;", WT_PTX_CONTROL, 42},
        {"add.f32 %r0, %r1, 0f3f800000;", WT_PTX_TENSOR, 0},
        {"shl.b32 %r2, %r1, 16; neg.f32 %r3, %r2; shr.u32 %r0, %r3, 16;", WT_PTX_TENSOR, 0},
        {"cvt.rn.f32.s32 %r0, %r1;", WT_PTX_TENSOR, 0},
        {"cvt.rn.f32.s32 %r2, %r1; sqrt.rn.f32 %r3, %r2; cvt.rpi.s32.f32 %r0, %r3;", WT_PTX_CONTROL, 7},
        {"cvt.rzi.s32.f32 %r0, %r1;", WT_PTX_DERIVED, RIG_SYNTHESISED},
        {"setp.gt.f32 %p1, %r1, 0.5; mov.b32 %r0, 1; @%p1 bra L; mov.b32 %r0, 2; L:", WT_PTX_DERIVED,
         RIG_SYNTHESISED},
        {"mul.f32 %r2, %r1, %r1; st.global.b32 [%to+4], %r2; add.s32 %r0, %t, 9;", WT_PTX_CONTROL, 9},
        {"L: add.f32 %r1, %r1, %r1; setp.lt.f32 %p1, %r1, 1.0; @%p1 bra L; mov.b32 %r0, 3;", WT_PTX_CONTROL,
         3},
        {"cvt.rzi.s64.f32 %d1, %r1; add.s64 %d2, %d1, 8; ld.global.b32 %r2, [%d2]; mad.wide.u32 %d3, %r2, 8, "
         "%in;"
         "st.global.b32 [%d3+-64], 1; mov.b32 %r0, 3;",
         WT_PTX_DERIVED, 3},
    };
    rig.in[0] = 40;
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        char *body =
            wt_format("ld.global.b32 %%r1, [%%in]; %s st.global.b32 [%%to], %%r0;", cases[i].instructions);
        rig_run(body, 1, 1);
        if (rig.role != cases[i].role || rig.out[0] != cases[i].stored)
            fail_msg("%s has role %d and stored %zu", body, rig.role, (size_t)rig.out[0]);
        free(body);
    }
    rig_run("ld.global.b16 %h1, [%from]; st.global.b16 [%to], %h1;", 1, 1);
    assert_int_equal(rig.role, WT_PTX_TENSOR);
    rig_run("ld.global.b32 %r1, [%from]; mad.wide.u32 %d1, %t, 2, %out; st.global.b32 [%d1], %r1;", 1, 1);
    assert_int_equal(rig.role, WT_PTX_TENSOR);
}

static void expect_work(const char *body, uint32_t blocks, double read_bytes, double write_bytes,
                        double slack)
{
    if (rig_try(body, blocks, 128, true))
        fail_msg("%s", rig.err.message);
    assert_in_range(rig.work.read_bytes, read_bytes * (1 - slack), read_bytes * (1 + slack));
    assert_in_range(rig.work.write_bytes, write_bytes * (1 - slack), write_bytes * (1 + slack));
    EXPECT_EACH(4096, 0);
}

#define INDEX                                                                                                \
    "mad.lo.s32 %r1, %block, 128, %t; mad.wide.s32 %d1, %r1, 4, %in; mad.wide.s32 %d2, %r1, 4, %out;"

TEST(a_shared_vector_counts_once)
{
    /* 5,000 rows of 128 floats, each scaled by one vector that lies before them. */
    expect_work(INDEX "mad.wide.s32 %d3, %t, 4, %in; ld.global.f32 %r2, [%d1+512]; ld.global.f32 %r3, [%d3];"
                      "fma.rn.f32 %r4, %r2, %r3, %r3; st.global.f32 [%d2], %r4;",
                5000, 5001 * 512, 5000 * 512, 0);
    assert_int_equal(rig.work.flops, 2 * 5000 * 128);
    assert_int_equal(rig.work.thread_steps, 0);
    assert_false(rig.work.guessed);
}

TEST(a_gather_counts_its_rows_and_a_loop_its_trips)
{
    /* Each of 1,000 blocks reads an 8-byte row number, then three quarters of that row of 2,048 bytes. */
    for (uint64_t i = 0; i < 1000; i++)
        rig.in[i] = 10 + 37 * i;
    expect_work("mad.wide.u32 %d1, %block, 8, %in; ld.global.u64 %d2, [%d1]; mad.lo.s64 %d3, %d2, 2048, %out;"
                "mad.wide.u32 %d4, %t, 4, %d3; mov.u32 %r1, 0; L: ld.global.b32 %r2, [%d4];"
                "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%r3, %r4, %r5, %r6}, {%r2, %r2}, {%r2},"
                "{%r3, %r4, %r5, %r6}; add.s64 %d4, %d4, 512; add.s32 %r1, %r1, 1; setp.lt.s32 %p1, %r1, 3; "
                "@%p1 bra L;",
                1000, 1000 * (8 + 1536), 0, 0);
    assert_int_equal(rig.work.tensor_flops, 1000 * 4 * 3 * (2 * 16 * 8 * 8));
}

TEST(products_of_whole_fragments_are_counted)
{
    expect_work(
        "wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {%r1, %r2}, [%in], 16;"
        "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {%r3, %r4}, {%r1, %r2}, {%r1, %r2}, {%r3, %r4};",
        10, 0, 0, 0);
    assert_int_equal(rig.work.tensor_flops, 10 * 4 * (2 * 16 * 16 * 16));
}

TEST(the_parts_of_a_combo_kernel_are_found)
{
    /* Of 9,000 blocks, 7,000 write 512 bytes each, 1,500 read as much, and 500 do both. */
    expect_work(INDEX "setp.ge.u32 %p1, %block, 7000; setp.ge.u32 %p2, %block, 8500; @!%p1 bra W;"
                      "ld.global.f32 %r2, [%d1]; @!%p2 ret; W: st.global.f32 [%d2], %r2;",
                9000, 2000 * 512, 7500 * 512, 0.08);
}

TEST(what_cannot_be_executed_matters_only_where_it_is_needed)
{
    run_to_r0("sad.u32 %r1, %t, 1, 2; mov.u32 %r2, %clock; mov.u32 %r0, 4;");
    EXPECT_EACH(64, 4);
    run_to_r0("mov.u32 %r0, 4; setp.gt.u32 %p1, %t, 99; @%p1 sad.u32 %r0, %t, 1, 2;");
    EXPECT_EACH(64, 4);
    rig_expect_error("\nadd.sat.s32 %r1, %t, 1; st.global.u32 [%to], %r1;", false, WT_FAILED,
                     "line 3, block (0, 0, 0): 'add.sat.s32' is not supported");
    expect_work("sad.u32 %r1, %t, 1, 2; mad.wide.u32 %d1, %r1, 4, %from; ld.global.f64 %d2, [%d1];", 1, 1024,
                0, 0);
    assert_true(rig.work.guessed);
    rig_expect_error("sad.u32 %r1, %t, 1, 2; setp.eq.u32 %p1, %r1, 0; @%p1 ret; st.global.f32 [%to], %t;",
                     true, WT_FAILED, "'sad.u32'");
    rig_expect_error("cp.async.bulk.tensor.1d.shared::cluster.global.tile [%r1], [%in, {%r2}], [%r3];", true,
                     WT_FAILED, "'cp.async.bulk");
    rig_expect_error("call.uni helper, ();", false, WT_FAILED, "'helper'");
}

TEST(faults_are_errors)
{
    rig_expect_error("st.global.u32 [%to+524000], %t;", false, WT_BAD_INPUT, "thread 36");
    rig_expect_error("st.global.u64 [%out+524284], 1;", false, WT_BAD_INPUT, "outside any allocation");
    rig_expect_error("ld.global.u32 %r1, [0]; st.global.u32 [%to], %r1;", false, WT_BAD_INPUT,
                     "accesses 0x0,");
    rig_expect_error("ld.shared.u32 %r1, [dynamic+4096]; st.global.u32 [%to], %r1;", false, WT_BAD_INPUT,
                     "outside shared memory");
    rig_expect_error("setp.eq.u32 %p1, %t, 9; @%p1 trap; st.global.u32 [%to], 1;", false, WT_BAD_INPUT,
                     "'trap'");
    rig_expect_error("L: st.global.u32 [%to], %t; bra L;", false, WT_FAILED, "loop that runs for too long");
    rig_expect_error("L: st.global.f32 [%to], %t; add.s64 %to, %to, 4096; bra L;", true, WT_FAILED,
                     "too long");
    assert_int_equal(rig_try("st.global.u32 [%to], 1;", 1, 2000, false), -1);
    assert_non_null(strstr(rig.err.message, "2000 x 1 x 1 threads"));
}

TEST(malformed_text_is_named_by_line)
{
    static const char *const cases[][2] = {
        {"add.s32 %r1, %r2;", "line 2: 'add.s32' has too few operands"},
        {"\n\nbra nowhere;", "line 4: there is no label 'nowhere'"},
        {"mov.u32 %r99, 1;", "not a declared register"},
        {"mov.u32 %tid.x, 1;", "not a declared register"},
        {"@%r1 ret;", "not a predicate"},
        {"ld.global.u32 %r1, [%in;", "expected ], not ';'"},
        {"mov.u32 %r1, 12x;", "expected an integer"},
        {".reg .b32 %q<999999999>;", "too many"},
        {"{", "the text ends"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++)
        rig_expect_error(cases[i][0], false, WT_BAD_INPUT, cases[i][1]);
    assert_null(wt_ptx_kernel_new(".version 8.0", 12, "k", &rig.err));
    assert_string_equal(rig.err.message, "the PTX has no kernel 'k'");
}

TEST(damaged_text_runs_or_gives_an_error)
{
    char *text =
        rig_text(INDEX "ld.global.v2.b32 {%r2, %r3}, [%from+8]; setp.lt.s32 %p1, %r2, %t; @!%p1 bra L;"
                       "st.shared.b32 [dynamic+4], %r3; bar.sync 0; L: ld.shared.b32 %r4, [dynamic+4];"
                       "shfl.sync.up.b32 %r5|%p2, %r4, 1, 0, -1; cvt.rn.f32.s32 %r6, %r5;"
                       "cvt.rzi.s32.f32 %r7, %r6; { .reg .b32 x; atom.global.add.u32 x, [%d2], %r7; }");
    size_t length = strlen(text), failures = 0, trials = 3000;
    struct wt_random random = {2};
    for (size_t trial = 0; trial < trials; trial++) {
        size_t kept = trial < length ? trial : length;
        char *copy = wt_duplicate(text, kept);
        for (size_t edits = kept == length ? 1 + trial % 2 : 0; edits; edits--)
            copy[wt_random_below(&random, length)] = text[wt_random_below(&random, length)];
        rig.err.message[0] = 0;
        bool failed = rig_launch(copy, kept, 2, 40, trial & 2);
        assert_true(failed ? rig.err.message[0] != 0 : kept == length);
        failures += failed;
        free(copy);
    }
    assert_in_range(failures, length + 1, trials - 1);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_of_different_lengths_meet_at_a_barrier),
        cmocka_unit_test(warps_exchange_values),
        cmocka_unit_test(a_matrix_is_transposed_through_shared_memory),
        cmocka_unit_test(atomics_vectors_and_local_memory),
        cmocka_unit_test(scalar_kernels_run_every_block_once),
        cmocka_unit_test(stores_are_told_apart_by_data_flow),
        cmocka_unit_test(a_shared_vector_counts_once),
        cmocka_unit_test(a_gather_counts_its_rows_and_a_loop_its_trips),
        cmocka_unit_test(products_of_whole_fragments_are_counted),
        cmocka_unit_test(the_parts_of_a_combo_kernel_are_found),
        cmocka_unit_test(what_cannot_be_executed_matters_only_where_it_is_needed),
        cmocka_unit_test(faults_are_errors),
        cmocka_unit_test(malformed_text_is_named_by_line),
        cmocka_unit_test(damaged_text_runs_or_gives_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
