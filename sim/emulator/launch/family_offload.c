/* vLLM reads small pages of an offloaded KV cache from host memory with a kernel, which is priced as a copy.
 */
#include "sim/emulator/device/transfer.h"
#include "sim/emulator/launch/family.h"

struct swap {
    struct wt_work work;
    struct wt_integers sizes;
};

/* A list too long to have reached the device has pages like the last that did. */
static void read_sizes(struct wt_work *work)
{
    static int64_t page_bytes;
    const struct wt_integers *sizes = &((struct swap *)work)->sizes;
    if ((size_t)(sizes->count * sizes->bytes) <= WT_TRANSFER_LIMIT_BYTES && wt_integers_are_there(sizes)) {
        work->op.copy.bytes = 0;
        for (int64_t i = 0; i < sizes->count; i++)
            work->op.copy.bytes += wt_integer_at(sizes, i);
        page_bytes = work->op.copy.bytes / sizes->count;
    } else if (page_bytes) {
        work->op.copy.bytes = page_bytes * sizes->count;
    } else {
        wt_ledger_note(WT_ENTRY_WARNING, "a load of an offloaded KV cache was too long to size, and may be "
                                         "priced too low");
    }
    work->price = wt_device_price(&work->op);
}

static struct wt_work *swap_blocks(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    const struct wt_bracket *arguments = wt_bracket_current();
    struct wt_integers sizes = wt_bracket_integers(arguments, "sizes");
    if (!sizes.count)
        return NULL;
    struct wt_op op = {.kind = WT_OP_COPY,
                       .copy = {sizes.count * wt_bracket_integer(arguments, "BYTES_PER_CHUNK", 0),
                                WT_COPY_TO_DEVICE, false}};
    struct swap *swap = wt_work_new_op(sizeof *swap, &op, launch->function->name);
    swap->sizes = sizes;
    swap->work.perform = read_sizes;
    return &swap->work;
}

const struct wt_rule wt_offload_rules[] = {
    {.pattern = WT_TRITON "_swap_blocks_kernel", .build = swap_blocks},
    {0},
};
