/* Lowers the instructions that work within one thread's registers. Signed values are kept without their sign
 * extension, at the width of their register. */
#include "sim/emulator/ptx/statement.h"

static const struct ptx_type predicate = {KIND_UNSIGNED, 1}, word = {KIND_UNSIGNED, 32};

static uint32_t source(struct ptx_statement *s, size_t operand)
{
    return wt_source(s, operand, s->types[0].bits);
}

static struct ptx_instruction *finish(struct ptx_statement *s, enum ptx_op op, uint32_t a, uint32_t b,
                                      uint32_t c)
{
    return wt_emit_to(s, wt_result(s, 0), op, s->types[0], a, b, c);
}

static uint32_t partial(struct ptx_statement *s, enum ptx_op op, uint32_t a, uint32_t b)
{
    return wt_emit_temporary(s, s->types[0].bits, op, s->types[0], a, b, 0);
}

static uint32_t on_words(struct ptx_statement *s, enum ptx_op op, uint32_t a, uint64_t constant)
{
    return wt_emit_temporary(s, 32, op, word, a, wt_constant(s, constant), 0);
}

/* The bits of a shift count that .wrap keeps, or the limit that .clamp sets. */
static uint32_t limited_count(struct ptx_statement *s, size_t operand, bool wraps)
{
    return on_words(s, wraps ? OP_AND : OP_MIN, wt_source(s, operand, 32), wraps ? 31 : 32);
}

static bool lower_move(struct ptx_statement *s)
{
    size_t parts = s->operand_count == 2 ? WT_MAX(s->operands[0].count, s->operands[1].count) : 1;
    unsigned bits = s->types[0].bits / WT_MAX(parts, 1);
    if (parts <= 1) {
        finish(s, OP_MOV, source(s, 1), 0, 0);
    } else if (s->operands[0].count > 1) {
        uint32_t whole = source(s, 1);
        for (size_t i = 0; i < parts; i++)
            wt_emit_to(s, wt_term_result(s, &s->operands[0].terms[i]), OP_UNPACK, s->types[0], whole,
                       wt_constant(s, i * bits), 0);
    } else {
        uint32_t packed = wt_term_source(s, s->operands[1].terms, bits);
        for (size_t i = 1; i < parts; i++) {
            uint32_t result = i + 1 < parts ? ptx_new_register(s->code, s->types[0].bits) : wt_result(s, 0);
            wt_emit_to(s, result, OP_PACK, s->types[0], packed,
                       wt_term_source(s, &s->operands[1].terms[i], bits), wt_constant(s, i * bits));
            packed = result;
        }
    }
    return true;
}

/* Addresses mean the same in every space: the analysis finds which one a generic address is in. */
static bool lower_address_conversion(struct ptx_statement *s)
{
    bool known = ptx_take(s, "global shared shared::cta local const param");
    ptx_take(s, "to");
    finish(s, OP_MOV, source(s, 1), 0, 0)->space = SPACE_GLOBAL;
    return known;
}

/* a + b or a - b, with the carry coming in and going out as the instruction asks. */
static void add_with_carry(struct ptx_statement *s, enum ptx_op op, uint32_t a, uint32_t b)
{
    struct ptx_type type = PTX_BITS(s->types[0].bits);
    uint32_t sum = partial(s, op, a, b);
    uint32_t total = partial(s, op, sum, s->opcode.length == 4 ? s->carry : 0);
    if (ptx_take(s, "cc")) {
        bool adds = op == OP_ADD;
        uint32_t first = wt_emit_temporary(s, 1, OP_LT, type, adds ? sum : a, adds ? a : sum, 0);
        uint32_t second = wt_emit_temporary(s, 1, OP_LT, type, adds ? total : sum, adds ? sum : total, 0);
        wt_emit_to(s, s->carry, OP_OR, predicate, first, second, 0);
    }
    finish(s, OP_MOV, total, 0, 0);
}

static bool lower_add(struct ptx_statement *s)
{
    enum ptx_op op = s->opcode.text[0] == 'a' ? OP_ADD : OP_SUB;
    uint32_t a = source(s, 1), b = source(s, 2);
    if (s->modifier_count || s->opcode.length == 4)
        add_with_carry(s, op, a, b);
    else
        finish(s, op, a, b, 0);
    return true;
}

static bool lower_multiply(struct ptx_statement *s)
{
    enum { LOW, HIGH, WIDE } part = wt_take_any(s, "lo hi wide");
    uint32_t a = source(s, 1), b = source(s, 2);
    uint32_t c = s->opcode.text[1] == 'a' ? wt_source(s, 3, s->types[0].bits * (part == WIDE ? 2U : 1U)) : 0;
    if (s->modifier_count || s->opcode.length == 4)
        add_with_carry(s, OP_ADD, partial(s, part == HIGH ? OP_MUL_HIGH : OP_MAD, a, b), c);
    else
        finish(s, part == HIGH ? OP_MUL_HIGH : OP_MAD, a, b, c);
    return part == LOW || part == HIGH || part == WIDE;
}

static uint32_t compare_floats(struct ptx_statement *s, uint32_t result, struct ptx_type type, uint32_t a,
                               uint32_t b)
{
    /* In this order, a name's position plus one is its set of outcomes. */
    int outcomes = wt_take_any(s, "lt eq le gt ne ge num nan ltu equ leu gtu neu geu") + 1;
    if (!outcomes || type.kind > KIND_BFLOAT)
        return 0;
    struct ptx_instruction *in =
        wt_emit_to(s, result, OP_FLOAT, type, a, b, wt_constant(s, (uint64_t)outcomes));
    in->variant = FLOAT_COMPARE;
    in->flushes = ptx_take(s, "ftz");
    in->makes_floats = false;
    return result;
}

/* Compares operands 1 and 2. Returns `result`, or 0 if we cannot. */
static uint32_t compare(struct ptx_statement *s, uint32_t result, struct ptx_type type)
{
    static const enum ptx_op ops[] = {OP_LT, OP_LE, OP_LT, OP_LE, OP_LT, OP_LE, OP_LT, OP_LE, OP_EQ, OP_NE};
    uint32_t a = wt_source(s, 1, type.bits), b = wt_source(s, 2, type.bits);
    if (ptx_is_float(type))
        return compare_floats(s, result, type, a, b);
    int relation = wt_take_any(s, "lt le gt ge lo ls hi hs eq ne");
    if (relation < 0)
        return 0;
    bool swapped = relation & 2;
    wt_emit_to(s, result, ops[relation], relation < 4 ? type : PTX_BITS(type.bits), swapped ? b : a,
               swapped ? a : b, 0);
    return result;
}

static bool lower_comparison(struct ptx_statement *s)
{
    bool to_predicate = s->opcode.length == 4;
    int joined = wt_take_any(s, "and or xor");
    uint32_t result = wt_result(s, 0);
    if (s->lex->failed || s->type_count != (to_predicate ? 1 : 2))
        return false;
    if (to_predicate && joined < 0 && s->operands[0].count == 1)
        return compare(s, result, s->types[0]) != 0;

    enum ptx_op op = joined < 0 ? OP_OR : OP_AND + joined;
    uint32_t holds = compare(s, ptx_new_register(s->code, 1), s->types[s->type_count - 1]);
    uint32_t other = joined < 0 ? 0 : wt_source(s, 3, 1);
    uint32_t outcome = wt_emit_temporary(s, 1, op, predicate, holds, other, 0);
    if (s->operands[0].count > 1) {
        uint32_t fails = wt_emit_temporary(s, 1, OP_XOR, predicate, holds, wt_constant(s, 1), 0);
        wt_emit_to(s, wt_term_result(s, &s->operands[0].terms[1]), op, predicate, fails, other, 0);
    }
    bool to_float = !to_predicate && ptx_is_float(s->types[0]);
    wt_emit_to(s, result, OP_SELECT, to_float ? s->types[0] : word,
               wt_constant(s, to_float ? 0x3f800000 : UINT32_MAX), 0, outcome);
    return holds && (!to_float || (s->types[0].kind == KIND_FLOAT && s->types[0].bits == 32));
}

static struct ptx_instruction *emit_float(struct ptx_statement *s, int function, struct ptx_type from)
{
    uint32_t sources[3] = {0};
    for (size_t i = 1; i < WT_MIN(s->operand_count, 4); i++)
        sources[i - 1] = wt_source(s, i, from.bits);
    int rounding = wt_take_any(s, PTX_ROUNDING_NAMES);
    struct ptx_instruction *in =
        wt_emit_to(s, wt_result(s, 0), OP_FLOAT, from, sources[0], sources[1], sources[2]);
    in->variant = (uint8_t)function;
    in->result_type = s->types[0];
    in->makes_floats = ptx_is_float(s->types[0]);
    in->rounding = (uint8_t)WT_MAX(rounding, 0);
    in->flushes = ptx_take(s, "ftz");
    in->saturates = ptx_take(s, "sat");
    ptx_take(s, "approx full");
    return in;
}

static unsigned bits_of(const struct ptx_statement *s, uint32_t reg)
{
    return s->code->registers.items[reg].bits;
}

static uint32_t saturate(struct ptx_statement *s, uint32_t value, struct ptx_type from, struct ptx_type to)
{
    struct ptx_type wide = {from.kind, 64};
    uint64_t most = ptx_mask(to.bits - (to.kind == KIND_SIGNED));
    value = wt_emit_temporary(s, 64, OP_SIGN_EXTEND, from, value, 0, 0);
    if (from.kind == KIND_SIGNED) {
        value = wt_emit_temporary(s, 64, OP_MAX, wide, value,
                                  wt_constant(s, to.kind == KIND_SIGNED ? ~most : 0), 0);
        most = WT_MIN(most, (uint64_t)INT64_MAX);
    }
    return wt_emit_temporary(s, 64, OP_MIN, wide, value, wt_constant(s, most), 0);
}

/* Either register may be wider than its type. */
static bool lower_conversion(struct ptx_statement *s)
{
    struct ptx_type to = s->types[0], from = s->types[1];
    if (s->type_count != 2 || s->operand_count != 2 || to.kind > KIND_BFLOAT || from.kind > KIND_BFLOAT)
        return false;
    if (ptx_is_float(to) || ptx_is_float(from))
        return emit_float(s, FLOAT_CONVERT, from) != NULL;
    uint32_t value = wt_source(s, 1, from.bits), result = wt_result(s, 0);
    if (bits_of(s, value) > from.bits)
        value = wt_emit_temporary(s, from.bits, OP_MOV, from, value, 0, 0);
    if (ptx_take(s, "sat"))
        value = saturate(s, value, from, to);
    else if (bits_of(s, result) == to.bits)
        return wt_emit_to(s, result, OP_SIGN_EXTEND, from, value, 0, 0) != NULL;
    else
        value = wt_emit_temporary(s, 64, OP_SIGN_EXTEND, from, value, 0, 0);
    wt_emit_to(s, result, OP_SIGN_EXTEND, to, wt_emit_temporary(s, to.bits, OP_MOV, to, value, 0, 0), 0, 0);
    return true;
}

static bool lower_select(struct ptx_statement *s)
{
    uint32_t condition;
    if (s->type_count == 1)
        condition = wt_source(s, 3, 1);
    else if (s->types[1].kind == KIND_SIGNED)
        condition = wt_emit_temporary(s, 1, OP_LE, s->types[1], 0, wt_source(s, 3, 32), 0);
    else
        return false;
    return finish(s, OP_SELECT, source(s, 1), source(s, 2), condition) != NULL;
}

static bool lower_funnel_shift(struct ptx_statement *s)
{
    int direction = wt_take_any(s, "r l"), wraps = wt_take_any(s, "clamp wrap");
    finish(s, OP_FUNNEL, source(s, 1), source(s, 2), limited_count(s, 3, wraps == 1))->variant =
        (uint8_t)direction;
    return direction >= 0 && wraps >= 0;
}

static bool lower_insert(struct ptx_statement *s)
{
    uint32_t position = on_words(s, OP_AND, wt_source(s, 3, 32), 0xff);
    uint32_t field =
        wt_emit_temporary(s, 16, OP_PACK, word, position, wt_source(s, 4, 32), wt_constant(s, 8));
    return finish(s, OP_INSERT, source(s, 1), source(s, 2), field) != NULL;
}

static bool lower_bit_mask(struct ptx_statement *s)
{
    bool wraps = wt_take_any(s, "clamp wrap") == 1;
    uint32_t beyond = partial(s, OP_SHL, wt_constant(s, UINT32_MAX), limited_count(s, 2, wraps));
    return finish(s, OP_SHL, on_words(s, OP_XOR, beyond, UINT32_MAX), limited_count(s, 1, wraps), 0) != NULL;
}

static bool lower_extension(struct ptx_statement *s)
{
    return finish(s, OP_EXTRACT, source(s, 1), 0, limited_count(s, 2, wt_take_any(s, "clamp wrap") == 1)) !=
           NULL;
}

static bool lower_unary(struct ptx_statement *s)
{
    uint32_t a = source(s, 1);
    if (ptx_word_is(s->opcode, "neg"))
        finish(s, OP_SUB, 0, a, 0);
    else if (ptx_word_is(s->opcode, "not"))
        finish(s, OP_XOR, a, wt_constant(s, ptx_mask(s->types[0].bits)), 0);
    else
        finish(s, OP_EQ, a, 0, 0);
    return true;
}

/* Instructions that are one operation on their sources, in order. */
static bool lower_plain(struct ptx_statement *s)
{
    static const struct {
        const char *opcode;
        enum ptx_op op;
        size_t sources;
    } table[] = {{"and", OP_AND, 2},      {"or", OP_OR, 2},      {"xor", OP_XOR, 2},
                 {"shl", OP_SHL, 2},      {"shr", OP_SHR, 2},    {"div", OP_DIV, 2},
                 {"rem", OP_REM, 2},      {"min", OP_MIN, 2},    {"max", OP_MAX, 2},
                 {"abs", OP_ABS, 1},      {"popc", OP_POPC, 1},  {"clz", OP_CLZ, 1},
                 {"brev", OP_REVERSE, 1}, {"bfind", OP_FIND, 1}, {"prmt", OP_PERMUTE, 3},
                 {"lop3", OP_LOP3, 3},    {"dp4a", OP_DOT4, 3},  {"bfe", OP_EXTRACT, 3}};
    for (size_t i = 0; i < WT_COUNT(table); i++) {
        if (!ptx_word_is(s->opcode, table[i].opcode))
            continue;
        enum ptx_op op = table[i].op;
        uint32_t sources[3] = {0};
        for (size_t j = 0; j < table[i].sources; j++)
            sources[j] = wt_source(s, j + 1, j && (op == OP_SHL || op == OP_SHR) ? 32 : s->types[0].bits);
        uint64_t variant =
            op == OP_FIND ? ptx_take(s, "shiftamt") : s->types[s->type_count - 1].kind == KIND_SIGNED;
        if ((op == OP_MIN || op == OP_MAX) && ptx_take(s, "relu")) {
            sources[0] = partial(s, op, sources[0], sources[1]);
            sources[1] = wt_constant(s, 0);
            op = OP_MAX;
        }
        if (op == OP_LOP3) {
            uint32_t truth_table = wt_source(s, 4, 8);
            variant = s->code->registers.items[truth_table].value;
        }
        finish(s, op, sources[0], sources[1], sources[2])->variant = (uint8_t)variant;
        return s->operand_count == table[i].sources + 1 + (op == OP_LOP3);
    }
    return false;
}

static bool lower_by_opcode(struct ptx_statement *s)
{
    static const struct {
        const char *opcodes;
        bool (*lower)(struct ptx_statement *s);
        bool takes_floats;
    } table[] = {{"mov", lower_move, true},
                 {"cvt", lower_conversion, true},
                 {"setp set", lower_comparison, true},
                 {"selp slct", lower_select, true},
                 {"add sub addc subc", lower_add, false},
                 {"mul mad madc", lower_multiply, false},
                 {"neg not cnot", lower_unary, false},
                 {"cvta", lower_address_conversion, false},
                 {"shf", lower_funnel_shift, false},
                 {"bfi", lower_insert, false},
                 {"bmsk", lower_bit_mask, false},
                 {"szext", lower_extension, false}};
    bool on_floats = ptx_is_float(s->types[0]);
    for (size_t i = 0; i < WT_COUNT(table); i++)
        if ((table[i].takes_floats || !on_floats) && wt_word_index(s->opcode, table[i].opcodes) >= 0)
            return table[i].lower(s);
    if (!on_floats)
        return lower_plain(s);
    int function = wt_word_index(s->opcode, PTX_FLOAT_NAMES);
    size_t most_operands = function == FLOAT_FMA || function == FLOAT_MAD ? 4 : 3;
    return function >= 0 && s->type_count == 1 && s->types[0].kind <= KIND_BFLOAT &&
           s->operand_count <= most_operands && emit_float(s, function, s->types[0]);
}

/* add.s16x2 and add.u16x2: the halves are added apart, so no carry passes between them. */
static bool lower_packed_add(struct ptx_statement *s)
{
    uint32_t a = wt_source(s, 1, 32), b = wt_source(s, 2, 32);
    uint32_t low = on_words(s, OP_AND, wt_emit_temporary(s, 32, OP_ADD, word, a, b, 0), 0xffff);
    uint32_t high = wt_emit_temporary(s, 32, OP_ADD, word, on_words(s, OP_AND, a, 0xffff0000),
                                      on_words(s, OP_AND, b, 0xffff0000), 0);
    wt_emit_to(s, wt_result(s, 0), OP_OR, word, high, low, 0);
    return !s->modifier_count;
}

bool wt_lower_arithmetic(struct ptx_statement *s)
{
    if (ptx_word_is(s->opcode, "add") && ptx_take(s, "s16x2 u16x2"))
        return lower_packed_add(s);
    for (size_t i = 0; i < s->type_count; i++)
        if (s->types[i].bits > 64)
            return false;
    /* A modifier that is left over would have changed the meaning. */
    return s->type_count && lower_by_opcode(s) && !s->modifier_count;
}
