/* Collectives that are one kernel, which reads the other GPUs' memory and waits for them on flags there. No
 * call sets such a group up, so it is known by those flags: each rank is given the same ones, in the same
 * order. */
#include "base/random.h"
#include "sim/emulator/device/collective.h"
#include "sim/emulator/device/fold.h"
#include "sim/emulator/device/memory.h"
#include "sim/emulator/launch/family.h"

#include <stdlib.h>
#include <string.h>

/* The pointers in vLLM's RankSignals. */
enum { MOST_RANKS = 16 };

enum { CUSTOM, GATHER, SCATTER, LAMPORT_GATHER, LAMPORT_SCATTER, MULTIMEM, TWO_SHOT, BARRIER };

#define SIGNALS "EEEvPNS_8RankDataENS_11RankSignalsEPNS_6SignalEP"

static const struct kernel {
    const char *signature; /* The end of the mangled name, which vouches for the parameters below. */
    const char *operand;   /* Of the op around it: the whole buffer. */
    int flags, rank;       /* Parameters. */
    enum wt_collective_kind kind;
} KERNELS[] = {
    [CUSTOM] = {SIGNALS "T_ii", "inp", 1, 4, WT_COLLECTIVE_ALL_REDUCE},
    [GATHER] = {SIGNALS "NS_7array_tImLi2EEEii", "out", 1, 4, WT_COLLECTIVE_ALL_GATHER},
    [SCATTER] = {SIGNALS "T_ii", "inp", 1, 4, WT_COLLECTIVE_REDUCE_SCATTER},
    [LAMPORT_GATHER] = {"_Pjiii", "out", 0, 5, WT_COLLECTIVE_ALL_GATHER},
    [LAMPORT_SCATTER] = {"_Pjiii", "inp", 0, 4, WT_COLLECTIVE_REDUCE_SCATTER},
    [MULTIMEM] = {"EEEvPT_mPPjmm", "input", 2, 3, WT_COLLECTIVE_ALL_REDUCE},
    [TWO_SHOT] = {"EEEvPPT_mmPPjmm", "input", 3, 4, WT_COLLECTIVE_ALL_REDUCE},
    [BARRIER] = {"EPPjiiim", NULL, 0, 2, WT_COLLECTIVE_ALL_REDUCE},
};

struct group {
    int rank, ranks;
    uintptr_t flags[MOST_RANKS];
};

static bool has_signature(const struct wt_kernel_launch *launch, const struct kernel *kernel)
{
    const char *found = launch->params ? strstr(launch->function->name, kernel->signature) : NULL;
    return found && !found[strlen(kernel->signature)];
}

/* vLLM's kernels have it as their last template argument. 0 if this is none of them. */
static int count_ranks(const struct wt_kernel_launch *launch, const struct kernel *kernel)
{
    const char *digits = strstr(launch->function->name, "EEEvPNS_8RankData");
    if (!digits || !has_signature(launch, kernel))
        return 0;
    while (digits[-1] >= '0' && digits[-1] <= '9')
        digits--;
    long ranks = strtol(digits, NULL, 10);
    return ranks <= MOST_RANKS ? (int)ranks : 0;
}

static int int_param(const struct wt_kernel_launch *launch, int index)
{
    return *(const int *)launch->params[index];
}

/* Each process maps the flags at addresses of its own. */
static bool name_group(const struct group *group, uint64_t *key)
{
    *key = 0;
    for (int rank = 0; rank < group->ranks; rank++) {
        const struct wt_region *region = wt_memory_find(group->flags[rank]);
        if (!wt_region_on_device(region))
            return false;
        *key =
            wt_random_next(&(struct wt_random){*key ^ region->origin}) + (group->flags[rank] - region->begin);
    }
    return true;
}

/* Ranks that map each other's memory are on one node. Only such kernels' all-reduces were measured, so the
 * rest are priced as NCCL's. */
static struct wt_op op_of(const struct group *group, enum wt_collective_kind kind, int64_t bytes)
{
    return (struct wt_op){WT_OP_COLLECTIVE,
                          kind == WT_COLLECTIVE_ALL_REDUCE ? WT_IMPL_PEER_MEMORY : WT_IMPL_UNSPECIFIED,
                          .collective = {kind, bytes, group->ranks, group->ranks}};
}

static struct wt_op smallest_op(const struct group *group)
{
    return op_of(group, WT_COLLECTIVE_ALL_REDUCE, 16);
}

static struct wt_work *meet(const struct group *group, uint64_t key, const struct wt_op *op, const char *name)
{
    /* The others are this rank's mirrors, which arrive when it does. */
    if (group->ranks > 1 && group->ranks == wt_fold() &&
        wt_memory_find(group->flags[0])->origin == wt_memory_find(group->flags[1])->origin)
        return wt_work_new_op(sizeof(struct wt_work), op, name);
    return wt_collective_kernel(key, group->rank, group->ranks, op, name);
}

static struct wt_work *join(const struct group *group, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *input = wt_bracket_tensor(bracket, KERNELS[rule->variant].operand);
    uint64_t key;
    if (!input || !name_group(group, &key))
        return NULL;
    struct wt_op op = op_of(group, KERNELS[rule->variant].kind, wt_operand_bytes(input));
    return meet(group, key, &op, bracket->op);
}

/* The flags come by value. */
static struct wt_work *custom(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct kernel *kernel = &KERNELS[rule->variant];
    int ranks = count_ranks(launch, kernel);
    if (!ranks)
        return NULL;
    struct group group = {.rank = int_param(launch, kernel->rank), .ranks = ranks};
    memcpy(group.flags, launch->params[kernel->flags], group.ranks * sizeof *group.flags);
    return join(&group, rule);
}

/* What was measured is an engine's whole all-reduce, which copies its tensor into symmetric memory and out
 * again. Those copies are launches of their own here. */
static void leave_out_copies(struct wt_work *work, const struct group *group)
{
    struct wt_op copy = {WT_OP_COPY, .copy = {work->op.collective.bytes, WT_COPY_ON_DEVICE, false}};
    struct wt_op smallest = smallest_op(group);
    struct wt_price *price = &work->price;
    int64_t least_ns = WT_MAX(price->floor_ns, wt_device_price(&smallest).time_ns);
    int64_t time_ns = WT_MAX(price->time_ns - 2 * wt_device_price(&copy).time_ns, least_ns);
    price->energy_j *= (double)time_ns / (double)price->time_ns;
    price->time_ns = time_ns;
}

/* `list` is in device memory. */
static bool read_group(struct group *group, uintptr_t list, size_t rank, size_t ranks)
{
    if (rank >= ranks || ranks > MOST_RANKS || !wt_memory_covers(list, ranks * sizeof(uintptr_t)))
        return false;
    *group = (struct group){.rank = (int)rank, .ranks = (int)ranks};
    memcpy(group->flags, (const void *)list, ranks * sizeof *group->flags);
    return true;
}

/* These wait on the data itself, so the ranks' buffers stand for flags. */
static struct wt_work *lamport(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct kernel *kernel = &KERNELS[rule->variant];
    int ranks = count_ranks(launch, kernel);
    struct group group;
    return ranks && read_group(&group, *(const uintptr_t *)launch->params[kernel->flags],
                               (size_t)int_param(launch, kernel->rank), (size_t)ranks)
               ? join(&group, rule)
               : NULL;
}

/* The rank has the channel before it, and the number of ranks after it. Channels are independent. */
static struct wt_work *barrier(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct kernel *kernel = &KERNELS[rule->variant];
    struct group group;
    uint64_t key;
    if (!has_signature(launch, kernel) ||
        !read_group(&group, *(const uintptr_t *)launch->params[kernel->flags],
                    (size_t)int_param(launch, kernel->rank), (size_t)int_param(launch, kernel->rank + 1)) ||
        !name_group(&group, &key))
        return NULL;
    struct wt_op op = smallest_op(&group);
    return meet(&group, key + (uint64_t)int_param(launch, kernel->rank - 1), &op, "barrier");
}

/* The number of ranks follows the rank. */
static struct wt_work *symmetric(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct kernel *kernel = &KERNELS[rule->variant];
    if (!has_signature(launch, kernel))
        return NULL;
    uintptr_t list = *(const uintptr_t *)launch->params[kernel->flags];
    size_t rank = *(const size_t *)launch->params[kernel->rank],
           ranks = *(const size_t *)launch->params[kernel->rank + 1];
    struct group group;
    if (!read_group(&group, list, rank, ranks))
        return NULL;
    struct wt_work *work = join(&group, rule);
    if (work)
        leave_out_copies(work, &group);
    return work;
}

/* SGLang's gather of the logits, by multicast. */
static struct wt_work *gather(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)launch, (void)rule;
    const struct wt_bracket *bracket = wt_bracket_current();
    int64_t bytes = wt_operand_bytes(wt_bracket_tensor(bracket, "input_ptr"));
    struct group group;
    uint64_t key;
    if (!bytes ||
        !read_group(&group, wt_bracket_integer(bracket, "signal_pad_ptr", 0),
                    wt_bracket_integer(bracket, "RANK", 0), wt_bracket_integer(bracket, "WORLD_SIZE", 0)) ||
        !name_group(&group, &key))
        return NULL;
    struct wt_op op = op_of(&group, WT_COLLECTIVE_ALL_GATHER, bytes * group.ranks);
    return meet(&group, key, &op, bracket->op);
}

/* The custom collectives of vLLM and SGLang, and the kernels of PyTorch's symmetric memory that vLLM uses. */
const struct wt_rule wt_collective_rules[] = {
    {"4vllm26cross_device_reduce_1stage", custom, CUSTOM},
    {"4vllm26cross_device_reduce_2stage", custom, CUSTOM},
    {"4vllm23cross_device_all_gatherI", custom, GATHER},
    {"4vllm27cross_device_reduce_scatterI", custom, SCATTER},
    {"4vllm24mnnvl_lamport_all_gatherI", lamport, LAMPORT_GATHER},
    {"4vllm35mnnvl_lamport_reduce_scatter_kernelI", lamport, LAMPORT_SCATTER},
    {"6sglang26cross_device_reduce_1stage", custom, CUSTOM},
    {"6sglang26cross_device_reduce_2stage", custom, CUSTOM},
    {"26multimem_all_reduce_kernelI", symmetric, MULTIMEM},
    {"34two_shot_all_reduce_kernel_inplaceI", symmetric, TWO_SHOT},
    {"14barrier_kernelEPPj", barrier, BARRIER},
    {WT_TRITON "_all_gather_kernel_inner", gather, 0},
    {0},
};
