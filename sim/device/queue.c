#include "sim/device/queue.h"

#include "sim/clock/clock.h"
#include "sim/device/schedule.h"

#include <signal.h>
#include <stdlib.h>

wt_stream_list wt_busy_streams;

static bool has_host_thread;

static void add(CUstream stream, struct wt_item item)
{
    if (stream->submitted - stream->progress.finished == stream->capacity) {
        size_t capacity = WT_MAX(2 * stream->capacity, 16);
        struct wt_item *items = wt_alloc(capacity, sizeof *items);
        for (uint64_t i = stream->progress.finished; i < stream->submitted; i++)
            items[i & (capacity - 1)] = *wt_queue_item(stream, i);
        free(stream->items);
        stream->items = items;
        stream->capacity = capacity;
    }
    *wt_queue_item(stream, stream->submitted++) = item;
    if (!stream->listed)
        WT_PUSH(wt_busy_streams, stream);
    stream->listed = true;
}

/* The host function that a stream is held up by, if it is. */
static struct wt_item *held_by(CUstream stream)
{
    if (stream->performed == stream->submitted)
        return NULL;
    struct wt_item *item = wt_queue_item(stream, stream->performed);
    return item->work && item->work->kind == WT_WORK_HOST ? item : NULL;
}

static void perform_host_function(void *work)
{
    ((struct wt_work *)work)->perform(work);
}

/* Like the driver, we run host functions one at a time on one thread. */
static void *host_thread(void *unused)
{
    WT_LOCKED(0);
    for (;;) {
        CUstream first = NULL;
        int64_t due_ns = INT64_MAX;
        wt_schedule_settle(wt_clock_now_ns());
        WT_EACH(stream, wt_busy_streams) {
            const struct wt_item *item = held_by(*stream);
            if (!item)
                continue;
            int64_t reached_ns = wt_schedule_forecast((struct wt_mark){*stream, (*stream)->performed});
            if (WT_MAX(reached_ns, item->ready_ns) < due_ns) {
                due_ns = WT_MAX(reached_ns, item->ready_ns);
                first = *stream;
            }
        }
        if (!first || due_ns > wt_clock_now_ns()) {
            wt_device_await_progress(due_ns);
            continue;
        }
        wt_device_call_out(perform_host_function, held_by(first)->work);
        wt_queue_item(first, first->performed++)->ready_ns = wt_clock_now_ns();
        wt_queue_perform();
    }
    return unused;
}

static void start_host_thread(void)
{
    sigset_t all, previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_create(&thread, NULL, host_thread, NULL))
        wt_device_fault(CUDA_ERROR_OPERATING_SYSTEM);
    else
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    has_host_thread = true;
}

void wt_queue_add(CUstream stream, struct wt_work *work, int64_t ready_ns)
{
    if (work->kind == WT_WORK_HOST && !has_host_thread)
        start_host_thread();
    add(stream, (struct wt_item){.work = work, .ready_ns = ready_ns});
}

void wt_queue_add_wait(CUstream stream, struct wt_mark after)
{
    if (after.stream && after.stream != stream && after.stream->progress.finished < after.position)
        add(stream, (struct wt_item){.after = after});
}

static enum wt_engine engine_of(const struct wt_op *op)
{
    if (op->kind != WT_OP_COPY)
        return WT_ENGINE_COMPUTE;
    switch (op->copy.route) {
    case WT_COPY_TO_DEVICE:
        return WT_ENGINE_TO_DEVICE;
    case WT_COPY_TO_HOST:
        return WT_ENGINE_TO_HOST;
    case WT_COPY_PEER:
        return WT_ENGINE_PEER;
    default:
        return WT_ENGINE_COMPUTE;
    }
}

static bool perform_next(CUstream stream)
{
    if (stream->performed == stream->submitted || held_by(stream))
        return false;
    struct wt_item *item = wt_queue_item(stream, stream->performed);
    struct wt_work *work = item->work;
    if (!work && item->after.stream->performed < item->after.position)
        return false;
    if (work && work->perform && !wt_device_status())
        work->perform(work);
    if (work && work->kind == WT_WORK_OP) {
        struct wt_ledger *ledger = wt_ledger_attached();
        item->price = work->price;
        item->engine = engine_of(&work->op);
        if (wt_ledger_setup(ledger)->spool_path[0])
            wt_op_shape(&work->op, item->shape);
        wt_ledger_add_price(ledger, work->entry, &work->price);
    }
    stream->performed++;
    return true;
}

void wt_queue_perform(void)
{
    for (bool moved = true; moved;) {
        moved = false;
        WT_EACH(stream, wt_busy_streams)
            while (perform_next(*stream))
                moved = true;
    }
    if (has_host_thread)
        wt_device_announce_progress();
}
