#include "sim/device/schedule.h"

#include "sim/clock/clock.h"
#include "sim/device/spool.h"

#include <math.h>

static int64_t settled_ns;

struct simulation {
    bool commit;
    int64_t now_ns;
    int64_t next_ready_ns; /* The earliest item that waits only for its own launch. */
};

static struct wt_progress *progress_of(const struct simulation *sim, CUstream stream)
{
    return sim->commit || !stream->listed ? &stream->progress : &stream->trial;
}

static bool reached(const struct simulation *sim, struct wt_mark mark)
{
    return !mark.stream || progress_of(sim, mark.stream)->finished >= mark.position;
}

static void finish(const struct simulation *sim, CUstream stream)
{
    struct wt_progress *progress = progress_of(sim, stream);
    const struct wt_item *item = wt_queue_item(stream, progress->finished++);
    progress->running = false;
    progress->last_end_ns = sim->now_ns;
    if (!sim->commit || !item->work)
        return;
    item->work->end_ns = sim->now_ns;
    if (item->work->kind == WT_WORK_OP)
        wt_spool_add(stream, item, progress->start_ns, sim->now_ns);
    wt_work_drop(item->work);
}

/* Returns true if an item that takes no time finished, which may release other streams. */
static bool start_next(struct simulation *sim, CUstream stream)
{
    struct wt_progress *progress = progress_of(sim, stream);
    if (progress->running || progress->finished == stream->performed)
        return false;
    const struct wt_item *item = wt_queue_item(stream, progress->finished);
    if (item->ready_ns > sim->now_ns) {
        sim->next_ready_ns = WT_MIN(sim->next_ready_ns, item->ready_ns);
        return false;
    }
    if (!reached(sim, item->after))
        return false;
    progress->running = true;
    progress->start_ns = sim->now_ns;
    progress->remaining_ns = (double)item->price.time_ns;
    if (item->price.time_ns)
        return false;
    finish(sim, stream);
    return true;
}

static const struct wt_item *running_item(const struct simulation *sim, CUstream stream)
{
    const struct wt_progress *progress = progress_of(sim, stream);
    return progress->running ? wt_queue_item(stream, progress->finished) : NULL;
}

static double slowdown(const struct simulation *sim, CUstream stream)
{
    enum wt_engine engine = running_item(sim, stream)->engine;
    double load = 0;
    WT_EACH(other, wt_busy_streams) {
        const struct wt_item *item = running_item(sim, *other);
        if (item && item->engine == engine && (*other)->context->gpu == stream->context->gpu)
            load += item->price.share;
    }
    return WT_MAX(load, 1);
}

/* Moves on to the next start or end, or to `limit_ns` if that is sooner. False if it cannot move. */
static bool advance(struct simulation *sim, int64_t limit_ns)
{
    int64_t next_ns = WT_MIN(limit_ns, sim->next_ready_ns);
    WT_EACH(stream, wt_busy_streams) {
        const struct wt_progress *progress = progress_of(sim, *stream);
        if (progress->running) {
            int64_t needs_ns = (int64_t)ceil(progress->remaining_ns * slowdown(sim, *stream));
            next_ns = WT_MIN(next_ns, sim->now_ns + needs_ns);
        }
    }
    if (next_ns == INT64_MAX || next_ns <= sim->now_ns)
        return false;
    WT_EACH(stream, wt_busy_streams)
        if (running_item(sim, *stream))
            progress_of(sim, *stream)->remaining_ns -=
                (double)(next_ns - sim->now_ns) / slowdown(sim, *stream);
    sim->now_ns = next_ns;
    WT_EACH(stream, wt_busy_streams)
        if (running_item(sim, *stream) && progress_of(sim, *stream)->remaining_ns < 0.01)
            finish(sim, *stream);
    return true;
}

static void start_all(struct simulation *sim)
{
    for (bool again = true; again;) {
        again = false;
        sim->next_ready_ns = INT64_MAX;
        WT_EACH(stream, wt_busy_streams)
            again |= start_next(sim, *stream);
    }
}

void wt_schedule_settle(int64_t now_ns)
{
    struct simulation sim = {.commit = true, .now_ns = settled_ns};
    do
        start_all(&sim);
    while (advance(&sim, now_ns));
    settled_ns = sim.now_ns;

    size_t kept = 0;
    WT_EACH(stream, wt_busy_streams) {
        (*stream)->listed = (*stream)->progress.finished < (*stream)->submitted;
        if ((*stream)->listed)
            wt_busy_streams.items[kept++] = *stream;
    }
    wt_busy_streams.count = kept;
}

int64_t wt_schedule_forecast(struct wt_mark mark)
{
    struct simulation sim = {.now_ns = settled_ns};
    WT_EACH(stream, wt_busy_streams)
        (*stream)->trial = (*stream)->progress;
    if (reached(&sim, mark))
        return mark.stream ? mark.stream->progress.last_end_ns : 0;
    do {
        start_all(&sim);
        if (reached(&sim, mark))
            return sim.now_ns;
    } while (advance(&sim, INT64_MAX));
    return INT64_MAX;
}

void wt_schedule_wait(struct wt_mark mark)
{
    for (;;) {
        wt_schedule_settle(wt_clock_now_ns());
        bool done = !mark.stream || mark.stream->progress.finished >= mark.position;
        int64_t end_ns = wt_schedule_forecast(mark);
        /* A thread slightly ahead of this one may have settled the mark, so `done` alone is not enough. */
        if (end_ns == INT64_MAX)
            wt_device_await_progress(INT64_MAX);
        else if (end_ns > wt_clock_now_ns())
            wt_device_sleep_until(end_ns);
        if (done)
            break;
    }
    wt_spool_flush();
}

bool wt_schedule_poll(struct wt_mark mark)
{
    wt_schedule_settle(wt_clock_now_ns());
    if (!mark.stream || mark.stream->progress.finished >= mark.position) {
        wt_spool_flush();
        return true;
    }
    int64_t end_ns = wt_schedule_forecast(mark);
    wt_device_poll_missed(end_ns);
    return false;
}
