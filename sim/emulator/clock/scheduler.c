#include "sim/emulator/clock/scheduler.h"

#include "base/memory.h"
#include "sim/emulator/clock/lineup.h"
#include "sim/emulator/clock/links.h"
#include "sim/emulator/clock/stamps.h"

#include <limits.h>
#include <sys/epoll.h>

/* What Linux takes to get a thread going on an idle core, and also its default slack on timers. */
#define WAKE_LATENCY_NS (50 * WT_MICROSECOND)
/* Each thread that is away puts off the next look at all of them by this much, which bounds its cost. */
#define AWAY_TOLERANCE_NS (250 * WT_MICROSECOND)

/* A run in which only timeouts happen is probably a server that waits for an outside client. Past an
 * allowance, each further timeout makes the jumps wait a microsecond longer, until they keep to the wall
 * clock. */
enum { IDLE_ALLOWANCE = 2000000, IDLE_ALLOWANCE_OF_A_SERVER = 200000, TIMEOUTS_PER_MESSAGE = 10 };
#define JUMP_PER_TIMEOUT_NS (10 * WT_SECOND)
/* The watchdog ends a wait for the wall clock late. Up to this much of that is made up for by the next ones.
 */
#define CATCHING_UP_NS (10 * WT_MILLISECOND)

static int64_t present_ns(const struct wt_clock_page *page, const struct wt_lineup *lineup)
{
    if (!page->warping)
        return wt_wall_ns() + page->real_shift_ns;
    return lineup->runner_ns == WT_NEVER ? page->floor_ns : WT_MAX(lineup->runner_ns, page->floor_ns);
}

int64_t wt_scheduler_present(struct wt_board *board)
{
    struct wt_lineup lineup = wt_lineup_take(board->page);
    return present_ns(board->page, &lineup);
}

int64_t wt_scheduler_latency_ns(const struct wt_clock_page *page)
{
    return page->warping ? (int64_t)(WAKE_LATENCY_NS * page->host_scale) : 0;
}

void wt_scheduler_suspend(struct wt_board *board, struct wt_slot *slot, enum wt_state state, int64_t time_ns)
{
    wt_lineup_take(board->page); /* Raises the floor while the thread still counts. */
    wt_board_set(board, slot, state, time_ns);
}

static void release(struct wt_board *board, struct wt_slot *slot, int64_t time_ns)
{
    wt_board_set_key(board, slot, WT_KEY_NONE);
    slot->horizon_ns = slot->private_horizon_ns = time_ns;
    slot->reach_ns = slot->held_ns = 0;
    slot->woken_across = false;
    wt_board_set(board, slot, WT_RUNNING, time_ns);
    wt_board_wake(board, slot);
}

void wt_scheduler_wake_slot(struct wt_board *board, struct wt_slot *slot, int64_t time_ns)
{
    int64_t own_ns = slot->meter.time_ns;
    time_ns = WT_MAX(time_ns, own_ns);
    if (slot->state == WT_RUNNING) /* It has its key but has yet to park. */
        wt_board_set(board, slot, WT_RUNNING, WT_MAX(time_ns, wt_slot_time_ns(board->page, slot)));
    else if (slot->state == WT_WAITING && board->page->warping)
        wt_board_set(board, slot, WT_READY, time_ns);
    else if (slot->state == WT_WAITING)
        release(board, slot, time_ns);
    wt_board_set_key(board, slot, WT_KEY_NONE);
}

static void wake_by_key(struct wt_board *board, struct wt_slot *slot, int64_t time_ns)
{
    slot->woken = true;
    wt_scheduler_wake_slot(board, slot, time_ns);
}

int wt_scheduler_wake(struct wt_board *board, uint64_t key, int most, int64_t time_ns)
{
    struct wt_clock_page *page = board->page;
    int woken = 0;
    while (woken < most && wt_has_waiters(page, key)) {
        struct wt_slot *first = NULL;
        for (int i = 0, count = page->slot_count; i < count; i++) {
            if (page->key[i] == key && (!first || page->slots[i].ticket < first->ticket))
                first = &page->slots[i];
        }
        if (!first)
            break;
        wake_by_key(board, first, time_ns);
        woken++;
    }
    return woken;
}

uint64_t wt_scheduler_event_tag(const struct wt_clock_page *page, const struct wt_slot *slot)
{
    return slot->ticket * WT_SLOTS + (uint64_t)wt_slot_index(page, slot);
}

void wt_scheduler_harvest(struct wt_board *board, int events)
{
    struct wt_clock_page *page = board->page;
    struct epoll_event ready[16] = {0};
    for (long count = WT_COUNT(ready); events >= 0 && count == WT_COUNT(ready);) {
        count = WT_SYS(epoll_wait, events, ready, WT_COUNT(ready), 0);
        if (count <= 0)
            return;
        struct wt_lineup lineup = wt_lineup_take(page);
        int64_t time_ns = present_ns(page, &lineup) + wt_scheduler_latency_ns(page);
        for (long i = 0; i < count; i++) {
            size_t index = ready[i].data.u64 % WT_SLOTS;
            struct wt_slot *slot = &page->slots[index];
            if (page->key[index] != WT_KEY_ARMED || wt_scheduler_event_tag(page, slot) != ready[i].data.u64)
                continue;
            wake_by_key(board, slot, time_ns);
            slot->woken_across =
                slot->state == WT_READY && lineup.sides[slot->side].runner_ns > lineup.runner_ns;
            page->idleness = WT_MAX(0, page->idleness - TIMEOUTS_PER_MESSAGE);
        }
    }
}

void wt_scheduler_recall(struct wt_board *board, struct wt_slot *slot)
{
    slot->attention = true;
    wt_board_set(board, slot, WT_RUNNING, wt_scheduler_present(board));
    wt_board_set_key(board, slot, WT_KEY_NONE);
}

void wt_scheduler_upset(struct wt_board *board, int64_t time_ns)
{
    board->page->unsettled_ns = WT_MIN(board->page->unsettled_ns, time_ns);
    board->page->upsets++;
}

static bool recall_those_awake(struct wt_board *board, int64_t jump_to_ns)
{
    struct wt_clock_page *page = board->page;
    int64_t away = page->waiters[WT_KEY_AWAY];
    if (away == 0 || jump_to_ns < page->away_checked_ns + away * AWAY_TOLERANCE_NS)
        return false;
    bool found = false;
    WT_EACH_SLOT(slot, page) {
        if (slot->state != WT_AWAY)
            continue;
        enum wt_task_state state = wt_inspect_task(slot->tid).state;
        if (state == WT_TASK_BUSY || state == WT_TASK_DEAD || slot->phase == WT_IN_SCHEDULER) {
            wt_scheduler_recall(board, slot);
            found = true;
        }
    }
    if (!found)
        page->away_checked_ns = jump_to_ns;
    return found;
}

/* Whether a thread turned up that could act before a jump. */
static bool find_earlier_work(struct wt_board *board, int64_t jump_to_ns)
{
    struct wt_clock_page *page = board->page;
    if (page->io_unseen) {
        page->io_unseen = false;
        if (wt_scheduler_wake(board, WT_KEY_ANY_IO, INT_MAX, page->floor_ns))
            return true;
    }
    return recall_those_awake(board, jump_to_ns);
}

static bool would_outrun_a_link(struct wt_clock_page *page, int64_t jump_to_ns)
{
    if (!wt_links_are_awaited(page))
        return false;
    int64_t wall_ns = wt_wall_ns();
    int64_t due_ns =
        WT_MIN(WT_MAX(wall_ns + page->outside_shift_ns, page->floor_ns), page->floor_ns + CATCHING_UP_NS);
    page->outside_shift_ns = due_ns - wall_ns;
    return jump_to_ns > due_ns;
}

/* Whatever is outside the run takes real time. */
static bool must_follow_wall(struct wt_clock_page *page, int64_t jump_to_ns)
{
    int64_t excess = page->idleness - (page->listening ? IDLE_ALLOWANCE_OF_A_SERVER : IDLE_ALLOWANCE);
    return wt_has_waiters(page, WT_KEY_FOREIGN) || wt_has_waiters(page, WT_KEY_HOLDING) ||
           page->idle_wall_ns < excess * WT_MICROSECOND || would_outrun_a_link(page, jump_to_ns);
}

int64_t wt_scheduler_set_horizons(struct wt_board *board)
{
    struct wt_lineup lineup = wt_lineup_take(board->page);
    wt_lineup_set_horizons(board->page, &lineup);
    return WT_MIN(lineup.next_ns, lineup.runner_ns);
}

/* With sides, a thread is overtaken only where it gives way, or if its time was moved for it. Anything else
 * would depend on the moment at which somebody looked. */
static struct wt_slot *whose_turn(const struct wt_clock_page *page, const struct wt_lineup *lineup,
                                  enum wt_side which)
{
    const struct wt_side_lineup *side = &lineup->sides[which];
    int64_t reach_ns = wt_lineup_reach_ns(lineup, which);
    if (side->next_ns >= side->runner_ns || (page->has_sides && side->runner && !side->runner->attention))
        return NULL;
    if (side->held)
        return side->held->held_ns <= reach_ns || side->next_ns < side->held->held_ns ? side->held : NULL;
    return side->next_ns <= reach_ns ? side->next : NULL;
}

/* Returns whether the lineup has changed. */
static bool dispatch_side(struct wt_board *board, const struct wt_lineup *lineup, enum wt_side side,
                          int64_t floor_ns)
{
    struct wt_clock_page *page = board->page;
    struct wt_slot *slot = whose_turn(page, lineup, side);
    if (!slot)
        return false;
    int64_t time_ns = page->time_ns[wt_slot_index(page, slot)];
    bool is_jump = lineup->runner_ns == WT_NEVER && time_ns > floor_ns;
    if (slot->state == WT_WAITING) {
        if (is_jump && must_follow_wall(page, time_ns))
            return false;
        if (time_ns > floor_ns && find_earlier_work(board, time_ns))
            return true;
        page->idleness = slot->wait_kind == WT_WAIT_DEVICE
                             ? 0
                             : page->idleness + 1 + WT_MAX(0, time_ns - floor_ns) / JUMP_PER_TIMEOUT_NS;
    }
    page->idle_wall_ns = 0;
    if (is_jump)
        wt_stamps_note_jump(board, floor_ns, time_ns);
    release(board, slot, time_ns);
    return true;
}

void wt_scheduler_dispatch(struct wt_board *board)
{
    if (!board->page->warping)
        return;
    struct wt_lineup lineup;
    for (bool changed = true; changed;) {
        int64_t floor_ns = board->page->floor_ns;
        lineup = wt_lineup_take(board->page);
        changed = dispatch_side(board, &lineup, WT_SIDE_BACK, floor_ns) ||
                  dispatch_side(board, &lineup, WT_SIDE_FRONT, floor_ns);
    }
    wt_lineup_set_horizons(board->page, &lineup);
}

int64_t wt_scheduler_idle(struct wt_board *board, int64_t wall_ns)
{
    struct wt_clock_page *page = board->page;
    struct wt_lineup lineup = wt_lineup_take(page);
    if (lineup.runner_ns != WT_NEVER)
        return -1;
    if (wt_has_waiters(page, WT_KEY_HOLDING))
        return WT_NEVER;
    page->idle_wall_ns += wall_ns;
    page->floor_ns = WT_MAX(page->floor_ns, WT_MIN(page->floor_ns + wall_ns, lineup.next_ns));
    return lineup.next_ns != WT_NEVER ? WT_MAX(0, lineup.next_ns - page->floor_ns) : WT_NEVER;
}

void wt_scheduler_warp_from(struct wt_board *board, int64_t time_ns)
{
    struct wt_clock_page *page = board->page;
    if (page->warping)
        return;
    page->pace_changes++;
    int64_t real_ns = wt_scheduler_present(board), now_ns = WT_MAX(real_ns, time_ns);
    WT_EACH_SLOT(slot, page) {
        if (slot->state == WT_RUNNING ||
            (slot->state == WT_WAITING && page->time_ns[wt_slot_index(page, slot)] < now_ns))
            wt_board_set(board, slot, slot->state, now_ns);
        slot->stale = slot->attention = true;
    }
    wt_stamps_note_time(board, now_ns);
    page->floor_ns = now_ns;
    page->unsettled_ns = WT_NEVER;
    page->idleness = 0;
    wt_scheduler_upset(board, now_ns); /* Nobody has been watching for signals and deaths. */
    page->warping = true;
    wt_scheduler_dispatch(board);
}

void wt_scheduler_reach(struct wt_clock_page *page, int64_t time_ns)
{
    int64_t wanted_ns = time_ns - wt_wall_ns(), shift_ns = page->real_shift_ns;
    while (wanted_ns > shift_ns && !atomic_compare_exchange_weak(&page->real_shift_ns, &shift_ns, wanted_ns))
        continue;
}

static int64_t latest_time_ns(struct wt_clock_page *page)
{
    int64_t latest_ns = page->floor_ns;
    WT_EACH_SLOT(slot, page) {
        if (slot->state == WT_RUNNING || slot->state == WT_READY)
            latest_ns = WT_MAX(latest_ns, wt_slot_time_ns(page, slot));
        else if (slot->state != WT_FREE)
            latest_ns = WT_MAX(latest_ns, slot->meter.time_ns);
    }
    return latest_ns;
}

/* Threads read their meters without the lock. One that does so meanwhile is seen by the second look, or else
 * sees the change itself. */
static void stop_warping(struct wt_board *board)
{
    struct wt_clock_page *page = board->page;
    page->pace_changes++;
    page->real_shift_ns = latest_time_ns(page) - wt_wall_ns();
    page->warping = false;
    int64_t latest_ns = latest_time_ns(page);
    wt_scheduler_reach(page, latest_ns);
    wt_stamps_note_time(board, latest_ns);
    WT_EACH_SLOT(slot, page) {
        if (slot->state == WT_READY)
            release(board, slot, latest_ns);
        else if (slot->state == WT_AWAY)
            wt_scheduler_recall(board, slot);
        else if (slot->state == WT_WAITING)
            wt_board_wake(board, slot); /* It now has to time its own deadline. */
    }
}

void wt_scheduler_set_pace(struct wt_board *board, bool warping)
{
    if (warping)
        wt_scheduler_warp_from(board, 0);
    else if (board->page->warping)
        stop_warping(board);
}

void wt_scheduler_orphan(struct wt_board *board)
{
    wt_scheduler_set_pace(board, false);
    board->page->orphaned = true;
    wt_scheduler_wake(board, WT_KEY_ARMED, INT_MAX, wt_scheduler_present(board));
}
