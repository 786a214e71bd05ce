#include "sim/device/work.h"

#include "base/memory.h"

#include <stdlib.h>

struct call {
    struct wt_work work;
    void (*run)(void *), (*release)(void *);
    void *argument;
};

void *wt_work_new(size_t bytes, enum wt_work_kind kind)
{
    struct wt_work *work = wt_alloc(1, bytes);
    work->kind = kind;
    work->refs = 1;
    return work;
}

void *wt_work_new_op(size_t bytes, const struct wt_op *op, const char *name)
{
    struct wt_work *work = wt_work_new(bytes, WT_WORK_OP);
    work->op = *op;
    if ((op->kind == WT_OP_GEMM && op->gemm.dtype == WT_DTYPE_FP8) ||
        (op->kind == WT_OP_ATTENTION && op->attention.kv_dtype == WT_DTYPE_FP8))
        wt_ledger_note(WT_ENTRY_WARNING, "the cost model prices fp8 kernels about 20% too fast");
    work->entry = wt_ledger_entry(wt_ledger_attached(), WT_ENTRY_OP, op->kind, name);
    wt_work_reprice(work);
    return work;
}

void wt_work_reprice(struct wt_work *work)
{
    work->price = wt_price_op(wt_device_spec(), &work->op);
}

static void perform_call(struct wt_work *work)
{
    struct call *call = (struct call *)work;
    call->run(call->argument);
}

static void release_call(struct wt_work *work)
{
    struct call *call = (struct call *)work;
    if (call->release)
        call->release(call->argument);
}

struct wt_work *wt_work_new_call(enum wt_work_kind kind, void (*run)(void *), void (*release)(void *),
                                 void *argument)
{
    struct call *call = wt_work_new(sizeof *call, kind);
    call->work.perform = perform_call;
    call->work.release = release_call;
    call->run = run;
    call->release = release;
    call->argument = argument;
    return &call->work;
}

struct wt_work *wt_work_hold(struct wt_work *work)
{
    work->refs++;
    return work;
}

void wt_work_drop(struct wt_work *work)
{
    if (!work || --work->refs)
        return;
    if (work->release)
        work->release(work);
    free(work);
}
