/* The framework ops that each thread is in, and what families ask about their operands. */
#include "sim/emulator/clock/clock.h"
#include "sim/emulator/launch/family.h"

#include <string.h>

enum { MAX_DEPTH = 16 };

static _Thread_local struct wt_bracket brackets[MAX_DEPTH];
static _Thread_local int depth;
static _Thread_local struct wt_bracket announced;
static enum wt_caller (*find_caller)(const char *caller);

void wt_bracket_begin(const char *op, const struct wt_operand *operands, size_t count)
{
    if (depth < MAX_DEPTH)
        brackets[depth] = (struct wt_bracket){op, operands, .count = count};
    depth++;
}

void wt_bracket_end(void)
{
    depth--;
}

void wt_bracket_count(const struct wt_work *work, CUstream stream)
{
    enum wt_op_kind kind = work->op.kind;
    if (work->kind != WT_WORK_OP || !wt_bracket_current())
        return;
    for (struct wt_bracket *bracket = brackets; bracket < brackets + depth; bracket++) {
        bracket->launched.time_ns += work->price.time_ns;
        bracket->launched.stream = stream;
        bracket->launched.has_product |= kind == WT_OP_GEMM || kind == WT_OP_ATTENTION || kind == WT_OP_MOE;
    }
    struct wt_bracket *own = &brackets[depth - 1];
    own->launched.any_own = true;
    if (kind == WT_OP_UNKNOWN) {
        own->launched.guessed = true;
        own->launched.guessed_bytes = WT_MAX(own->launched.guessed_bytes, work->op.unknown.buffer_bytes);
    }
}

static bool is_for(const struct wt_rule *rule, const char *op)
{
    size_t length = strcspn(rule->pattern, "*");
    return !strncmp(rule->pattern, op, length) && !op[length];
}

bool wt_bracket_is_wanted(const char *op)
{
    const struct wt_rule *rule = wt_rule_for(op + strlen(WT_TRITON));
    return rule && is_for(rule, op);
}

void wt_bracket_next_launch(const char *op, const struct wt_operand *operands, size_t count)
{
    announced = (struct wt_bracket){op, operands, .count = count};
}

bool wt_bracket_begin_launch(const struct wt_rule *rule)
{
    if (!announced.op || !is_for(rule, announced.op))
        return false;
    wt_bracket_begin(announced.op, announced.operands, announced.count);
    announced.op = NULL;
    return true;
}

bool wt_outline_is_wanted(const char *name)
{
    const struct wt_rule *rule = wt_rule_for(name);
    return rule && (rule->outlined || !strncmp(rule->pattern, WT_OUTLINE, strlen(WT_OUTLINE)));
}

void wt_bracket_set_caller_finder(enum wt_caller (*find)(const char *caller))
{
    find_caller = find;
}

struct search {
    const char *caller;
    enum wt_caller found;
};

static void search_stack(void *argument)
{
    struct search *search = argument;
    wt_clock_own_begin();
    search->found = find_caller(search->caller);
    wt_clock_own_end();
}

enum wt_caller wt_bracket_begin_caller(const struct wt_rule *rule)
{
    struct search search = {rule->caller, WT_CALLER_ABSENT};
    if (find_caller)
        wt_device_call_out(search_stack, &search);
    if (search.found == WT_CALLER_FIRST_LAUNCH)
        wt_bracket_begin(rule->caller, announced.operands, announced.count);
    announced.op = NULL;
    return search.found;
}

const struct wt_bracket *wt_bracket_current(void)
{
    return depth > 0 && depth <= MAX_DEPTH ? &brackets[depth - 1] : NULL;
}

const struct wt_bracket *wt_bracket_named(const char *op)
{
    for (int i = WT_MIN(depth, MAX_DEPTH) - 1; i >= 0; i--)
        if (!strcmp(brackets[i].op, op))
            return &brackets[i];
    return NULL;
}

static const struct wt_operand *find(const struct wt_bracket *bracket, const char *name,
                                     enum wt_operand_kind kind)
{
    for (size_t i = 0; bracket && i < bracket->count; i++)
        if (bracket->operands[i].kind == kind && !strcmp(bracket->operands[i].name, name))
            return &bracket->operands[i];
    return NULL;
}

const struct wt_operand *wt_bracket_tensor(const struct wt_bracket *bracket, const char *name)
{
    return find(bracket, name, WT_OPERAND_TENSOR);
}

int64_t wt_bracket_integer(const struct wt_bracket *bracket, const char *name, int64_t otherwise)
{
    const struct wt_operand *operand = find(bracket, name, WT_OPERAND_INTEGER);
    return operand ? operand->integer : otherwise;
}

int64_t wt_operand_elements(const struct wt_operand *operand)
{
    if (!operand || operand->kind != WT_OPERAND_TENSOR)
        return 0;
    int64_t elements = 1;
    for (int axis = 0; axis < operand->rank; axis++)
        if (operand->strides[axis] || !operand->sizes[axis])
            elements *= operand->sizes[axis];
    return elements;
}

int64_t wt_operand_bytes(const struct wt_operand *operand)
{
    return operand ? wt_operand_elements(operand) * operand->element_bytes : 0;
}

enum wt_dtype wt_operand_dtype(const struct wt_operand *tensor)
{
    if (tensor->element_bytes == 1)
        return WT_DTYPE_FP8;
    if (tensor->element_bytes >= 4)
        return tensor->element_bytes == 4 ? WT_DTYPE_FP32 : WT_DTYPE_FP64;
    return tensor->element == WT_ELEMENT_BFLOAT ? WT_DTYPE_BF16 : WT_DTYPE_FP16;
}

struct wt_work *wt_streaming_work(const struct wt_kernel_launch *launch, int64_t read_bytes,
                                  int64_t write_bytes)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    struct wt_op op = {.kind = WT_OP_ELEMENTWISE,
                       .elementwise = {read_bytes, write_bytes, .blocks = wt_launch_blocks(launch)}};
    return wt_work_new_op(sizeof(struct wt_work), &op, bracket ? bracket->op : launch->function->name);
}

struct wt_work *wt_empty_launch(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch;
    return wt_work_new_op(sizeof(struct wt_work), &(struct wt_op){.kind = WT_OP_ELEMENTWISE}, rule->pattern);
}
