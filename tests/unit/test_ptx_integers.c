/* Each integer instruction against C, on operands of every shape that the interpreter treats differently. */
#include "tests/unit/ptx_rig.h"

#include <inttypes.h>

typedef int32_t s32;
typedef uint32_t u32;
typedef int64_t s64;
typedef uint64_t u64;

/* Bit by bit, as the PTX manual defines them. */
static u32 bfe(u32 a, u32 position, u32 length, bool is_signed)
{
    u32 result = 0, fill = is_signed && length ? a >> WT_MIN(position + length - 1, 31) & 1 : 0;
    for (u32 i = 0; i < 32; i++)
        result |= (i < length && position + i < 32 ? a >> (position + i) & 1 : fill) << i;
    return result;
}

static u32 bfi(u32 a, u32 b, u32 position, u32 length)
{
    for (u32 i = 0; i < length && position + i < 32; i++)
        b = (b & ~(1U << (position + i))) | (a >> i & 1) << (position + i);
    return b;
}

static u32 prmt(u32 a, u32 b, u32 c)
{
    int8_t from[8], to[4];
    memcpy(from, (u32[]){a, b}, 8);
    for (int i = 0; i < 4; i++, c >>= 4)
        to[i] = (int8_t)(c & 8 ? -(from[c & 7] < 0) : from[c & 7]);
    memcpy(&a, to, 4);
    return a;
}

static u32 brev(u32 a)
{
    u32 result = 0;
    for (int i = 0; i < 32; i++)
        result |= (a >> i & 1) << (31 - i);
    return result;
}

#define DOT(i) ((int8_t)(a >> (i)) * (uint8_t)(b >> (i)))

/* The operands are A, B, C in %d1-3, and their low words a, b, c in %r1-3. The result is in %r0 or %d0. */
// clang-format off
#define CASES(X) \
    X(add, 32, "add.s32 %r0, %r1, %r2;", a + b) \
    X(sub, 32, "sub.s32 %r0, %r1, %r2;", a - b) \
    X(neg, 64, "neg.s64 %d0, %d1;", -A) \
    X(abs, 32, "abs.s32 %r0, %r1;", (s32)a < 0 ? -a : a) \
    X(mad, 32, "mad.lo.s32 %r0, %r1, %r2, %r3;", a * b + c) \
    X(mul64, 64, "mul.lo.s64 %d0, %d1, %d2;", A * B) \
    X(mad_wide, 64, "mad.wide.s32 %d0, %r1, %r2, %d3;", (u64)((s64)(s32)a * (s32)b) + C) \
    X(mul_wide, 64, "mul.wide.u32 %d0, %r1, %r2;", (u64)a * b) \
    X(mul_hi, 32, "mul.hi.s32 %r0, %r1, %r2;", (s64)(s32)a * (s32)b >> 32) \
    X(mad_hi, 32, "mad.hi.u32 %r0, %r1, %r2, %r3;", ((u64)a * b >> 32) + c) \
    X(mul_hi64, 64, "mul.hi.s64 %d0, %d1, %d2;", (__int128)(s64)A * (s64)B >> 64) \
    X(div, 32, "div.s32 %r0, %r1, %r2;", b ? (s64)(s32)a / (s32)b : -1) \
    X(div64, 64, "div.u64 %d0, %d1, %d2;", B ? A / B : UINT64_MAX) \
    X(rem64, 64, "rem.s64 %d0, %d1, %d2;", B ? (__int128)(s64)A % (s64)B : (s64)A) \
    X(min, 32, "min.s32 %r0, %r1, %r2;", (s32)a < (s32)b ? a : b) \
    X(min_relu, 32, "min.relu.s32 %r0, %r1, %r2;", (s32)a < 0 || (s32)b < 0 ? 0 : a < b ? a : b) \
    X(max, 64, "max.u64 %d0, %d1, %d2;", A > B ? A : B) \
    X(or, 32, "or.b32 %r0, %r1, %r2;", a | b) \
    X(or64, 64, "or.b64 %d0, %d1, %d2;", A | B) \
    X(logic, 32, "and.b32 %r4, %r1, %r2; not.b32 %r5, %r3; xor.b32 %r0, %r4, %r5;", (a & b) ^ ~c) \
    X(lop3, 32, "lop3.b32 %r0, %r1, %r2, %r3, 0xca;", (a & b) | (~a & c)) \
    X(shl, 32, "shl.b32 %r0, %r1, %r2;", b < 32 ? a << b : 0) \
    X(shl64, 64, "shl.b64 %d0, %d1, %r2;", b < 64 ? A << b : 0) \
    X(shr, 32, "shr.u32 %r0, %r1, %r2;", b < 32 ? a >> b : 0) \
    X(sar, 32, "shr.s32 %r0, %r1, %r2;", (s32)a >> WT_MIN(b, 31)) \
    X(shf_l, 32, "shf.l.wrap.b32 %r0, %r1, %r2, %r3;", ((u64)b << 32 | a) << c % 32 >> 32) \
    X(shf_r, 32, "shf.r.clamp.b32 %r0, %r1, %r2, %r3;", ((u64)b << 32 | a) >> WT_MIN(c, 32)) \
    X(bfe_u, 32, "bfe.u32 %r0, %r1, %r2, %r3;", bfe(a, b & 255, c & 255, false)) \
    X(bfe_s, 32, "bfe.s32 %r0, %r1, %r2, %r3;", bfe(a, b & 255, c & 255, true)) \
    X(bfi, 32, "bfi.b32 %r0, %r1, 0x5555aaaa, %r2, %r3;", bfi(a, 0x5555aaaa, b & 255, c & 255)) \
    X(bmsk, 32, "bmsk.clamp.b32 %r0, %r1, %r2;", a < 32 ? bfi(~0U, 0, a, WT_MIN(b, 32)) : 0) \
    X(szext, 32, "szext.wrap.s32 %r0, %r1, %r2;", bfe(a, 0, b % 32, true)) \
    X(prmt, 32, "prmt.b32 %r0, %r1, %r2, %r3;", prmt(a, b, c)) \
    X(popc, 32, "popc.b64 %r0, %d1;", __builtin_popcountll(A)) \
    X(clz, 32, "clz.b32 %r0, %r1;", a ? __builtin_clz(a) : 32) \
    X(bfind, 32, "bfind.s32 %r0, %r1;", 30 - __builtin_clrsb((s32)a)) \
    X(brev, 32, "brev.b32 %r0, %r1;", brev(a)) \
    X(dp4a, 32, "dp4a.s32.u32 %r0, %r1, %r2, %r3;", c + DOT(0) + DOT(8) + DOT(16) + DOT(24)) \
    X(extend, 64, "cvt.s64.s32 %d0, %r1;", (s32)a) \
    X(extend8, 32, "cvt.s32.s8 %r0, %r1;", (int8_t)a) \
    X(narrow, 32, "cvt.s16.u32 %r0, %r1;", (int16_t)a) \
    X(saturate, 32, "cvt.sat.u8.s32 %r0, %r1;", (s32)a < 0 ? 0 : WT_MIN(a, 255)) \
    X(halves, 32, "mov.b32 {%h1, %h2}, %r1; add.s16 %h3, %h1, -3; mov.b32 %r0, {%h2, %h3};", \
      a >> 16 | (a - 3) << 16) \
    X(carry, 64, "mov.b64 {_, %r4}, %d1; mov.b64 {_, %r5}, %d2; add.cc.u32 %r6, %r1, %r2; " \
      "addc.u32 %r7, %r4, %r5; mov.b64 %d0, {%r6, %r7};", A + B) \
    X(packed, 32, "add.s16x2 %r0, %r1, %r2;", ((a >> 16) + (b >> 16)) << 16 | ((a + b) & 0xffff)) \
    X(borrow, 32, "sub.cc.u64 %d4, %d1, %d2; subc.u32 %r0, %r3, 0;", c - (A < B)) \
    X(less, 32, "setp.lt.s32 %p1, %r1, %r2; selp.b32 %r0, %r1, %r3, %p1;", (s32)a < (s32)b ? a : c) \
    X(at_least, 32, "setp.ge.u64 %p1, %d1, %d2; selp.u32 %r0, 1, 0, %p1;", A >= B) \
    X(greater, 32, "set.gt.u32.s64 %r0, %d1, %d2;", -((s64)A > (s64)B)) \
    X(equal, 32, "setp.eq.b32 %p1, %r1, %r2; selp.u32 %r0, 1, 0, %p1;", a == b) \
    X(joined, 32, "setp.hi.u32 %p1, %r1, %r3; setp.ne.and.s32 %p2|%p3, %r1, %r2, !%p1; " \
      "selp.u32 %r4, 2, 0, %p3; selp.u32 %r0, 1, %r4, %p2;", a > c ? 0 : a != b ? 1 : 2) \
    X(guarded, 32, "setp.le.s32 %p1, %r1, %r2; mov.b32 %r0, %r3; @!%p1 add.s32 %r0, %r0, %r1;", \
      (s32)a <= (s32)b ? c : c + a) \
    X(diverged, 32, "setp.lt.u32 %p1, %r1, %r2; @%p1 bra L; sub.s32 %r0, %r3, 9; bra M; " \
      "L: add.s32 %r0, %r1, %r2; M:", a < b ? a + b : c - 9) \
    X(indexed_jump, 32, "rem.u32 %r4, %r1, 3; T: .branchtargets A, B, C; brx.idx %r4, T; " \
      "B: mov.b32 %r0, %r2; bra M; A: mov.b32 %r0, %r3; bra M; C: mov.b32 %r0, 7; M:", \
      a % 3 == 0 ? c : a % 3 == 1 ? b : 7) \
    X(via_float, 32, "cvt.rn.f32.s32 %r4, %r1; div.rn.f32 %r5, %r4, 0f40400000; cvt.rzi.s32.f32 %r0, %r5;", \
      (s32)((float)(s32)a / 3)) \
    X(floor, 64, "cvt.rn.f64.s32 %d4, %r1; mul.f64 %d5, %d4, 0.25; cvt.rmi.s64.f64 %d0, %d5;", (s32)a >> 2) \
    X(truncate, 32, "cvt.rz.f32.u32 %r4, %r1; cvt.rni.u32.f32 %r0, %r4;", \
      a >> 24 ? a & ~0U << (8 - __builtin_clz(a)) : a) \
    X(via_half, 32, "and.b32 %r4, %r1, 4095; cvt.rn.f16.u32 %h1, %r4; cvt.rzi.u32.f16 %r0, %h1;", \
      a & 2048 && a & 1 ? a % 4096 + (a & 2) - 1 : a % 4096) \
    X(compare, 32, "cvt.rn.f32.s32 %r4, %r1; cvt.rn.f32.s32 %r5, %r2; setp.geu.f32 %p1, %r4, %r5; " \
      "selp.u32 %r0, 1, 0, %p1;", (float)(s32)a >= (float)(s32)b)
// clang-format on

#define AS_FUNCTION(name, bits, text, expression)                                                            \
    static u64 expect_##name(u64 A, u64 B, u64 C)                                                            \
    {                                                                                                        \
        __attribute__((unused)) u32 a = (u32)A, b = (u32)B, c = (u32)C;                                      \
        return (u##bits)(expression);                                                                        \
    }
CASES(AS_FUNCTION)

static const struct test_case {
    int bits;
    const char *text;
    u64 (*expect)(u64, u64, u64);
} cases[] = {
#define AS_CASE(name, bits, text, expression) {bits, text, expect_##name},
    CASES(AS_CASE)};

/* Small numbers, powers of two and their neighbours, where wrapping and signs go wrong, or anything. */
static u64 draw(struct wt_random *random)
{
    static const int edges[] = {0, 0, 0, 5, 8, 10, 16, 31, 32, 63};
    u64 power = (u64)1 << edges[wt_random_below(random, WT_COUNT(edges))];
    switch (wt_random_below(random, 5)) {
    case 0:
        return wt_random_next(random);
    case 1:
        return power;
    case 2:
        return wt_random_below(random, 40);
    default:
        return power + wt_random_below(random, 200) - 150;
    }
}

/* base + stride * thread, but loaded from memory in the first `loaded` threads. */
struct operand {
    u64 base, stride, loaded;
};

static void check_once(const struct test_case *test, struct wt_random *random)
{
    static const u32 block_sizes[] = {1, 2, 32, 50, 128};
    u32 threads = block_sizes[wt_random_below(random, WT_COUNT(block_sizes))];
    struct operand operands[3];
    char *parts[3];
    for (int i = 0; i < 3; i++) {
        u64 strides[] = {0, 0, 0, 1, 4, -(u64)1, draw(random)}, loaded[] = {0, 0, 0, 1, 7, threads};
        struct operand operand = operands[i] = (struct operand){
            draw(random), strides[wt_random_below(random, 7)], loaded[wt_random_below(random, 6)]};
        for (u32 thread = 0; thread < threads; thread++)
            rig.in[128 * i + thread] = draw(random);
        parts[i] =
            wt_format("mad.lo.u64 %%d%d, %%d9, %" PRIu64 ", %" PRIu64 "; setp.lt.u32 %%p8, %%t, %" PRIu64
                      "; @%%p8 ld.global.u64 %%d%d, [%%from+%d]; cvt.u32.u64 %%r%d, %%d%d;",
                      i + 1, operand.stride, operand.base, operand.loaded, i + 1, 1024 * i, i + 1, i + 1);
    }
    char *body = wt_format("cvt.u64.u32 %%d9, %%t;\n%s\n%s\n%s\n%s\n%s st.global.u64 [%%to], %%d0;", parts[0],
                           parts[1], parts[2], test->text, test->bits == 32 ? "cvt.u64.u32 %d0, %r0;" : "");
    rig_run(body, 1, threads);
    for (u32 thread = 0; thread < threads; thread++) {
        u64 v[3];
        for (int i = 0; i < 3; i++)
            v[i] = thread < operands[i].loaded ? rig.in[128 * i + thread]
                                               : operands[i].base + operands[i].stride * thread;
        if (rig.out[thread] != test->expect(v[0], v[1], v[2]))
            fail_msg("%s\nthread %u of %u: %" PRIx64 ", %" PRIx64 ", %" PRIx64 " gave %" PRIx64, body, thread,
                     threads, v[0], v[1], v[2], rig.out[thread]);
    }
    for (int i = 0; i < 3; i++)
        free(parts[i]);
    free(body);
}

static void instructions_agree_with_c(void **unused)
{
    (void)unused;
    struct wt_random random = {1};
    for (size_t i = 0; i < WT_COUNT(cases); i++)
        for (int trial = 0; trial < 400; trial++)
            check_once(&cases[i], &random);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(instructions_agree_with_c)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
