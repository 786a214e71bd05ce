#include "sim/clock/park.h"

#include "base/memory.h"
#include "sim/clock/events.h"

#include <errno.h>

/* How far a thread may be ahead of another before it gives way. Less costs more hand-offs. */
#define SLACK_NS (100 * WT_MICROSECOND)
/* A thread that has computed this long on its own, as in an import or a compiler, runs beside the others. */
#define LONG_WORK_NS (50 * WT_MILLISECOND)
#define LONG_SLACK_NS (20 * WT_MILLISECOND)
#define LAUNCHER_CHECK_NS WT_SECOND

int64_t wt_retry_interval_ns(int64_t waited_ns)
{
    return WT_MIN(WT_MAX(waited_ns / 32, 500 * WT_MICROSECOND), 20 * WT_MILLISECOND);
}

static void rouse(void)
{
    struct wt_board board = wt_thread_lock();
    if (wt_self.slot->state == WT_WAITING) {
        wt_scheduler_wake_slot(&board, wt_self.slot, wt_scheduler_present(&board));
        wt_scheduler_dispatch(&board);
    }
    wt_board_unlock(&board);
}

static void check_launcher(void)
{
    if (wt_page->orphaned || wt_inspect_task(wt_page->launcher).state != WT_TASK_DEAD)
        return;
    struct wt_board board = wt_thread_lock();
    wt_scheduler_orphan(&board);
    wt_board_unlock(&board);
}

/* Not above 0 if the deadline has passed. */
static int64_t nap_length_ns(const struct wt_wait *wait, int64_t waited_ns)
{
    uint64_t key = wt_page->key[wt_slot_index(wt_page, wt_self.slot)];
    int64_t nap_ns =
        key == WT_KEY_PROCESS || key == WT_KEY_ANY_IO ? wt_retry_interval_ns(waited_ns) : WT_SECOND;
    if (wt_page->warping || wait->deadline_ns == WT_NEVER)
        return nap_ns;
    int64_t left_ns = wait->deadline_ns - wt_wall_ns() - wt_page->real_shift_ns;
    return WT_MIN(nap_ns, left_ns);
}

bool wt_park(const struct wt_wait *wait)
{
    struct wt_slot *slot = wt_self.slot;
    bool done = false, slept = false;
    for (int64_t waited_ns = 0, checked_ns = 0;;) {
        uint32_t bell = slot->bell;
        enum wt_state state = slot->state;
        if (state != WT_READY && state != WT_WAITING)
            break;
        bool waiting = wait && state == WT_WAITING;
        int64_t nap_ns = waiting ? nap_length_ns(wait, waited_ns) : LAUNCHER_CHECK_NS;
        if (waiting && (done || wt_self.deferred || nap_ns <= 0)) {
            rouse();
            continue;
        }
        slot->phase = WT_PARKED;
        atomic_thread_fence(memory_order_seq_cst); /* Pairs with wt_board_ring. */
        long result = wt_futex_wait(&slot->bell, bell, nap_ns);
        slot->phase = WT_IN_SCHEDULER;
        slept = true;
        if (result != -ETIMEDOUT)
            continue;
        waited_ns += nap_ns;
        if (waiting && slot->state == WT_WAITING && wait->attempt)
            done = wait->attempt(wait->context);
        if (waited_ns >= checked_ns + LAUNCHER_CHECK_NS) {
            checked_ns = waited_ns;
            check_launcher();
        }
    }
    wt_thread_catch_up(slept);
    slot->phase = WT_IN_PROGRAM;
    wt_self.reported_ns = slot->meter.time_ns;
    return done;
}

static void give_way(int64_t slack_ns, bool stirs)
{
    struct wt_slot *slot = wt_self.slot;
    wt_thread_pause();
    int events = wt_events_fd();
    struct wt_board board = wt_thread_lock();
    int64_t now_ns = wt_self.reported_ns = slot->meter.time_ns;
    if (stirs)
        wt_scheduler_stir(&board, now_ns - 1);
    bool yields = wt_page->warping && wt_scheduler_set_horizons(&board) < now_ns - slack_ns;
    if (yields) {
        wt_scheduler_harvest(&board, events);
        wt_scheduler_suspend(&board, slot, WT_READY, wt_scheduler_time_of(wt_page, slot));
    }
    if (yields || slack_ns == LONG_SLACK_NS)
        wt_scheduler_dispatch(&board);
    wt_thread_unlock(&board);
    if (yields)
        wt_park(NULL);
    wt_thread_resume();
    if (wt_self.no_restart)
        wt_self.signal_work_ns = wt_self.work_ns;
}

void wt_pass_gate(enum wt_gate gate)
{
    if (!wt_is_ordered())
        return;
    int64_t now_ns = wt_thread_now_ns();
    if (gate != WT_GATE_PRIVATE)
        wt_self.contact_work_ns = wt_self.work_ns;
    bool is_long = wt_self.work_ns - wt_self.contact_work_ns > LONG_WORK_NS;
    bool is_due = now_ns - wt_self.reported_ns > SLACK_NS;
    bool stirs = is_due && !wt_self.spinning && wt_has_waiters(wt_page, WT_KEY_SPIN);
    int64_t slack_ns = gate == WT_GATE_SEND || stirs ? 0 : SLACK_NS;
    bool is_ahead = now_ns - slack_ns > wt_self.slot->horizon_ns;
    if (stirs || (is_ahead && (is_due || !is_long)))
        give_way(is_long ? LONG_SLACK_NS : slack_ns, stirs);
}

void wt_gate(enum wt_gate gate)
{
    wt_enter();
    wt_pass_gate(gate);
    wt_leave();
}

int64_t wt_now_ns(void)
{
    wt_enter();
    int64_t now_ns = wt_thread_now_ns();
    wt_leave();
    return now_ns;
}

int64_t wt_read_clock_ns(void)
{
    static _Atomic int64_t process_latest_ns;
    wt_enter();
    int64_t now_ns;
    if (wt_is_ordered() && wt_self.inside == 1) {
        wt_self.looks += wt_self.looks < INT32_MAX;
        wt_pass_gate(WT_GATE_PRIVATE);
        now_ns = WT_MAX(wt_self.slot->meter.time_ns, wt_self.latest_ns);
    } else {
        now_ns = wt_thread_now_ns();
    }
    int64_t latest_ns = process_latest_ns;
    while (now_ns > latest_ns && !atomic_compare_exchange_weak(&process_latest_ns, &latest_ns, now_ns))
        continue;
    now_ns = wt_self.latest_ns = WT_MAX(now_ns, latest_ns);
    wt_leave();
    return now_ns;
}
