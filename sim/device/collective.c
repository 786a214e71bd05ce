#include "sim/device/collective.h"

struct wt_work *wt_collective_kernel(uint64_t key, int rank, int ranks, const struct wt_op *op,
                                     const char *name)
{
    (void)key;
    if (rank < 0 || rank >= ranks || ranks > WT_MAX_GPUS)
        return NULL;
    return wt_work_new_op(sizeof(struct wt_work), op, name);
}
