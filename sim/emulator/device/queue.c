#include "sim/emulator/device/queue.h"

#include "sim/emulator/clock/clock.h"
#include "sim/emulator/device/collective.h"
#include "sim/emulator/device/schedule.h"
#include "sim/emulator/device/spool.h"
#include "sim/emulator/device/tally.h"

#include <signal.h>
#include <stdlib.h>

enum { ITEMS_AHEAD = 8 };

wt_stream_list wt_busy_streams;

static bool keeps_timeline;
static uint32_t helper_bell; /* The helper listens to this while no stream is held. */

static void grow(CUstream stream)
{
    size_t capacity = WT_MAX(2 * stream->capacity, 16);
    struct wt_item *items = wt_alloc(capacity, sizeof *items);
    for (uint64_t i = stream->finished; i < stream->submitted; i++)
        items[i & (capacity - 1)] = *wt_queue_item(stream, i);
    free(stream->items);
    stream->items = items;
    stream->capacity = capacity;
    WT_TIMETABLE(table);
    wt_schedule_needs(wt_lane_grow(table, stream->lane, stream->finished, capacity));
}

/* The caller fills in what the role needs. */
static struct wt_item *add(CUstream stream, enum wt_item_role role, int64_t ready_ns)
{
    if (!stream->listed) {
        wt_schedule_open_lane(stream);
        WT_PUSH(wt_busy_streams, stream);
        stream->listed = true;
    }
    if (stream->submitted - stream->finished == stream->capacity)
        grow(stream);
    struct wt_item *place = wt_queue_item(stream, stream->submitted++);
    __builtin_prefetch(wt_queue_item(stream, stream->submitted + ITEMS_AHEAD), 1);
    __builtin_prefetch(wt_schedule_step(stream, stream->submitted + ITEMS_AHEAD), 1);
    place->role = role;
    place->ready_ns = ready_ns;
    return place;
}

/* The host function that a stream is held up by, if it is. */
static struct wt_item *host_function_of(CUstream stream)
{
    if (stream->performed == stream->submitted)
        return NULL;
    struct wt_item *item = wt_queue_item(stream, stream->performed);
    return item->role == WT_ITEM_WORK && item->work->kind == WT_WORK_HOST ? item : NULL;
}

static void perform_host_function(void *work)
{
    ((struct wt_work *)work)->perform(work);
}

/* The stream whose host function is due first. NULL if there is none, or no time is known yet. */
static CUstream next_host_function(int64_t *due_ns)
{
    CUstream first = NULL;
    *due_ns = INT64_MAX;
    WT_EACH(stream, wt_busy_streams) {
        const struct wt_item *item = host_function_of(*stream);
        if (!item)
            continue;
        int64_t reached_ns = wt_schedule_forecast((struct wt_mark){*stream, (*stream)->performed});
        if (WT_MAX(reached_ns, item->ready_ns) < *due_ns) {
            *due_ns = WT_MAX(reached_ns, item->ready_ns);
            first = *stream;
        }
    }
    return first;
}

static bool any_is_held(void)
{
    WT_EACH(stream, wt_busy_streams)
        if ((*stream)->held)
            return true;
    return false;
}

static void pass_host_function(CUstream stream);

/* Like the driver, we run host functions one at a time on one thread. */
static void *help(void *unused)
{
    WT_LOCKED(0);
    for (;;) {
        if (!any_is_held()) {
            wt_device_await_bell(&helper_bell, helper_bell, INT64_MAX);
            continue;
        }
        uint32_t news = wt_schedule_news();
        wt_queue_perform();
        wt_schedule_settle();
        int64_t due_ns;
        CUstream first = next_host_function(&due_ns);
        if (first && due_ns <= wt_clock_now_ns()) {
            wt_device_call_out(perform_host_function, host_function_of(first)->work);
            pass_host_function(first);
        } else if (any_is_held()) {
            wt_schedule_await_news(news, due_ns);
        }
    }
    return unused;
}

void wt_queue_start_helper(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    sigset_t all, previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_create(&thread, NULL, help, NULL))
        wt_device_fault(CUDA_ERROR_OPERATING_SYSTEM);
    else
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void add_meetings(CUstream stream, const struct wt_exchange *exchange, int64_t ready_ns)
{
    wt_queue_add_wait(stream, exchange->member->last);
    size_t count = exchange->member->has_left ? 0 : exchange->count;
    for (size_t i = 0; i < count; i++) {
        struct wt_item *item = add(stream, WT_ITEM_ARRIVE, ready_ns);
        item->message = exchange->messages[i];
        item->meeting = wt_message_post(item->message, exchange->member,
                                        (struct wt_spot){stream->submitted, stream->lane});
    }
    uint64_t first = stream->submitted - count;
    for (size_t i = 0; i < count; i++) {
        struct wt_item item = *wt_queue_item(stream, first + i);
        item.role = WT_ITEM_MEET;
        *add(stream, item.role, ready_ns) = item;
        item.role = WT_ITEM_COLLECT;
        if (item.message->take)
            *add(stream, item.role, ready_ns) = item;
    }
}

void wt_queue_add(CUstream stream, struct wt_work *work, int64_t ready_ns)
{
    if (work->kind == WT_WORK_HOST)
        wt_queue_start_helper();
    if (work->exchange)
        add_meetings(stream, work->exchange, ready_ns);
    add(stream, WT_ITEM_WORK, ready_ns)->work = work;
    if (work->exchange)
        work->exchange->member->last = wt_queue_end(stream);
}

void wt_queue_add_wait(CUstream stream, struct wt_mark after)
{
    if (after.stream && after.stream != stream && after.stream->finished < after.position)
        add(stream, WT_ITEM_WAIT, 0)->after = after;
}

void wt_queue_add_spot(CUstream stream, struct wt_spot after)
{
    wt_queue_start_helper();
    add(stream, WT_ITEM_FOLLOW, 0)->spot = after;
}

static bool is_performed(struct wt_spot spot)
{
    WT_TIMETABLE(table);
    return table->lanes[spot.lane].published >= spot.position;
}

static enum wt_gpu_unit unit_of(const struct wt_op *op)
{
    if (op->kind != WT_OP_COPY)
        return WT_UNIT_COMPUTE;
    switch (op->copy.route) {
    case WT_COPY_TO_DEVICE:
        return WT_UNIT_TO_DEVICE;
    case WT_COPY_TO_HOST:
        return WT_UNIT_TO_HOST;
    case WT_COPY_PEER:
        return WT_UNIT_PEER;
    default:
        return WT_UNIT_COMPUTE;
    }
}

static void perform_work(struct wt_item *item, struct wt_step *step)
{
    struct wt_work *work = item->work;
    if (work->perform && !wt_device_status())
        work->perform(work);
    if (work->kind != WT_WORK_OP)
        return;
    step->time_ns = work->price.time_ns;
    step->share = work->price.share;
    step->unit = unit_of(&work->op);
    item->provenance = work->price.provenance;
    if (keeps_timeline)
        wt_spool_note(item);
    wt_tally_add(work->entry, &work->price);
}

/* Sets `has_news` if this may let other ranks go on. */
static bool perform_next(CUstream stream, bool *has_news)
{
    if (stream->performed == stream->submitted || host_function_of(stream))
        return false;
    struct wt_item *item = wt_queue_item(stream, stream->performed);
    struct wt_step *step =
        wt_schedule_step(stream, stream->performed); /* No one looks until it is published. */
    *step = (struct wt_step){.ready_ns = item->ready_ns};
    switch (item->role) {
    case WT_ITEM_WORK:
        perform_work(item, step);
        break;
    case WT_ITEM_WAIT:
        if (item->after.stream->performed < item->after.position)
            return false;
        step->after_lane = item->after.stream->lane;
        step->after_position = item->after.position;
        break;
    case WT_ITEM_FOLLOW:
        if (!is_performed(item->spot))
            return false;
        step->after_lane = item->spot.lane;
        step->after_position = item->spot.position;
        break;
    case WT_ITEM_ARRIVE:
        *has_news |= wt_message_arrive(item->message, item->meeting);
        break;
    case WT_ITEM_MEET:
        step->meeting = item->meeting;
        step->seat = item->message->seat;
        break;
    case WT_ITEM_COLLECT:
        if (!wt_message_collect(item->message, item->meeting))
            return false;
        break;
    }
    stream->performed++;
    return true;
}

static void pass_host_function(CUstream stream)
{
    *wt_schedule_step(stream, stream->performed++) = (struct wt_step){.ready_ns = wt_clock_now_ns()};
    wt_queue_perform();
}

/* Returns whether a stream that was held has moved, or another is held now. */
static bool publish(void)
{
    bool holds_changed = false;
    struct wt_timetable *table = NULL;
    WT_EACH(each, wt_busy_streams) {
        CUstream stream = *each;
        bool moved = stream->published < stream->performed, held = stream->performed < stream->submitted;
        holds_changed |= stream->held ? moved : held;
        stream->held = held;
        if (!moved)
            continue;
        table = table ? table : wt_schedule_lock();
        wt_lane_publish(table, stream->lane, stream->published = stream->performed);
    }
    if (table)
        wt_schedule_unlock(&table);
    return holds_changed;
}

void wt_queue_perform(void)
{
    bool has_news = false;
    keeps_timeline = wt_ledger_setup(wt_ledger_attached())->spool_path[0];
    for (bool moved = true; moved;) {
        moved = false;
        WT_EACH(stream, wt_busy_streams)
            while (perform_next(*stream, &has_news))
                moved = true;
    }
    wt_tally_flush();
    bool holds_changed = publish();
    if (has_news || holds_changed)
        wt_schedule_announce();
    if (holds_changed && any_is_held())
        wt_clock_ring_bell(&helper_bell);
}
