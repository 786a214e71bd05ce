#include "sim/emulator/launch/launch.h"

#include "sim/emulator/device/attributes.h"
#include "sim/emulator/device/stream.h"
#include "sim/emulator/launch/family.h"
#include "sim/emulator/launch/family_moe.h"
#include "sim/emulator/launch/from_ptx.h"
#include "sim/emulator/launch/unknown.h"

#include <fnmatch.h>
#include <string.h>

#define X(family) extern const struct wt_rule wt_##family##_rules[];
WT_FAMILIES(X)
#undef X

static bool begins(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool names_kernel(const char *pattern, const char *name)
{
    return begins(pattern, WT_TRITON) ? !fnmatch(pattern + strlen(WT_TRITON), name, 0)
                                      : !!strstr(name, pattern);
}

static bool names_op(const char *pattern, const char *op)
{
    return begins(pattern, WT_OP) && !strcmp(pattern + strlen(WT_OP), op);
}

static const struct wt_rule *first_rule(bool (*matches)(const char *, const char *), const char *name)
{
#define X(family) wt_##family##_rules,
    static const struct wt_rule *const families[] = {WT_FAMILIES(X)};
#undef X
    for (size_t i = 0; i < WT_COUNT(families); i++)
        for (const struct wt_rule *rule = families[i]; rule->pattern; rule++)
            if (matches(rule->pattern, name))
                return rule;
    return NULL;
}

const struct wt_rule *wt_rule_for(const char *kernel_name)
{
    return first_rule(names_kernel, kernel_name);
}

static bool is_valid(const struct wt_kernel_launch *launch)
{
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (launch->grid[axis] - 1 >= (uint32_t)wt_attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis) ||
            launch->block[axis] - 1 >= (uint32_t)wt_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis))
            return false;
        threads *= launch->block[axis];
    }
    return threads <= (uint64_t)wt_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK) &&
           launch->dynamic_shared_bytes <=
               (size_t)launch->function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
}

/* The values of a framework's own ops and precompiled kernels are its bridge's business, so they are only
 * priced. */
static struct wt_work *unrecognised_work(const struct wt_kernel_launch *launch)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    struct wt_op op;
    const struct wt_rule *rule = launch->function->rule;
    if ((rule && rule->outlined) || strstr(launch->function->name, WT_OUTLINE))
        return NULL;
    if (bracket && launch->function->module->fatbin)
        return NULL;
    if (!bracket || !begins(bracket->op, "aten::"))
        return wt_work_from_ptx(launch);
    return wt_op_from_ptx(launch, &op) ? wt_work_new_op(sizeof(struct wt_work), &op, bracket->op) : NULL;
}

static struct wt_work *priced_already(void)
{
    return wt_work_new(sizeof(struct wt_work), WT_WORK_INSTANT);
}

static struct wt_work *recognised_work(const struct wt_kernel_launch *launch)
{
    const struct wt_rule *rule = launch->function->rule;
    if (!rule)
        return NULL;
    enum wt_caller caller = rule->caller ? wt_bracket_begin_caller(rule) : WT_CALLER_ABSENT;
    if (rule->caller && caller != WT_CALLER_FIRST_LAUNCH)
        return caller == WT_CALLER_LATER_LAUNCH ? priced_already() : NULL;
    bool bracketed = rule->caller || wt_bracket_begin_launch(rule);
    struct wt_work *work = rule->build(launch, rule);
    if (bracketed)
        wt_bracket_end();
    return work;
}

/* Only the op in which a kernel is first launched is looked up. */
static struct wt_work *op_work(const struct wt_kernel_launch *launch)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    CUfunction function = launch->function;
    if (!function->launched && bracket)
        function->op_rule = first_rule(names_op, bracket->op);
    function->launched = true;
    const struct wt_rule *rule = function->op_rule;
    if (!rule || !bracket || !names_op(rule->pattern, bracket->op) || bracket->launched.guessed)
        return NULL;
    return bracket->launched.any_own ? priced_already() : rule->build(launch, rule);
}

static CUresult submit(CUstream stream, struct wt_work *work)
{
    wt_bracket_count(work, stream);
    return wt_stream_submit(stream, work);
}

CUresult wt_launch_kernel(const struct wt_kernel_launch *launch, CUstream stream)
{
    WT_TRY(wt_stream_resolve(&stream));
    WT_TRY(launch->function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
    WT_REQUIRE(is_valid(launch));
    struct wt_work *work = op_work(launch);
    work = work ? work : recognised_work(launch);
    work = work ? work : unrecognised_work(launch);
    if (work)
        wt_scale_to_local_experts(work);
    return submit(stream, work ? work : wt_unknown_work(launch));
}

CUresult wt_launch_op(const struct wt_op *op, const char *name, CUstream stream)
{
    WT_TRY(wt_stream_resolve(&stream));
    return submit(stream, wt_work_new_op(sizeof(struct wt_work), op, name));
}
